"""Arithmetic tasks. Numbers are written least significant digit first.

The examples below are for 4785 and 396. Numbers are held as rows of digits, never as machine
integers, so they are exact at any length.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lengthgen.tasks.examples import Examples, Integers, draw_lengths, join, trim
from lengthgen.tasks.vocabulary import Tokens

Digits = NDArray[np.int16]
MULTIPLIER_DIGITS = 3


class Numbers(NamedTuple):
    digits: Digits  # ends in at least one zero column, which leaves room for a carry
    widths: Integers

    def text(self) -> Tokens:
        return trim(self.digits + ord("0"), self.widths)


def reverse_add(rng: Generator, count: int, lengths: range) -> Examples:
    """`5874+693=` gives `18150`."""
    a, b = _operands(rng, count, lengths)
    return _examples(a, "+", b, _carried(a.digits + b.digits))


def no_carry(rng: Generator, count: int, lengths: range) -> Examples:
    """`5874+693=` gives `17040`: each column's sum mod 10."""
    a, b = _operands(rng, count, lengths)
    return _examples(a, "+", b, (a.digits + b.digits) % 10)


def carry_only(rng: Generator, count: int, lengths: range) -> Examples:
    """`5874+693=` gives `01110`: the carry into each column."""
    a, b = _operands(rng, count, lengths)
    return _examples(a, "+", b, _carries(a.digits + b.digits))


def copy_first_op(rng: Generator, count: int, lengths: range) -> Examples:
    """`5874+693=` gives `58740`."""
    a, b = _operands(rng, count, lengths)
    return _examples(a, "+", b, a.digits)


def reverse_subtract(rng: Generator, count: int, lengths: range) -> Examples:
    """`5874-693=` gives `98340`. The larger operand goes first."""
    a, b = _operands(rng, count, lengths)
    swap = _carries(a.digits - b.digits)[:, -1] < 0  # a borrow is left over only if a < b
    a.digits[swap], b.digits[swap] = b.digits[swap], a.digits[swap]
    a.widths[swap], b.widths[swap] = b.widths[swap], a.widths[swap]
    return _examples(a, "-", b, _carried(a.digits - b.digits))


def cot_multiply(rng: Generator, count: int, lengths: range) -> Examples:
    """`5874*693=` gives `01782+056034(063954)+0055341=0684981`: partial products and sums."""
    a = _numbers(rng, count, lengths)
    b = _numbers(rng, count, range(MULTIPLIER_DIGITS, MULTIPLIER_DIGITS + 1))
    partials = [
        np.pad(a.digits * b.digits[:, [place]], ((0, 0), (place, MULTIPLIER_DIGITS - 1 - place)))
        for place in range(MULTIPLIER_DIGITS)
    ]

    def written(columns: Digits, place: int) -> Tokens:
        return Numbers(_carried(columns), a.widths + 1 + place).text()

    first, second, third = partials
    answer = join(
        *(written(first, 0), "+", written(second, 1), "(", written(first + second, 1), ")"),
        *("+", written(third, 2), "=", written(first + second + third, 2)),
    )
    return Examples(join(a.text(), "*", b.text(), "="), answer)


def _numbers(rng: Generator, count: int, lengths: range) -> Numbers:
    widths = draw_lengths(rng, count, lengths)
    digits = rng.integers(0, 10, (count, lengths.stop), np.int16)
    digits[np.arange(count), widths - 1] = rng.integers(1, 10, count)  # no leading zero
    digits *= np.arange(lengths.stop) < widths[:, None]
    return Numbers(digits, widths)


def _operands(rng: Generator, count: int, lengths: range) -> tuple[Numbers, Numbers]:
    """Two operands, each of a length drawn on its own."""
    return _numbers(rng, count, lengths), _numbers(rng, count, lengths)


def _carries(columns: Digits) -> Digits:
    """The carry into each column, given the columns' sums. A borrow is a carry of -1."""
    carries = np.zeros_like(columns)
    for place in range(1, columns.shape[1]):
        carries[:, place] = (columns[:, place - 1] + carries[:, place - 1]) // 10
    return carries


def _carried(columns: Digits) -> Digits:
    return (columns + _carries(columns)) % 10


def _examples(a: Numbers, operator: str, b: Numbers, answer: Digits) -> Examples:
    padded = Numbers(answer, np.maximum(a.widths, b.widths) + 1)
    return Examples(join(a.text(), operator, b.text(), "="), padded.text())
