"""The precision of matrix products. Weights stay in float32 either way."""

from contextlib import AbstractContextManager

import torch

WIDE = 256  # below this width time goes to overhead, and neither compiling nor casting pays


def precision(device: torch.device, width: int) -> torch.dtype:
    """bf16 where the hardware multiplies it natively."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = width >= WIDE and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def precision_name(device: torch.device, width: int) -> str:
    return str(precision(device, width)).removeprefix("torch.")


def autocast(device: torch.device, dtype: torch.dtype) -> AbstractContextManager:
    # Cached casts would outlive the CUDA graph that made them.
    mixed = dtype == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=mixed, cache_enabled=False)
