"""Evaluate a trained run, and store the result beside it."""

from pathlib import Path

import torch

from lengthgen.evaluation.accuracy import evaluate_accuracy
from lengthgen.evaluation.circuits import evaluate_circuits
from lengthgen.evaluation.exam import Exam
from lengthgen.evaluation.test_sets import ensure_test_set
from lengthgen.store.files import sha256, write_record
from lengthgen.store.ledger import check_loaded_code
from lengthgen.store.trials import RUN_RECORD, Trial, test_set_path
from lengthgen.training.start import accelerated
from lengthgen.training.weights import Models


def evaluate(trial: Trial, paths: list[Path], device: torch.device, fast: bool = True) -> None:
    """`paths` are some of the trial's evaluations."""
    if not paths:
        return
    experiment, models = trial.experiment, Models(trial.folder, device)
    if fast:
        accelerated(models.model, experiment.group, experiment.test_to)
    for test_set in trial.test_sets:
        ensure_test_set(test_set, test_set_path(test_set))
    check_loaded_code()
    exam = Exam(models, trial)
    for path in paths:
        if path == trial.accuracy_path:
            result = evaluate_accuracy(exam)
        elif path == trial.errors_path:
            result = exam.errors()
        else:
            result = evaluate_circuits(models, experiment.group, experiment.tests.circuit_examples)
        write_record(path, {"run": sha256(trial.folder / RUN_RECORD), **result}, indent=None)
