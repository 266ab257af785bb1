"""The stand-ins. Each is a subclass of the definition that replaces one method."""

from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import module as modules

from lengthgen.fast.attention import attend
from lengthgen.model.attention import Attention, Layout
from lengthgen.model.llama import Block, Llama, RMSNorm, SwiGLU
from lengthgen.model.precision import WIDE

HEAD_SIZES = (16, 32, 64, 128)  # what the attention kernels tile
LANES = 16  # of the CPU kernels' vectors


@cache
def kernels(name: str, *widths: int) -> Any:
    """Imported on first use, since they need Numba."""
    if any(width % LANES for width in widths):
        raise ValueError(f"a width is no multiple of {LANES}")
    return import_module(f"lengthgen.fast.kernels.{name}_cpu")


class StandIn(nn.Module):
    operation: str
    devices: tuple[str, ...] = ("cpu", "cuda")
    is_kernel = True  # otherwise it reorders work, and only the whole model shows if it may

    @classmethod
    def places(cls, model: Llama) -> list[nn.Module]:
        """Not a researcher's subclasses, which it would replace unasked."""
        definition = cls.__bases__[-1]
        alike = (module for module in model.modules() if isinstance(module, definition))
        return [m for m in alike if type(m) is definition or isinstance(m, StandIn)]

    @staticmethod
    def result(module: Any, *arguments: Any) -> Tensor:
        """Of the operation that it replaces, given the module's arguments."""
        return module(*arguments)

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
        self.kernel = kernels("pointwise", len(self.weight)).RMSNorm

    def forward(self, x: Tensor) -> Tensor:
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else x.dtype  # saves a cast
        return self.kernel.apply(x, self.weight, self.eps, dtype)


class FusedSwiGLU(StandIn, SwiGLU):
    operation, devices = "SwiGLU", ("cpu",)

    def attach(self, model: Llama) -> None:
        self.kernel = kernels("pointwise", model.shape.mlp_width).SwiGLU

    def forward(self, gate_up: Tensor) -> Tensor:
        return self.kernel.apply(gate_up)


class _OfNarrowBlock(StandIn):
    """It does the work of several modules, and steps aside while one of them has a hook."""

    devices = ("cpu",)
    parts: tuple[str, ...]

    @classmethod
    def places(cls, model: Llama) -> list[nn.Module]:
        def has_only_known_parts(block: nn.Module) -> bool:
            known = nn.Linear, FusedRMSNorm, FusedSwiGLU
            return all(type(getattr(block, name, None)) in known for name in cls.parts)

        narrow = super().places(model) if model.shape.width < WIDE else []
        return list(filter(has_only_known_parts, narrow))

    def attach(self, model: Llama) -> None:
        widths = (size for weight in self.parameters() for size in weight.shape)
        kernels("block", *widths)

    def usable(self, names: tuple[str, ...]) -> list[Any]:
        """Those parts, unless the definition must run."""
        parts: list[Any] = [self._modules[name] for name in names]
        hooked = modules._has_any_global_hook() or any(
            p._forward_hooks or p._forward_pre_hooks or p._backward_hooks or p._backward_pre_hooks
            for p in parts
        )
        return [] if hooked or torch.is_autocast_enabled("cpu") else parts


class FusedProjection(_OfNarrowBlock, Block):
    operation, parts = "the projection", ("attention_norm", "query", "key_value")

    @staticmethod
    def result(module: Any, x: Tensor, layout: Layout) -> Tensor:
        return torch.cat([part.flatten(1) for part in module.project(x, layout)], 1)

    def project(self, x: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        if not (parts := self.usable(FusedProjection.parts)):
            return super().project(x, layout)
        weights, size = (part.weight for part in parts), self.head_size
        query, key_value = kernels("block").Project.apply(parts[0].eps, x, *weights)
        return query.view(len(x), -1, size), key_value.view(len(x), 2, -1, size)


class FusedFinish(_OfNarrowBlock, Block):
    operation, parts = "the MLP", ("output", "mlp_norm", "gate_up", "down", "activation")

    @staticmethod
    def result(module: Any, x: Tensor, layout: Layout) -> Tensor:
        return module.finish(x, x.flip(0))

    def finish(self, x: Tensor, heads: Tensor) -> Tensor:
        if not (parts := self.usable(FusedFinish.parts)):
            return super().finish(x, heads)
        weights = (part.weight for part in parts[:-1])
        return kernels("block").Finish.apply(parts[1].eps, x, heads, *weights)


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


STAND_INS = (  # each is checked with the earlier ones in place
    *(FusedAttention, FusedRMSNorm, FusedSwiGLU),
    *(FusedProjection, FusedFinish, FirstBlock, LookupLlama),
)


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
