"""The forward and backward passes of one batch. On a GPU they never wait for the device."""

from collections.abc import Callable

import torch
from torch import Tensor

from lengthgen.fast.graphs import Graphed, can_graph, in_static_shape
from lengthgen.model.llama import Llama
from lengthgen.model.packing import Batch, Sequences
from lengthgen.model.precision import WIDE, autocast, precision
from lengthgen.training.devices import token_budget
from lengthgen.training.optimizers import AdamWMuon


class Gradients:
    def __init__(self, model: Llama, optimizer: AdamWMuon) -> None:
        self.optimizer, self.device = optimizer, model.embedding.device
        self.dtype, self.token_budget = (
            precision(self.device, model.shape.width),
            token_budget(model),
        )
        self.loss_sum = torch.zeros((), device=self.device)
        self.graphed = can_graph(model)
        self.accumulate = Graphed(self._accumulate) if self.graphed else self._accumulate
        self.summed_loss: Callable[[Batch], Tensor] = model.loss
        if self.graphed and model.shape.width >= WIDE:
            torch._dynamo.config.recompile_limit = 64  # a worker meets many models
            self.summed_loss = torch.compile(model.loss)

    def __call__(self, sequences: Sequences) -> Tensor:
        """Returns the mean loss of the scored tokens, and leaves its gradient in each `grad`."""
        self.optimizer.zero_grad()
        self.loss_sum.zero_()
        for chunk in sequences.chunks(self.token_budget):
            batch = in_static_shape(chunk.pack()) if self.graphed else chunk.pack()
            self.accumulate(*batch.to(self.device))
        # Dividing last gives the mean over the whole batch, however it was split.
        scored = int(sequences.scored.sum())
        self.optimizer.gradient /= scored
        return self.loss_sum / scored

    def _accumulate(self, *parts: Tensor) -> None:
        for part in parts if self.graphed else ():
            torch._dynamo.maybe_mark_dynamic(part, 0)  # one compilation serves every shape
        with autocast(self.device, self.dtype):
            loss = self.summed_loss(Batch(*parts))
        gradients = torch.autograd.grad(loss, self.optimizer.weights, materialize_grads=True)
        torch._foreach_add_(self.optimizer.gradients, gradients)
        self.loss_sum += loss.detach()
