"""Which device a job gets, and how much of a GPU's memory.

Snakemake assigns no GPUs, so jobs claim their shares of a card with file locks.
"""

import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from lengthgen.config.cost import Cost
from lengthgen.errors import LengthgenError
from lengthgen.model.llama import Llama
from lengthgen.model.precision import precision
from lengthgen.store.machine import memory_bytes

CPU_TOKENS = 4096  # keeps activations near the cache
CONTEXT_BYTES = 1e9  # of a process on a GPU, before its first tensor
MOST_ACTIVATION_BYTES, LEAST_ACTIVATION_BYTES = 8e9, 0.2e9  # of one pass
HEADROOM = 2.4  # a job's peak memory over its activations: 8 GB of them peaked at 19.5 GB
_activation_bytes: dict[int, float] = {}  # what this process has claimed, by card


def best_device() -> torch.device:
    return torch.device("cpu" if gpu_obstacle() else "cuda")


def gpu_obstacle() -> str:
    """Why no GPU can be used, if so. PyTorch lists cards that it has no kernels for."""
    if not torch.cuda.is_available():
        return "PyTorch finds none"
    try:
        (torch.ones(2, 2, device="cuda") @ torch.ones(2, 2, device="cuda")).sum().item()
    except RuntimeError as error:
        return f"PyTorch can't use it: {str(error).splitlines()[0]}"
    return ""


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def token_budget(model: Llama) -> int:
    """The tokens of one forward pass. A larger batch is split, and its gradients are summed."""
    device, shape = model.embedding.device, model.shape
    if device.type != "cuda":
        return CPU_TOKENS
    values = shape.layers * (10 * shape.width + 3 * shape.mlp_width) + 4 * len(model.embedding)
    allowed = _activation_bytes.get(device.index, MOST_ACTIVATION_BYTES)
    return max(1, int(allowed / (values * precision(device, shape.width).itemsize)))


@contextmanager
def claim_device(wanted: str, cost: Cost) -> Iterator[torch.device]:
    """`cuda` gets a GPU or fails, and `auto` gets one if it works and has room."""
    with ExitStack() as claim:
        index, obstacle = (0, "") if wanted == "cpu" else _claim_gpu(claim, cost)
        if wanted != "cpu" and not obstacle:
            yield torch.device("cuda", index)
            return
    if wanted == "cuda":
        raise LengthgenError(f"this job needs a GPU, and {obstacle}; `device=cpu` goes on without")
    if cost.memory_bytes > (available := memory_bytes()):
        raise LengthgenError(
            f"a model of {cost.parameters:,} parameters needs about "
            f"{cost.memory_bytes / 1e9:.0f} GB of memory, and there are {available / 1e9:.0f}"
        )
    yield torch.device("cpu")


def _claim_gpu(claim: ExitStack, cost: Cost) -> tuple[int, str]:
    """A card's index, or why there is none. A job that waits has put nothing on a card yet."""
    if not torch.cuda.is_available():
        return 0, gpu_obstacle()
    cards = [torch.cuda.get_device_properties(i) for i in range(torch.cuda.device_count())]
    fixed = CONTEXT_BYTES + 20 * cost.parameters  # weights, two gradients and two moments
    least = fixed + HEADROOM * LEAST_ACTIVATION_BYTES
    if (largest := max(card.total_memory for card in cards)) < least:
        return 0, f"it has {largest / 1e9:.1f} GB, where the run needs {least / 1e9:.1f}"
    activations = min(MOST_ACTIVATION_BYTES, max(LEAST_ACTIVATION_BYTES, cost.activation_bytes))
    names, most = [str(card.uuid) for card in cards], fixed + HEADROOM * activations
    index, granted = claim.enter_context(claim_memory(names, least, most))
    torch.cuda.set_device(index)
    _activation_bytes[index] = (granted - fixed) / HEADROOM
    return index, gpu_obstacle()


@contextmanager
def claim_memory(cards: list[str], least: float, most: float) -> Iterator[tuple[int, float]]:
    """A card's index and the bytes granted. Only a job alone on a card gets under `most`."""
    folder = Path(tempfile.gettempdir(), f"lengthgen-{os.getuid()}")
    folder.mkdir(exist_ok=True)
    said = False
    while True:
        with FileLock(folder / "claiming.lock"):
            rooms = [_room(folder, card, index) for index, card in enumerate(cards)]
            fitting = [
                (room, -index)
                for index, (room, alone) in enumerate(rooms)
                if room >= (least if alone else most)
            ]
            if fitting:
                room, index = max(fitting)
                index, granted = -index, min(room, most)
                claim = FileLock(
                    folder / f"{cards[index]}_{granted:.0f}_{secrets.token_hex(4)}.claim"
                )
                claim.acquire()
                break
        if not said:
            print(f"waiting for {least / 1e9:.1f} GB or more on a GPU", flush=True)
            said = True
        time.sleep(0.5)
    try:
        yield index, granted
    finally:
        claim.release()


def _room(folder: Path, card: str, index: int) -> tuple[float, bool]:
    """What was free before our jobs came, less their claims; and whether it has none of them."""
    claimed = 0.0
    for path in folder.glob(f"{card}_*.claim"):
        try:
            with FileLock(path).acquire(blocking=False):
                path.unlink()
        except Timeout:
            claimed += float(path.name.split("_")[-2])
    capacity = folder / f"{card}.capacity"
    if not claimed:
        capacity.write_text(str(free_bytes(index)))
    return float(capacity.read_text()) - claimed, not claimed


def free_bytes(index: int) -> float:
    """With the context that asking has just cost, which a claim includes."""
    return torch.cuda.mem_get_info(index)[0] + CONTEXT_BYTES / 2
