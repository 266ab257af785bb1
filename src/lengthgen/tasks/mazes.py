"""Maze tasks. A maze is a random tree on a square grid, and its length is its number of nodes.

The examples below answer `[7]:[2],[2]:[9][7][4],[4]:[2],[9]:[2][5],[5]:[9]?[7]>[4]=`.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from lengthgen.tasks.examples import Examples, Integers, draw_lengths
from lengthgen.tasks.vocabulary import FIRST_NODE, Tokens

COLON, COMMA, FROM, TO, EQUALS, BACKTRACK = map(ord, ":,?>=;")
NONE = -1


class Mazes(NamedTuple):
    prompt: Tokens
    path: Tokens
    trace: Tokens
    labels: Tokens  # the token of each grid cell, row by row


def shortest_path(rng: Generator, count: int, lengths: range, grid: int) -> Examples:
    """`[7][2][4]`."""
    mazes = grow_mazes(rng, count, lengths, grid)
    return Examples(mazes.prompt, mazes.path)


def dfs_trace(rng: Generator, count: int, lengths: range, grid: int) -> Examples:
    """`[7][2][9][5];[2][4]`: neighbours are tried as listed, and `;` resumes after a dead end."""
    mazes = grow_mazes(rng, count, lengths, grid)
    return Examples(mazes.prompt, mazes.trace)


def grow_mazes(rng: Generator, count: int, lengths: range, grid: int) -> Mazes:
    most = lengths[-1]
    widths = (5 * most + 2, most, 3 * most, grid * grid)
    mazes = Mazes(*(np.zeros((count, width), np.int16) for width in widths))
    _fill(rng, draw_lengths(rng, count, lengths), grid, *mazes)
    return mazes


@njit(cache=True)
def _fill(
    rng: Generator,
    sizes: Integers,
    grid: int,
    prompts: Tokens,
    paths: Tokens,
    traces: Tokens,
    labels: Tokens,
) -> None:
    for row, size in enumerate(sizes):
        nodes, neighbours, degrees = _wilson(rng, size, grid)
        labels[row] = FIRST_NODE + _permutation(rng, grid * grid)
        start, goal = nodes[_permutation(rng, size)[:2]]
        listed = nodes[_permutation(rng, size)]
        _write_prompt(prompts[row], labels[row], listed, neighbours, degrees, start, goal)
        _search(paths[row], traces[row], labels[row], neighbours, degrees, start, goal)


@njit(inline="always")
def _below(rng: Generator, bound: int) -> int:
    return int(rng.random() * bound)  # Numba's `integers` allocates on every call


@njit
def _permutation(rng: Generator, size: int) -> Integers:
    order = np.arange(size)
    for last in range(1, size):
        other = _below(rng, last + 1)
        order[last], order[other] = order[other], order[last]
    return order


@njit
def _wilson(rng: Generator, size: int, grid: int) -> tuple[Integers, Integers, Integers]:
    """Grow a tree by loop-erased walks. Gives its cells, and each cell's shuffled neighbours."""
    cells = grid * grid
    neighbours, degrees = np.full((cells, 4), NONE), np.zeros(cells, np.int64)
    in_tree, exits, walk = np.zeros(cells, np.bool_), np.full(cells, NONE), np.full(cells, NONE)
    origins = _permutation(rng, cells)
    in_tree[origins[0]] = True
    missing = size - 1
    for origin in origins:
        if not missing:
            break
        # Keeping only each cell's last exit erases the walk's loops.
        cell, row, column = origin, origin // grid, origin % grid
        while not in_tree[cell]:
            direction = _below(rng, 4)
            to_row = row + (direction == 0) - (direction == 1)
            to_column = column + (direction == 2) - (direction == 3)
            if 0 <= to_row < grid and 0 <= to_column < grid:
                row, column = to_row, to_column
                exits[cell] = row * grid + column
                cell = exits[cell]
        cell, steps = origin, 0
        while not in_tree[cell]:
            walk[steps], cell, steps = cell, exits[cell], steps + 1
        # A walk that is too long loses its free end, so that the tree stays connected.
        for cell in walk[max(0, steps - missing) : steps]:
            in_tree[cell] = True
            missing -= 1
            for one, other in ((cell, exits[cell]), (exits[cell], cell)):
                slot = _below(rng, degrees[one] + 1)
                neighbours[one, degrees[one]] = neighbours[one, slot]
                neighbours[one, slot] = other
                degrees[one] += 1
    return np.flatnonzero(in_tree), neighbours, degrees


@njit
def _write_prompt(
    prompt: Tokens,
    labels: Tokens,
    listed: Integers,
    neighbours: Integers,
    degrees: Integers,
    start: int,
    goal: int,
) -> None:
    end = 0
    for cell in listed:
        prompt[end], prompt[end + 1] = labels[cell], COLON
        for slot in range(degrees[cell]):
            prompt[end + 2 + slot] = labels[neighbours[cell, slot]]
        end += degrees[cell] + 3
        prompt[end - 1] = COMMA
    prompt[end - 1], prompt[end] = FROM, labels[start]
    prompt[end + 1], prompt[end + 2], prompt[end + 3] = TO, labels[goal], EQUALS


@njit
def _search(
    path: Tokens,
    trace: Tokens,
    labels: Tokens,
    neighbours: Integers,
    degrees: Integers,
    start: int,
    goal: int,
) -> None:
    """Depth-first search. In a tree, the stack on reaching the goal is the shortest path."""
    stack, tried = np.full(len(path), start), np.zeros(len(degrees), np.int64)
    trace[0] = labels[start]
    depth, end, backtracked = 0, 1, False
    while stack[depth] != goal:
        cell = stack[depth]
        if tried[cell] == degrees[cell]:
            depth, backtracked = depth - 1, True
            continue
        following = neighbours[cell, tried[cell]]
        tried[cell] += 1
        if depth and following == stack[depth - 1]:
            continue
        if backtracked:
            trace[end], trace[end + 1] = BACKTRACK, labels[cell]
            end, backtracked = end + 2, False
        trace[end], stack[depth + 1] = labels[following], following
        end, depth = end + 1, depth + 1
    for place in range(depth + 1):
        path[place] = labels[stack[place]]
