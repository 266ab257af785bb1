"""Train a run to its end, from wherever it stopped. Its folder appears whole or not at all."""

import logging
import math
import shutil
import warnings
from pathlib import Path

import torch
from filelock import FileLock

from lengthgen.errors import LengthgenError
from lengthgen.files import sha256, write_record
from lengthgen.provenance import provenance
from lengthgen.runs.devices import claim_device
from lengthgen.spec import keys
from lengthgen.spec.trials import RUN_RECORD, TRAINED_MARK, UNFINISHED, Trial, weights_path

LOSS_POINTS = 100


def train(trial: Trial, max_time: float = math.inf) -> bool:
    """Returns whether the run is finished. A second process on one run waits for the first."""
    with FileLock(UNFINISHED / f"{trial.key}.lock"):
        work = UNFINISHED / trial.key
        if not (trial.folder / RUN_RECORD).exists():
            with claim_device() as device:
                if not _train(trial, work, device, max_time):
                    return False
            shutil.rmtree(trial.folder, ignore_errors=True)
            trial.folder.parent.mkdir(parents=True, exist_ok=True)
            (work / "run").rename(trial.folder)
        (trial.folder / TRAINED_MARK).touch()
        shutil.rmtree(work, ignore_errors=True)
    return True


def _train(trial: Trial, work: Path, device: torch.device, max_time: float) -> bool:
    # Lightning takes seconds to import, which a finished run need not wait for.
    from lightning.pytorch.utilities.exceptions import SIGTERMException

    from lengthgen.model.device import device_name, precision
    from lengthgen.runs.callbacks import Checkpoints, Diverged, Progress
    from lengthgen.training.loop import Learner

    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    folder, learner = work / "run", Learner(trial.run, device)
    checkpoints = Checkpoints(learner, work / "resume.safetensors", folder, max_time)
    if learner.done:
        print(f"{trial}: resuming after step {learner.done}", flush=True)
    try:
        if learner.done < learner.settings.steps:
            learner.fit(work, [checkpoints, Progress(learner, str(trial))])
    except SIGTERMException:
        raise LengthgenError(
            f"{trial}: terminated at step {learner.done}; it will resume"
        ) from None
    except Diverged as error:
        shutil.rmtree(work, ignore_errors=True)
        raise LengthgenError(f"{trial}: {error}") from None
    if learner.done < learner.settings.steps:
        print(f"{trial}: out of time at step {learner.done}; the same command resumes")
        return False

    kept = learner.settings.checkpoint_steps
    windows = learner.losses.cpu().tensor_split(min(LOSS_POINTS, learner.done))
    record = {
        "key": trial.key,
        "settings": keys.run_settings(trial.run),
        "code": keys.run_code(trial.run),
        "shape": learner.model.shape.model_dump(),
        "parameters": sum(weight.numel() for weight in learner.parameters()),
        "device": device_name(device),
        "precision": str(precision(device, learner.model.shape.width)).removeprefix("torch."),
        "seconds": round(checkpoints.seconds, 1),
        "made_by": provenance("torch", "lightning", "numpy", "numba"),
        "weights": {step: sha256(weights_path(folder, step)) for step in kept},
        "loss": [round(float(window.mean()), 6) for window in windows],
    }
    for draft in folder.rglob(".draft-*"):  # left by a killed process
        draft.unlink()
    write_record(folder / RUN_RECORD, record)
    return True
