"""A finished run's folder: `run.json`, and the weights whose hashes it records."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from lengthgen.config.settings import Architecture
from lengthgen.errors import LengthgenError
from lengthgen.model.llama import Llama
from lengthgen.store.files import atomically, read_record, sha256
from lengthgen.store.trials import RUN_RECORD, weights_path


def save_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    with atomically(path) as draft:
        draft.write_bytes(save({name: value.contiguous().cpu() for name, value in tensors.items()}))


def read_run(folder: Path) -> dict[str, Any]:
    if not (folder / RUN_RECORD).exists():
        raise LengthgenError(f"{folder} holds no finished run; train it first")
    return read_record(folder / RUN_RECORD)


def load_weights(
    folder: Path, step: int | None = None, device: torch.device | str = "cpu"
) -> Llama:
    """The definition, with the weights of a checkpoint: by default the last."""
    record = read_run(folder)
    weights = _read_weights(folder, record, step)
    model = Llama(Architecture(**record["shape"]), weights["symbols"], len(weights["embedding"]))
    model.load_state_dict(weights)
    model.tasks = tuple(member["task"] for member in record["settings"]["group"])
    return model.to(device).eval()


def _read_weights(folder: Path, record: dict[str, Any], step: int | None) -> dict[str, Tensor]:
    steps = [int(kept) for kept in record["weights"]]
    if (step := max(steps) if step is None else step) not in steps:
        raise LengthgenError(f"{folder} has no checkpoint at step {step}; it has {steps}")
    path = weights_path(folder, step)
    if not path.exists() or sha256(path) != record["weights"][str(step)]:
        raise LengthgenError(
            f"{path} is missing, or is not the file that this run wrote; restore it, as by "
            "`dvc pull`, or train the run again with `lengthgen train --again`"
        )
    return load_file(path)


class Models:
    """A run's checkpoints, one at a time in one model, whose stand-ins are checked once."""

    def __init__(self, folder: Path, device: torch.device | str = "cpu") -> None:
        self.folder, self.record = folder, read_run(folder)
        self.steps = sorted(map(int, self.record["weights"]))
        self.model = load_weights(folder, device=device)
        self.step: int | None = self.steps[-1]

    def at(self, step: int) -> Llama:
        if step != self.step:
            self.holding(_read_weights(self.folder, self.record, step))
            self.step = step
        return self.model

    def holding(self, weights: dict[str, Any]) -> Llama:
        self.model.load_state_dict(weights)
        self.step = None
        return self.model
