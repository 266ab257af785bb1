"""The tasks themselves, from the generators."""

import re
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lengthgen.analysis.measures import of
from lengthgen.analysis.schemas import Tables
from lengthgen.config.entries import FigureSpec
from lengthgen.figures import style
from lengthgen.tasks.wording import in_words

NODE = r"\[\d+\]"
CODE: dict[str, Any] = {"family": "DejaVu Sans Mono", "fontsize": 6, "va": "top"}
LINE_INCHES = 0.118


def select_groups(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    return of(tables["examples"], spec.experiments)


def draw_groups(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    figure, (ax,) = style.panels(1, 1, 1)
    for x, heading in (
        (0.05, "task"),
        (0.2, "name (longest trained)"),
        (0.41, "prompt"),
        (0.69, "answer"),
    ):
        ax.text(x, 0, heading, va="top", color=style.GREY, fontsize=6.5)
    line = 1.3
    for name, group in data.groupby("experiment", sort=False):
        ax.axhline(line - 0.3, color="#CCCCCC", linewidth=0.5)
        ax.text(0, line, str(name), va="top", fontweight="bold")
        for row in group.to_dict("records"):
            colour = style.MAIN if row["role"] == "main" else style.AUX
            names = {0.05: in_words([row["task"]]), 0.2: f"{row['task']} ({row['train_length']})"}
            for x, text in names.items():
                ax.text(x, line, text, color=colour, va="top", fontsize=6.3)
            prompt, answer = _wrapped(row["prompt"], 28), _wrapped(row["answer"], 32)
            ax.text(0.41, line + 0.08, prompt, **CODE)
            ax.text(0.69, line + 0.08, answer, **CODE, color=colour)
            line += 1 + 0.85 * max(prompt.count("\n"), answer.count("\n"))
        line += 0.5
    ax.set(ylim=(line - 0.3, 0), xlim=(0, 1))
    ax.set_axis_off()
    figure.set_figheight(line * LINE_INCHES + 0.5)
    return figure


def select_mazes(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    mazes = tables["mazes"]
    return mazes[mazes["nodes"] > mazes["nodes"].min()].drop(columns=["prompt", "dfs_trace"])


def draw_mazes(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    figure, axes = style.panels(data["nodes"].nunique(), 3, 1.85)
    for (nodes, maze), ax in zip(data.groupby("nodes"), axes, strict=True):
        _maze(ax, maze, size=8.6)
        ax.set_title(f"{nodes} nodes")
    return figure


def select_maze_example(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    mazes = tables["mazes"]
    return mazes[mazes["nodes"] == mazes["nodes"].min()]


def draw_maze_example(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    figure, (left, right) = style.panels(2, 2, 1.8, width_ratios=[1, 2])
    _maze(left, data, size=15)
    for top, name in ((0.97, "prompt"), (0.5, "shortest_path"), (0.24, "dfs_trace")):
        right.text(0, top, name, va="top", color=style.GREY)
        right.text(0, top - 0.09, _wrapped(data[name].iloc[0], 56), fontdict=CODE, fontsize=7)
    right.set_axis_off()
    return figure


def _maze(ax: Axes, maze: pd.DataFrame, size: float) -> None:
    """The tree on its grid, with the shortest path from the start (a square) to the goal."""
    places = dict(zip(maze["node"], zip(maze["column"], maze["row"], strict=True), strict=True))
    path, grid = re.findall(NODE, maze["shortest_path"].iloc[0]), maze["grid"].iloc[0]
    ax.plot(*zip(*product(range(grid), repeat=2), strict=True), ".", color="#CCCCCC", markersize=2)
    for node, neighbours in zip(maze["node"], maze["neighbours"], strict=True):
        for other in re.findall(NODE, neighbours):
            ax.plot(*zip(places[node], places[other], strict=True), color="#999999", linewidth=1)
    ax.plot(*zip(*(places[node] for node in path), strict=True), color=style.GREEN, linewidth=2.2)
    for node, place in places.items():
        is_end, edge = node in (path[0], path[-1]), style.GREEN if node in path else "#999999"
        look: Any = {"markerfacecolor": edge if is_end else "white", "markeredgecolor": edge}
        ax.plot(
            *place, "s" if node == path[0] else "o", markersize=size, markeredgewidth=0.7, **look
        )
        ink: Any = {"color": "white" if is_end else "black", "fontsize": 2.5 + size * 0.3}
        ax.text(place[0], place[1], node[1:-1], ha="center", va="center_baseline", **ink)
    ax.set(xlim=(-0.55, grid - 0.45), ylim=(grid - 0.45, -0.55), aspect="equal")
    ax.set(xticks=[], yticks=[], facecolor=style.SHADE)
    ax.spines[:].set_visible(False)


def _wrapped(text: str, width: int) -> str:
    """Breaks after a separator where it can, so that no node is cut in two."""
    whole, to_separator, cut = f".{{1,{width}}}$", f".{{1,{width - 1}}}[,;?=]", f".{{{width}}}"
    return "\n".join(re.findall(f"{whole}|{to_separator}|{cut}", text))
