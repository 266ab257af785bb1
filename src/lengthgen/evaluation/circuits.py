"""Whether two tasks share their heads: attention differences and mean-ablation maps.

Both are taken at the main task's training limit, the longest length that every task is taught.
"""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lengthgen.evaluation.scoring import all_right, choose
from lengthgen.evaluation.test_sets import draw_test_examples
from lengthgen.model.attention import Reach, attention_pattern
from lengthgen.model.device import autocast
from lengthgen.model.llama import Attending, Llama
from lengthgen.model.packing import Batch, Sequences
from lengthgen.runs.store import load_weights
from lengthgen.spec.settings import Member
from lengthgen.spec.trials import Trial
from lengthgen.tasks.vocabulary import HOLE, symbol

PATTERN_EXAMPLES = 8
PATTERN_HEADS = 3  # whose patterns are kept: those that the main task needs most


def evaluate_circuits(trial: Trial, device: torch.device) -> dict[str, list]:
    group, count = trial.experiment.group, trial.experiment.tests.circuit_examples
    probes = [
        Sequences.of(draw_test_examples(member.task, group[0].limit, count), place)
        for place, member in enumerate(group)
    ]
    aligned = aligned_examples(group, min(count, PATTERN_EXAMPLES))
    ablation, attention = [], []
    for step in trial.run.training.checkpoint_steps:
        model = load_weights(trial.folder, step, device)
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
    return {"ablation": ablation, "attention": attention, "patterns": kept}


@torch.inference_mode()
def ablation_map(model: Llama, sequences: Sequences) -> NDArray[np.float64]:
    """(layers, heads): the accuracy lost when a head's output is its mean over the batch."""
    device = model.embedding.device
    batch = sequences.pack().to(device)

    def accuracy(logits: Tensor) -> float:
        return float(all_right(choose(model, logits).cpu().numpy(), sequences).mean())

    ablated = np.zeros((model.shape.layers, model.shape.heads))
    with autocast(device, model.shape.width):
        for layer, (attending, heads) in enumerate(_layers(model, batch)):
            means = _mean_by_position(heads, batch.positions[attending.reach.last])
            for head in range(model.shape.heads):
                changed = heads.clone()
                changed[:, head] = means[:, head]
                x = model.block(layer).finish(attending.residual, changed)
                ablated[layer, head] = accuracy(model(batch, x, start=layer + 1))
        return accuracy(model(batch)) - ablated


@torch.inference_mode()
def attention_patterns(model: Llama, sequences: Sequences) -> list[NDArray[np.float32]]:
    """For each example, its weights (layers, heads, tokens, tokens)."""
    batch = sequences.pack().to(model.embedding.device)
    batch = batch._replace(scored=torch.arange(len(batch.tokens), device=batch.tokens.device))
    sizes = ((sequences.tokens != HOLE).sum(axis=1) - 1).tolist()
    reaches = [Reach.of(positions, model.frequencies) for positions in batch.positions.split(sizes)]
    by_layer = [
        list(map(attention_pattern, a.query.split(sizes), a.key_value.split(sizes), reaches))
        for a, _ in _layers(model, batch)
    ]
    return [torch.stack(layers).cpu().numpy() for layers in zip(*by_layer, strict=True)]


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


def _layers(model: Llama, batch: Batch) -> Iterator[tuple[Attending, Tensor]]:
    """One forward pass that pauses at each layer's heads, so lower layers are computed once."""
    x, reach = model.embedding[model.symbols], Reach.of(batch.positions, model.frequencies)
    for layer in range(model.shape.layers):
        attending = model.attending(layer, x, batch, reach)
        heads = attending.heads()
        yield attending, heads
        x = model.block(layer).finish(attending.residual, heads)


def _mean_by_position(heads: Tensor, positions: Tensor) -> Tensor:
    counts = positions.bincount()
    sums = heads.new_zeros(len(counts), *heads.shape[1:], dtype=torch.float32)
    sums.index_add_(0, positions, heads.float())
    return (sums / counts[:, None, None])[positions].to(heads.dtype)


def _cells(values: NDArray) -> list[tuple[int, int, float]]:
    return [(layer, head, round(float(v), 6)) for (layer, head), v in np.ndenumerate(values)]
