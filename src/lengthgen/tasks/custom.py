"""Users' own tasks: a plain function from a random generator and a length to two strings."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType

import numpy as np
from numpy.random import Generator

from lengthgen.errors import LengthgenError
from lengthgen.tasks import Module, Task
from lengthgen.tasks.examples import Examples, draw_lengths
from lengthgen.tasks.importing import Importer, Untracked, execute
from lengthgen.tasks.vocabulary import Tokens

Function = Callable[[Generator, int], tuple[str, str]]
MAX_CHARACTERS = 8192  # of a prompt and its answer together
TRIES_A_LENGTH = 4


def generate(task: Task, rng: Generator, count: int, lengths: range) -> Examples:
    with _running(task) as function:
        drawn = draw_lengths(rng, count, lengths).tolist()
        pairs = [_example(task, function, rng, length) for length in drawn]
    return Examples(_matrix([pair[0] for pair in pairs]), _matrix([pair[1] for pair in pairs]))


def check(task: Task, lengths: range) -> None:
    """Try a task at every length, twice from the same seed."""
    with _running(task) as function:
        for length in lengths:
            first, second = (
                [_example(task, function, rng, length) for _ in range(TRIES_A_LENGTH)]
                for rng in (np.random.default_rng(length), np.random.default_rng(length))
            )
            if first != second:
                problem = "gives other examples from the same seed; draw from `rng` alone"
                raise _broken(task, problem)


@contextmanager
def _running(task: Task) -> Iterator[Function]:
    try:
        with Importer(task).running():
            yield _function(task)
    except Untracked as error:
        _function.cache_clear()  # or what it read while loading would go unseen next time
        raise _broken(task, str(error)) from None


@cache
def _function(task: Task) -> Function:
    name = f"lengthgen_own_{task.name}"
    sys.modules[name] = module = ModuleType(name)
    try:
        execute(Module(name, str(task.file), task.source), module)
    except Exception as error:
        raise _broken(task, f"can't be loaded: {error!r}") from error
    if not hasattr(module, task.name):
        raise _broken(task, f"is not there: define `{task.name}(rng, length)`")
    return getattr(module, task.name)


def _example(task: Task, function: Function, rng: Generator, length: int) -> tuple[str, str]:
    try:
        pair = function(rng, length)
    except Exception as error:
        raise _broken(task, f"raised {error!r} at length {length}") from error
    match pair:
        case [str(prompt), str(answer)]:
            text = prompt + answer
        case _:
            raise _broken(task, f"must return two strings, (prompt, answer), not {pair!r:.60}")
    if not answer:
        raise _broken(task, f"gives an empty answer at length {length}")
    if not (text.isascii() and text.isprintable()):
        odd = next(symbol for symbol in text if not " " <= symbol <= "~")
        raise _broken(task, f"uses the unknown symbol {odd!r}; allowed: printable ASCII")
    if len(text) > MAX_CHARACTERS:
        raise _broken(task, f"gives {len(text)} characters; allowed: {MAX_CHARACTERS} at most")
    return prompt, answer


def _matrix(texts: list[str]) -> Tokens:
    padded = np.array(texts, np.bytes_)  # pads with zeros, which are holes
    return padded.view(np.uint8).reshape(len(texts), padded.itemsize).astype(np.int16)


def _broken(task: Task, problem: str) -> LengthgenError:
    return LengthgenError(f"{task.file}: task {task.name} {problem}")
