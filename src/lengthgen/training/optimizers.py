"""The optimiser, which is AdamW with Muon for the blocks' matrices, and the rate's schedule."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from lengthgen.config.settings import Optimizer
from lengthgen.errors import LengthgenError
from lengthgen.fast.graphs import Graphed, can_graph
from lengthgen.model.llama import Llama

MUON_MOMENTUM = 0.95
Group = dict[str, Any]


def rate_factor(step: int, steps: int, settings: Optimizer) -> float:
    """The share of the peak rate at a step: linear warm-up, a constant phase, cosine decay."""
    warm = min(1, (step + 1) / max(1, settings.warmup * steps))
    decayed = max(0, 1 - (steps - 1 - step) / max(1, settings.decay * steps))
    cosine = (1 + math.cos(math.pi * decayed)) / 2
    return warm * (settings.final_rate + (1 - settings.final_rate) * cosine)


def parameter_groups(model: Llama, settings: Optimizer) -> list[Group]:
    """Norm gains have no weight decay. Muon, where it has a rate, takes the blocks' matrices."""
    gains = [weight for weight in model.parameters() if weight.ndim == 1]
    tables = [weight for weight in (model.embedding, model.head) if weight is not None]
    tables += [weight for weight in model.positions.parameters() if weight.ndim == 2]
    matrices = [weight for weight in model.blocks.parameters() if weight.ndim == 2]
    groups: list[Group] = [
        {"name": "decayed", "params": tables if settings.muon_rate else tables + matrices},
        {"name": "gains", "params": gains, "weight_decay": 0},
    ]
    if settings.muon_rate:
        groups.append({"name": "muon", "params": matrices, "lr": settings.muon_rate})
    for group in groups:
        group["params"] = [weight for weight in group["params"] if weight.requires_grad]
    held = {weight for group in groups for weight in group["params"]}
    for name, weight in model.named_parameters():
        if weight.requires_grad and weight not in held:
            raise LengthgenError(
                f"no optimiser holds the parameter {name}, so it would never be trained; "
                "give it a group in training/optimizers.py"
            )
    return groups


class AdamWMuon(torch.optim.Optimizer):
    """Clips the gradient and updates every weight. On a GPU that is one launch, and no wait.

    One optimiser and not two, so that Lightning counts one step.
    """

    def __init__(self, model: Llama, settings: Optimizer) -> None:
        defaults = {"lr": settings.rate, "weight_decay": settings.weight_decay, "fused": True}
        super().__init__(parameter_groups(model, settings), defaults)
        self.settings, self.device = settings, model.embedding.device
        self.weights = [weight for group in self.param_groups for weight in group["params"]]
        # All gradients share one buffer, so that clipping and clearing are one operation each.
        sizes = [weight.numel() for weight in self.weights]
        self.gradient = torch.zeros(sum(sizes), device=self.device)
        self.gradients = list(map(Tensor.view_as, self.gradient.split(sizes), self.weights))
        self.update = Graphed(self._update) if can_graph(model) else self._update

    def zero_grad(self, set_to_none: bool = False) -> None:
        self.gradient.zero_()
        for weight, gradient in zip(self.weights, self.gradients, strict=True):
            weight.grad = gradient

    def step(self, closure: Callable | None = None) -> Any:
        loss = closure() if closure else None
        # Rates are tensors, so that a CUDA graph sees them change.
        self.update(*(torch.full((), g["lr"], device=self.device) for g in self.param_groups))
        return loss

    @torch.no_grad()
    def _update(self, *rates: Tensor) -> None:
        self.gradient *= (self.settings.clip / (self.gradient.norm() + 1e-6)).clamp(max=1)
        for group, rate in zip(self.param_groups, rates, strict=True):
            if group["name"] == "muon":
                muon(group["params"], self.state, rate, group["weight_decay"])
            else:
                self._adamw(group["params"], rate, group["weight_decay"])

    def _adamw(self, weights: list[Any], rate: Tensor, weight_decay: float) -> None:
        states = [self.state[weight] for weight in weights]
        for weight, state in zip(weights, states, strict=True):
            if not state:
                state.update(exp_avg=torch.zeros_like(weight), exp_avg_sq=torch.zeros_like(weight))
                state["step"] = weight.new_zeros(())
        adamw(
            weights,
            [weight.grad for weight in weights],
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            [state["step"] for state in states],
            fused=True,
            capturable=self.device.type == "cuda",
            amsgrad=False,
            maximize=False,
            beta1=self.settings.betas[0],
            beta2=self.settings.betas[1],
            lr=rate,
            weight_decay=weight_decay,
            eps=self.settings.eps,
        )


def muon(weights: list[Any], states: dict, rate: Tensor, weight_decay: float) -> None:
    """A step of `torch.optim.Muon`, with the matrices of one shape orthogonalised in one batch."""
    by_shape = defaultdict(list)
    for weight in weights:
        by_shape[weight.shape].append(weight)
    for (rows, columns), alike in by_shape.items():
        gradients = torch.stack([weight.grad for weight in alike])
        if not (state := states[alike[0]]):
            state["velocity"] = torch.zeros_like(gradients)
        state["velocity"].lerp_(gradients, 1 - MUON_MOMENTUM)
        updates = _orthogonalised(gradients.lerp_(state["velocity"], MUON_MOMENTUM))
        updates = updates * (rate * max(1, rows / columns) ** 0.5)
        torch._foreach_mul_(alike, 1 - rate * weight_decay)
        torch._foreach_sub_(alike, updates.contiguous().unbind())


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
