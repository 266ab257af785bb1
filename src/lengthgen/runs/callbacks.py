"""What happens between steps: checkpoints, stopping, and the progress display."""

import time
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from safetensors import SafetensorError
from safetensors.torch import load_file

from lengthgen.errors import LengthgenError
from lengthgen.runs.store import save_tensors
from lengthgen.spec.trials import weights_path
from lengthgen.training.loop import Learner

SAVE_SECONDS = 30  # between saves, and for each second that a large model's save takes
REPORT_SECONDS = 15


class Checkpoints(Callback):
    """Keeps the weights that are tested later, and the state that resumes the run."""

    def __init__(self, learner: Learner, resume_file: Path, folder: Path, max_time: float) -> None:
        self.learner, self.resume_file, self.folder = learner, resume_file, folder
        self.kept_steps = set(learner.settings.checkpoint_steps)
        self.earlier_seconds = self._resume()
        self.started = time.monotonic()
        self.next_save = self.started + SAVE_SECONDS
        self.deadline = self.started + max_time

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self.started

    def _resume(self) -> float:
        """A run whose saved state is damaged starts again, which gives the same result."""
        try:
            state = load_file(self.resume_file)
            for step in self.kept_steps:
                if step <= len(state["losses"]):
                    load_file(weights_path(self.folder, step))
        except (FileNotFoundError, SafetensorError):
            return 0
        self.learner.restore(state)
        return float(state["seconds"])

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        learner, now = self.learner, time.monotonic()
        if learner.done in self.kept_steps:
            self._check_finite()
            save_tensors(weights_path(self.folder, learner.done), learner.model.state_dict())
        trainer.should_stop = now > self.deadline or trainer.received_sigterm
        if trainer.should_stop or now > self.next_save:
            self._check_finite()
            seconds = torch.tensor(self.seconds)
            save_tensors(self.resume_file, learner.snapshot() | {"seconds": seconds})
            saved = time.monotonic()
            self.next_save = saved + SAVE_SECONDS * max(1, saved - now)

    def _check_finite(self) -> None:
        learner = self.learner
        if not all(value.isfinite().all() for value in (learner.losses, *learner.parameters())):
            raise Diverged(f"the loss turned NaN by step {learner.done}; try a lower learning rate")


class Diverged(LengthgenError):
    pass


class Progress(Callback):
    """Whole lines, since several jobs share one terminal and each also has a log."""

    def __init__(self, learner: Learner, name: str) -> None:
        self.learner, self.name = learner, name
        self.first_step = learner.done + 1
        self.since_step, self.since = learner.done, time.monotonic()

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        done, steps, now = self.learner.done, self.learner.settings.steps, time.monotonic()
        if done == self.first_step < steps:  # it compiles, and says nothing of the pace
            self.since_step, self.since = done, now
        elif now > self.since + REPORT_SECONDS or done == steps:
            loss = self.learner.losses[self.since_step : done].mean()
            pace = (now - self.since) / (done - self.since_step)
            left = timedelta(seconds=round(pace * (steps - done)))
            print(f"{self.name}: step {done}/{steps}, loss {loss:.4f}, {left} left", flush=True)
            self.since_step, self.since = done, now
