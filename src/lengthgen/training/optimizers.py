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
from lengthgen.fast.agreement import agrees
from lengthgen.fast.graphs import Graphed, can_graph
from lengthgen.fast.stand_ins import kernels
from lengthgen.model.llama import Llama
from lengthgen.model.precision import WIDE, precision

MUON_MOMENTUM = 0.95
ITERATIONS, COEFFICIENTS = 5, (3.4445, -4.775, 2.0315)  # of Newton-Schulz
Matrices = Callable[[Tensor], Tensor]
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

    def __init__(self, model: Llama, settings: Optimizer, fast: bool = True) -> None:
        defaults = {"lr": settings.rate, "weight_decay": settings.weight_decay, "fused": True}
        super().__init__(parameter_groups(model, settings), defaults)
        self.settings, self.device = settings, model.embedding.device
        self.weights = [weight for group in self.param_groups for weight in group["params"]]
        self.is_graphed = can_graph(model)
        self.update = Graphed(self._update) if self.is_graphed else self._update
        self.orthogonalise = (
            _fastest_orthogonaliser(model, self.param_groups[-1]) if fast else orthogonalised
        )

    def zero_grad(self, set_to_none: bool = True) -> None:
        """A CUDA graph needs the gradients to stay where they are."""
        if self.is_graphed:
            torch._foreach_zero_(self._gradients())
            return
        for weight in self.weights:
            weight.grad = None

    def _gradients(self) -> list[Tensor]:
        """Zeros for a weight that has none."""
        for weight in self.weights:
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)
        return [weight.grad for weight in self.weights]

    def step(self, closure: Callable | None = None) -> Any:
        loss = closure() if closure else None
        # Rates are tensors, so that a CUDA graph sees them change.
        self.update(*(torch.full((), g["lr"], device=self.device) for g in self.param_groups))
        return loss

    @torch.no_grad()
    def _update(self, *rates: Tensor) -> None:
        norm = torch.stack(torch._foreach_norm(self._gradients())).norm()
        excess = ((norm + 1e-6) / self.settings.clip).clamp(min=1)
        for group, rate in zip(self.param_groups, rates, strict=True):
            weights, decay = group["params"], group["weight_decay"]
            if group["name"] == "muon":
                muon(weights, self.state, rate, decay, excess, self.orthogonalise)
            else:
                self._adamw(weights, rate, decay, excess)

    def _adamw(self, weights: list[Any], rate: Tensor, weight_decay: float, excess: Tensor) -> None:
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
            grad_scale=excess,
            capturable=self.device.type == "cuda",
            amsgrad=False,
            maximize=False,
            beta1=self.settings.betas[0],
            beta2=self.settings.betas[1],
            lr=rate,
            weight_decay=weight_decay,
            eps=self.settings.eps,
        )


def muon(
    weights: list[Any],
    states: dict,
    rate: Tensor,
    weight_decay: float,
    excess: Tensor,
    orthogonalise: Matrices,
) -> None:
    """A step of `torch.optim.Muon` on the gradients over `excess`, a batch for each shape."""
    by_shape = defaultdict(list)
    for weight in weights:
        by_shape[weight.shape].append(weight)
    for (rows, columns), alike in by_shape.items():
        gradients = torch.stack([weight.grad for weight in alike]).div_(excess)
        if not (state := states[alike[0]]):
            state["velocity"] = torch.zeros_like(gradients)
        state["velocity"].lerp_(gradients, 1 - MUON_MOMENTUM)
        x = gradients.lerp_(state["velocity"], MUON_MOMENTUM)
        x /= x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
        updates = orthogonalise(x) if rows >= columns else orthogonalise(x.mT).mT
        updates *= rate * max(1, rows / columns) ** 0.5
        torch._foreach_mul_(alike, 1 - rate * weight_decay)
        torch._foreach_sub_(alike, updates.contiguous().unbind())


def orthogonalised(matrices: Tensor) -> Tensor:
    """Brings each singular value of tall matrices near 1. A GPU iterates in bf16, as torch does."""
    a, b, c = COEFFICIENTS
    x = matrices.to(precision(matrices.device, WIDE)) if matrices.is_cuda else matrices
    for _ in range(ITERATIONS):
        gram = x.mT @ x
        x = torch.baddbmm(x, x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), beta=a)
    return x.float()


def _orthogonalised_by_kernel(matrices: Tensor) -> Tensor:
    newton_schulz = kernels("products", *matrices.shape[1:]).newton_schulz
    return newton_schulz(matrices, ITERATIONS, *COEFFICIENTS)


def _fastest_orthogonaliser(model: Llama, group: Group) -> Matrices:
    """The kernel, for a narrow model on a CPU, if it agrees on each of the group's shapes."""
    if group["name"] != "muon" or model.embedding.is_cuda or model.shape.width >= WIDE:
        return orthogonalised
    shapes = {(1, *sorted(weight.shape, reverse=True)) for weight in group["params"]}
    fits = all(agrees(_orthogonalised_by_kernel, orthogonalised, torch.empty(s)) for s in shapes)
    return _orthogonalised_by_kernel if fits else orthogonalised
