"""`lengthgen sample`."""

import json

import numpy as np

from lengthgen.errors import LengthgenError
from lengthgen.tasks import FAMILIES, MAX_GRID, Task

MAX_COUNT = 10_000_000
CHUNK = 1024


def sample(task: str, length: int, count: int, seed: int, grid: int) -> None:
    ranges = {
        "count": (count, 1, MAX_COUNT),
        "seed": (seed, 0, 2**64 - 1),
        "grid": (grid, 2, MAX_GRID),
    }
    for name, (value, low, high) in ranges.items():
        if not low <= value <= high:
            raise LengthgenError(f"--{name} {value} is out of range; allowed: {low} to {high}")
    chosen = Task.named(task, grid, {} if task in FAMILIES else _own_tasks())
    chosen.check_length(length)
    rng = np.random.default_rng(seed)
    for start in range(0, count, CHUNK):
        examples = chosen.generate(rng, min(CHUNK, count - start), range(length, length + 1))
        print("\n".join(json.dumps({"prompt": p, "answer": a}) for p, a in examples.texts()))


def _own_tasks() -> dict[str, Task]:
    from lengthgen.config.entries import EXPERIMENTS  # pydantic is slow to import
    from lengthgen.config.experiments import own_tasks
    from lengthgen.study import read_experiments

    return own_tasks(read_experiments()) if EXPERIMENTS.exists() else {}
