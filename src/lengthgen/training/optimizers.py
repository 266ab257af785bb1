"""AdamW, Muon and the learning-rate schedule."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from lengthgen.model.llama import Llama
from lengthgen.spec.settings import Optimizer


def rate_factor(step: int, steps: int, settings: Optimizer) -> float:
    """The share of the peak rate at a step: linear warm-up, a constant phase, cosine decay."""
    warm = min(1, (step + 1) / max(1, settings.warmup * steps))
    decayed = max(0, 1 - (steps - 1 - step) / max(1, settings.decay * steps))
    cosine = (1 + math.cos(math.pi * decayed)) / 2
    return warm * (settings.final_rate + (1 - settings.final_rate) * cosine)


def build_optimizers(model: Llama, settings: Optimizer) -> list[torch.optim.Optimizer]:
    """Rates are tensors, so that a CUDA graph sees them change. `peak` is each one's maximum."""
    device = model.embedding.device

    def group(weights: list[Any], peak: float, decay: float) -> dict[str, Any]:
        rate = torch.tensor(peak, device=device)
        return {"params": weights, "peak": peak, "lr": rate, "weight_decay": decay}

    gains = [weight for weight in model.parameters() if weight.ndim == 1]
    tables = [weight for weight in (model.embedding, model.head) if weight is not None]
    matrices = [weight for weight in model.blocks.parameters() if weight.ndim == 2]
    decayed = tables if settings.muon_rate else tables + matrices
    adamw = torch.optim.AdamW(
        [group(decayed, settings.rate, settings.weight_decay), group(gains, settings.rate, 0)],
        betas=settings.betas,
        eps=settings.eps,
        fused=True,
        capturable=device.type == "cuda",
    )
    if not settings.muon_rate:
        return [adamw]
    return [adamw, Muon([group(matrices, settings.muon_rate, settings.weight_decay)])]


class Muon(torch.optim.Optimizer):
    """`torch.optim.Muon`, with the matrices of one shape orthogonalised in one batch."""

    def __init__(self, groups: Iterable[dict[str, Any]], momentum: float = 0.95) -> None:
        super().__init__(groups, {"momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                by_shape[weight.shape].append(weight)
            for (rows, columns), weights in by_shape.items():
                gradients = torch.stack([weight.grad for weight in weights])
                state = self.state[weights[0]]
                if not state:
                    state["velocity"] = torch.zeros_like(gradients)
                state["velocity"].lerp_(gradients, 1 - group["momentum"])
                updates = _orthogonalised(gradients.lerp_(state["velocity"], group["momentum"]))
                updates = updates * (group["lr"] * max(1, rows / columns) ** 0.5)
                torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(weights, updates.contiguous().unbind())


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz iterations, which bring every singular value near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x
