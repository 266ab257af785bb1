"""What a run will take, for plans and for a scheduler's requests. These are estimates."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from lengthgen.config.experiments import Experiment
from lengthgen.config.settings import TINY_CHECKPOINT, Architecture, Member, Pretrained, Run, shares
from lengthgen.tasks import Task

# Of a Zen 3 core and an H100: (FLOP a second, seconds of overhead a layer and step).
RATES = {"cpu": (90e9, 2.4e-3), "gpu": (260e12, 0.3e-3)}
START_SECONDS = {"cpu": 3, "gpu": 30}
SAMPLE = 64


@dataclass(frozen=True)
class Cost:
    parameters: int
    layers: int
    steps: int
    flops: float
    disk_bytes: float
    batch_tokens: float

    @property
    def width(self) -> float:
        """Of a Llama of the usual proportions with this many parameters."""
        return (self.parameters / self.layers / 16) ** 0.5

    @property
    def memory_bytes(self) -> float:
        """Torch's own needs, then weights, gradients, moments and a checkpoint being written."""
        return 1.2e9 + 44 * self.parameters + 100 * self.batch_tokens

    @property
    def activation_bytes(self) -> float:
        """Of a whole batch in bf16, and a quarter more, since batches vary."""
        return 1.25 * self.batch_tokens * self.layers * 22 * self.width * 2

    def seconds(self, device: str) -> float:
        """On one core or one H100."""
        rate, overhead = RATES[device]
        compute, launches = self.flops / rate, self.steps * self.layers * overhead
        return START_SECONDS[device] + (
            max(compute, launches) if device == "gpu" else compute + launches
        )


@cache
def cost_of(experiment: Experiment) -> Cost:
    training, group = experiment.training, experiment.group
    if isinstance(model := training.model, Architecture):
        symbols = Run(group=group, training=training, seed=0).symbols
        parameters, layers = model.parameters(symbols), model.layers
    else:
        parameters, layers = _guess_size(model)
    tokens = training.batch * float(np.dot(shares(group), list(map(_mean_tokens, group))))
    disk = 4 * parameters * len(training.checkpoint_steps)
    return Cost(
        parameters, layers, training.steps, 6 * parameters * tokens * training.steps, disk, tokens
    )


def time_left(experiments: Iterable[Experiment]) -> str:
    costs = list(map(cost_of, experiments))
    cpu, gpu = (duration(sum(cost.seconds(device) for cost in costs)) for device in ("cpu", "gpu"))
    flops, disk = sum(cost.flops for cost in costs), sum(cost.disk_bytes for cost in costs)
    return (
        f"the {len(costs)} runs left take {flops:.1e} FLOP and {disk / 1e9:.2f} GB of disk, "
        f"about {cpu} on one core or {gpu} on one H100"
    )


def duration(seconds: float) -> str:
    for unit, size in (("years", 365 * 86400), ("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


@cache
def _mean_tokens(member: Member) -> float:
    if member.task.grid:  # a rule of thumb, since the generator takes a second to load
        return 6 * (member.limit + 2) / 2 + 5
    examples = member.task.generate(np.random.default_rng(0), SAMPLE, member.lengths)
    return 3 + (np.count_nonzero(examples.prompt) + np.count_nonzero(examples.answer)) / SAMPLE


@cache
def most_tokens(task: Task, length: int) -> int:
    """Of a sample of examples, with BOS and two tags."""
    examples = task.generate(np.random.default_rng(0), 16 * SAMPLE, range(length, length + 1))
    return 3 + int(np.count_nonzero(np.hstack([examples.prompt, examples.answer]), axis=1).max())


def _guess_size(model: Pretrained) -> tuple[int, int]:
    """From a name such as `SmolLM2-135M`, since planning downloads nothing."""
    if model.name == TINY_CHECKPOINT:
        return 20_000, 2
    size = re.search(r"(\d+(?:\.\d+)?)([MB])\b", model.name)
    return (int(float(size[1]) * {"M": 1e6, "B": 1e9}[size[2]]) if size else 360_000_000), 32
