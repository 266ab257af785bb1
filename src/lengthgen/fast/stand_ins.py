"""The stand-ins. Each is a subclass of the definition that replaces one method."""

from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from lengthgen.fast.attention import attend
from lengthgen.model.attention import Attention, Layout
from lengthgen.model.llama import Block, Llama, RMSNorm, SwiGLU

HEAD_SIZES = (16, 32, 64, 128)  # what the attention kernels tile
LANES = 16  # of the CPU kernels' vectors
POINTWISE = "lengthgen.fast.kernels.pointwise_cpu"  # imported on first use, since it needs Numba


class StandIn(nn.Module):
    operation: str
    devices: tuple[str, ...] = ("cpu", "cuda")
    is_kernel = True  # otherwise it reorders work, and only the whole model shows if it may

    @classmethod
    def places(cls, model: Llama) -> list[nn.Module]:
        definition = cls.__bases__[-1]
        return [module for module in model.modules() if type(module) is definition]

    def attach(self, model: Llama) -> None:
        """Learn what it needs of the model, or raise ValueError if it can't serve this one."""


class FusedAttention(StandIn, Attention):
    operation = "attention"

    def attach(self, model: Llama) -> None:
        if model.shape.head_size not in HEAD_SIZES:
            raise ValueError(f"the head size is none of {HEAD_SIZES}")

    def forward(self, query: Tensor, key_value: Tensor, layout: Layout) -> Tensor:
        if layout.bias is not None:
            raise ValueError("it adds no bias")
        last = layout.wanted
        if last is None:
            last = torch.arange(len(query), device=query.device)
        first = last - layout.select(layout.positions)
        return attend(layout.select(query), key_value, layout.rotation.flatten(1), first, last)


class FusedRMSNorm(StandIn, RMSNorm):
    operation, devices = "RMSNorm", ("cpu",)

    def attach(self, model: Llama) -> None:
        self.kernel = import_module(POINTWISE).RMSNorm

    def forward(self, x: Tensor) -> Tensor:
        return self.kernel.apply(x, self.weight, self.eps)


class FusedSwiGLU(StandIn, SwiGLU):
    operation, devices = "SwiGLU", ("cpu",)

    def attach(self, model: Llama) -> None:
        if model.shape.mlp_width % LANES:
            raise ValueError(f"mlp_width is no multiple of {LANES}")
        self.kernel = import_module(POINTWISE).SwiGLU

    def forward(self, gate_up: Tensor) -> Tensor:
        fused = gate_up.dtype == torch.float32
        return self.kernel.apply(gate_up) if fused else super().forward(gate_up)


class FirstBlock(StandIn, Block):
    """The first block's input depends on the token alone, so each symbol is projected once."""

    operation, is_kernel = "the first projection", False

    @classmethod
    def places(cls, model: Llama) -> list[nn.Module]:
        return [block for block in super().places(model) if block is model.blocks[0]]

    def attach(self, model: Llama) -> None:
        self.symbol_count = len(model.symbols)

    def project(self, x: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        tokens = layout.tokens
        rows = torch.arange(len(tokens), device=tokens.device)
        one_for_each_symbol = rows.new_zeros(self.symbol_count).scatter(0, tokens, rows)
        query, key_value = super().project(x.index_select(0, one_for_each_symbol), layout)
        return lookup(query, tokens), lookup(key_value, tokens)


class LookupLlama(StandIn, Llama):
    operation, devices, is_kernel = "the embedding", ("cuda",), False

    def embed(self, tokens: Tensor) -> Tensor:
        return lookup(self.embedding[self.symbols], tokens)


STAND_INS = (FusedAttention, FusedRMSNorm, FusedSwiGLU, FirstBlock, LookupLlama)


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
        sums = (tokens[:, None] == rows).to(gradient.dtype).T @ gradient.flatten(1)
        return sums.unflatten(1, gradient.shape[1:]), None
