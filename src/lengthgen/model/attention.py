"""Causal attention within each example of a packed batch, with RoPE applied on the way.

`attention_pattern` is the definition, in plain PyTorch. `attend` gives the same result from a
fused kernel that never looks at the pairs of tokens that packing masks out.
"""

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
    return _forward(query, key_value, *reach)[0]


def _kernels(tensor: Tensor) -> ModuleType:
    return import_module(f"lengthgen.model.kernels.attention_{tensor.device.type}")


# Custom operators, so that torch.compile treats the kernels as opaque.
@torch.library.custom_op("lengthgen::attend", mutates_args=())
def _forward(
    query: Tensor, key_value: Tensor, rotation: Tensor, first: Tensor, last: Tensor
) -> tuple[Tensor, Tensor]:
    inputs = (query, key_value, rotation, first, last)
    return _kernels(query).forward(*(tensor.contiguous() for tensor in inputs))


@torch.library.custom_op("lengthgen::attend_backward", mutates_args=())
def _backward(tensors: list[Tensor]) -> list[Tensor]:
    return _kernels(tensors[0]).backward(*(tensor.contiguous() for tensor in tensors))


@_forward.register_fake
def _(query: Tensor, key_value: Tensor, rotation: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
    return query.new_empty(query.shape), rotation.new_empty(query.shape[:2])


@_backward.register_fake
def _(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor.new_empty(tensor.shape) for tensor in tensors[1:3]]


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs, *output)


def _gradients(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *_backward([gradient, *ctx.saved_tensors]), None, None, None


_forward.register_autograd(_gradients, setup_context=_save)
