"""The Llama decoder, over a packed batch."""

from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lengthgen.model.attention import Reach, attend
from lengthgen.model.layers import RMSNorm, lookup, swiglu
from lengthgen.model.packing import Batch
from lengthgen.spec.settings import Architecture
from lengthgen.tasks.vocabulary import HOLE


class Attending(NamedTuple):
    """What a block's attention reads, and the residual stream at its queries."""

    residual: Tensor
    query: Tensor
    key_value: Tensor
    reach: Reach

    def heads(self) -> Tensor:
        return attend(self.query, self.key_value, self.reach)


class Block(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        key_width = (shape.key_heads or shape.heads) * shape.head_size
        self.attention_norm = RMSNorm(shape.width, shape.norm_eps)
        self.query = nn.Linear(shape.width, shape.width, bias=False)
        self.key_value = nn.Linear(shape.width, 2 * key_width, bias=False)
        self.output = nn.Linear(shape.width, shape.width, bias=False)
        self.mlp_norm = RMSNorm(shape.width, shape.norm_eps)
        self.gate_up = nn.Linear(shape.width, 2 * shape.mlp_width, bias=False)
        self.down = nn.Linear(shape.mlp_width, shape.width, bias=False)

    def finish(self, residual: Tensor, heads: Tensor) -> Tensor:
        """Everything after attention."""
        x = residual + self.output(heads.flatten(1))
        return x + self.down(swiglu(self.gate_up(self.mlp_norm(x))))


class Llama(nn.Module):
    """`symbols` gives the vocabulary row of each of our tokens, which a tokenizer may set."""

    symbols: Tensor
    frequencies: Tensor

    def __init__(self, shape: Architecture, symbols: Tensor, vocabulary: int) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Parameter(torch.empty(vocabulary, shape.width))
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.norm = RMSNorm(shape.width, shape.norm_eps)
        self.head = None if shape.tied else nn.Parameter(torch.empty(vocabulary, shape.width))
        self.register_buffer("symbols", symbols)
        frequencies = 1 / shape.rope_base ** (torch.arange(0, shape.head_size, 2) / shape.head_size)
        turning = shape.positions == "rope"  # without positions, nothing turns
        self.register_buffer("frequencies", frequencies * turning, persistent=False)

    def initialise(self, seed: int) -> "Llama":
        generator = torch.Generator().manual_seed(seed)
        for weight in self.parameters():
            if weight.ndim == 2:
                nn.init.normal_(weight, std=self.shape.init_std, generator=generator)
        return self

    def forward(self, batch: Batch, x: Tensor | None = None, start: int = 0) -> Tensor:
        """The logits at the scored positions. Given the stream `x`, resumes at layer `start`."""
        x = self.embedding[self.symbols] if x is None else x
        reach = Reach.of(batch.positions, self.frequencies)
        for layer in range(start, self.shape.layers):
            attending = self.attending(layer, x, batch, reach)
            x = self.block(layer).finish(attending.residual, attending.heads())
        return F.linear(self.norm(x), self.embedding if self.head is None else self.head)

    def attending(self, layer: int, x: Tensor, batch: Batch, reach: Reach) -> Attending:
        """Everything before a layer's attention.

        The first layer's input depends on the token alone, so its `x` has a row a symbol, and is
        projected before it is looked up. The last layer needs queries at scored positions only.
        """
        block, first, last = self.block(layer), layer == 0, layer == self.shape.layers - 1
        normed = block.attention_norm(x)
        key_value = block.key_value(normed)
        if last:
            reach = reach.only(batch.scored)
        if first:
            asking = batch.tokens[reach.last]
            key_value = lookup(key_value, batch.tokens)
            x, query = lookup(x, asking), lookup(block.query(normed), asking)
        elif last:
            x, query = (part.index_select(0, batch.scored) for part in (x, normed))
            query = block.query(query)
        else:
            query = block.query(normed)
        size = self.shape.head_size
        query, key_value = query.unflatten(1, (-1, size)), key_value.unflatten(1, (2, -1, size))
        return Attending(x, query, key_value, reach)

    def block(self, layer: int) -> Block:
        return cast(Block, self.blocks[layer])

    def loss(self, batch: Batch) -> Tensor:
        """Cross-entropy, summed over the scored positions."""
        targets = self.symbols[batch.targets].masked_fill(batch.targets == HOLE, -1)
        return F.cross_entropy(self(batch).float(), targets, ignore_index=-1, reduction="sum")
