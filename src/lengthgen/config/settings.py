"""The settings that determine one training run."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_serializer,
    model_validator,
)

from lengthgen.errors import unknown
from lengthgen.tasks import Task
from lengthgen.tasks.vocabulary import FIRST_NODE

MAX_PARAMETERS = 10**10
# The position encodings of model/positions.py, and what figures call them.
POSITIONS = {
    "rope": "RoPE",
    "partial_rope": "partial RoPE",
    "none": "NoPE",
    "alibi": "ALiBi",
    "learned": "learned positions",
}


def up_to(most: int, least: int = 1) -> Any:
    return Field(ge=least, le=most)


def _known_encoding(name: str) -> str:
    if name not in POSITIONS:
        raise ValueError(unknown("position encoding", name, POSITIONS))
    return name


Positions = Annotated[str, AfterValidator(_known_encoding)]
Count = Annotated[int, up_to(10**6)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Beta = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
TINY_CHECKPOINT = "stand-in"  # names a tiny checkpoint that is made on the spot


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return data


class Architecture(Settings):
    width: Annotated[int, up_to(16384)]
    layers: Annotated[int, up_to(256)]
    heads: Count
    mlp_width: Annotated[int, up_to(65536)]
    key_heads: Count | None = None  # fewer than `heads` gives grouped-query attention
    positions: Positions = "rope"
    rope_base: Positive = 1e5
    norm_eps: Positive = 1e-6
    init_std: Positive = 0.02
    tied: bool = False  # the output head is the embedding
    rope_share: Share = 0.5  # of a head's channels, which `partial_rope` turns
    max_positions: Annotated[int, up_to(65536)] = 1024  # the tokens that `learned` has vectors for

    @model_serializer(mode="wrap")
    def _without_later_defaults(self, serialize: Any) -> dict[str, Any]:
        """So that runs from before these settings keep their keys."""
        later = ("rope_share", "max_positions")
        unset = [
            key for key in later if getattr(self, key) == Architecture.model_fields[key].default
        ]
        return {key: value for key, value in serialize(self).items() if key not in unset}

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    def parameters(self, vocabulary: int) -> int:
        key_width = (self.key_heads or self.heads) * self.head_size
        block = 2 * self.width + 2 * key_width + 3 * self.mlp_width + 2
        rows = (1 if self.tied else 2) * vocabulary + self.max_positions * (
            self.positions == "learned"
        )
        return self.width * (self.layers * block + rows + 1)

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(f"width / heads is {self.width / self.heads:g}; allowed: even numbers")
        if (count := self.parameters(0)) > MAX_PARAMETERS:
            raise ValueError(f"it has {count:,} parameters; allowed: {MAX_PARAMETERS:,}")
        if self.heads % (self.key_heads or self.heads):
            raise ValueError("key_heads must divide heads")
        return self


class Pretrained(Settings):
    name: str  # on the Hugging Face Hub, or a folder, or TINY_CHECKPOINT
    revision: str = "main"
    untrained: bool = False  # take the architecture and tokenizer, but not the weights


def _model_kind(model: Any) -> str:
    named = isinstance(model, Pretrained) or (isinstance(model, dict) and "name" in model)
    return "<pretrained>" if named else "<architecture>"


Model = Annotated[
    Annotated[Architecture, Tag("<architecture>")] | Annotated[Pretrained, Tag("<pretrained>")],
    Discriminator(_model_kind),
]


class Optimizer(Settings):
    rate: Positive  # AdamW's peak learning rate
    muon_rate: Positive | None = None  # where set, Muon trains the blocks' matrices
    betas: tuple[Beta, Beta] = (0.9, 0.98)
    eps: Positive = 1e-12
    weight_decay: Share = 0.01  # of matrices, not of norm gains
    clip: Positive = 1.0  # of the gradient's norm
    warmup: Share = 0.1  # share of the steps
    decay: Share = 0.25  # share of the steps, at the end, along a cosine
    final_rate: Share = 0.01  # share of the peak


class Training(Settings):
    model: Model
    optimizer: Optimizer
    steps: Annotated[int, up_to(10**7)]
    batch: Annotated[int, up_to(65536)]  # examples a step
    # Evenly spaced weights that are kept and tested. The last is the result.
    checkpoints: Annotated[int, up_to(1000)]
    data_seed: Seed = 0

    @property
    def checkpoint_steps(self) -> list[int]:
        count = min(self.checkpoints, self.steps)
        return [self.steps * index // count for index in range(1, count + 1)]


class Member(Settings):
    """A task of a group, the lengths that it is trained on, and how often it is drawn."""

    task: Task
    limit: Count
    shortest: Count | None = None  # where that is not the task's own shortest length
    weight: Positive = 1.0

    @property
    def lengths(self) -> range:
        return range(self.shortest or self.task.lengths.start, self.limit + 1)


def shares(group: Sequence[Member]) -> list[float]:
    """Each task's share of the examples."""
    if len({member.weight for member in group}) == 1:
        return [1 / len(group)] * len(group)
    return [round(member.weight / sum(m.weight for m in group), 12) for member in group]


class Run(Settings):
    group: tuple[Member, ...]  # the main task first
    training: Training
    seed: Seed  # of the initial weights; the data do not depend on it

    @property
    def symbols(self) -> int:
        """How many tokens the group needs: the characters, and a node for each cell of its grid."""
        return FIRST_NODE + max(member.task.grid or 0 for member in self.group) ** 2


class TestSet(Settings):
    """`examples` fixed examples of a task at every length up to `longest`."""

    __test__ = False  # not for pytest

    task: Task
    longest: Count
    examples: Count

    @property
    def lengths(self) -> range:
        return range(self.task.lengths.start, self.longest + 1)
