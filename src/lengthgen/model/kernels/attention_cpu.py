"""Packed attention on a CPU, in Numba: it needs no compiler, and skips other examples' keys.

Queries go 16 at a time, one in each SIMD lane, so the softmax never sums across lanes. A tile of
queries meets the keys from its first query's example up to its last query.
"""

import math

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

from lengthgen.model.kernels.lanes import LANES, exp2, if_less, load, splat, splat_at, store

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
ROWS = 4  # of a matrix product at a time; key spans are rounded up to this
MASKED = -1e30

kernel = njit(cache=True, nogil=True, error_model="numpy")
helper = njit(cache=True, forceinline=True, error_model="numpy")


def forward(
    query: Tensor, key_value: Tensor, rotation: Tensor, first: Tensor, last: Tensor
) -> tuple[Tensor, Tensor]:
    output, log_sums = torch.empty(query.shape), torch.empty(query.shape[:2])
    _forward(*_arrays(query, key_value, rotation, first, last, output, log_sums))
    return output.to(query.dtype), log_sums


def backward(gradient: Tensor, query: Tensor, key_value: Tensor, *saved: Tensor) -> list[Tensor]:
    results = torch.empty(query.shape), torch.empty(key_value.shape)
    _backward(*_arrays(gradient, query, key_value, *saved, *results))
    return [result.to(query.dtype) for result in results]


def _arrays(*tensors: Tensor) -> list[NDArray]:
    return [(t.float() if t.is_floating_point() else t).numpy(force=True) for t in tensors]


