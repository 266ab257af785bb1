"""Train a run to its end, from wherever it stopped. Its folder appears whole or not at all."""

import math
import shutil
from pathlib import Path
from tempfile import mkdtemp

import torch
from lightning.pytorch.utilities.exceptions import SIGTERMException

from lengthgen.errors import WILL_RESUME, LengthgenError
from lengthgen.model.precision import precision_name
from lengthgen.store import keeping, keys
from lengthgen.store.files import write_record, write_text
from lengthgen.store.pins import pinned_commit
from lengthgen.store.provenance import provenance
from lengthgen.store.trials import RUN_RECORD, UNFINISHED, Trial
from lengthgen.training.callbacks import Checkpoints, Diverged, Progress
from lengthgen.training.devices import device_name
from lengthgen.training.fitting import fit
from lengthgen.training.learner import Learner

LOSS_LOGS = Path("logs/loss")


def train(
    trial: Trial, device: torch.device, max_time: float = math.inf, fast: bool = True
) -> bool:
    """Returns whether the run is finished. The caller holds the run's lock."""
    write_text(trial.work / "seed", str(trial.seed))  # for `prune` to tell whose folder this is
    folder, learner = trial.work / "run", Learner(trial.run, fast)
    checkpoints = Checkpoints(trial.work / "resume.safetensors", folder, max_time)
    try:
        logs = LOSS_LOGS / f"{trial.experiment.name}-{trial.seed}-{trial.key}"
        fit(learner, device, trial.work, [checkpoints, Progress(str(trial))], logs)
    except SIGTERMException:
        step = learner.global_step
        raise LengthgenError(f"{trial}: terminated at step {step}; {WILL_RESUME}") from None
    except Diverged as error:
        shutil.rmtree(trial.work, ignore_errors=True)
        raise LengthgenError(f"{trial}: {error}") from None
    if learner.global_step < learner.settings.steps:
        print(f"{trial}: out of time at step {learner.global_step}; the same command resumes")
        return False

    windows = learner.losses.cpu().tensor_split(learner.window_ends[:-1])
    by_task = (learner.totals[:, 0] / learner.totals[:, 1]).T.tolist()
    record = {
        "key": trial.key,
        "settings": keys.run_settings(trial.run),
        "code": keys.run_code(trial.run),
        "shape": learner.model.shape.model_dump(),
        "parameters": sum(weight.numel() for weight in learner.parameters()),
        "device": device_name(device),
        "precision": precision_name(device, learner.model.shape.width),
        "seconds": round(checkpoints.seconds, 1),
        "made_by": provenance("torch", "lightning", "numpy", "numba"),
        "weights": checkpoints.hashes,
        "loss": [round(float(window.mean()), 6) for window in windows],
        "task_loss": {  # a window without a task's examples has no value
            member.task.name: [None if math.isnan(loss) else round(loss, 6) for loss in losses]
            for member, losses in zip(trial.run.group, by_task, strict=True)
        },
    }
    if (model := trial.experiment.pretrained) and (commit := pinned_commit(model)):
        record["hub_commit"] = commit
    for draft in folder.rglob(".draft-*"):  # left by a killed process
        draft.unlink()
    write_record(folder / RUN_RECORD, record)
    _put_in_place(folder, trial)
    return True


def _put_in_place(folder: Path, trial: Trial) -> None:
    """What it replaces is set aside, for `prune` to delete."""
    keeping.forget(trial.key)
    if any(path.is_file() for path in trial.folder.rglob("*")):
        aside = trial.folder.replace(mkdtemp(prefix=f"{trial.key}-replaced-", dir=UNFINISHED))
        print(f"{trial}: the run that it replaces is in {UNFINISHED / aside.name}")
    shutil.rmtree(trial.folder, ignore_errors=True)
    trial.folder.parent.mkdir(parents=True, exist_ok=True)
    folder.rename(trial.folder)
    keeping.keep(trial.folder)
    shutil.rmtree(trial.work, ignore_errors=True)
