"""Position encodings. Each overrides one of the three places where a position can enter."""

import torch
from torch import Tensor, nn

from lengthgen.config.settings import Architecture
from lengthgen.errors import LengthgenError


class NoPositions(nn.Module):
    """NoPE: only the causal mask tells of order. `positions` has a number for each token."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        """The tokens' embeddings, (tokens, width), as the first block gets them."""
        return x

    def angles(self, positions: Tensor) -> Tensor:
        """How far each pair of a head's query and key channels turns: (tokens, head size / 2)."""
        return torch.zeros(len(positions), self.shape.head_size // 2, device=positions.device)

    def bias(self, positions: Tensor) -> Tensor | None:
        """What is added to the attention scores: (heads, query's position, key's position)."""
        return None


class Rotary(NoPositions):
    """RoPE: each pair of channels turns at a frequency of its own."""

    frequencies: Tensor

    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        turning = self.turning_channels()
        frequencies = torch.zeros(shape.head_size // 2)
        frequencies[: turning // 2] = 1 / shape.rope_base ** (torch.arange(0, turning, 2) / turning)
        self.register_buffer("frequencies", frequencies, persistent=False)

    def turning_channels(self) -> int:
        return self.shape.head_size

    def angles(self, positions: Tensor) -> Tensor:
        return positions[:, None] * self.frequencies


class PartialRotary(Rotary):
    """RoPE on the first channels of each head, as in GPT-NeoX."""

    def turning_channels(self) -> int:
        return 2 * int(self.shape.rope_share * self.shape.head_size / 2)


class ALiBi(NoPositions):
    """A score falls with the key's distance, at a slope for each head."""

    slopes: Tensor

    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        # Slopes are 2 ** (-8 i / n) for a power of two n. Further heads fall between those.
        n = 2 ** (shape.heads.bit_length() - 1)
        steps = torch.cat([torch.arange(n) + 1, torch.arange(shape.heads - n) + 0.5])
        self.register_buffer("slopes", 2 ** (-8 * steps / n), persistent=False)

    def bias(self, positions: Tensor) -> Tensor:
        places = torch.arange(int(positions.max()) + 1, device=positions.device)
        return -self.slopes[:, None, None] * (places[:, None] - places)


class Learned(NoPositions):
    """A trained vector for each position is added to the token's, as in GPT-2."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.table = nn.Parameter(torch.empty(shape.max_positions, shape.width))

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        if not x.is_cuda and (needed := int(positions.max()) + 1) > len(self.table):
            raise LengthgenError(f"an example has {needed} tokens; raise model.max_positions")
        return x + self.table.index_select(0, positions)


ENCODINGS = {
    "rope": Rotary,
    "partial_rope": PartialRotary,
    "none": NoPositions,
    "alibi": ALiBi,
    "learned": Learned,
}
