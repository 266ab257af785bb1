"""When transfer happens: by pair of lengths, during training, and by position encoding."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from lengthgen.analysis import measures
from lengthgen.analysis.measures import all_learned, final, of
from lengthgen.analysis.schemas import CHECKPOINT, TRIAL, Tables
from lengthgen.config.entries import FigureSpec
from lengthgen.config.settings import POSITIONS
from lengthgen.figures import style

HATCH = "//////"
LENGTHS = ["main_length", "aux_length"]
PAPER = "Cai et al. (2025)"
UNLEARNED = {
    "a task was not learned": Patch(facecolor="white", edgecolor=style.GREY, hatch=HATCH, lw=0)
}


def _with_learned(rows: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    learned = all_learned(of(tables["accuracy"], rows["experiment"].unique()))
    return rows.assign(learned=rows["experiment"].map(learned))


def select_length_grid(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    ours = _with_learned(measures.length_grid(tables, spec.experiments), tables)
    theirs = measures.with_share_closed(tables["paper_gaps"]).assign(source=PAPER, learned=True)
    data = pd.concat([ours.assign(source="ours"), theirs], ignore_index=True)
    columns = ["source", *TRIAL, *LENGTHS, "gap", "no_transfer_gap", "closed", "learned"]
    return data.astype({"seed": "Int64"})[columns]


def draw_length_grid(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    figure, axes = style.panels(6, 3, 2.0)
    lengths = np.unique(data[LENGTHS])  # the same axes in every panel
    ours, theirs = data[data["source"] == "ours"], data[data["source"] == PAPER]
    maps = [
        ("Our gap", ours, "gap"),
        (f"The gap of {PAPER}", theirs, "gap"),
        ("The gap with no transfer", data.assign(learned=True), "no_transfer_gap"),
        ("The share of it that we close", ours, "closed"),
        ("The share that they close", theirs, "closed"),
    ]
    for place, ((title, rows, measure), ax) in enumerate(zip(maps, axes, strict=False)):
        _heat_map(ax, rows, measure, lengths)
        ax.set(title=title, xlabel="auxiliary length", ylabel="" if place % 3 else "main length")
    entries = {"not run, or no gap to close": Patch(color=style.MISSING)}
    entries |= {} if data["learned"].all() else UNLEARNED
    about = style.heading(spec, spec.experiments[0]).rpartition("(")[0].strip().capitalize()
    axes[-1].legend(entries.values(), entries.keys(), loc="center left", borderpad=0)
    axes[-1].text(0.03, 0.68, about.replace(" with ", " with\n") + ".", fontsize=6.5)
    axes[-1].set_axis_off()
    return figure


def _heat_map(ax: Axes, rows: pd.DataFrame, measure: str, lengths: np.ndarray) -> None:
    cells = rows.groupby(LENGTHS).agg(value=(measure, "mean"), learned=("learned", "all"))
    cells = cells.reindex(pd.MultiIndex.from_product([lengths, lengths]))
    values = cells["value"].unstack()
    ax.set_facecolor(style.MISSING)
    sns.heatmap(
        values,
        ax=ax,
        annot=values.map(lambda value: f"{round(value, 2) + 0:.2f}".replace("0.", ".")),
        fmt="",
        annot_kws={"size": 5.2},
        square=True,
        vmin=0,
        vmax=1,
        cmap="Greens" if measure == "closed" else "Blues",
        cbar=False,
        linewidths=0.5,
        xticklabels=True,
        yticklabels=True,
    )
    for row, column in np.argwhere(cells["learned"].unstack().eq(False)):
        cell = Rectangle((column, row), 1, 1, fill=False, linewidth=0)
        ax.add_patch(cell).set(hatch=HATCH, edgecolor=style.GREY, alpha=0.5)
    ax.tick_params(length=0, rotation=0, labelsize=5.8)


def select_dynamics(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    """The main task's trained lengths, the auxiliary tasks' further ones, and an eighth more."""
    accuracy = of(tables["accuracy"], spec.experiments).merge(tables["runs"][[*TRIAL, "horizon"]])
    main = accuracy[accuracy["role"] == "main"]
    limit, horizon = main["train_length"].iloc[0], main["horizon"].iloc[0]
    shortest = int(main["train_from"].fillna(1).iloc[0])
    edges = sorted({shortest - 1, limit, horizon, horizon + max(1, horizon // 8)})
    names = [f"{low + 1}-{high}" if high > low + 1 else str(high) for low, high in pairwise(edges)]
    main = main.assign(lengths=pd.cut(main["length"], edges, labels=names))
    means = main.groupby([*CHECKPOINT, "lengths"], observed=True)["accuracy"].mean()
    learned = tables["scores"][[*CHECKPOINT, "learned"]]
    return means.reset_index().astype({"lengths": str}).merge(learned)


def draw_dynamics(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    data = data[data["experiment"] == data["experiment"].iloc[0]]
    figure, axes = style.panels(data["seed"].nunique(), 3, 1.5)
    looks, entries = ((style.INK, "-"), (style.MAIN, "-"), (style.GREY, ":")), {}
    for (seed, rows), ax in zip(data.groupby("seed"), axes, strict=True):
        ranges = rows.groupby("lengths", sort=False)
        for (lengths, curve), (colour, dashes) in zip(ranges, looks, strict=False):
            label = f"lengths {lengths}" if "-" in str(lengths) else f"length {lengths}"
            entries[label] = style.seeds_and_mean(
                ax, curve, "step", "accuracy", colour, linestyle=dashes, linewidth=1.1
            )
            counted = curve[curve["learned"]]
            ax.scatter(counted["step"], counted["accuracy"], 9, colour, linewidths=0, zorder=5)
        style.accuracy_axis(ax, "training step")
        ax.set_title(f"seed {seed}")
    name = style.heading(spec, data["experiment"].iloc[0], 20)
    figure.legend(
        entries.values(), entries.keys(), title=name, alignment="left", loc="outside right center"
    )
    return figure


def select_gaps(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    gaps = final(of(tables["scores"], spec.experiments))[[*TRIAL, "gap"]]
    return _with_learned(gaps, tables).merge(tables["runs"][[*TRIAL, "positions"]])


def draw_gaps(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    """A bar for each experiment. Those with the same tasks stand together if colours differ."""
    figure, (ax,) = style.panels(1, 1, 2.3)
    colours = dict(zip(POSITIONS, style.palette(len(POSITIONS) + 2)[2:], strict=True))
    colours |= {"partial_rope": style.AUX, "none": style.PURPLE, "alibi": style.MAIN}
    groups = dict[str, list[str]]()
    for name in spec.experiments:
        groups.setdefault(spec.subjects[name], []).append(name)
    for subject, names in list(groups.items()):
        if not of(data, names).groupby("experiment")["positions"].first().is_unique:
            groups |= {name: [name] for name in groups.pop(subject)}
    for middle, names in enumerate(groups.values()):
        width = 0.76 / len(names)
        for place, name in enumerate(names):
            x, rows = middle + (place + 0.5) * width - 0.38, data[data["experiment"] == name]
            if rows.empty:
                note = f"{name}: not run"
                ax.text(x, 0.04, note, transform=ax.get_xaxis_transform(), **style.UPRIGHT)
                continue
            look: dict[str, Any] = {"hatch": None if rows["learned"].all() else HATCH, "lw": 0}
            colour = colours[rows["positions"].iloc[0]]
            ax.bar(x, rows["gap"].mean(), 0.94 * width, color=colour, edgecolor="white", **look)
            if look["hatch"] and rows["gap"].mean() < 0.1 * data["gap"].max():  # too low to hatch
                ax.text(x, 0.12, "not learned", transform=ax.get_xaxis_transform(), **style.UPRIGHT)
            spread = (np.arange(len(rows)) - (len(rows) - 1) / 2) * 0.5 * width / len(rows)
            ax.scatter(x + spread, rows["gap"], 7, style.INK, linewidths=0, clip_on=False, zorder=5)
    ax.set_xticks(range(len(groups)), [style.heading(spec, n[0], 22) for n in groups.values()])
    ax.set(ylabel="gap (lower is better)", xlim=(-0.5, len(groups) - 0.5), ylim=(0, None))
    entries = {POSITIONS[p]: Patch(color=colours[p]) for p in data["positions"].unique()}
    entries |= {} if data["learned"].all() else UNLEARNED
    ax.legend(entries.values(), entries.keys(), loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return figure
