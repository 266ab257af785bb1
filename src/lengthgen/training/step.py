"""One optimisation step. On a GPU it never waits for the device."""

from collections.abc import Callable

import torch
from torch import Tensor

from lengthgen.model.device import WIDE, autocast, token_budget
from lengthgen.model.llama import Llama
from lengthgen.model.packing import Batch, Sequences
from lengthgen.spec.settings import Optimizer
from lengthgen.tasks.vocabulary import HOLE
from lengthgen.training.graphs import Graphed, in_static_shape
from lengthgen.training.optimizers import build_optimizers


class Step:
    def __init__(self, model: Llama, settings: Optimizer) -> None:
        self.device, self.width, self.clip = (
            model.embedding.device,
            model.shape.width,
            settings.clip,
        )
        self.token_budget = token_budget(self.device, model.shape, len(model.embedding))
        self.optimizers = build_optimizers(model, settings)
        self.weights = list(model.parameters())

        # All gradients share one buffer, so that clipping and clearing are one operation each.
        sizes = [weight.numel() for weight in self.weights]
        self.gradient = torch.zeros(sum(sizes), device=self.device)
        self.gradients = list(map(Tensor.view_as, self.gradient.split(sizes), self.weights))
        self.loss_sum, self.scored, self.loss = torch.zeros(3, device=self.device)

        self.summed_loss: Callable[[Batch], Tensor] = model.loss
        self.accumulate: Callable[..., None] = self._accumulate
        self.update: Callable[..., None] = self._update
        if self.device.type == "cuda":
            self.accumulate, self.update = Graphed(self._accumulate), Graphed(self._update)
            if self.width >= WIDE:
                self.summed_loss = torch.compile(model.loss, fullgraph=True)

    def __call__(self, sequences: Sequences, rate_factor: float) -> Tensor:
        """Train on one batch. Returns the mean loss of its scored tokens, until the next call."""
        for chunk in sequences.chunks(self.token_budget):
            batch = chunk.pack()
            if self.device.type == "cuda":
                batch = in_static_shape(batch)
            self.accumulate(*batch.to(self.device))
        self.update(torch.full((), rate_factor, device=self.device))
        return self.loss

    def _accumulate(self, *parts: Tensor) -> None:
        for part in parts:
            torch._dynamo.maybe_mark_dynamic(part, 0)  # one compilation serves every shape
        batch = Batch(*parts)
        with autocast(self.device, self.width):
            loss = self.summed_loss(batch)
        torch._foreach_add_(self.gradients, torch.autograd.grad(loss, self.weights))
        self.loss_sum += loss.detach()
        self.scored += (batch.targets != HOLE).sum()

    def _update(self, rate_factor: Tensor) -> None:
        # Dividing last makes the loss the mean over the whole batch, however it was split.
        norm = self.gradient.norm() / self.scored
        self.gradient *= (self.clip / (norm + 1e-6)).clamp(max=1) / self.scored
        for weight, gradient in zip(self.weights, self.gradients, strict=True):
            weight.grad = gradient  # every time, since Lightning clears it
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"].copy_(group["peak"] * rate_factor)
            optimizer.step()
        self.loss.copy_(self.loss_sum / self.scored)
        torch._foreach_zero_([self.gradient, self.loss_sum, self.scored])
