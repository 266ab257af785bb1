"""The Lightning module: it feeds `Step` its batches, and holds everything that resumes a run."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor

from lengthgen.model.packing import Sequences
from lengthgen.spec.settings import Run
from lengthgen.training.batches import batches
from lengthgen.training.optimizers import rate_factor
from lengthgen.training.start import initial_model
from lengthgen.training.step import Step


class Learner(LightningModule):
    def __init__(self, run: Run, device: torch.device) -> None:
        super().__init__()
        self.automatic_optimization = False  # `Step` replays the optimiser from a CUDA graph
        self.settings, self.group = run.training, run.group
        self.model = initial_model(run).to(device)
        self.step = Step(self.model, self.settings.optimizer)
        self.losses = torch.zeros(self.settings.steps, device=device)
        self.done = 0  # steps; Lightning's own count starts again with every process

    def train_dataloader(self) -> Iterator[Sequences]:
        stream = batches(self.group, self.settings.batch, self.settings.data_seed, self.done)
        return islice(stream, self.settings.steps - self.done)

    def transfer_batch_to_device(self, batch: Sequences, *_: Any, **__: Any) -> Sequences:
        return batch  # `Step` packs it first

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return self.step.optimizers

    def training_step(self, batch: Sequences) -> None:
        factor = rate_factor(self.done, self.settings.steps, self.settings.optimizer)
        self.losses[self.done] = self.step(batch, factor)
        self.done += 1

    def fit(self, folder: Path, callbacks: list[Callback]) -> None:
        device = self.step.device
        Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" else 1,
            max_epochs=1,
            callbacks=callbacks,
            # Under Slurm, Lightning would otherwise requeue itself and resume from any
            # checkpoint that lies in its folder.
            plugins=[LightningEnvironment()],
            default_root_dir=folder,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        ).fit(self)

    def snapshot(self) -> dict[str, Tensor]:
        """The whole state as named tensors, which need no pickle."""
        state = {f"model/{name}": weight for name, weight in self.model.state_dict().items()}
        for index, optimizer in enumerate(self.step.optimizers):
            for weight, moments in optimizer.state_dict()["state"].items():
                state |= {f"{index}/{weight}/{name}": value for name, value in moments.items()}
        return state | {"losses": self.losses[: self.done]}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.model.load_state_dict(_under("model", state))
        for index, optimizer in enumerate(self.step.optimizers):
            saved, own = optimizer.state_dict(), _under(index, state)
            saved["state"] = {int(weight): _under(weight, own) for weight in _folders(own)}
            optimizer.load_state_dict(saved)
        self.done = len(state["losses"])
        self.losses[: self.done] = state["losses"]


def _under(folder: object, state: dict[str, Tensor]) -> dict[str, Tensor]:
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): v for name, v in state.items() if name.startswith(prefix)}


def _folders(state: dict[str, Tensor]) -> set[str]:
    return {name.partition("/")[0] for name in state}
