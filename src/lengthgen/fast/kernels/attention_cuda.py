"""Packed attention on a GPU, in Triton, with RoPE fused in.

Examples are shorter than FlashAttention's tiles, so tiles here run across examples: a tile of
queries meets the keys from its first query's example up to its last query.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

# (queries, keys, warps) a tile
FORWARD_TILE = (64, 32, 4)
QUERY_GRADIENT_TILE = (64, 32, 4)
KEY_GRADIENT_TILE = (16, 64, 4)
MASKED = tl.constexpr(-1e30)
LOG2_E = tl.constexpr(1.4426950408889634)

# Counts change with every batch; specialising on them would compile again and again.
kernel = triton.jit(do_not_specialize=["count", "tokens"])


def forward(
    query: Tensor, key_value: Tensor, rotation: Tensor, first: Tensor, last: Tensor
) -> list[Tensor]:
    output, log_sums = torch.empty_like(query), rotation.new_empty(query.shape[:2])
    grid = (triton.cdiv(len(query), FORWARD_TILE[0]) * query.shape[1],)
    shape = _shape(query, key_value, FORWARD_TILE)
    _forward[grid](query, key_value, rotation, first, last, output, log_sums, **shape)
    return [output, log_sums]


def backward(
    gradient: Tensor,
    query: Tensor,
    key_value: Tensor,
    rotation: Tensor,
    first: Tensor,
    last: Tensor,
    output: Tensor,
    log_sums: Tensor,
) -> list[Tensor]:
    d_query, d_key_value, means = map(torch.empty_like, (query, key_value, log_sums))
    shared = (gradient, query, key_value, rotation, first, last, log_sums, means)
    grid = (triton.cdiv(len(query), QUERY_GRADIENT_TILE[0]) * query.shape[1],)
    _query_gradient[grid](*shared, output, d_query, **_shape(query, key_value, QUERY_GRADIENT_TILE))

    keys = KEY_GRADIENT_TILE[1]
    edges = torch.arange(0, len(key_value) + keys, keys, device=query.device)
    readers = torch.searchsorted(last, edges), torch.searchsorted(first, edges)
    grid = ((len(edges) - 1) * key_value.shape[2],)
    shape = _shape(query, key_value, KEY_GRADIENT_TILE)
    _key_gradient[grid](*shared, *readers, d_key_value, **shape)
    return [d_query, d_key_value]


def _shape(query: Tensor, key_value: Tensor, tile: tuple[int, int, int]) -> dict[str, int]:
    (count, heads, size), (tokens, _, key_heads, _) = query.shape, key_value.shape
    return {
        **{"count": count, "tokens": tokens, "HEADS": heads, "KEY_HEADS": key_heads, "SIZE": size},
        **{"QUERIES": tile[0], "KEYS": tile[1], "num_warps": tile[2], "num_stages": 2},
    }


@triton.jit
def _cells(
    base: tl.tensor, rows: tl.tensor, head: tl.int32, HEADS: tl.constexpr, SIZE: tl.constexpr
) -> tl.tensor:
    """Pointers to one head of some rows of a (rows, HEADS, SIZE) tensor."""
    return base + (rows[:, None] * HEADS + head) * SIZE + tl.arange(0, SIZE)[None, :]


@triton.jit
def _rotate(
    x: tl.tensor, rotation: tl.tensor, tokens: tl.tensor, DIRECTION: tl.constexpr
) -> tl.tensor:
    """RoPE on neighbouring channels. `rotation` alternates cosine and sine."""
    turns = tl.load(_cells(rotation, tokens, 0, 1, x.shape[1]))
    cos, sin = tl.split(tl.reshape(turns, (x.shape[0], x.shape[1] // 2, 2)))
    even, odd = tl.split(tl.reshape(x.to(tl.float32), (x.shape[0], x.shape[1] // 2, 2)))
    sin *= DIRECTION
    return tl.interleave(even * cos - odd * sin, even * sin + odd * cos).to(x.dtype)


@triton.jit
def _read_queries(
    query: tl.tensor, rotation: tl.tensor, first: tl.tensor, last: tl.tensor, rows: tl.tensor,
    head: tl.int32, HEADS: tl.constexpr, SIZE: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    firsts, lasts = tl.load(first + rows).to(tl.int32), tl.load(last + rows).to(tl.int32)
    queries = tl.load(_cells(query, rows, head, HEADS, SIZE))
    return _rotate(queries, rotation, lasts, 1), firsts, lasts


@triton.jit
def _read_keys(
    key_value: tl.tensor, rotation: tl.tensor, rows: tl.tensor, head: tl.int32,
    KEY_HEADS: tl.constexpr, SIZE: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    cells = _cells(key_value, rows, head, 2 * KEY_HEADS, SIZE)
    return _rotate(tl.load(cells), rotation, rows, 1), tl.load(cells + KEY_HEADS * SIZE)


@triton.jit
def _dot(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    return tl.dot(left.to(right.dtype), right, input_precision="ieee")


@triton.jit
def _masked(
    products: tl.tensor, at: tl.tensor, firsts: tl.tensor, lasts: tl.tensor, SIZE: tl.constexpr
) -> tl.tensor:
    return tl.where((firsts <= at) & (at <= lasts), products * (LOG2_E * SIZE**-0.5), MASKED)


# Rows past the end are clamped to the last row: they repeat its work and store the same values.
@kernel
def _forward(
    query: tl.tensor, key_value: tl.tensor, rotation: tl.tensor, first: tl.tensor, last: tl.tensor,
    output: tl.tensor, log_sums: tl.tensor, count: tl.int32, tokens: tl.int32, HEADS: tl.constexpr,
    KEY_HEADS: tl.constexpr, SIZE: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    tile, head = tl.program_id(0) // HEADS, tl.program_id(0) % HEADS
    rows = tl.minimum(tile * QUERIES + tl.arange(0, QUERIES), count - 1)
    queries, firsts, lasts = _read_queries(query, rotation, first, last, rows, head, HEADS, SIZE)
    peak, total = tl.full((QUERIES,), MASKED, tl.float32), tl.zeros((QUERIES,), tl.float32)
    result = tl.zeros((QUERIES, SIZE), tl.float32)
    for low in range(tl.min(firsts), tl.max(lasts) + 1, KEYS):
        at, key_head = low + tl.arange(0, KEYS), head * KEY_HEADS // HEADS
        key_rows = tl.minimum(at, tokens - 1)
        keys, values = _read_keys(key_value, rotation, key_rows, key_head, KEY_HEADS, SIZE)
        products = _dot(queries, tl.trans(keys))
        scores = _masked(products, at[None, :], firsts[:, None], lasts[:, None], SIZE)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        result = result * fade[:, None] + _dot(weights, values)
        peak, total = new_peak, total * fade + tl.sum(weights, 1)
    tl.store(_cells(output, rows, head, HEADS, SIZE), result / total[:, None])
    tl.store(log_sums + rows * HEADS + head, peak + tl.log2(total))


@kernel
def _query_gradient(
    gradient: tl.tensor, query: tl.tensor, key_value: tl.tensor, rotation: tl.tensor,
    first: tl.tensor, last: tl.tensor, log_sums: tl.tensor, means: tl.tensor, output: tl.tensor,
    d_query: tl.tensor, count: tl.int32, tokens: tl.int32, HEADS: tl.constexpr,
    KEY_HEADS: tl.constexpr, SIZE: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    tile, head = tl.program_id(0) // HEADS, tl.program_id(0) % HEADS
    rows = tl.minimum(tile * QUERIES + tl.arange(0, QUERIES), count - 1)
    queries, firsts, lasts = _read_queries(query, rotation, first, last, rows, head, HEADS, SIZE)
    gradients = tl.load(_cells(gradient, rows, head, HEADS, SIZE))
    outputs = tl.load(_cells(output, rows, head, HEADS, SIZE))
    mean = tl.sum(gradients.to(tl.float32) * outputs.to(tl.float32), 1)
    tl.store(means + rows * HEADS + head, mean)
    log_sum = tl.load(log_sums + rows * HEADS + head)
    result = tl.zeros((QUERIES, SIZE), tl.float32)
    for low in range(tl.min(firsts), tl.max(lasts) + 1, KEYS):
        at, key_head = low + tl.arange(0, KEYS), head * KEY_HEADS // HEADS
        key_rows = tl.minimum(at, tokens - 1)
        keys, values = _read_keys(key_value, rotation, key_rows, key_head, KEY_HEADS, SIZE)
        products = _dot(queries, tl.trans(keys))
        scores = _masked(products, at[None, :], firsts[:, None], lasts[:, None], SIZE)
        weights = tl.exp2(scores - log_sum[:, None])
        result += _dot(weights * (_dot(gradients, tl.trans(values)) - mean[:, None]), keys)
    result = _rotate(result * SIZE**-0.5, rotation, lasts, -1)
    tl.store(_cells(d_query, rows, head, HEADS, SIZE), result)


@kernel
def _key_gradient(
    gradient: tl.tensor, query: tl.tensor, key_value: tl.tensor, rotation: tl.tensor,
    first: tl.tensor, last: tl.tensor, log_sums: tl.tensor, means: tl.tensor,
    readers_from: tl.tensor, readers_to: tl.tensor, d_key_value: tl.tensor, count: tl.int32,
    tokens: tl.int32, HEADS: tl.constexpr, KEY_HEADS: tl.constexpr, SIZE: tl.constexpr,
    QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    tile, key_head = tl.program_id(0) // KEY_HEADS, tl.program_id(0) % KEY_HEADS
    at = tl.minimum(tile * KEYS + tl.arange(0, KEYS), tokens - 1)
    keys, values = _read_keys(key_value, rotation, at, key_head, KEY_HEADS, SIZE)
    d_keys, d_values = tl.zeros((KEYS, SIZE), tl.float32), tl.zeros((KEYS, SIZE), tl.float32)
    start, stop = tl.load(readers_from + tile), tl.load(readers_to + tile + 1)
    for sharer in tl.static_range(HEADS // KEY_HEADS):
        head = key_head * (HEADS // KEY_HEADS) + sharer
        for low in range(start.to(tl.int32), stop.to(tl.int32), QUERIES):
            wanted = low + tl.arange(0, QUERIES)
            rows = tl.minimum(wanted, count - 1)
            queries, firsts, lasts = _read_queries(
                query, rotation, first, last, rows, head, HEADS, SIZE
            )
            lasts = tl.where(wanted < count, lasts, -1)  # here a repeated row would count twice
            gradients = tl.load(_cells(gradient, rows, head, HEADS, SIZE))
            products = _dot(keys, tl.trans(queries))
            scores = _masked(products, at[:, None], firsts[None, :], lasts[None, :], SIZE)
            weights = tl.exp2(scores - tl.load(log_sums + rows * HEADS + head)[None, :])
            mean = tl.load(means + rows * HEADS + head)
            d_values += _dot(weights, gradients)
            d_keys += _dot(weights * (_dot(values, tl.trans(gradients)) - mean[None, :]), queries)
    cells = _cells(d_key_value, at, key_head, 2 * KEY_HEADS, SIZE)
    tl.store(cells, _rotate(d_keys * SIZE**-0.5, rotation, at, -1))
    tl.store(cells + KEY_HEADS * SIZE, d_values)
