"""The model that a run starts from."""

import torch

from lengthgen.model.llama import Llama
from lengthgen.spec.settings import Pretrained, Run


def initial_model(run: Run) -> Llama:
    shape, symbols = run.training.model, run.symbols
    if isinstance(shape, Pretrained):
        from lengthgen.pretrained.loading import load_pretrained  # slow to import

        return load_pretrained(shape, symbols, run.seed)
    return Llama(shape, torch.arange(symbols), symbols).initialise(run.seed)
