"""What a narrow block does before and after attention, each in one call.

Tokens go through in tiles that stay in the cache, and cheap steps are done again for the gradient.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lengthgen.fast.kernels.lanes import (
    LANES,
    aligned_zeros,
    arrays,
    helper,
    kernel,
    load,
    store,
    transpose,
)
from lengthgen.fast.kernels.pointwise_cpu import norm, norm_backward, swiglu, swiglu_backward
from lengthgen.fast.kernels.products_cpu import multiply

Floats = NDArray[np.float32]
TILE = 64
YES, NO = np.True_, np.False_  # Numba would compile `multiply` again for each plain constant


class Project(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, eps: float, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        x, _, *weights = inputs
        queries, keys_values = (x.new_empty(len(x), len(weight)) for weight in weights)
        _project(eps, *arrays(*inputs, queries, keys_values))
        ctx.eps = eps
        ctx.save_for_backward(*inputs)
        return queries, keys_values

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        x, *weights = ctx.saved_tensors
        results = x.new_empty(x.shape), *map(torch.zeros_like, weights)
        _project_backward(ctx.eps, *arrays(*gradients, x, *weights, *results))
        return None, *results


class Finish(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, eps: float, x: Tensor, heads: Tensor, *weights: Tensor) -> Tensor:
        middle, result = x.new_empty(x.shape), x.new_empty(x.shape)
        gated = x.new_empty(len(x), len(weights[2]))
        _finish(eps, *arrays(x, heads, *weights, middle, gated, result))
        ctx.eps = eps
        ctx.save_for_backward(middle, gated, heads, *weights)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        middle, _, heads, *weights = saved = ctx.saved_tensors
        results = *map(torch.empty_like, (middle, heads)), *map(torch.zeros_like, weights)
        _finish_backward(ctx.eps, *arrays(gradient, *saved, *results))
        return None, *results


@kernel
def _project(
    eps: float, x: Floats, gain: Floats, query: Floats, key_value: Floats,
    queries: Floats, keys_values: Floats,
) -> None:  # fmt: skip
    query, key_value, normed = _transposed(query), _transposed(key_value), _scratch(len(gain))
    for start in range(0, len(x), TILE):
        rows = slice(start, start + TILE)
        norm(x[rows], gain, normed, eps)
        multiply(queries[rows], normed, query, NO, NO)
        multiply(keys_values[rows], normed, key_value, NO, NO)


@kernel
def _project_backward(
    eps: float, d_queries: Floats, d_keys_values: Floats,
    x: Floats, gain: Floats, query: Floats, key_value: Floats,
    d_x: Floats, d_gain: Floats, d_query: Floats, d_key_value: Floats,
) -> None:  # fmt: skip
    scratch = _scratch(len(gain))
    for start in range(0, len(x), TILE):
        rows, normed = slice(start, start + TILE), scratch[: len(x) - start]
        norm(x[rows], gain, normed, eps)
        multiply(d_query, d_queries[rows], normed, YES, YES)
        multiply(d_key_value, d_keys_values[rows], normed, YES, YES)
        d_normed = normed
        multiply(d_normed, d_queries[rows], query, NO, NO)
        multiply(d_normed, d_keys_values[rows], key_value, NO, YES)
        norm_backward(d_normed, x[rows], gain, d_x[rows], d_gain, eps)


@kernel
def _finish(
    eps: float, x: Floats, heads: Floats, output: Floats, gain: Floats, gate_up: Floats,
    down: Floats, middle: Floats, gated: Floats, result: Floats,
) -> None:  # fmt: skip
    output, gate_up, down = _transposed(output), _transposed(gate_up), _transposed(down)
    normed, hidden = _scratch(len(gain)), _scratch(len(down))
    for start in range(0, len(x), TILE):
        rows = slice(start, start + TILE)
        multiply(middle[rows], heads[rows], output, NO, NO)
        _add(middle[rows], x[rows])
        norm(middle[rows], gain, normed, eps)
        multiply(gated[rows], normed, gate_up, NO, NO)
        swiglu(gated[rows], hidden[: len(x) - start])
        multiply(result[rows], hidden, down, NO, NO)
        _add(result[rows], middle[rows])


@kernel
def _finish_backward(
    eps: float, gradient: Floats, middle: Floats, gated: Floats,
    heads: Floats, output: Floats, gain: Floats, gate_up: Floats, down: Floats,
    d_x: Floats, d_heads: Floats,
    d_output: Floats, d_gain: Floats, d_gate_up: Floats, d_down: Floats,
) -> None:  # fmt: skip
    scratch = _scratch(len(gain)), _scratch(down.shape[1]), _scratch(len(gate_up))
    for start in range(0, len(middle), TILE):
        rows, left = slice(start, start + TILE), len(middle) - start
        normed, hidden, d_gated = scratch[0][:left], scratch[1][:left], scratch[2][:left]
        swiglu(gated[rows], hidden)
        multiply(d_down, gradient[rows], hidden, YES, YES)
        d_hidden = hidden
        multiply(d_hidden, gradient[rows], down, NO, NO)
        swiglu_backward(d_hidden, gated[rows], d_gated)
        norm(middle[rows], gain, normed, eps)
        multiply(d_gate_up, d_gated, normed, YES, YES)
        d_normed = normed
        multiply(d_normed, d_gated, gate_up, NO, NO)
        norm_backward(d_normed, middle[rows], gain, d_x[rows], d_gain, eps)
        _add(d_x[rows], gradient[rows])
        multiply(d_output, d_x[rows], heads[rows], YES, YES)
        multiply(d_heads[rows], d_x[rows], output, NO, NO)


@helper
def _scratch(width: int) -> Floats:
    return aligned_zeros((TILE, width))


@helper
def _add(target: Floats, source: Floats) -> None:
    for at in range(0, target.size, LANES):
        store(target, at, load(target, at) + load(source, at))


@helper
def _transposed(matrix: Floats) -> Floats:
    rows, columns = matrix.shape
    result = aligned_zeros((columns, rows))
    for row in range(0, rows, LANES):
        for column in range(0, columns, LANES):
            transpose(result, column * rows + row, rows, matrix, row * columns + column, columns)
    return result
