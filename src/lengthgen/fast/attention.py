"""Attention from one fused kernel, which turns queries and keys on the way and pads nothing."""

from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor


def attend(
    query: Tensor, key_value: Tensor, rotation: Tensor, first: Tensor, last: Tensor
) -> Tensor:
    """Query i is token `last[i]`, and sees the keys from `first[i]` up to its own."""
    return _Attend.apply(query, key_value, rotation, first, last)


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
    return import_module(f"lengthgen.fast.kernels.attention_{device.type}")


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
