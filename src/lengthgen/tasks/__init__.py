"""The task registry. A task turns a random generator into a batch of examples."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from lengthgen.errors import LengthgenError, unknown

if TYPE_CHECKING:
    from numpy.random import Generator

    from lengthgen.tasks.examples import Examples

MAX_LENGTH = 1024
MAX_GRID = 16

# Each task is the function of its name in its family's module, which is imported on first use.
FAMILIES = {
    "reverse_add": "arithmetic",
    "no_carry": "arithmetic",
    "carry_only": "arithmetic",
    "reverse_subtract": "arithmetic",
    "copy_first_op": "arithmetic",
    "cot_multiply": "arithmetic",
    "copy": "strings",
    "reverse": "strings",
    "capitalize": "strings",
    "capitalize_reverse": "strings",
    "mqar": "strings",
    "shortest_path": "mazes",
    "dfs_trace": "mazes",
}


class Module(NamedTuple):
    name: str
    file: str
    source: bytes


class DataFile(NamedTuple):
    file: str
    sha256: str
    version: tuple[int, int]  # its time and size when it was hashed


@dataclass(frozen=True)
class Task:
    name: str
    grid: int | None = None  # the side of a maze task's grid
    file: str | None = None  # for a user's own task, the Python file that defines it
    source: bytes = field(default=b"", repr=False)  # as first read, whatever happens to the file
    modules: tuple[Module, ...] = field(default=(), repr=False)  # the user's, which it imports
    data: tuple[DataFile, ...] = field(default=(), repr=False)

    @classmethod
    def named(cls, name: str, grid: int = 8, own: Mapping[str, Task] | None = None) -> Task:
        """A built-in task, or one of a user's own."""
        if own and name in own:
            return own[name]
        if name not in FAMILIES:
            raise LengthgenError(unknown("task", name, [*FAMILIES, *(own or ())]))
        return cls(name, grid if FAMILIES[name] == "mazes" else None)

    @property
    def lengths(self) -> range:
        """Every length that the task has examples of."""
        if self.grid:
            return range(2, self.grid**2 + 1)
        return range(2 if self.name == "mqar" else 1, MAX_LENGTH + 1)

    def check_length(self, length: int) -> None:
        if length not in self.lengths:
            where = f" on a {self.grid} x {self.grid} grid" if self.grid else ""
            raise LengthgenError(
                f"length {length} is out of range for {self.name}{where}; "
                f"allowed: {self.lengths[0]} to {self.lengths[-1]}"
            )

    def generate(self, rng: Generator, count: int, lengths: range) -> Examples:
        """Make `count` examples, with lengths drawn uniformly from `lengths`."""
        if self.file:
            return import_module(f"{__name__}.custom").generate(self, rng, count, lengths)
        function = getattr(import_module(f"{__name__}.{FAMILIES[self.name]}"), self.name)
        return function(rng, count, lengths, *([self.grid] if self.grid else []))
