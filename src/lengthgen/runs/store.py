"""A finished run's folder: `run.json`, and the weights whose hashes it records."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from lengthgen.errors import LengthgenError
from lengthgen.files import atomically, read_record, sha256
from lengthgen.model.llama import Llama
from lengthgen.spec.settings import Architecture
from lengthgen.spec.trials import RUN_RECORD, weights_path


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
    """The model at a checkpoint, by default the last."""
    record = read_run(folder)
    steps = [int(kept) for kept in record["weights"]]
    if (step := max(steps) if step is None else step) not in steps:
        raise LengthgenError(f"{folder} has no checkpoint at step {step}; it has {steps}")
    path = weights_path(folder, step)
    if not path.exists() or sha256(path) != record["weights"][str(step)]:
        raise LengthgenError(
            f"{path} is missing, or is not the file that this run wrote; "
            "restore it, or delete the run's folder to train it again"
        )
    weights = load_file(path)
    model = Llama(Architecture(**record["shape"]), weights["symbols"], len(weights["embedding"]))
    model.load_state_dict(weights)
    return model.to(device)
