"""The Llama decoder. It reads a batch of examples laid end to end, with a row for each token."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lengthgen.config.settings import Architecture
from lengthgen.model.attention import Attention, Layout
from lengthgen.model.packing import Batch
from lengthgen.model.positions import ENCODINGS
from lengthgen.tasks.vocabulary import HOLE


class RMSNorm(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(shape.width)), shape.norm_eps

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.weight.shape, self.weight, self.eps)


class SwiGLU(nn.Module):
    def forward(self, gate_up: Tensor) -> Tensor:
        gate, up = gate_up.chunk(2, dim=-1)
        return F.silu(gate) * up


class Block(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.head_size = shape.head_size
        key_width = (shape.key_heads or shape.heads) * shape.head_size
        self.attention_norm = RMSNorm(shape)
        self.query = nn.Linear(shape.width, shape.width, bias=False)
        self.key_value = nn.Linear(shape.width, 2 * key_width, bias=False)
        self.attention = Attention()
        self.output = nn.Linear(shape.width, shape.width, bias=False)
        self.mlp_norm = RMSNorm(shape)
        self.gate_up = nn.Linear(shape.width, 2 * shape.mlp_width, bias=False)
        self.activation = SwiGLU()
        self.down = nn.Linear(shape.mlp_width, shape.width, bias=False)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        heads = self.attention(*self.project(x, layout), layout)
        return self.finish(layout.select(x), heads.flatten(1))

    def project(self, x: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """Every token's queries, and its keys and values, by head."""
        x, size = self.attention_norm(x), self.head_size
        return self.query(x).unflatten(1, (-1, size)), self.key_value(x).unflatten(1, (2, -1, size))

    def finish(self, x: Tensor, heads: Tensor) -> Tensor:
        """Add what attention found to the residual stream, and then what the MLP makes of it."""
        x = x + self.output(heads)
        return x + self.down(self.activation(self.gate_up(self.mlp_norm(x))))


class Llama(nn.Module):
    """`symbols` gives the vocabulary row of each of our tokens, which a tokenizer may set."""

    symbols: Tensor
    tasks: tuple[str, ...] = ()  # of a trained run, the main task first

    def __init__(self, shape: Architecture, symbols: Tensor, vocabulary: int) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("symbols", symbols)
        self.embedding = nn.Parameter(torch.empty(vocabulary, shape.width))
        self.positions = ENCODINGS[shape.positions](shape)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.norm = RMSNorm(shape)
        self.head = None if shape.tied else nn.Parameter(torch.empty(vocabulary, shape.width))

    def initialise(self, seed: int) -> "Llama":
        generator = torch.Generator().manual_seed(seed)
        for weight in self.parameters():
            if weight.ndim == 2:
                nn.init.normal_(weight, std=self.shape.init_std, generator=generator)
        return self

    def forward(self, batch: Batch) -> Tensor:
        """The logits at the scored positions."""
        x = self.positions(self.embed(batch.tokens), batch.positions)
        layout = Layout.of(batch, self.positions)
        *lower, last = self.blocks
        for block in lower:
            x = block(x, layout)
        x = last(x, Layout(*layout[:-1], wanted=batch.scored))  # nothing reads its other rows
        return F.linear(self.norm(x), self.embedding if self.head is None else self.head)

    def embed(self, tokens: Tensor) -> Tensor:
        return self.embedding[self.symbols].index_select(0, tokens)

    def losses(self, batch: Batch) -> Tensor:
        """The cross-entropy at each scored position."""
        targets = self.symbols[batch.targets].masked_fill(batch.targets == HOLE, -1)
        return F.cross_entropy(self(batch).float(), targets, ignore_index=-1, reduction="none")
