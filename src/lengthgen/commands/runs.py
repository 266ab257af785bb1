"""`lengthgen train` and `lengthgen evaluate`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lengthgen.commands.jobs import expected
from lengthgen.config.cost import cost_of
from lengthgen.errors import LengthgenError
from lengthgen.store import keeping
from lengthgen.store.files import write_text
from lengthgen.store.locks import locked
from lengthgen.store.trials import TRAINED_MARK, UNFINISHED, Trial
from lengthgen.study import Study, load_study

SMALL = 10**6  # parameters; below this, cores side by side beat one GPU


def train(
    experiment: str, seed: str | None, key: str | None, max_time: float, again: bool, **options: Any
) -> None:
    """It evaluates too, which saves a second start, and on a cluster a second wait for a GPU."""
    study = load_study(options)
    trial = study.trial(experiment, seed)
    expected({trial.key: trial}, key) if key else keeping.keep_and_restore()
    sharing = [
        Trial(e, trial.seed) for e in study.experiments.values() if e.group == trial.run.group
    ]
    sharing = [trial, *(other for other in sharing if other.key == trial.key)]
    with _holding(trial):
        if again:
            write_text(trial.retraining_mark, "")
        if not trial.is_trained() or any(other.missing_evaluations() for other in sharing):
            with _device(study, trial) as device:
                from lengthgen.evaluation.runs import evaluate
                from lengthgen.training.train import train

                if not (trial.is_trained() or train(trial, device, max_time, study.options.fast)):
                    return
                for other in sharing:
                    evaluate(other, other.missing_evaluations(), device, study.options.fast)
        write_text(trial.folder / TRAINED_MARK, "")
        keeping.keep(trial.folder)
    print(f"{trial}: finished, in {trial.folder}")


def evaluate(experiment: str, seed: str | None, key: str | None, **options: Any) -> None:
    study = load_study(options)
    trial = study.trial(experiment, seed)
    if key:
        paths = [expected({f"{trial.key}/{path.stem}": path for path in trial.evaluations}, key)]
    else:
        keeping.keep_and_restore()
    if not trial.is_trained():
        raise LengthgenError(f"{trial} has not been trained; run `lengthgen train` first")
    with _holding(trial), _device(study, trial) as device:
        from lengthgen.evaluation.runs import evaluate

        evaluate(trial, paths if key else trial.missing_evaluations(), device, study.options.fast)
        keeping.keep(trial.folder)
    if not key:
        print(*trial.evaluations, sep="\n")


def _holding(trial: Trial) -> Any:
    """A second process on one run waits for the first."""
    return locked(UNFINISHED / f"{trial.key}.lock", str(trial))


@contextmanager
def _device(study: Study, trial: Trial) -> Iterator[Any]:
    from lengthgen.training.devices import claim_device  # imports torch

    cost, wanted = cost_of(trial.experiment), study.options.device
    if wanted == "auto" and cost.parameters < SMALL and not study.scale.needs_gpu:
        wanted = "cpu"
    with claim_device(wanted, cost) as device:
        yield device
