"""Each task against an oracle that reads only the printed prompt."""

import re
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from lengthgen.tasks import FAMILIES, MAX_LENGTH, Task
from lengthgen.tasks.mazes import grow_mazes
from lengthgen.tasks.vocabulary import decode, symbol


def written(number, width):
    return str(number).zfill(width)[::-1]


def arithmetic(task, prompt):
    left, operator, right = re.fullmatch(r"(\d*[1-9])([-+*])(\d*[1-9])=", prompt).groups()
    assert operator == {"reverse_subtract": "-", "cot_multiply": "*"}.get(task, "+")
    a, b = int(left[::-1]), int(right[::-1])
    if task == "cot_multiply":
        n, (x, y, z) = len(left), (a * int(digit) * 10**j for j, digit in enumerate(right))
        sums = f"({written(x + y, n + 2)})+{written(z, n + 3)}={written(a * b, n + 3)}"
        return n, f"{written(x, n + 1)}+{written(y, n + 2)}{sums}"
    n = max(len(left), len(right))
    powers = [10**place for place in range(n + 1)]
    value = {
        "reverse_add": lambda: a + b,
        "reverse_subtract": lambda: a - b,
        "copy_first_op": lambda: a,
        "no_carry": lambda: sum((a // p + b // p) % 10 * p for p in powers),
        "carry_only": lambda: sum(p for p in powers if a % p + b % p >= p),
    }[task]()
    return n, written(value, n + 1)


def strings(task, prompt):
    text = re.fullmatch(r"([a-zA-Z]+)=", prompt)[1]
    answer = text.swapcase() if "capitalize" in task else text
    return len(text), answer[::-1] if "reverse" in task else answer


def parse_maze(prompt):
    listing, start, goal = re.fullmatch(r"(.*)\?(\[\d+\])>(\[\d+\])=", prompt).groups()
    entries = (entry.split(":") for entry in listing.split(","))
    return {node: re.findall(r"\[\d+\]", rest) for node, rest in entries}, start, goal


def mazes(task, prompt):
    neighbours, start, goal = parse_maze(prompt)
    graph = nx.DiGraph(neighbours)  # keeps the listed order
    assert nx.is_tree(graph.to_undirected()) and nx.reciprocity(graph) == 1 and start != goal
    if task == "shortest_path":
        return len(graph), "".join(nx.shortest_path(graph, start, goal))
    trace = at = start
    for parent, child in nx.dfs_edges(graph, start):
        trace += child if parent == at else f";{parent}{child}"
        if (at := child) == goal:
            return len(graph), trace


ORACLES = {"arithmetic": arithmetic, "strings": strings, "mazes": mazes}


@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "mqar"])
@settings(max_examples=12, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), longest=st.integers(2, 64), exact=st.booleans())
def test_answers_match_the_oracle(name, seed, longest, exact):
    task = Task.named(name)
    lengths = range(longest if exact else task.lengths[0], longest + 1)
    for prompt, answer in task.generate(np.random.default_rng(seed), 20, lengths).texts():
        length, expected = ORACLES[FAMILIES[name]](name, prompt)
        assert answer == expected and length in lengths


@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "mqar"])
@pytest.mark.parametrize("end", [0, -1])
def test_exact_at_the_shortest_and_longest_length(name, end):
    task = Task.named(name, grid=16)
    length = task.lengths[end]
    examples = task.generate(np.random.default_rng(0), 3, range(length, length + 1))
    for prompt, answer in examples.texts():
        assert ORACLES[FAMILIES[name]](name, prompt) == (length, answer)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_batch_may_hold_none_of_a_task(name):
    assert len(Task.named(name).generate(np.random.default_rng(0), 0, range(2, 9))) == 0


@pytest.mark.parametrize("lengths", [range(2, 3), range(2, 12), range(MAX_LENGTH, MAX_LENGTH + 1)])
@pytest.mark.parametrize("letters", ["ab", None])
def test_mqar_queries_have_one_right_answer(lengths, letters, monkeypatch):
    if letters and lengths[-1] < 20:  # two letters make ambiguous queries common
        monkeypatch.setattr("lengthgen.tasks.strings.LETTERS", np.array([*letters.encode()]))
    examples = Task("mqar").generate(np.random.default_rng(0), 2000 // lengths[-1], lengths)
    for row, (prompt, answer) in enumerate(examples.texts()):
        text, items = prompt[:-1], answer.split(";")[:-1]
        assert len(text) in lengths and len(items) == max(1, len(text) // 2)
        for item in items:
            assert len(item) - 1 == min(3, len(text) - 1)
            assert set(re.findall(f"(?={item[:-1]}(.))", text)) == {item[-1]}
        assert decode(examples.answer[row][examples.scored[row]]) == "".join(i[-1] for i in items)


def test_operand_lengths_are_independent_and_uniform():
    examples = Task("reverse_add").generate(np.random.default_rng(0), 4000, range(1, 5))
    pairs = Counter(tuple(map(len, prompt[:-1].split("+"))) for prompt, _ in examples.texts())
    assert len(pairs) == 16 and chisquare(list(pairs.values())).pvalue > 0.01


def grid_edges(count, size, grid):
    made = grow_mazes(np.random.default_rng(0), count, range(size, size + 1), grid)
    for prompt, labels in zip(made.prompt, made.labels, strict=True):
        cells = {symbol(label): divmod(cell, grid) for cell, label in enumerate(labels)}
        edges = nx.Graph(parse_maze(decode(prompt))[0]).edges
        yield frozenset(frozenset((cells[one], cells[other])) for one, other in edges)


def test_wilsons_trees_are_uniform():
    trees = Counter(grid_edges(8000, 9, 3))
    assert len(trees) == round(nx.number_of_spanning_trees(nx.grid_2d_graph(3, 3))) == 192
    assert chisquare(list(trees.values())).pvalue > 0.01


def test_partial_mazes_lie_on_the_grid():
    grid = nx.grid_2d_graph(8, 8)
    assert all(grid.has_edge(*edge) for edges in grid_edges(50, 20, 8) for edge in edges)
