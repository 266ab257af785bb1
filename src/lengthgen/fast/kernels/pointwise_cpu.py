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
)

Floats = NDArray[np.float32]


class RMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, gain: Tensor, eps: float) -> Tensor:
        result, scales = torch.empty(x.shape), torch.empty(len(x))
        _norm(*arrays(x, gain, result, scales), eps)
        ctx.save_for_backward(x, gain, scales)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        d_x, d_gain = torch.empty(gradient.shape), torch.zeros(gradient.shape[1])
        _norm_backward(*arrays(gradient, *ctx.saved_tensors, d_x, d_gain))
        return d_x, d_gain, None


class SwiGLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate_up: Tensor) -> Tensor:
        result = torch.empty(len(gate_up), gate_up.shape[1] // 2)
        _swiglu(*arrays(gate_up, result))
        ctx.save_for_backward(gate_up)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        result = torch.empty(ctx.saved_tensors[0].shape)
        _swiglu_backward(*arrays(gradient, *ctx.saved_tensors, result))
        return result


@kernel
def _norm(x: Floats, gain: Floats, result: Floats, scales: Floats, eps: float) -> None:
    rows, width = x.shape
    for row in range(rows):
        squares = np.float32(0)
        for column in range(width):
            squares += x[row, column] * x[row, column]
        scales[row] = scale = np.float32(1 / math.sqrt(squares / width + eps))
        for column in range(width):
            result[row, column] = x[row, column] * scale * gain[column]


@kernel
def _norm_backward(
    gradient: Floats, x: Floats, gain: Floats, scales: Floats, d_x: Floats, d_gain: Floats
) -> None:
    rows, width = x.shape
    for row in range(rows):
        along, scale = np.float32(0), scales[row]
        for column in range(width):
            product = gradient[row, column] * x[row, column] * scale
            along += product * gain[column]
            d_gain[column] += product
        along *= scale / np.float32(width)
        for column in range(width):
            d_x[row, column] = (
                gradient[row, column] * gain[column] - x[row, column] * along
            ) * scale


@helper
def _sigmoid(x: Any) -> Any:
    power = x * splat(-math.log2(math.e))
    return splat(1) / (splat(1) + exp2(if_less(splat(60), power, splat(60), power)))


@kernel
def _swiglu(gate_up: Floats, result: Floats) -> None:
    rows, width = result.shape
    for row in range(rows):
        for column in range(0, width, LANES):
            at = 2 * row * width + column
            gate, up = load(gate_up, at), load(gate_up, at + width)
            store(result, row * width + column, gate * _sigmoid(gate) * up)


@kernel
def _swiglu_backward(gradient: Floats, gate_up: Floats, result: Floats) -> None:
    rows, width = gradient.shape
    for row in range(rows):
        for column in range(0, width, LANES):
            at = 2 * row * width + column
            gate, up = load(gate_up, at), load(gate_up, at + width)
            sigmoid = _sigmoid(gate)
            passed = load(gradient, row * width + column) * sigmoid
            store(result, at, passed * up * (splat(1) + gate * (splat(1) - sigmoid)))
            store(result, at + width, passed * gate)
