"""The `Trainer` that our own runs use."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import CSVLogger, Logger, TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment

from lengthgen.training.learner import Learner


def fit(
    learner: Learner,
    device: torch.device,
    folder: Path,
    callbacks: list[Callback],
    log_folder: Path | None = None,
) -> None:
    every = max(10, learner.settings.steps // 100)  # each time, the host waits for the device
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    Trainer(
        accelerator=device.type,
        devices=[device.index or 0] if device.type == "cuda" else 1,
        max_steps=learner.settings.steps,
        callbacks=callbacks,
        # Under Slurm, Lightning would otherwise requeue itself and resume from any checkpoint that
        # lies in its folder.
        plugins=[LightningEnvironment()],
        default_root_dir=folder,
        logger=_loggers(log_folder, every) if log_folder else False,
        log_every_n_steps=every,
        enable_checkpointing=False,  # its checkpoints are pickles
        enable_progress_bar=False,  # several jobs share a terminal
        enable_model_summary=False,
    ).fit(learner)


def _loggers(folder: Path, every: int) -> list[Logger]:
    """Each start of a run gets a folder `version_N`."""
    csv = CSVLogger(folder, name="", flush_logs_every_n_steps=every)
    if not find_spec("tensorboard"):
        return [csv]
    return [csv, TensorBoardLogger(folder, "", csv.version, default_hp_metric=False, flush_secs=10)]
