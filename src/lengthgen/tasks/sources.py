"""What an own task is made of: its file, the modules that it imports, and its data files."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from lengthgen.errors import LengthgenError
from lengthgen.tasks import DataFile, Module, Task

MAX_MODULES, MAX_DATA_BYTES = 500, 10**9


def own_task(name: str, file: str, data: Sequence[str] = ()) -> Task:
    for path in (file, *data):
        if not Path(path).is_file():
            raise LengthgenError(f"there is no file {path}")
    if (size := sum(Path(path).stat().st_size for path in data)) > MAX_DATA_BYTES:
        raise LengthgenError(f"its data take {size:,} bytes; allowed: {MAX_DATA_BYTES:,}")
    source = Path(file).read_bytes()
    modules = _modules(source, [Path(file).parent, *_folders_of_pythonpath()])
    return Task(name, None, file, source, modules, tuple(map(_data_file, data)))


def version(path: str) -> tuple[int, int]:
    return (status := Path(path).stat()).st_mtime_ns, status.st_size


def _data_file(path: str) -> DataFile:
    before = version(path)
    with Path(path).open("rb") as file:
        return DataFile(path, hashlib.file_digest(file, "sha256").hexdigest(), before)


def _folders_of_pythonpath() -> list[Path]:
    """Other than those of installed libraries."""
    folders = map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    return [folder for folder in folders if not any(folder.glob("*.*-info"))]


def _modules(source: bytes, folders: list[Path]) -> tuple[Module, ...]:
    """Those that it imports from these folders, directly or not. A package counts whole."""
    found: dict[str, Module] = {}
    seen, pending = {*sys.stdlib_module_names, "lengthgen"}, [source]
    while pending:
        for name in set(_imported(pending.pop())) - seen:
            seen.add(name)
            for module in next(filter(None, (_files(folder, name) for folder in folders)), ()):
                found[module.name] = module
                pending.append(module.source)
        if len(found) > MAX_MODULES:
            raise LengthgenError(f"it imports over {MAX_MODULES} modules; install them instead")
    return tuple(module for _, module in sorted(found.items()))


def _imported(source: bytes) -> Iterator[str]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # loading it will say so
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _files(folder: Path, name: str) -> list[Module]:
    paths = (
        [single] if (single := folder / f"{name}.py").is_file() else (folder / name).rglob("*.py")
    )
    modules = []
    for path in paths:
        dotted = ".".join(path.relative_to(folder).with_suffix("").parts)
        modules.append(Module(dotted.removesuffix(".__init__"), str(path), path.read_bytes()))
    return modules
