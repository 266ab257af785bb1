"""The model that a run starts from, and its stand-ins."""

from collections.abc import Sequence

import numpy as np
import torch

from lengthgen.config.settings import Member, Pretrained, Run
from lengthgen.fast.agreement import accelerate
from lengthgen.model.llama import Llama
from lengthgen.model.packing import Sequences


def initial_model(run: Run) -> Llama:
    shape, symbols = run.training.model, run.symbols
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(run.seed)  # for whatever `initialise` leaves as built
        if isinstance(shape, Pretrained):
            from lengthgen.pretrained.loading import load_pretrained  # slow to import

            return load_pretrained(shape, symbols, run.seed)
        return Llama(shape, torch.arange(symbols), symbols).initialise(run.seed)


def accelerated(model: Llama, group: Sequence[Member], longest: int | None = None) -> Llama:
    """Checked on a group's shortest and longest examples: those of training, or of `longest`."""
    rng = np.random.default_rng(0)
    examples = [
        Sequences.of(member.task.generate(rng, 1, range(length, length + 1)), place)
        for place, member in enumerate(group)
        for length in (member.lengths[0], longest or member.limit)
    ]
    accelerate(model, Sequences.stack(examples).pack().to(model.embedding.device))
    return model
