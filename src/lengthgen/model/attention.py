"""Causal attention within each example of a packed batch."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lengthgen.model.packing import Batch
from lengthgen.model.positions import NoPositions


class Layout(NamedTuple):
    """What a block knows of its tokens, besides the residual stream."""

    tokens: Tensor  # (tokens,)
    positions: Tensor  # (tokens,) restarts at 0 with each example
    rotation: Tensor  # (tokens, head size / 2, 2) the cosine and sine of each angle
    bias: Tensor | None = None  # (heads, positions, positions), added to the scores
    wanted: Tensor | None = None  # the tokens whose outputs are needed, if not all are

    @classmethod
    def of(cls, batch: Batch, encoding: NoPositions) -> "Layout":
        angles = encoding.angles(batch.positions)
        rotation = torch.stack([angles.cos(), angles.sin()], -1)
        return cls(batch.tokens, batch.positions, rotation, encoding.bias(batch.positions))

    def select(self, x: Tensor) -> Tensor:
        """The rows of the wanted tokens."""
        return x if self.wanted is None else x.index_select(0, self.wanted)


class Attention(nn.Module):
    """(tokens, heads, size) and (tokens, 2, key heads, size) give (wanted tokens, heads, size)."""

    def forward(self, query: Tensor, key_value: Tensor, layout: Layout) -> Tensor:
        key, value = key_value.unbind(1)
        query, key = rotate(query, layout.rotation), rotate(key, layout.rotation)

        examples, positions = (layout.positions == 0).cumsum(0) - 1, layout.positions
        grid = int(examples[-1]) + 1, int(positions.max()) + 1

        def padded(x: Tensor) -> Tensor:
            """(examples, heads, positions, size). Padding comes last, so no token sees it."""
            rows = x.new_zeros(*grid, *x.shape[1:]).index_put((examples, positions), x)
            return rows.transpose(1, 2)

        mask = None if layout.bias is None else causal(layout.bias)[None].to(query.dtype)
        heads = F.scaled_dot_product_attention(
            padded(query), padded(key), padded(value), mask, is_causal=mask is None, enable_gqa=True
        )
        return layout.select(heads[examples, :, positions])


def causal(bias: Tensor) -> Tensor:
    return bias + torch.full_like(bias, -torch.inf).triu(1)


def rotate(x: Tensor, rotation: Tensor) -> Tensor:
    """Turn each pair of neighbouring channels."""
    cos, sin = rotation[:, None].unbind(-1)
    even, odd = x.unflatten(-1, (-1, 2)).unbind(-1)
    return torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(-2).to(x.dtype)
