"""The forward and backward passes of one batch. On a GPU they never wait for the device."""

from collections.abc import Callable

import torch
from torch import Tensor

from lengthgen.fast.graphs import Graphed, can_graph, in_static_shape
from lengthgen.model.llama import Llama
from lengthgen.model.packing import Batch, Sequences
from lengthgen.model.precision import WIDE, autocast, precision
from lengthgen.tasks.vocabulary import HOLE, TAGS
from lengthgen.training.devices import token_budget
from lengthgen.training.optimizers import AdamWMuon


class Gradients:
    def __init__(self, model: Llama, optimizer: AdamWMuon) -> None:
        self.optimizer, self.device = optimizer, model.embedding.device
        self.dtype = precision(self.device, model.shape.width)
        self.token_budget = token_budget(model)
        self.tags = torch.tensor(TAGS, device=self.device)
        # Of the last batch, by the task's place: its summed loss, and its scored tokens.
        self.totals = torch.zeros(2, len(TAGS), device=self.device)
        self.graphed = can_graph(model)
        self.accumulate = Graphed(self._accumulate) if self.graphed else self._accumulate
        self.losses: Callable[[Batch], Tensor] = model.losses
        if self.graphed and model.shape.width >= WIDE:
            torch._dynamo.config.recompile_limit = 64  # a worker meets many models
            self.losses = torch.compile(model.losses)

    def __call__(self, sequences: Sequences) -> Tensor:
        """Returns the mean loss of the scored tokens, and leaves its gradient in each `grad`."""
        self.optimizer.zero_grad()
        self.totals.zero_()
        # Each pass is divided by the whole batch's count, so the split changes nothing.
        share = torch.full((), 1 / int(sequences.scored.sum()), device=self.device)
        for chunk in sequences.chunks(self.token_budget):
            batch = in_static_shape(chunk.pack()) if self.graphed else chunk.pack()
            self.accumulate(share, *batch.to(self.device))
        return self.totals[0].sum() * share

    def _accumulate(self, share: Tensor, *parts: Tensor) -> None:
        for part in parts if self.graphed else ():
            torch._dynamo.maybe_mark_dynamic(part, 0)  # one compilation serves every shape
        with autocast(self.device, self.dtype):
            losses = self.losses(batch := Batch(*parts))
        weights = self.optimizer.weights
        if self.graphed:
            gradients = torch.autograd.grad(losses.sum() * share, weights, materialize_grads=True)
            torch._foreach_add_([weight.grad for weight in weights], gradients)
        else:
            (losses.sum() * share).backward()
        tag = batch.tokens[batch.scored - batch.positions[batch.scored] + 1]
        values = torch.stack([losses.detach(), batch.targets != HOLE])
        self.totals += (values[:, None] * (tag == self.tags[:, None])).sum(-1)
