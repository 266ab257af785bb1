"""Whether two tasks share their heads: attention differences and mean-ablation maps.

Both are taken at the main task's training limit, the longest length that every task is taught.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from lengthgen.config.settings import Member
from lengthgen.evaluation.scoring import all_right, choose
from lengthgen.evaluation.test_sets import draw_test_examples
from lengthgen.model.attention import Layout
from lengthgen.model.llama import Llama
from lengthgen.model.packing import Sequences
from lengthgen.model.precision import autocast, precision
from lengthgen.tasks.vocabulary import HOLE, symbol
from lengthgen.training.weights import Models

PATTERN_EXAMPLES = 8
PATTERN_HEADS = 3  # whose patterns are kept: those that the main task needs most


def evaluate_circuits(models: Models, group: tuple[Member, ...], count: int) -> dict[str, Any]:
    probes = [
        Sequences.of(draw_test_examples(member.task, group[0].limit, count), place)
        for place, member in enumerate(group)
    ]
    aligned = aligned_examples(group, min(count, PATTERN_EXAMPLES))
    ablation, attention = [], []
    for step in models.steps:
        model = models.at(step)
        maps = [ablation_map(model, probe) for probe in probes]
        patterns = [attention_patterns(model, examples) for examples in aligned]
        for place, member in enumerate(group):
            ablation += [[step, member.task.name, *cell] for cell in _cells(maps[place])]
            if place:
                difference = attention_difference(patterns[0], patterns[place])
                attention += [[step, member.task.name, *cell] for cell in _cells(difference)]

    needed = sorted(_cells(maps[0]), key=lambda cell: -cell[2])[:PATTERN_HEADS]
    kept = [
        {
            "task": member.task.name,
            "layer": layer,
            "head": head,
            "symbols": [symbol(token) for token in examples[:1].pack().tokens.tolist()],
            "weights": first[layer, head].astype(float).round(3).tolist(),
        }
        for member, examples, (first, *_) in zip(group, aligned, patterns, strict=True)
        for layer, head, _ in needed
    ]
    return {"examples": count, "ablation": ablation, "attention": attention, "patterns": kept}


@torch.inference_mode()
def ablation_map(model: Llama, sequences: Sequences) -> NDArray[np.float64]:
    """(layers, heads): the accuracy lost when a head's output is its mean over the batch."""
    device = model.embedding.device
    batch = sequences.pack().to(device)

    def accuracy() -> float:
        with autocast(device, precision(device, model.shape.width)):
            return float(all_right(choose(model, model(batch)).cpu().numpy(), sequences).mean())

    with _recording(model.blocks) as calls:
        intact = accuracy()
    ablated = np.zeros((model.shape.layers, model.shape.heads))
    with ExitStack() as lower_layers:
        for layer, (block, _, output) in enumerate(calls):
            for head in range(model.shape.heads):
                with block.attention.register_forward_hook(partial(_ablate, head)):
                    ablated[layer, head] = accuracy()
            lower_layers.enter_context(_replaying(block, output))
    return intact - ablated


def _ablate(head: int, _: nn.Module, arguments: tuple, heads: Tensor) -> None:
    """Each position gets its own mean."""
    layout = arguments[-1]
    positions = layout.select(layout.positions)
    counts = positions.bincount()
    sums = heads.new_zeros(len(counts), heads.shape[-1], dtype=torch.float32)
    sums.index_add_(0, positions, heads[:, head].float())
    heads[:, head] = (sums / counts[:, None])[positions]


@torch.inference_mode()
def attention_patterns(model: Llama, sequences: Sequences) -> list[NDArray[np.float32]]:
    """For each example, its weights (layers, heads, tokens, tokens)."""
    batch = sequences.pack().to(model.embedding.device)
    everywhere = torch.arange(len(batch.tokens), device=batch.tokens.device)
    with _recording(block.get_submodule("attention") for block in model.blocks) as calls:
        model(batch._replace(scored=everywhere))
    weights = torch.stack([_weights(module, *arguments) for module, arguments, _ in calls])
    sizes = ((sequences.tokens != HOLE).sum(axis=1) - 1).tolist()
    examples = weights.transpose(1, 2).cpu().split(sizes, dim=2)
    return [example[..., :size].numpy() for example, size in zip(examples, sizes, strict=True)]


def _weights(attention: nn.Module, query: Tensor, key_value: Tensor, layout: Layout) -> Tensor:
    """(tokens, heads, positions). Attention over one-hot values gives its own weights."""
    size, pieces = query.shape[-1], []
    channels = torch.arange(size, device=query.device)
    for start in range(0, int(layout.positions.max()) + 1, size):
        probe = key_value.clone()
        probe[:, 1] = layout.positions[:, None, None] == start + channels
        pieces.append(attention(query, probe, layout))
    return torch.cat(pieces, -1)


@contextmanager
def _recording(modules: Iterable[nn.Module]) -> Iterator[list[tuple[Any, tuple, Tensor]]]:
    """Yields a list that gets each call's module, arguments and output."""
    calls: list[tuple[Any, tuple, Tensor]] = []
    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(lambda *call: calls.append(call)))
        yield calls


@contextmanager
def _replaying(block: Any, output: Tensor) -> Iterator[None]:
    """A block below the ablated one need not be computed again."""
    block.forward = lambda *_: output
    try:
        yield
    finally:
        del block.forward


def attention_difference(one: list[NDArray], other: list[NDArray]) -> NDArray[np.float64]:
    """(layers, heads): the summed absolute difference, over the positions that both have."""
    sums = []
    for left, right in zip(one, other, strict=True):
        size = min(left.shape[-1], right.shape[-1])
        sums.append(np.abs(left[..., :size, :size] - right[..., :size, :size]).sum(axis=(2, 3)))
    return np.mean(sums, axis=0)


def aligned_examples(group: tuple[Member, ...], count: int) -> list[Sequences]:
    """Examples of each task with the same operands, string or maze in the same places.

    One seed gives every task the same draws; subtraction swaps half of them, which are left out.
    """
    pools = [draw_test_examples(member.task, group[0].limit, 8 * count) for member in group]
    width = min(pool.prompt.shape[1] for pool in pools)
    differing = sum((pool.prompt[:, :width] != pools[0].prompt[:, :width]).sum(1) for pool in pools)
    closest = np.argsort(differing, kind="stable")[:count]
    return [Sequences.of(pool, place)[closest] for place, pool in enumerate(pools)]


def _cells(values: NDArray) -> list[tuple[int, int, float]]:
    return [(layer, head, round(float(v), 6)) for (layer, head), v in np.ndenumerate(values)]
