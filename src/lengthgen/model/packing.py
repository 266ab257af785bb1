"""From examples to the one flat run of tokens that the model reads. Nothing is padded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lengthgen.tasks.examples import Examples
from lengthgen.tasks.vocabulary import BOS, EOS, HOLE, TAGS, Tokens


class Batch(NamedTuple):
    """Examples laid end to end."""

    tokens: Tensor  # (tokens,)
    positions: Tensor  # (tokens,) restarts at 0 with each example
    scored: Tensor  # (scored,) ascending indices of the tokens whose successor is scored
    targets: Tensor  # (scored,) those successors; HOLE marks filler

    def to(self, device: torch.device) -> "Batch":
        if device.type != "cuda":
            return Batch(*(part.to(device) for part in self))
        return Batch(*(part.pin_memory().to(device, non_blocking=True) for part in self))


@dataclass(frozen=True)
class Sequences:
    """Whole examples, `BOS tag prompt tag answer EOS`, one a row and with holes."""

    tokens: Tokens
    scored: NDArray[np.bool_]

    @classmethod
    def of(cls, examples: Examples, place_in_group: int) -> "Sequences":
        def column(token: int) -> Tokens:
            return np.full((len(examples), 1), token, np.int16)

        tag = column(TAGS[place_in_group])
        given = np.hstack([column(BOS), tag, examples.prompt, tag])
        answer = np.hstack([examples.answer, column(EOS)])
        if examples.scored is None:
            scored = answer != HOLE
        else:
            scored = np.pad(examples.scored, ((0, 0), (0, 1)))
        return cls(np.hstack([given, answer]), np.hstack([np.zeros_like(given, bool), scored]))

    @classmethod
    def stack(cls, parts: Sequence["Sequences"]) -> "Sequences":
        shape = (sum(map(len, parts)), max(part.tokens.shape[1] for part in parts))
        stacked, start = cls(np.full(shape, HOLE, np.int16), np.zeros(shape, bool)), 0
        for part in parts:
            place = np.s_[start : start + len(part), : part.tokens.shape[1]]
            stacked.tokens[place], stacked.scored[place] = part.tokens, part.scored
            start += len(part)
        return stacked

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> "Sequences":
        return Sequences(self.tokens[rows], self.scored[rows])

    def pack(self) -> Batch:
        """Lay the rows end to end. A row's last token is a target only, and is never read."""
        present = self.tokens != HOLE
        tokens, scored = self.tokens[present].astype(np.int64), self.scored[present]
        sizes = present.sum(axis=1)
        read = np.ones(len(tokens), bool)
        read[sizes.cumsum() - 1] = False
        inputs, reads = tokens[read], sizes - 1
        positions = np.arange(len(inputs)) - np.repeat(reads.cumsum() - reads, reads)
        before_scored = np.flatnonzero(np.roll(scored, -1)[read])
        return Batch(*map(torch.from_numpy, (inputs, positions, before_scored, tokens[scored])))

    def chunks(self, token_budget: int) -> Iterator["Sequences"]:
        """Split into the fewest even chunks of about `token_budget` tokens at most."""
        ends = (self.tokens != HOLE).sum(axis=1).cumsum()
        shares = np.linspace(0, ends[-1], -(-ends[-1] // token_budget) + 1)
        cuts = np.unique(np.searchsorted(ends, shares, side="right"))
        return (self[start:stop] for start, stop in pairwise(cuts))


def with_filler(batch: Batch, token_count: int, scored_count: int) -> Batch:
    """Grow a batch to a given shape, with tokens that see only themselves and score nothing."""

    def grown(part: Tensor, size: int, filler: int) -> Tensor:
        return torch.from_numpy(np.pad(part, (0, size - len(part)), constant_values=filler))

    return Batch(
        grown(batch.tokens, token_count, BOS),
        grown(batch.positions, token_count, 0),
        grown(batch.scored, scored_count, int(batch.scored[-1])),
        grown(batch.targets, scored_count, HOLE),
    )
