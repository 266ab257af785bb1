"""Causal attention within each example of a packed batch, with RoPE applied on the way.

`attention_pattern` is the definition, in plain PyTorch. `attend` gives the same result from a
fused kernel that never looks at the pairs of tokens that packing masks out.
"""

from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Reach(NamedTuple):
    """Which keys each query sees, and how far RoPE turns each token."""

    rotation: Tensor  # (tokens, head size) cosine and sine, alternating
    first: Tensor  # (queries,) the first token of the query's example
    last: Tensor  # (queries,) the query's own token

    @classmethod
    def of(cls, positions: Tensor, frequencies: Tensor) -> "Reach":
        angles = positions[:, None] * frequencies
        tokens = torch.arange(len(positions), device=positions.device)
        rotation = torch.stack([angles.cos(), angles.sin()], -1).flatten(1)
        return cls(rotation, tokens - positions, tokens)

    def only(self, queries: Tensor) -> "Reach":
        return Reach(self.rotation, self.first[queries], self.last[queries])


def attention_pattern(query: Tensor, key_value: Tensor, reach: Reach) -> Tensor:
    """The weights (heads, queries, tokens). Its size is quadratic, so give it few examples."""

    def pairs(x: Tensor) -> Tensor:
        return torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))

    turns = pairs(reach.rotation)[:, None]
    queries, keys = pairs(query) * turns[reach.last], pairs(key_value[:, 0]) * turns
    keys = keys.repeat_interleave(queries.shape[1] // keys.shape[1], dim=1)
    scores = torch.einsum("qhc,khc->hqk", queries, keys.conj()).real * query.shape[-1] ** -0.5
    token = torch.arange(len(keys), device=keys.device)
    seen = (reach.first[:, None] <= token) & (token <= reach.last[:, None])
    return scores.masked_fill(~seen, -torch.inf).softmax(-1)


def attend(query: Tensor, key_value: Tensor, reach: Reach) -> Tensor:
    """(queries, heads, size) and (tokens, 2, key heads, size) give (queries, heads, size)."""
    return _Attend.apply(query, key_value, *reach)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key_value: Tensor, rotation: Tensor, first: Tensor, last: Tensor
    ) -> Tensor:
        inputs = [query, key_value, rotation, first, last]
        kernel = _opaque_forward if torch.compiler.is_compiling() else _forward
        output, log_sums = kernel(inputs)
        ctx.save_for_backward(*inputs, output, log_sums)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        kernel = _opaque_backward if torch.compiler.is_compiling() else _backward
        d_query, d_key_value = kernel([gradient, *ctx.saved_tensors])
        return d_query, d_key_value, None, None, None


@cache
def _kernels(device: torch.device) -> ModuleType:
    return import_module(f"lengthgen.model.kernels.attention_{device.type}")


def _forward(tensors: list[Tensor]) -> list[Tensor]:
    return _kernels(tensors[0].device).forward(*(tensor.contiguous() for tensor in tensors))


def _backward(tensors: list[Tensor]) -> list[Tensor]:
    return _kernels(tensors[0].device).backward(*(tensor.contiguous() for tensor in tensors))


# torch.compile needs the kernels as custom operators. Eager code skips that slower dispatch.
_opaque_forward = torch.library.custom_op("lengthgen::attend", _forward, mutates_args=())
_opaque_backward = torch.library.custom_op("lengthgen::attend_backward", _backward, mutates_args=())


@_opaque_forward.register_fake
def _(tensors: list[Tensor]) -> list[Tensor]:
    query, _, rotation, *_ = tensors
    return [query.new_empty(query.shape), rotation.new_empty(query.shape[:2])]


@_opaque_backward.register_fake
def _(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor.new_empty(tensor.shape) for tensor in tensors[1:3]]
