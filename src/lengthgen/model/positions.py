"""Position encodings. Each says how far a token's queries and keys are turned."""

import torch
from torch import Tensor, nn

from lengthgen.config.settings import Architecture


class Rotary(nn.Module):
    """RoPE: each pair of a head's channels turns at a frequency of its own."""

    frequencies: Tensor

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        frequencies = 1 / shape.rope_base ** (torch.arange(0, shape.head_size, 2) / shape.head_size)
        self.register_buffer("frequencies", frequencies, persistent=False)

    def forward(self, positions: Tensor) -> Tensor:
        """The angles, (tokens, head size / 2)."""
        return positions[:, None] * self.frequencies


class NoPositions(Rotary):
    """NoPE: nothing turns, so only the causal mask tells of order."""

    def forward(self, positions: Tensor) -> Tensor:
        return 0 * super().forward(positions)


ENCODINGS = {"rope": Rotary, "none": NoPositions}
