"""Fixed test sets. The examples of a task at a length are the same in every experiment."""

import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from lengthgen.config.settings import TestSet
from lengthgen.store.files import Damaged, atomically
from lengthgen.tasks import Task
from lengthgen.tasks.examples import Examples

TEST_STREAM = 1  # training draws from another


def draw_test_examples(task: Task, length: int, count: int) -> Examples:
    """Tasks of one family draw the same operands, strings or mazes."""
    rng = np.random.default_rng(np.random.SeedSequence(0, spawn_key=(TEST_STREAM, length)))
    return task.generate(rng, count, range(length, length + 1))


def write_test_set(test_set: TestSet, path: Path) -> None:
    """A NumPy archive with `<length>/prompt`, `<length>/answer` and maybe `<length>/scored`."""
    with (
        atomically(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, True, 1) as npz,
    ):
        for length in test_set.lengths:
            examples = draw_test_examples(test_set.task, length, test_set.examples)
            for name, array in vars(examples).items():
                if array is not None:
                    with npz.open(f"{length}/{name}.npy", "w") as member:
                        np.save(member, array)


def read_test_examples(path: Path, length: int) -> Examples:
    try:
        with np.load(path) as npz:
            return Examples(
                *(npz.get(f"{length}/{name}") for name in ("prompt", "answer", "scored"))
            )
    except (zipfile.BadZipFile, zlib.error, OSError, ValueError, EOFError) as error:
        raise Damaged(f"{path} is missing or damaged") from error


def ensure_test_set(test_set: TestSet, path: Path) -> None:
    """Write it unless it is there and whole."""
    with suppress(zipfile.BadZipFile, zlib.error, OSError), zipfile.ZipFile(path) as npz:
        if npz.testzip() is None:
            return
    write_test_set(test_set, path)
