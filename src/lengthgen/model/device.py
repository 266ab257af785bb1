"""Where a model runs, in what precision, and on how many tokens at a time."""

from contextlib import AbstractContextManager

import torch

from lengthgen.spec.settings import Architecture

WIDE = 256  # below this width time goes to overhead, and neither compiling nor casting pays
CPU_TOKENS = 4096  # keeps activations near the cache
CUDA_ACTIVATION_BYTES = 8e9  # the same on every card, and safe on one of 24 GB


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def precision(device: torch.device, width: int) -> torch.dtype:
    """bf16 where the hardware multiplies it natively. Weights stay in float32 either way."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = width >= WIDE and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def autocast(device: torch.device, width: int) -> AbstractContextManager:
    # Cached casts would outlive the CUDA graph that made them.
    mixed = precision(device, width) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=mixed, cache_enabled=False)


def token_budget(device: torch.device, shape: Architecture, vocabulary: int) -> int:
    """The tokens of one forward pass. A larger batch is split, and its gradients are summed."""
    if device.type != "cuda":
        return CPU_TOKENS
    values = shape.layers * (10 * shape.width + 3 * shape.mlp_width) + 4 * vocabulary
    return int(CUDA_ACTIVATION_BYTES / (values * precision(device, shape.width).itemsize))
