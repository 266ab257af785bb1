"""A tiny checkpoint with random weights, so that `smoke` can fine-tune without a download."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from lengthgen.config.settings import Architecture
from lengthgen.model.llama import Llama
from lengthgen.pretrained.saving import save_pretrained
from lengthgen.tasks.vocabulary import FIRST_NODE

# Grouped-query attention and tied embeddings, as in SmolLM2.
SHAPE = Architecture(width=32, layers=2, heads=2, key_heads=1, mlp_width=32, tied=True)


def tiny_checkpoint() -> Path:
    return Path(_saved().name)


@cache
def _saved() -> TemporaryDirectory:
    folder = TemporaryDirectory()
    model = Llama(SHAPE, torch.arange(FIRST_NODE), FIRST_NODE).initialise(seed=0)
    save_pretrained(model, Path(folder.name))
    return folder