@kernel
def _forward(
    query: Floats,
    key_value: Floats,
    rotation: Floats,
    first: Indices,
    last: Indices,
    output: Floats,
    log_sums: Floats,
) -> None:
    count, heads, size = query.shape
    group, scale = heads // key_value.shape[2], np.float32(math.log2(math.e) / math.sqrt(size))
    keys, values = np.zeros((2, len(key_value) + ROWS, size), np.float32)
    weights = np.empty((len(keys), LANES), np.float32)
    queries, outputs, notes = np.zeros((3, size, LANES), np.float32)
    for head in range(heads):
        if head % group == 0:
            _read_keys(keys, values, key_value, rotation, head // group)
        for start in range(0, count, LANES):
            tile = min(LANES, count - start)
            low, span = _key_span(first, last, start, tile, notes)
            _read_queries(queries, query, rotation, last, start, tile, head, scale)
            _scores(weights, keys, low, span, queries, notes)
            peak, total = splat(MASKED), splat(0)
            for key in range(span):
                score = load(weights, key * LANES)
                peak = if_less(peak, score, score, peak)
            for key in range(span):
                weight = exp2(load(weights, key * LANES) - peak)
                store(weights, key * LANES, weight)
                total = total + weight
            _sum_over_keys(outputs, values, low, span, weights)
            store(notes, 2 * LANES, peak)
            store(notes, 3 * LANES, total)
            for lane in range(tile):
                log_sums[start + lane, head] = notes[2, lane] + np.log2(notes[3, lane])
                share = np.float32(1) / notes[3, lane]
                for channel in range(size):
                    output[start + lane, head, channel] = outputs[channel, lane] * share


@kernel
def _backward(
    gradient: Floats,
    query: Floats,
    key_value: Floats,
    rotation: Floats,
    first: Indices,
    last: Indices,
    output: Floats,
    log_sums: Floats,
    d_query: Floats,
    d_key_value: Floats,
) -> None:
    count, heads, size = query.shape
    group, scale = heads // key_value.shape[2], np.float32(math.log2(math.e) / math.sqrt(size))
    keys, values, d_keys, d_values = np.zeros((4, len(key_value) + ROWS, size), np.float32)
    weights, d_scores = np.empty((2, len(keys), LANES), np.float32)
    queries, gradients, d_queries, notes = np.zeros((4, size, LANES), np.float32)
    query_rows, gradient_rows = np.zeros((2, LANES, size), np.float32)
    for head in range(heads):
        if head % group == 0:
            _read_keys(keys, values, key_value, rotation, head // group)
            d_keys.fill(0)
            d_values.fill(0)
        for start in range(0, count, LANES):
            tile = min(LANES, count - start)
            low, span = _key_span(first, last, start, tile, notes)
            _read_queries(queries, query, rotation, last, start, tile, head, scale)
            for lane in range(tile):
                notes[2, lane] = log_sums[start + lane, head]
                for channel in range(size):
                    query_rows[lane, channel] = queries[channel, lane]
                    gradient_rows[lane, channel] = gradient[start + lane, head, channel]
                    gradients[channel, lane] = gradient_rows[lane, channel]

            _scores(weights, keys, low, span, queries, notes)
            _product(d_scores, 0, LANES, values, low * size, size, 1, gradients, 0, LANES, span, size)
            log_sum, mean = load(notes, 2 * LANES), splat(0)
            for at in range(0, span * LANES, LANES):
                weight = exp2(load(weights, at) - log_sum)
                store(weights, at, weight)
                mean = mean + weight * load(d_scores, at)
            for at in range(0, span * LANES, LANES):
                store(d_scores, at, load(weights, at) * (load(d_scores, at) - mean))

            _sum_over_keys(d_queries, keys, low, span, d_scores)
            _sum_over_queries(d_values, low, span, weights, gradient_rows, tile)
            _sum_over_queries(d_keys, low, span, d_scores, query_rows, tile)
            for lane in range(tile):
                row = start + lane
                _rotate(d_query[row, head], d_queries[:, lane], rotation[last[row]], -1, size**-0.5)
        if head % group == group - 1:
            for token in range(len(key_value)):
                d_key = d_key_value[token, 0, head // group]
                _rotate(d_key, d_keys[token], rotation[token], -1, math.log(2))
                _copy(d_key_value[token, 1, head // group], d_values[token])


@helper
def _rotate(target: Floats, source: Floats, turns: Floats, direction: int, scale: float) -> None:
    """RoPE on neighbouring channels. `turns` alternates cosine and sine."""
    cos_scale, sin_scale = np.float32(scale), np.float32(scale * direction)
    for pair in range(len(target) // 2):
        even, odd = source[2 * pair], source[2 * pair + 1]
        cos, sin = turns[2 * pair] * cos_scale, turns[2 * pair + 1] * sin_scale
        target[2 * pair], target[2 * pair + 1] = even * cos - odd * sin, even * sin + odd * cos


@helper
def _copy(target: Floats, source: Floats) -> None:
    for at in range(0, len(target), LANES):
        store(target, at, load(source, at))


@helper
def _read_keys(keys: Floats, values: Floats, key_value: Floats, turns: Floats, head: int) -> None:
    for token in range(len(key_value)):
        _rotate(keys[token], key_value[token, 0, head], turns[token], 1, 1)
        _copy(values[token], key_value[token, 1, head])


@helper
def _read_queries(
    queries: Floats,
    query: Floats,
    rotation: Floats,
    last: Indices,
    start: int,
    tile: int,
    head: int,
    scale: float,
) -> None:
    for lane in range(tile):
        _rotate(queries[:, lane], query[start + lane, head], rotation[last[start + lane]], 1, scale)


@helper
def _key_span(first: Indices, last: Indices, start: int, tile: int, notes: Floats) -> tuple:
    """The tile's first key and number of keys. Notes each lane's own first and last key."""
    low = first[start]
    for lane in range(tile):
        notes[0, lane], notes[1, lane] = first[start + lane] - low, last[start + lane] - low
    return low, (last[start + tile - 1] - low + ROWS) // ROWS * ROWS


@helper
def _scores(scores: Floats, keys: Floats, low: int, span: int, queries: Floats, notes: Floats) -> None:
    size = len(queries)
    _product(scores, 0, LANES, keys, low * size, size, 1, queries, 0, LANES, span, size)
    first, last, masked = load(notes, 0), load(notes, LANES), splat(MASKED)
    for key in range(span):
        score = if_less(splat(key), first, masked, load(scores, key * LANES))
        store(scores, key * LANES, if_less(last, splat(key), masked, score))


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
        _product(result, low * size + at, size, weights, 0, LANES, 1, rows, at, size, span, tile, True)


@helper
def _product(
    out: Floats, out_at: int, out_row: int,
    a: Floats, a_at: int, a_row: int, a_column: int,
    b: Floats, b_at: int, b_row: int,
    rows: int, depth: int, add: bool = False,
) -> None:  # fmt: skip
    """out (rows, 16) = a (rows, depth) @ b (depth, 16), each given by its offset and strides."""
    for row in range(0, rows, ROWS):
        sum0 = sum1 = sum2 = sum3 = splat(0)
        for step in range(depth):
            right, left = load(b, b_at + step * b_row), a_at + row * a_row + step * a_column
            sum0 = sum0 + splat_at(a, left) * right
            sum1 = sum1 + splat_at(a, left + a_row) * right
            sum2 = sum2 + splat_at(a, left + 2 * a_row) * right
            sum3 = sum3 + splat_at(a, left + 3 * a_row) * right
        for offset, total in enumerate((sum0, sum1, sum2, sum3)):
            at = out_at + (row + offset) * out_row
            store(out, at, total + load(out, at) if add else total)
