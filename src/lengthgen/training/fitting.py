"""The `Trainer` that our own runs use."""

import logging
import warnings
from pathlib import Path

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from lengthgen.training.learner import Learner


def fit(learner: Learner, device: torch.device, folder: Path, callbacks: list[Callback]) -> None:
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
        logger=False,
        enable_checkpointing=False,  # its checkpoints are pickles
        enable_progress_bar=False,  # several jobs share a terminal
        enable_model_summary=False,
    ).fit(learner)
