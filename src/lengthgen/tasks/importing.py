"""Runs an own task from the sources that its key names, whatever happens to their files."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from lengthgen.tasks import Module, Task
from lengthgen.tasks.sources import version

_opened: list[set[str]] = []  # by the task that is running


class Untracked(Exception):
    """The task's examples would depend on something that its key doesn't cover."""


@cache
class Importer:
    """A task's modules are in `sys.modules` only while it runs, so two tasks' never mix."""

    def __init__(self, task: Task) -> None:
        self.task, self.sources = task, {module.name: module for module in task.modules}
        self.packages = {
            name[:at] for name in self.sources for at, c in enumerate(name) if c == "."
        }
        self.packages |= {m.name for m in task.modules if m.file.endswith("__init__.py")}
        self.loaded: dict[str, ModuleType] = {}
        _watch_opened_files()

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name not in self.sources and name not in self.packages:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=name in self.packages)

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in self.sources:
            execute(self.sources[module.__name__], module)

    @contextmanager
    def running(self) -> Iterator[None]:
        names = self.sources.keys() | self.packages
        hidden = {name: sys.modules.pop(name) for name in names if name in sys.modules}
        sys.modules.update(self.loaded)
        sys.meta_path.insert(0, self)
        _opened.append(opened := set[str]())
        try:
            yield
        finally:
            _opened.pop()
            sys.meta_path.remove(self)
            self.loaded = {name: sys.modules.pop(name) for name in names if name in sys.modules}
            sys.modules.update(hidden)
        self._check_data(opened)

    def _check_data(self, opened: set[str]) -> None:
        for data in self.task.data:
            if not Path(data.file).exists() or version(data.file) != data.version:
                raise Untracked(f"reads {data.file}, which changed while it ran; start it again")
        declared = {Path(data.file).resolve() for data in self.task.data}
        homes = Path.cwd(), Path(str(self.task.file)).resolve().parent
        for path in {Path(name).resolve() for name in opened} - declared:
            is_library = path.suffix in (".py", ".pyc") or path.is_relative_to(
                Path(sys.prefix).resolve()
            )
            if path.is_file() and not is_library and any(map(path.is_relative_to, homes)):
                raise Untracked(f"reads {os.path.relpath(path)}; list that under its `data`")


def execute(source: Module, module: ModuleType) -> None:
    module.__file__ = source.file
    exec(compile(source.source, source.file, "exec", dont_inherit=True), vars(module))


@cache
def _watch_opened_files() -> None:
    def hook(event: str, arguments: tuple) -> None:
        if event == "open" and _opened and not isinstance(arguments[0], int):
            is_read = arguments[2] & os.O_ACCMODE == os.O_RDONLY
            _opened[-1].update([os.fsdecode(arguments[0])] * is_read)

    sys.addaudithook(hook)
