"""What happens between steps: checkpoints, stopping, and the progress display."""

import hashlib
import time
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from safetensors import SafetensorError
from safetensors.torch import load_file

from lengthgen.errors import LengthgenError
from lengthgen.store.files import sha256
from lengthgen.store.ledger import check_loaded_code
from lengthgen.store.trials import weights_path
from lengthgen.training.state import State, restore, snapshot
from lengthgen.training.weights import save_tensors

SAVE_SECONDS = 30  # between saves, and for each second that a large model's save takes
REPORT_SECONDS = 15


class Diverged(LengthgenError):
    pass


class Checkpoints(Callback):
    """Keeps the weights that are tested later, and the state that resumes the run."""

    def __init__(self, resume_file: Path, folder: Path, max_time: float) -> None:
        self.resume_file, self.folder, self.max_time = resume_file, folder, max_time
        self.hashes: dict[int, str] = {}  # of the weights kept so far, by step
        self.earlier_seconds = 0.0

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self.started

    def on_fit_start(self, trainer: Trainer, learner: Any) -> None:
        check_loaded_code()  # by now all the code of a step is loaded
        self.kept_steps = set(learner.settings.checkpoint_steps)
        if state := self._saved_state():
            restore(trainer, learner, state)
            self.earlier_seconds = float(state["seconds"])
        self.started = time.monotonic()
        self.next_save = self.started + SAVE_SECONDS

    def _saved_state(self) -> State | None:
        """A run whose state is damaged starts again, which gives the same result."""
        if not self.resume_file.exists():
            return None
        try:
            state = load_file(self.resume_file)
            done = [step for step in sorted(self.kept_steps) if step <= len(state["losses"])]
            self.hashes = {step: sha256(weights_path(self.folder, step)) for step in done}
            if (stored := state.pop("checksum", None)) is None:  # format 1 has none
                for step in done:
                    load_file(weights_path(self.folder, step))
                return state
            if stored.equal(self._checksum(state)):
                return state
        except (FileNotFoundError, SafetensorError, KeyError):
            pass
        print(f"{self.resume_file.parent} is damaged, so the run starts again", flush=True)
        self.hashes = {}
        return None

    def _checksum(self, state: State) -> torch.Tensor:
        """Of the state, and of the weights that were kept before it."""
        digest = hashlib.sha256(repr(self.hashes).encode())
        for name, tensor in sorted(state.items()):
            digest.update(name.encode())
            digest.update(tensor.cpu().contiguous().numpy().data)
        return torch.tensor(list(digest.digest()), dtype=torch.uint8)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        learner: Any = trainer.lightning_module
        step, now = trainer.global_step, time.monotonic()
        if step in self.kept_steps:
            _check_finite(learner)
            save_tensors(path := weights_path(self.folder, step), learner.model.state_dict())
            self.hashes[step] = sha256(path)
        stopping = now > self.started + self.max_time or trainer.received_sigterm
        if step < learner.settings.steps and (stopping or now > self.next_save):
            _check_finite(learner)
            state = snapshot(trainer, learner) | {"seconds": torch.tensor(self.seconds)}
            save_tensors(self.resume_file, state | {"checksum": self._checksum(state)})
            saved = time.monotonic()
            self.next_save = saved + SAVE_SECONDS * max(1, saved - now)
            trainer.should_stop |= stopping


def _check_finite(learner: Any) -> None:
    if not all(value.isfinite().all() for value in (learner.losses, *learner.parameters())):
        step = learner.global_step
        raise Diverged(f"the loss turned NaN by step {step}; try a lower learning rate")


class Progress(Callback):
    """Whole lines, since several jobs share one terminal and each also has a log."""

    def __init__(self, name: str) -> None:
        self.name = name

    def on_train_start(self, trainer: Trainer, _: Any) -> None:
        if trainer.global_step:
            print(f"{self.name}: resuming after step {trainer.global_step}", flush=True)
        self.first_step = trainer.global_step + 1
        self.since_step, self.since = trainer.global_step, time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        learner: Any = trainer.lightning_module
        done, steps, now = trainer.global_step, learner.settings.steps, time.monotonic()
        if done == self.first_step < steps:  # it compiles, and says nothing of the pace
            self.since_step, self.since = done, now
        elif now > self.since + REPORT_SECONDS or done == steps:
            loss = learner.losses[self.since_step : done].mean()
            pace = (now - self.since) / (done - self.since_step)
            left = timedelta(seconds=round(pace * (steps - done)))
            print(f"{self.name}: step {done}/{steps}, loss {loss:.4f}, {left} left", flush=True)
            self.since_step, self.since = done, now
