"""Packed attention on a CPU, in Numba: it needs no compiler, and skips other examples' keys.

Queries go 16 at a time, one in each SIMD lane, so the softmax never sums across lanes. A tile of
queries meets the keys from its first query's example up to its last query.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lengthgen.fast.kernels.lanes import (
    LANES,
    aligned_zeros,
    arrays,
    evens,
    exp2,
    helper,
    if_less,
    kernel,
    load,
    odds,
    splat,
    splat_at,
    store,
    transpose,
)

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
ROWS = 4  # of a matrix product at a time; key spans are rounded up to this
MASKED = -1e30


def forward(
    query: Tensor, key_value: Tensor, rotation: Tensor, first: Tensor, last: Tensor
) -> list[Tensor]:
    output, log_sums = torch.empty_like(query), torch.empty(query.shape[:2])
    _forward(*arrays(query, key_value, rotation, first, last, output, log_sums))
    return [output, log_sums]


def backward(gradient: Tensor, query: Tensor, key_value: Tensor, *saved: Tensor) -> list[Tensor]:
    results = [torch.empty_like(query), torch.empty_like(key_value)]
    _backward(*arrays(gradient, query, key_value, *saved, *results))
    return results


@kernel
def _forward(
    query: Floats, key_value: Floats, rotation: Floats, first: Indices, last: Indices,
    output: Floats, log_sums: Floats,
) -> None:  # fmt: skip
    count, heads, size = query.shape
    group = heads // key_value.shape[2]
    keys, values = aligned_zeros((2, len(key_value) + ROWS, size))
    weights = aligned_zeros((len(keys), LANES))
    queries, outputs, notes = aligned_zeros((3, size, LANES))
    rows = aligned_zeros((LANES, size))
    for head in range(heads):
        if head % group == 0:
            _read_keys(keys, values, key_value, rotation, head // group)
        for start in range(0, count, LANES):
            tile = min(LANES, count - start)
            low, span = _key_span(first, last, start, tile, notes)
            _read_queries(rows, query, rotation, last, start, tile, head)
            _to_lanes(queries, rows)
            _scores(weights, keys, low, span, queries, notes)
            peak, total = splat(MASKED), splat(0)
            for at in range(0, span * LANES, LANES):
                peak = if_less(peak, load(weights, at), load(weights, at), peak)
            for at in range(0, span * LANES, LANES):
                store(weights, at, exp2(load(weights, at) - peak))
                total = total + load(weights, at)
            _sum_over_keys(outputs, values, low, span, weights)
            _to_rows(rows, outputs)
            store(notes, 2 * LANES, peak)
            store(notes, 3 * LANES, total)
            for lane in range(tile):
                log_sums[start + lane, head] = notes[2, lane] + np.log2(notes[3, lane])
                cell = (start + lane) * heads + head
                _copy(output, cell, rows, lane, size, np.float32(1) / notes[3, lane])


@kernel
def _backward(
    gradient: Floats, query: Floats, key_value: Floats, rotation: Floats, first: Indices,
    last: Indices, output: Floats, log_sums: Floats, d_query: Floats, d_key_value: Floats,
) -> None:  # fmt: skip
    (count, heads, size), (tokens, _, key_heads, _) = query.shape, key_value.shape
    group = heads // key_heads
    keys, values, d_keys, d_values = aligned_zeros((4, tokens + ROWS, size))
    weights, d_scores = aligned_zeros((2, len(keys), LANES))
    queries, gradients, d_queries, notes = aligned_zeros((4, size, LANES))
    query_rows, gradient_rows = aligned_zeros((2, LANES, size))
    for head in range(heads):
        if head % group == 0:
            _read_keys(keys, values, key_value, rotation, head // group)
            d_keys.fill(0)
            d_values.fill(0)
        for start in range(0, count, LANES):
            tile = min(LANES, count - start)
            low, span = _key_span(first, last, start, tile, notes)
            _read_queries(query_rows, query, rotation, last, start, tile, head)
            for lane in range(tile):
                notes[2, lane] = log_sums[start + lane, head]
                _copy(gradient_rows, lane, gradient, (start + lane) * heads + head, size, 1)
            _to_lanes(queries, query_rows)
            _to_lanes(gradients, gradient_rows)

            _scores(weights, keys, low, span, queries, notes)
            _sum_over_channels(d_scores, values, low, span, gradients)
            log_sum, mean = load(notes, 2 * LANES), splat(0)
            for at in range(0, span * LANES, LANES):
                store(weights, at, exp2(load(weights, at) - log_sum))
                mean = mean + load(weights, at) * load(d_scores, at)
            for at in range(0, span * LANES, LANES):
                store(d_scores, at, load(weights, at) * (load(d_scores, at) - mean))

            _sum_over_queries(d_values, low, span, weights, gradient_rows, tile)
            _sum_over_queries(d_keys, low, span, d_scores, query_rows, tile)
            _sum_over_keys(d_queries, keys, low, span, d_scores)
            _to_rows(query_rows, d_queries)
            for lane in range(tile):
                cell, token = (start + lane) * heads + head, last[start + lane]
                _rotate(d_query, cell, query_rows, lane, rotation, token, -1, 1 / math.sqrt(size))
        if head % group == group - 1:
            for token in range(tokens):
                cell = 2 * token * key_heads + head // group
                _rotate(d_key_value, cell, d_keys, token, rotation, token, -1, math.log(2))
                _copy(d_key_value, cell + key_heads, d_values, token, size, 1)


# Below, a cell is one head of one token: a flat index over every axis but the last.
@helper
def _copy(target: Floats, to: int, source: Floats, cell: int, size: int, scale: float) -> None:
    for at in range(0, size, LANES):
        store(target, to * size + at, load(source, cell * size + at) * splat(scale))


@helper
def _rotate(
    target: Floats, to: int, source: Floats, cell: int, rotation: Floats, token: int,
    direction: int, scale: float,
) -> None:  # fmt: skip
    """RoPE on neighbouring channels. `rotation` alternates cosine and sine."""
    size = rotation.shape[1]
    for at in range(0, size, LANES):
        x, turn = load(source, cell * size + at) * splat(scale), load(rotation, token * size + at)
        sin = odds(turn * splat(-direction), turn * splat(direction))
        swapped = evens(odds(x, x), x)
        store(target, to * size + at, x * evens(turn, turn) + swapped * sin)


@helper
def _to_lanes(target: Floats, rows: Floats) -> None:
    for at in range(0, rows.shape[1], LANES):
        transpose(target, at * LANES, LANES, rows, at, rows.shape[1])


@helper
def _to_rows(rows: Floats, source: Floats) -> None:
    for at in range(0, rows.shape[1], LANES):
        transpose(rows, at, rows.shape[1], source, at * LANES, LANES)


@helper
def _read_keys(keys: Floats, values: Floats, source: Floats, rotation: Floats, head: int) -> None:
    tokens, _, key_heads, size = source.shape
    for token in range(tokens):
        cell = 2 * token * key_heads + head
        _rotate(keys, token, source, cell, rotation, token, 1, 1)
        _copy(values, token, source, cell + key_heads, size, 1)


@helper
def _read_queries(
    rows: Floats, query: Floats, rotation: Floats, last: Indices, start: int, tile: int, head: int
) -> None:
    _, heads, size = query.shape
    scale = math.log2(math.e) / math.sqrt(size)  # scores are in powers of 2
    for lane in range(tile):
        cell = (start + lane) * heads + head
        _rotate(rows, lane, query, cell, rotation, last[start + lane], 1, scale)


@helper
def _key_span(first: Indices, last: Indices, start: int, tile: int, notes: Floats) -> tuple:
    """The tile's first key and number of keys. Notes each lane's own first and last key."""
    low = first[start]
    for lane in range(tile):
        notes[0, lane], notes[1, lane] = first[start + lane] - low, last[start + lane] - low
    return low, (last[start + tile - 1] - low + ROWS) // ROWS * ROWS


@helper
def _scores(
    scores: Floats, keys: Floats, low: int, span: int, queries: Floats, notes: Floats
) -> None:
    _sum_over_channels(scores, keys, low, span, queries)
    first, last, masked = load(notes, 0), load(notes, LANES), splat(MASKED)
    for key in range(span):
        score = if_less(splat(key), first, masked, load(scores, key * LANES))
        store(scores, key * LANES, if_less(last, splat(key), masked, score))


@helper
def _sum_over_channels(result: Floats, rows: Floats, low: int, span: int, lanes: Floats) -> None:
    """result[key, lane] = sum of rows[low + key, channel] * lanes[channel, lane]."""
    size = len(lanes)
    _product(result, 0, LANES, rows, low * size, size, 1, lanes, 0, LANES, span, size)


@helper
def _sum_over_keys(result: Floats, rows: Floats, low: int, span: int, weights: Floats) -> None:
    """result[channel, lane] = sum of rows[low + key, channel] * weights[key, lane]."""
    size = len(result)
    _product(result, 0, LANES, rows, low * size, 1, size, weights, 0, LANES, size, span)


@helper
def _sum_over_queries(
    result: Floats, low: int, span: int, weights: Floats, rows: Floats, tile: int
) -> None:
    """result[low + key, channel] += sum of weights[key, lane] * rows[lane, channel]."""
    size = rows.shape[1]
    for at in range(0, size, LANES):
        _product(
            result, low * size + at, size, weights, 0, LANES, 1, rows, at, size, span, tile, True
        )


@helper
def _product(
    out: Floats, out_at: int, out_row: int,
    a: Floats, a_at: int, a_row: int, a_column: int,
    b: Floats, b_at: int, b_row: int,
    rows: int, depth: int, add: bool = False,
) -> None:  # fmt: skip
    """out (rows, 16) = a (rows, depth) @ b (depth, 16), each given by its offset and strides."""
    for row in range(0, rows, ROWS):
        at = out_at + row * out_row
        sum0 = sum1 = sum2 = sum3 = splat(0)
        if add:
            sum0, sum1 = load(out, at), load(out, at + out_row)
            sum2, sum3 = load(out, at + 2 * out_row), load(out, at + 3 * out_row)
        for step in range(depth):
            right, left = load(b, b_at + step * b_row), a_at + row * a_row + step * a_column
            sum0 = sum0 + splat_at(a, left) * right
            sum1 = sum1 + splat_at(a, left + a_row) * right
            sum2 = sum2 + splat_at(a, left + 2 * a_row) * right
            sum3 = sum3 + splat_at(a, left + 3 * a_row) * right
        store(out, at, sum0)
        store(out, at + out_row, sum1)
        store(out, at + 2 * out_row, sum2)
        store(out, at + 3 * out_row, sum3)
