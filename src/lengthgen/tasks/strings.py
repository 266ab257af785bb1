"""String tasks, over the 52 letters."""

from string import ascii_letters

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lengthgen.tasks.examples import Examples, draw_lengths, join, trim
from lengthgen.tasks.vocabulary import HOLE, Tokens, encode

LETTERS = encode(ascii_letters)
QUERY_WIDTH = 3


def copy(rng: Generator, count: int, lengths: range) -> Examples:
    """`fVoBaR=` gives `fVoBaR`."""
    text = _strings(rng, count, lengths)
    return Examples(join(text, "="), text)


def reverse(rng: Generator, count: int, lengths: range) -> Examples:
    """`fVoBaR=` gives `RaBoVf`."""
    text = _strings(rng, count, lengths)
    return Examples(join(text, "="), text[:, ::-1])


def capitalize(rng: Generator, count: int, lengths: range) -> Examples:
    """`fVoBaR=` gives `FvObAr`."""
    text = _strings(rng, count, lengths)
    return Examples(join(text, "="), _swap_case(text))


def capitalize_reverse(rng: Generator, count: int, lengths: range) -> Examples:
    """`fVoBaR=` gives `rAbOvF`."""
    text = _strings(rng, count, lengths)
    return Examples(join(text, "="), _swap_case(text)[:, ::-1])


def mqar(rng: Generator, count: int, lengths: range) -> Examples:
    """`fVoBaR=` gives `VoBa;fVoB;oBaR;`, where only `a`, `B` and `R` are scored.

    Queries repeat only in strings that hold too few different ones.
    """
    text = _strings(rng, count, lengths)
    while True:
        windows = _windows(text)
        askable = _askable(windows)
        if (fine := askable.any(axis=1)).all():
            break
        text[~fine] = _strings(rng, int((~fine).sum()), lengths)  # such as `aaaab`

    rows, slots = np.arange(count)[:, None], np.arange(max(1, lengths[-1] // 2))
    shuffled = np.argsort(rng.random(askable.shape) - askable, axis=1)  # askable ones first
    asked = windows[rows, shuffled[rows, slots % askable.sum(axis=1, keepdims=True)]]
    answer = np.pad(asked, ((0, 0), (0, 0), (0, 1)), constant_values=ord(";"))
    answer[slots >= np.maximum(1, (text != HOLE).sum(axis=1, keepdims=True) // 2)] = HOLE
    scored = (answer != HOLE) & (np.arange(QUERY_WIDTH + 2) == QUERY_WIDTH)
    flat = (count, answer.shape[1] * answer.shape[2])
    return Examples(join(text, "="), answer.reshape(flat), scored.reshape(flat))


def _strings(rng: Generator, count: int, lengths: range) -> Tokens:
    widths = draw_lengths(rng, count, lengths)
    return trim(rng.choice(LETTERS, (count, lengths[-1])), widths)


def _swap_case(text: Tokens) -> Tokens:
    return np.where(text == HOLE, text, text ^ (ord("a") - ord("A")))


def _windows(text: Tokens) -> Tokens:
    """Every query with the letter after it: (count, place, QUERY_WIDTH + 1).

    A string too short for a whole query is moved right, so that its one query starts with holes.
    """
    shift = np.maximum(0, QUERY_WIDTH + 1 - (text != HOLE).sum(axis=1, keepdims=True))
    padded = np.pad(text, ((0, 0), (0, QUERY_WIDTH)), constant_values=HOLE)
    shifted = np.take_along_axis(padded, np.arange(padded.shape[1]) - shift, axis=1)
    return np.lib.stride_tricks.sliding_window_view(shifted, QUERY_WIDTH + 1, axis=1)


def _askable(windows: Tokens) -> NDArray[np.bool_]:
    """The windows whose query has a next letter, and stands nowhere else in its string."""
    complete = windows[..., -1] != HOLE
    codes = windows[..., :-1] @ 128 ** np.arange(QUERY_WIDTH)
    codes[~complete] = -1
    order = np.argsort(codes, axis=1)
    repeats = np.diff(np.take_along_axis(codes, order, axis=1), axis=1) == 0
    repeated = np.pad(repeats, ((0, 0), (1, 0))) | np.pad(repeats, ((0, 0), (0, 1)))
    unique = np.empty_like(complete)
    np.put_along_axis(unique, order, ~repeated, axis=1)
    return complete & unique
