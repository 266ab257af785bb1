"""Llama's small layers, each with a faster route where one pays."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lengthgen.model.kernels import pointwise_cpu


def _is_cpu_float(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32


class RMSNorm(nn.Module):
    def __init__(self, width: int, eps: float) -> None:
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(width)), eps

    def forward(self, x: Tensor) -> Tensor:
        if _is_cpu_float(x):
            return pointwise_cpu.RMSNorm.apply(x, self.weight, self.eps)
        return F.rms_norm(x, self.weight.shape, self.weight, self.eps)


def swiglu(gate_up: Tensor) -> Tensor:
    if _is_cpu_float(gate_up):
        return pointwise_cpu.SwiGLU.apply(gate_up)
    gate, up = gate_up.chunk(2, dim=-1)
    return F.silu(gate) * up


def lookup(table: Tensor, tokens: Tensor) -> Tensor:
    """`table[tokens]`, for a table with few rows."""
    return _Lookup.apply(table, tokens) if table.is_cuda else table.index_select(0, tokens)


class _Lookup(torch.autograd.Function):
    """Sums gradients by a matrix product: on a GPU, atomic adds to a dozen rows would queue."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, tokens: Tensor) -> Tensor:
        ctx.save_for_backward(tokens, torch.arange(len(table), device=table.device))
        return table[tokens]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        tokens, rows = ctx.saved_tensors
        return (tokens[:, None] == rows).to(gradient.dtype).T @ gradient, None
