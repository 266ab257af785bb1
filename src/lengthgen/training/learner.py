"""The Lightning module of one run. It works under any `Trainer` with one device."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from lengthgen.config.settings import Run
from lengthgen.model.packing import Sequences
from lengthgen.store.trials import loss_steps
from lengthgen.training.batches import batches
from lengthgen.training.gradients import Gradients
from lengthgen.training.optimizers import AdamWMuon, rate_factor
from lengthgen.training.start import accelerated, initial_model


class Learner(LightningModule):
    losses: Tensor  # of every step
    totals: Tensor  # (windows of steps, summed loss and scored tokens, tasks)

    def __init__(self, run: Run, fast: bool = True) -> None:
        super().__init__()
        self.automatic_optimization = False  # a batch may take several passes, from CUDA graphs
        self.run, self.settings, self.fast = run, run.training, fast
        self.model = initial_model(run)
        self.register_buffer("losses", torch.zeros(self.settings.steps))
        self.window_ends = loss_steps(self.settings.steps)
        self.register_buffer("totals", torch.zeros(len(self.window_ends), 2, len(run.group)))

    def configure_optimizers(self) -> Any:
        if self.fast:
            accelerated(self.model, self.run.group)
        optimizer = AdamWMuon(self.model, self.settings.optimizer, self.fast)
        self.gradients = Gradients(self.model, optimizer)
        steps, settings = self.settings.steps, self.settings.optimizer
        return [optimizer], [LambdaLR(optimizer, lambda step: rate_factor(step, steps, settings))]

    def train_dataloader(self) -> Iterator[Sequences]:
        """The rest of the run, as one epoch."""
        settings, done = self.settings, self.global_step
        stream = batches(self.run.group, settings.batch, settings.data_seed, done)
        return islice(stream, settings.steps - done)

    def transfer_batch_to_device(self, batch: Sequences, *_: Any, **__: Any) -> Sequences:
        return batch  # it is packed first

    def training_step(self, batch: Sequences) -> None:
        self._seed_this_step()
        self.losses[self.global_step] = loss = self.gradients(batch)
        totals = self.gradients.totals[:, : len(self.run.group)]
        self.totals[bisect_left(self.window_ends, self.global_step + 1)] += totals
        self._log(loss, totals, len(batch))
        self.optimizers().step()  # type: ignore[union-attr]
        self.lr_schedulers().step()  # type: ignore[union-attr]
        self.trainer.should_stop |= self.global_step == self.settings.steps

    def _log(self, loss: Tensor, totals: Tensor, batch_size: int) -> None:
        """Only as often as the trainer writes, since logging costs a small step 6% of its time."""
        every, done = self.trainer.log_every_n_steps, self.global_step + 1  # type: ignore[attr-defined]
        if done % every == 0 or done in (1, self.settings.steps):
            names = [f"loss/{member.task.name}" for member in self.run.group]
            self.log("loss", loss, prog_bar=True, batch_size=batch_size)
            self.log_dict(
                dict(zip(names, totals[0] / totals[1], strict=True)), batch_size=batch_size
            )

    def _seed_this_step(self) -> None:
        """So that a model edited to be random, as by dropout, still resumes exactly."""
        seed = hash((self.run.seed, self.global_step)) % 2**32
        is_cuda = self.device.type == "cuda"
        (torch.cuda.manual_seed if is_cuda else torch.default_generator.manual_seed)(seed)
