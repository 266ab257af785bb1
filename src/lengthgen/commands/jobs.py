"""The workflow's jobs. Each imports only what it needs, and returns at once if its work is done."""

from pathlib import Path
from typing import Any

from lengthgen.errors import LengthgenError
from lengthgen.evaluation.test_sets import write_test_set
from lengthgen.files import read_record, sha256, write_record
from lengthgen.spec.steps import parts_of
from lengthgen.spec.study import load_study
from lengthgen.spec.trials import RUN_RECORD, Trial, download_mark, test_set_path

CHANGED = "the config or the code changed after the workflow started; start it again"


def train(
    experiment: str, seed: str | None, key: str | None, max_time: float, **options: Any
) -> None:
    trial = load_study(options).trial(experiment, seed)
    if key:
        _lookup({trial.key: trial}, key)
    from lengthgen.runs.train import train

    # Evaluating here saves importing torch again, and on a cluster a second wait for a GPU.
    if train(trial, max_time):
        for path in trial.evaluations:
            if not _is_of(trial, path):
                _evaluate(trial, path, trial.handover(path) if key else path)
        print(f"{trial}: finished, in {trial.folder}")


def evaluate(experiment: str, seed: str | None, key: str | None, **options: Any) -> None:
    trial = load_study(options).trial(experiment, seed)
    paths = {f"{trial.key}/{path.stem}": path for path in trial.evaluations}
    if not (trial.folder / RUN_RECORD).exists():
        raise LengthgenError(f"{trial} has not been trained; run `lengthgen train` first")
    for path in [_lookup(paths, key)] if key else paths.values():
        if _is_of(trial, trial.handover(path)):
            trial.handover(path).replace(path)
        elif not _is_of(trial, path):
            _evaluate(trial, path, path)
        if not key:
            print(path)


def job(step: str, name: str | None, **options: Any) -> None:
    study = load_study(options)
    if step == "test_set":
        wanted = {test_set_path(t).stem: t for trial in study.trials for t in trial.test_sets}
        test_set = _lookup(wanted, name)
        write_test_set(test_set, test_set_path(test_set))
    elif step == "fetch":
        from lengthgen.pretrained.loading import fetch

        models = {download_mark(m).name: m for t in study.trials if (m := t.experiment.pretrained)}
        fetch(_lookup(models, name))
    else:
        from lengthgen import outputs

        parts = parts_of(study)
        make = getattr(outputs, f"make_{step}")
        make(_lookup(parts, name)) if name else make(study, parts)


def _lookup(things: dict[str, Any], name: str | None) -> Any:
    if name not in things:
        raise LengthgenError(f"{name}: {CHANGED}")
    return things[name]


def _evaluate(trial: Trial, evaluation: Path, target: Path) -> None:
    from lengthgen.evaluation.accuracy import evaluate_accuracy
    from lengthgen.evaluation.circuits import evaluate_circuits
    from lengthgen.runs.devices import claim_device

    for test_set in trial.test_sets:
        if not (path := test_set_path(test_set)).exists():
            write_test_set(test_set, path)
    measure = evaluate_accuracy if evaluation == trial.accuracy_path else evaluate_circuits
    with claim_device() as device:
        result = measure(trial, device)
    write_record(target, {"run": sha256(trial.folder / RUN_RECORD), **result}, indent=None)


def _is_of(trial: Trial, evaluation: Path) -> bool:
    try:
        return read_record(evaluation)["run"] == sha256(trial.folder / RUN_RECORD)
    except LengthgenError:
        return False
