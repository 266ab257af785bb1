"""Keys: a result is named by its settings and by the code that can change its numbers.

Code is hashed as a syntax tree, so comments, docstrings, layout and the Python version don't count.
"""

import ast
import hashlib
import json
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from lengthgen.errors import LengthgenError
from lengthgen.files import sha256
from lengthgen.spec.settings import Pretrained, Run, TestSet
from lengthgen.tasks import Task

PACKAGE = Path(__file__).parents[1]
TASK_CODE = ("tasks/examples.py", "tasks/vocabulary.py")
TRAINING_CODE = ("model/*.py", "model/kernels/*.py", "training/*.py")
PRETRAINED_CODE = ("pretrained/*.py",)
TEST_SET_CODE = ("evaluation/test_sets.py",)
ACCURACY_CODE = ("evaluation/scoring.py", "evaluation/accuracy.py")
CIRCUIT_CODE = ("evaluation/scoring.py", "evaluation/circuits.py", *TEST_SET_CODE)


def key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def run_key(run: Run) -> str:
    return key(run_settings(run), run_code(run))


def run_settings(run: Run) -> dict[str, Any]:
    """What a run's key covers besides code. Where a user keeps a file or a folder doesn't count."""
    training = run.training.model_dump(mode="json")
    training["checkpoints"] = run.training.checkpoint_steps
    if isinstance(model := run.training.model, Pretrained) and Path(model.name).is_dir():
        training["model"]["name"] = f"folder-{_folder_key(Path(model.name).resolve())}"
    group = [
        {"task": m.task.name, "grid": m.task.grid, "shortest": m.lengths[0], "limit": m.limit}
        for m in run.group
    ]
    return {"group": group, "symbols": run.symbols, "training": training, "seed": run.seed}


def run_code(run: Run) -> str:
    return training_code([m.task for m in run.group], isinstance(run.training.model, Pretrained))


def training_code(tasks: list[Task], pretrained: bool) -> str:
    loading = PRETRAINED_CODE if pretrained else ()
    return key(code_key(*TRAINING_CODE, *loading), [task_key(task) for task in tasks])


def test_set_key(test_set: TestSet) -> str:
    sizes = test_set.lengths[0], test_set.longest, test_set.examples
    return key(task_key(test_set.task), sizes, code_key(*TEST_SET_CODE))


def task_key(task: Task) -> str:
    if not task.file:
        return key(task.name, task.grid, code_key(*TASK_CODE, f"tasks/{task.source.name}"))
    try:
        own = source_key(task.source.read_bytes())
    except SyntaxError as error:
        raise LengthgenError(f"{task.file}, line {error.lineno}: {error.msg}") from None
    return key(task.name, own, code_key(*TASK_CODE, "tasks/custom.py"))


@cache
def code_key(*patterns: str) -> str:
    """The key of the package's files that match these patterns."""
    paths = sorted({path for pattern in patterns for path in PACKAGE.glob(pattern)})
    return key([source_key(path.read_bytes()) for path in paths])


@lru_cache(maxsize=256)
def source_key(source: bytes) -> str:
    return key(_outline(ast.parse(source)))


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


@cache
def _folder_key(folder: Path) -> str:
    paths = sorted([*folder.glob("*.json"), *folder.glob("*.safetensors")])
    return key([sha256(path) for path in paths])
