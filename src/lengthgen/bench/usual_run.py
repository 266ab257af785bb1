"""A whole run by the usual recipe: `python -m lengthgen.bench.usual_run SCALE EXPERIMENT MODE`.

It trains on our batches, keeps the same checkpoints, and tests each on the same examples.
"""

import sys
from itertools import islice
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from lengthgen.bench import usual
from lengthgen.config.settings import Optimizer
from lengthgen.evaluation.test_sets import draw_test_examples
from lengthgen.model.packing import Sequences
from lengthgen.store.trials import Trial
from lengthgen.study import load_study
from lengthgen.training.batches import batches
from lengthgen.training.devices import best_device
from lengthgen.training.optimizers import rate_factor
from lengthgen.training.start import initial_model


def run(trial: Trial, device: torch.device, compiled: bool) -> float:
    """Returns the main task's accuracy at its training limit."""
    settings, ours = trial.run.training, initial_model(trial.run)
    twin, symbols = usual.transformers_twin(ours).to(device), ours.symbols.to(device)
    optimizers = _optimizers(twin, settings.optimizer)
    schedules = [
        LambdaLR(optimizer, lambda step: rate_factor(step, settings.steps, settings.optimizer))
        for optimizer in optimizers
    ]
    step = usual.training_step(twin, settings.optimizer, compiled, optimizers)
    if trial.experiment.pretrained:
        _test(twin, symbols, trial, trial.experiment.tests.checkpoint_examples)
    stream = islice(batches(trial.run.group, settings.batch, settings.data_seed), settings.steps)
    with TemporaryDirectory() as folder:
        for done, sequences in enumerate(stream, 1):
            step(*_inputs(sequences, symbols))
            for schedule in schedules:
                schedule.step()
            if done in settings.checkpoint_steps:
                twin.save_pretrained(folder)
                tests = trial.experiment.tests
                count = tests.examples if done == settings.steps else tests.checkpoint_examples
                accuracy = _test(twin, symbols, trial, count)
    return accuracy


def _optimizers(twin: Any, settings: Optimizer) -> list[torch.optim.Optimizer]:
    blocks = [w for w in twin.model.layers.parameters() if w.ndim == 2 and settings.muon_rate]
    held = set(blocks)
    adamw = usual.adamw([w for w in twin.parameters() if w not in held], settings)
    if not settings.muon_rate:
        return [adamw]
    return [adamw, torch.optim.Muon(blocks, settings.muon_rate, settings.weight_decay)]


def _inputs(sequences: Sequences, symbols: Tensor) -> tuple[Tensor, Tensor]:
    tokens, labels = usual.padded(sequences, symbols.device)
    return symbols[tokens], symbols[tokens].where(labels != usual.IGNORED, labels)


def _test(twin: Any, symbols: Tensor, trial: Trial, count: int) -> float:
    scores = {}
    for place, test_set in enumerate(trial.test_sets):
        for length in test_set.lengths:
            sequences = Sequences.of(draw_test_examples(test_set.task, length, count), place)
            right = usual.exact_matches(twin, *_inputs(sequences, symbols))
            scores[place, length] = float(right.float().mean())
    return scores[0, trial.run.group[0].limit]


if __name__ == "__main__":
    scale, experiment, mode = sys.argv[1:]
    study = load_study({"scale": scale})
    on = best_device() if study.scale.needs_gpu else torch.device("cpu")
    print(run(study.trial(experiment), on, mode == "compiled"))
