"""Small models and groups that several test files share."""

from pathlib import Path

import torch

from lengthgen.model.llama import Llama
from lengthgen.spec.settings import Architecture, Member
from lengthgen.tasks import Task


ROOT = Path(__file__).parents[1]


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def group(**limits):
    return tuple(Member(task=Task.named(name, 4), limit=limit) for name, limit in limits.items())


def tiny_llama(**changes):
    shape = {"width": 64, "layers": 3, "heads": 4, "mlp_width": 96, "init_std": 0.1} | changes
    model = Llama(Architecture(**shape), torch.arange(144), 144).initialise(0)
    for weight in model.parameters():
        if weight.ndim == 1:
            weight.data.uniform_(0.5, 1.5)
    return model


def rows_of(sequences):
    """Each example's tokens, and which of them are scored."""
    for tokens, scored in zip(sequences.tokens, sequences.scored, strict=True):
        yield torch.tensor(tokens[tokens != 0]).long(), torch.tensor(scored[tokens != 0])
