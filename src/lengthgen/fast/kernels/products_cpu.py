"""Products of narrow float32 matrices, which a library's general routine runs at half speed."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lengthgen.fast.kernels.lanes import (
    LANES,
    MANY_REGISTERS,
    aligned_zeros,
    arrays,
    helper,
    kernel,
    load,
    splat,
    splat_at,
    store,
    subroutine,
)

Floats = NDArray[np.float32]


@subroutine
def multiply(out: Floats, a: Floats, b: Floats, turned: bool, add: bool) -> None:
    """out = a @ b, or a.T @ b if `turned`. With `add`, it is added to `out`."""
    (rows, columns), column = out.shape, 0
    while MANY_REGISTERS and column + 2 * LANES <= columns:
        _strip(out, a, b, turned, add, rows, column, True)
        column += 2 * LANES
    while column < columns:
        _strip(out, a, b, turned, add, rows, column, False)
        column += LANES


@helper
def _strip(
    out: Floats, a: Floats, b: Floats, turned: bool, add: bool, rows: int, column: int, double: bool
) -> None:
    """One vector of columns or two, four rows at a time. Past the end, the last row repeats."""
    depth, width = b.shape
    across, down = (1, rows) if turned else (depth, 1)
    for r0 in range(0, rows, 4):
        r1, r2, r3 = min(r0 + 1, rows - 1), min(r0 + 2, rows - 1), min(r0 + 3, rows - 1)
        at = r0 * width + column, r1 * width + column, r2 * width + column, r3 * width + column
        s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(0)
        if add:
            s0, s1, s2, s3 = _load_four(out, at, 0)
            t0, t1, t2, t3 = _load_four(out, at, LANES * double)
        for step in range(depth):
            u, v = load(b, step * width + column), load(b, step * width + column + LANES * double)
            x0, x1 = splat_at(a, r0 * across + step * down), splat_at(a, r1 * across + step * down)
            x2, x3 = splat_at(a, r2 * across + step * down), splat_at(a, r3 * across + step * down)
            s0, s1, s2, s3 = s0 + x0 * u, s1 + x1 * u, s2 + x2 * u, s3 + x3 * u
            t0, t1, t2, t3 = t0 + x0 * v, t1 + x1 * v, t2 + x2 * v, t3 + x3 * v
        _store_four(out, at, 0, (s0, s1, s2, s3))
        if double:
            _store_four(out, at, LANES, (t0, t1, t2, t3))


@helper
def _load_four(x: Floats, at: tuple, by: int) -> tuple:
    return load(x, at[0] + by), load(x, at[1] + by), load(x, at[2] + by), load(x, at[3] + by)


@helper
def _store_four(x: Floats, at: tuple, by: int, values: tuple) -> None:
    store(x, at[0] + by, values[0])
    store(x, at[1] + by, values[1])
    store(x, at[2] + by, values[2])
    store(x, at[3] + by, values[3])


def newton_schulz(matrices: Tensor, steps: int, a: float, b: float, c: float) -> Tensor:
    """Of matrices that are no wider than they are tall."""
    result = matrices.clone(memory_format=torch.contiguous_format)
    _newton_schulz(*arrays(result), steps, a, b, c)
    return result


@kernel
def _newton_schulz(matrices: Floats, steps: int, a: float, b: float, c: float) -> None:
    _, rows, size = matrices.shape
    gram, factor = aligned_zeros((2, size, size))
    before = aligned_zeros((rows, size))
    for index in range(len(matrices)):
        x = matrices[index]
        for _ in range(steps):
            multiply(gram, x, x, np.True_, np.False_)
            multiply(factor, gram, gram, np.False_, np.False_)
            for at in range(0, size * size, LANES):
                store(factor, at, splat(b) * load(gram, at) + splat(c) * load(factor, at))
            for at in range(0, rows * size, LANES):
                store(before, at, load(x, at))
                store(x, at, splat(a) * load(x, at))
            multiply(x, before, factor, np.False_, np.True_)
