"""CUDA graphs: a step's hundreds of kernel launches become one."""

from collections.abc import Callable

import torch
from torch import Tensor

from lengthgen.fast.stand_ins import FusedAttention
from lengthgen.model.attention import Attention
from lengthgen.model.llama import Llama
from lengthgen.model.packing import Batch, with_filler


def can_graph(model: Llama) -> bool:
    """The definition's attention takes its shapes from the data, which a recording can't."""
    attentions = [module for module in model.modules() if isinstance(module, Attention)]
    fused = all(isinstance(module, FusedAttention) for module in attentions)
    return model.embedding.is_cuda and bool(attentions) and fused


class Graphed:
    """Runs a function of tensors for its side effects, from one recording for each shape."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        self.recordings: dict[tuple, tuple[torch.cuda.CUDAGraph, tuple[Tensor, ...]]] = {}
        self.memory = torch.cuda.graph_pool_handle()

    def __call__(self, *inputs: Tensor) -> None:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes in self.recordings:
            graph, slots = self.recordings[shapes]
            for slot, tensor in zip(slots, inputs, strict=True):
                slot.copy_(tensor)
            graph.replay()
            return
        self.function(*inputs)  # this call's work, and the warm-up: recording runs nothing
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self.memory):
            self.function(*inputs)
        self.recordings[shapes] = graph, inputs


def in_static_shape(batch: Batch) -> Batch:
    """Round a batch up to one of a few shapes. A large batch grows by 1% on average."""
    grain = max(512, 2 ** (len(batch.tokens).bit_length() - 6))
    tokens, scored = (-(-len(part) // grain) * grain for part in (batch.tokens, batch.scored))
    return with_filler(batch, tokens, scored)
