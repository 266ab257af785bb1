"""A batch of examples of one task, as every generator returns it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lengthgen.tasks.vocabulary import HOLE, Tokens, decode, encode

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Examples:
    """One example a row. Rows are ragged: `HOLE` may stand anywhere, and is skipped."""

    prompt: Tokens
    answer: Tokens
    # Where set, only these answer tokens are trained and scored; the rest, and EOS, are given.
    scored: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.prompt)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Examples":
        scored = None if self.scored is None else self.scored[rows]
        return Examples(self.prompt[rows], self.answer[rows], scored)

    def texts(self) -> Iterator[tuple[str, str]]:
        """Each example's prompt and answer as text."""
        return zip(map(decode, self.prompt), map(decode, self.answer), strict=True)


def draw_lengths(rng: Generator, count: int, lengths: range) -> Integers:
    return rng.integers(lengths.start, lengths.stop, count)


def trim(tokens: NDArray[np.integer], widths: Integers) -> Tokens:
    """Keep the first `widths[i]` tokens of row i."""
    kept = np.arange(tokens.shape[1]) < widths[:, None]
    return np.where(kept, tokens, HOLE).astype(np.int16, copy=False)


def join(*parts: Tokens | str) -> Tokens:
    """Put matrices side by side. A string is the same in every row."""
    count = next(len(part) for part in parts if not isinstance(part, str))
    return np.hstack(
        [np.tile(encode(part), (count, 1)) if isinstance(part, str) else part for part in parts]
    )
