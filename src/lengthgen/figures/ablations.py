"""When transfer happens: by pair of lengths, during training, and by position encoding."""

from itertools import pairwise

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from lengthgen.analysis.measures import all_learned, final, limits, of
from lengthgen.analysis.schemas import CHECKPOINT, TRIAL, Tables
from lengthgen.figures import style
from lengthgen.spec.config import FigureSpec

HATCH = "//////"
LENGTHS = ["main_length", "aux_length"]


def _gaps(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    gaps = final(of(tables["scores"], spec.experiments))[[*TRIAL, "gap"]]
    learned = all_learned(of(tables["accuracy"], spec.experiments))
    return gaps.assign(learned=gaps["experiment"].map(learned))


def _explain_hatching(data: pd.DataFrame) -> list[Patch]:
    unlearned = Patch(
        facecolor="white",
        edgecolor=style.GREY,
        hatch=HATCH,
        linewidth=0,
        label="a task was not learned",
    )
    return [] if data["learned"].all() else [unlearned]


def select_length_grid(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    ours = _gaps(tables, spec).merge(limits(of(tables["accuracy"], spec.experiments)))
    theirs = tables["paper_gaps"].assign(source="Cai et al. (2025)", learned=True)
    data = pd.concat([ours.assign(source="ours"), theirs], ignore_index=True)
    return data.astype({"seed": "Int64"})[["source", *TRIAL, *LENGTHS, "gap", "learned"]]


def draw_length_grid(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    figure, axes = style.panels(2, 2, 2.5)
    lengths = np.unique(data[LENGTHS])  # the same axes on both sides
    for (source, rows), ax in zip(data.groupby("source", sort=False), axes, strict=True):
        cells = rows.groupby(LENGTHS).agg(gap=("gap", "mean"), learned=("learned", "all"))
        cells = cells.reindex(pd.MultiIndex.from_product([lengths, lengths]))
        ax.set_facecolor("#E4E4E4")
        colours = {"vmin": 0, "vmax": 1, "cmap": "Blues", "cbar": False, "linewidths": 0.5}
        sns.heatmap(
            cells["gap"].unstack(),
            ax=ax,
            annot=True,
            fmt=".2f",
            annot_kws={"size": 6},
            square=True,
            **colours,
        )
        for row, column in np.argwhere(cells["learned"].unstack().eq(False)):
            cell = Rectangle((column, row), 1, 1, fill=False, linewidth=0)
            ax.add_patch(cell).set(hatch=HATCH, edgecolor=style.GREY, alpha=0.5)
        title = (
            "Ours, mean of seeds (grey: not run)"
            if source == "ours"
            else f"The paper's values: {source}"
        )
        ax.set(title=title, xlabel="auxiliary training length", ylabel="main training length")
        ax.tick_params(length=0, rotation=0)
    if handles := _explain_hatching(data):
        axes[0].legend(handles=handles, loc="lower right", bbox_to_anchor=(1, 1.07), borderpad=0)
    figure.colorbar(axes[1].collections[0], ax=axes, label="gap", shrink=0.7, aspect=30, pad=0.02)
    return figure


def select_dynamics(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    """The main task's trained lengths, the auxiliary tasks' further ones, and an eighth more."""
    accuracy = of(tables["accuracy"], spec.experiments).merge(tables["runs"][[*TRIAL, "horizon"]])
    main = accuracy[accuracy["role"] == "main"]
    limit, horizon = main["train_length"].iloc[0], main["horizon"].iloc[0]
    edges = sorted({0, limit, horizon, horizon + max(1, horizon // 8)})
    names = [f"{low + 1}-{high}" if high > low + 1 else str(high) for low, high in pairwise(edges)]
    main = main.assign(lengths=pd.cut(main["length"], edges, labels=names))
    means = main.groupby([*CHECKPOINT, "lengths"], observed=True)["accuracy"].mean()
    return means.reset_index().astype({"lengths": str})


def draw_dynamics(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    figure, axes = style.panels(data["seed"].nunique(), 3, 1.5)
    looks = ((style.MAIN, "-"), (style.AUX, "-"), (style.GREY, ":"))
    for (seed, rows), ax in zip(data.groupby("seed"), axes, strict=True):
        for (lengths, curve), (colour, dashes) in zip(
            rows.groupby("lengths", sort=False), looks, strict=False
        ):
            line = {"linestyle": dashes, **style.DOTS}
            style.seeds_and_mean(ax, curve, "step", "accuracy", colour, str(lengths), **line)
        style.accuracy_axis(ax, "training step", "main task's exact match")
        ax.set_title(f"seed {seed}")
    handles, labels = axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, title="lengths", loc="outside right center")
    return figure


def select_gaps(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    """Experiments with the same tasks stand together, under the name of the first."""
    data = _gaps(tables, spec).merge(tables["runs"][[*TRIAL, "tasks", "positions"]])
    group = data.groupby("tasks")["experiment"].transform("first") + ": " + data["tasks"]
    return data.assign(group=group).drop(columns="tasks")


def draw_gaps(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    figure, (ax,) = style.panels(1, 1, 2.1)
    looks = {"rope": ("RoPE", style.GREEN, -0.19), "none": ("NoPE", style.PURPLE, 0.19)}
    groups = list(data["group"].unique())
    for (group, positions), rows in data.groupby(["group", "positions"]):
        _, colour, shift = looks[str(positions)]
        x, hatch = groups.index(group) + shift, None if rows["learned"].all() else HATCH
        ax.bar(
            x, rows["gap"].mean(), 0.36, color=colour, hatch=hatch, edgecolor="white", linewidth=0
        )
        spread = (np.arange(len(rows)) - (len(rows) - 1) / 2) * 0.2 / len(rows)
        sns.scatterplot(
            x=x + spread,
            y=rows["gap"].to_numpy(),
            ax=ax,
            color="black",
            s=7,
            linewidth=0,
            clip_on=False,
        )
    names = [group.replace(" ", "\n").replace(":\n", ": ") for group in groups]
    ax.set_xticks(range(len(groups)), names)
    ax.set(ylabel="gap (lower is better)", xlim=(-0.5, len(groups) - 0.5), ylim=(0, None))
    handles = [Patch(color=colour, label=label) for label, colour, _ in looks.values()]
    ax.legend(
        handles=handles + _explain_hatching(data), loc="lower left", bbox_to_anchor=(0, 1), ncols=3
    )
    return figure
