"""RMSNorm and SwiGLU on a CPU in one pass each, where eager PyTorch takes several."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lengthgen.fast.kernels.lanes import (
    LANES,
    arrays,
    exp2,
    helper,
    if_less,
    kernel,
    load,
    splat,
    store,
    total,
)

Floats = NDArray[np.float32]


class RMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, gain: Tensor, eps: float, dtype: torch.dtype) -> Tensor:
        result, ctx.eps = torch.empty(x.shape, dtype=dtype), eps
        norm(*arrays(x, gain, result), eps)
        ctx.save_for_backward(x, gain)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        d_x, d_gain = torch.empty(gradient.shape), torch.zeros(gradient.shape[1])
        norm_backward(*arrays(gradient, *ctx.saved_tensors, d_x, d_gain), ctx.eps)
        return d_x, d_gain, None, None


class SwiGLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate_up: Tensor) -> Tensor:
        result = gate_up.new_empty(len(gate_up), gate_up.shape[1] // 2)
        swiglu(*arrays(gate_up, result))
        ctx.save_for_backward(gate_up)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        result = gradient.new_empty(ctx.saved_tensors[0].shape)
        swiglu_backward(*arrays(gradient, *ctx.saved_tensors, result))
        return result


@helper
def _scale(x: Floats, start: int, width: int, eps: float) -> Any:
    squares = splat(0)
    for at in range(start, start + width, LANES):
        squares = squares + load(x, at) * load(x, at)
    return np.float32(1) / np.sqrt(total(squares) / np.float32(width) + np.float32(eps))


@kernel
def norm(x: Floats, gain: Floats, result: Floats, eps: float) -> None:
    rows, width = x.shape
    for start in range(0, rows * width, width):
        scale = splat(_scale(x, start, width, eps))
        for at in range(0, width, LANES):
            store(result, start + at, load(x, start + at) * scale * load(gain, at))


@kernel
def norm_backward(
    gradient: Floats, x: Floats, gain: Floats, d_x: Floats, d_gain: Floats, eps: float
) -> None:
    """It adds to `d_gain`."""
    rows, width = x.shape
    for start in range(0, rows * width, width):
        along, scale = splat(0), splat(_scale(x, start, width, eps))
        for at in range(0, width, LANES):
            product = load(gradient, start + at) * load(x, start + at) * scale
            along = along + product * load(gain, at)
            store(d_gain, at, load(d_gain, at) + product)
        along = splat(total(along) / np.float32(width)) * scale
        for at in range(0, width, LANES):
            passed = load(gradient, start + at) * load(gain, at)
            store(d_x, start + at, (passed - load(x, start + at) * along) * scale)


@helper
def _sigmoid(x: Any) -> Any:
    power = x * splat(-math.log2(math.e))
    return splat(1) / (splat(1) + exp2(if_less(splat(60), power, splat(60), power)))


@kernel
def swiglu(gate_up: Floats, result: Floats) -> None:
    rows, width = result.shape
    for row in range(rows):
        for column in range(0, width, LANES):
            at = 2 * row * width + column
            gate, up = load(gate_up, at), load(gate_up, at + width)
            store(result, row * width + column, gate * _sigmoid(gate) * up)


@kernel
def swiglu_backward(gradient: Floats, gate_up: Floats, result: Floats) -> None:
    rows, width = gradient.shape
    for row in range(rows):
        for column in range(0, width, LANES):
            at = 2 * row * width + column
            gate, up = load(gate_up, at), load(gate_up, at + width)
            sigmoid = _sigmoid(gate)
            passed = load(gradient, row * width + column) * sigmoid
            store(result, at, passed * up * (splat(1) + gate * (splat(1) - sigmoid)))
            store(result, at + width, passed * gate)
