"""Names for the mathematics of each unit of code.

A unit's name is the hash of its source, unless the ledger says that this source was shown to
compute what an earlier one did. Source is hashed as a syntax tree, so comments, docstrings, layout
and the Python version don't count.
"""

import ast
import hashlib
import json
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from lengthgen.errors import LengthgenError
from lengthgen.tasks import FAMILIES

PACKAGE = Path(__file__).parents[1]
LEDGER = Path(__file__).with_name("ledger.json")  # unit -> hash of its source -> name

_TASKS = ("tasks/__init__.py", "tasks/examples.py", "tasks/vocabulary.py")
_SETTINGS = "config/settings.py"
_TRAINING = (_SETTINGS, "model/**/*.py", "fast/**/*.py", "training/**/*.py")
_SCORING = (_SETTINGS, "evaluation/scoring.py", "evaluation/test_sets.py")
UNITS = {
    **{family: (*_TASKS, f"tasks/{family}.py") for family in FAMILIES.values()},
    "own_tasks": (*_TASKS, "tasks/custom.py", "tasks/importing.py", "tasks/sources.py"),
    "test_sets": (_SETTINGS, "evaluation/test_sets.py"),
    "training": _TRAINING,
    "finetuning": (*_TRAINING, "pretrained/*.py"),
    "accuracy": (*_SCORING, "evaluation/exam.py", "evaluation/accuracy.py"),
    "errors": (*_SCORING, "evaluation/exam.py", "evaluation/errors.py"),
    "circuits": (*_SCORING, "evaluation/circuits.py"),
}
_hashed: dict[Path, tuple[int, int]] = {}  # the files that names were taken from, as they were then
_checked: set[Path] = set()


def key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@cache
def mathematics(unit: str) -> str:
    source = source_hash(*UNITS[unit])
    return read_ledger().get(unit, {}).get(source, source)


def read_ledger() -> dict[str, dict[str, str]]:
    return json.loads(LEDGER.read_bytes())


@cache
def source_hash(*patterns: str) -> str:
    """Of the package's files that match these patterns."""
    paths = sorted({path for pattern in patterns for path in PACKAGE.glob(pattern)})
    return key([_file_hash(path) for path in paths])


@cache
def _file_hash(path: Path) -> str:
    watch(path)
    return syntax_hash(path.read_bytes(), path)


@cache
def syntax_hash(source: bytes, path: object = "") -> str:
    try:
        return key(_outline(ast.parse(source)))
    except (SyntaxError, ValueError) as error:
        raise LengthgenError(f"{path}: {error}") from None


def watch(path: Path) -> None:
    _hashed.setdefault(path, _version(path))


def check_unchanged(paths: Iterable[Path]) -> None:
    """Call it after reading them: they must be the files that keys were made of."""
    for path in paths:
        if path in _hashed and _version(path) != _hashed[path]:
            raise LengthgenError(f"{path} changed while this job was starting; start it again")


def check_loaded_code() -> None:
    """Each module is checked once after it is loaded. Later edits can't reach it."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("lengthgen")]
    loaded = {Path(module.__file__ or "") for module in modules} - _checked
    check_unchanged(loaded)
    _checked.update(loaded)


def _version(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_mtime_ns, status.st_size


def _outline(node: Any) -> Any:
    """A syntax tree as plain lists, without the empty parts in which Python versions differ."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        return ["f", _outline([part for part in node.values if getattr(part, "value", 1) != ""])]
    if isinstance(node, ast.AST):
        fields = {name: _outline(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: v for name, v in fields.items() if v not in (None, [])}]
    if isinstance(node, list):
        return [_outline(item) for item in node if not _is_docstring(item)]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
