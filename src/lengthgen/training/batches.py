"""The training data. Batch i is a pure function of the group, the data seed and i."""

from collections.abc import Iterator, Sequence

import numpy as np

from lengthgen.config.settings import Member, shares
from lengthgen.model.packing import Sequences

TRAINING_STREAM = 0  # test sets draw from another
BLOCK_EXAMPLES = 2048  # small batches are made many at a time, to spread NumPy's overhead


def batches(
    group: Sequence[Member], size: int, data_seed: int, start: int = 0
) -> Iterator[Sequences]:
    """Batches `start`, `start + 1`, ... without end."""
    per_block = max(1, BLOCK_EXAMPLES // size)
    block, skipped = divmod(start, per_block)
    while True:
        seed = np.random.SeedSequence(data_seed, spawn_key=(TRAINING_STREAM, block))
        examples = _mixture(np.random.default_rng(seed), group, per_block * size)
        for index in range(skipped, per_block):
            yield examples[index * size : (index + 1) * size]
        block, skipped = block + 1, 0


def _mixture(rng: np.random.Generator, group: Sequence[Member], count: int) -> Sequences:
    """For each example a task by its weight, then a length uniformly from its range."""
    counts = rng.multinomial(count, shares(group))
    parts = [
        Sequences.of(member.task.generate(rng, counts[place], member.lengths), place)
        for place, member in enumerate(group)
    ]
    return Sequences.stack(parts)[rng.permutation(count)]
