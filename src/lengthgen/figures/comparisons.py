"""Experiments against each other: along a sweep, overlaid, and as a matrix of task pairs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lengthgen.analysis.measures import circuit_course, final, of
from lengthgen.analysis.schemas import TRIAL, Tables
from lengthgen.analysis.wording import SETTINGS, signed
from lengthgen.config.entries import FigureSpec
from lengthgen.figures import style

ARMS: dict[str, dict[str, Any]] = {
    "jointly": {"color": style.MAIN},
    "alone": {"color": style.INK, "linestyle": style.DASHED},
}


def _arms(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    """The last scores of each of the figure's experiments, as `point`, and of its baseline."""
    arms = [[name, name] for name in spec.experiments] + list(map(list, spec.baselines.items()))
    data = pd.DataFrame(arms, columns=["point", "experiment"]).merge(final(tables["scores"]))
    data = data.merge(tables["runs"][[*TRIAL, "tasks"]])
    return data.assign(arm=np.where(data["tasks"].str.contains(" "), "jointly", "alone"))


def select_sweep(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    data = _arms(tables, spec)[["point", "arm", *TRIAL, spec.measure, "floor", "learned"]]
    swept = pd.DataFrame(spec.swept).T.add_prefix("sweep.")
    return data.join(swept, on="point")


def _sweep_panels(spec: FigureSpec, entry: str) -> Iterator[tuple[str, pd.Series]]:
    """Each panel's title, and its experiments' values of their first swept setting."""
    names = [name for name in spec.experiments if spec.entries[name] == entry]
    swept = pd.DataFrame({name: spec.swept[name] for name in names}).T.rename(columns=SETTINGS)
    first, *others = swept.columns
    for labels, points in swept.groupby(others, sort=False) if others else [((), swept)]:
        subjects = {spec.subjects[name] for name in points.index}
        lines = [*subjects] if len(subjects) == 1 else []
        lines += [f"{setting}: {label}" for setting, label in zip(others, labels, strict=True)]
        yield "\n".join(lines), points[first]


def draw_sweep(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    """The first swept setting runs along each panel, in the config's order."""
    entries = dict.fromkeys(spec.entries[name] for name in spec.experiments)
    sweeps = [list(_sweep_panels(spec, entry)) for entry in entries]
    panels, legend = [panel for sweep in sweeps for panel in sweep], dict[str, Any]()
    columns = min(3, len(sweeps[0]) if sweeps[0][1:] else len(panels))  # a row a sweep, if it fits
    figure, axes = style.panels(len(panels), columns, 2.3 if columns == 1 else 1.9, sharey=True)
    for (title, points), ax in zip(panels, axes, strict=True):
        values = list(points.unique())
        rows = data.assign(x=data["point"].map(points.map(values.index)))
        legend |= _sweep_panel(ax, rows.dropna(subset=["x", spec.measure]), spec.measure)
        slanted = sum(len(value) + 2 for value in values) * columns > 75
        look: dict[str, Any] = {"rotation": 35, "ha": "right"} if slanted else {}
        ax.set_xticks(range(len(values)), values, **look)
        ax.set(xlabel=points.name, xlim=(-0.5, len(values) - 0.5))
        ax.set_title("\n".join(style.wrapped(line, 81 // columns) for line in title.splitlines()))
        style.measure_axis(ax, spec.measure, labelled=ax in axes[::columns])
    if not data["learned"].all():
        legend["not learned"] = Line2D([], [], color=style.GREY, marker="x", ms=3, lw=0)
    figure.legend(legend.values(), legend.keys(), loc="outside right center")
    return figure


def _sweep_panel(ax: Axes, rows: pd.DataFrame, measure: str) -> dict[str, Any]:
    legend = {}
    for arm, scores in rows.groupby("arm", sort=False):
        look, seeds = ARMS[str(arm)], scores["seed"].rank(method="dense")
        side = 0.07 * (rows["arm"].nunique() - 1) * (1 if arm == "jointly" else -1)
        means = scores.groupby("x")[measure].mean()
        (legend[str(arm)],) = ax.plot(means.index + side, means, marker="_", ms=9, **look)
        x = scores["x"] + side + 0.1 * ((seeds - 0.5) / seeds.max() - 0.5)
        _dots(ax, x, scores[measure], scores["learned"], look["color"])
    floor = rows.groupby("x")["floor"].mean()
    if measure == "transfer" and floor.max() > style.LOW_FLOOR:
        (legend["guessing"],) = ax.plot(floor.index, floor, marker="_", ms=9, **style.FLOOR)
    if rows.empty:
        style.note(ax, "not run, or not measured")
    return legend


def _dots(ax: Axes, x: pd.Series, y: pd.Series, learned: pd.Series, colour: Any) -> None:
    """With a cross in place of a dot where a task was not learned."""
    ax.scatter(x[learned], y[learned], 8, colour, marker="o", linewidths=0)
    ax.scatter(x[~learned], y[~learned], 8, colour, marker="x", linewidths=0.6)


def select_overlay(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    main = final(of(tables["accuracy"], spec.experiments)).query("role == 'main'")
    return main[[*TRIAL, "task", "train_length", "length", spec.measure]]


def draw_overlay(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    figure, (ax,) = style.panels(1, 1, 2.2 + 0.115 * len(spec.experiments))
    legend = {}
    for name, colour in zip(spec.experiments, style.palette(len(spec.experiments)), strict=True):
        rows = data[data["experiment"] == name].dropna(subset=spec.measure)
        label = style.heading(spec, name, 110)
        if rows.empty:
            legend[f"{label}: not run, or not measured"] = style.NOTHING
        else:
            legend[label] = style.seeds_and_mean(ax, rows, "length", spec.measure, colour)
    for limit in data["train_length"].unique():
        ax.axvline(limit, color=style.GREY, linestyle=":", linewidth=0.8)
    style.measure_axis(ax, spec.measure)
    style.legend_above(ax, "The main task", legend)
    return figure


def select_matrix(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    data = _arms(tables, spec)[["point", "arm", *TRIAL, "step", "tasks", "transfer", "learned"]]
    joint = data[data["arm"] == "jointly"].set_index("point")["tasks"]
    pairs = data["point"].map(joint[~joint.index.duplicated()].str.split())
    data = data.assign(main=pairs.str[0], aux=pairs.str[1]).dropna(subset="main")
    shared = circuit_course(tables)[[*TRIAL, "step", "map_difference"]]
    return data.merge(shared, how="left").drop(columns=["step", "tasks"])


def draw_matrix(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    """With circuits, a second panel asks whether shared heads go with transfer."""
    joint, alone = (data[data["arm"] == arm] for arm in ARMS)
    cells = joint.groupby(["main", "aux"], sort=False).agg(
        transfer=("transfer", "mean"), learned=("learned", "all"), apart=("map_difference", "mean")
    )
    cells["gain"] = cells["transfer"] - alone.groupby(["main", "aux"])["transfer"].mean()
    tasks = list(dict.fromkeys([*joint["main"], *joint["aux"]]))
    grid = cells.reindex(pd.MultiIndex.from_product([tasks, tasks]))

    def square(column: str) -> pd.DataFrame:
        return grid[column].unstack().loc[tasks, tasks]

    shared = cells.dropna(subset=["apart", "gain"])
    figure, (ax, *more) = style.panels(1 + (len(shared) > 2), 2, max(2.4, 0.3 * len(tasks) + 1))
    ax.set_facecolor(style.MISSING)
    gains = square("gain")
    labels = gains.map(signed) + square("learned").map(lambda known: "*" * (known is False))
    sns.heatmap(
        gains, ax=ax, annot=labels, fmt="", annot_kws={"size": 6}, vmin=-1, vmax=1, cmap="PRGn",
        cbar=False, linewidths=0.5, xticklabels=True, yticklabels=True,
    )  # fmt: skip
    baselines = alone.drop_duplicates(TRIAL).groupby("main")["transfer"].mean()
    rows = [f"{t}\nalone: {baselines[t]:.2f}" if t in baselines else t for t in tasks]
    ax.set_yticklabels(rows, rotation=0)
    ax.set_xticklabels(tasks, rotation=35, ha="right")
    ax.set(title="T jointly - T alone", xlabel="auxiliary task", ylabel="main task")
    ax.tick_params(length=0)
    for scatter in more:
        _dots(scatter, shared["apart"], shared["gain"], shared["learned"], style.MAIN)
        scatter.locator_params(axis="x", nbins=4)
        spearman = signed(shared[["apart", "gain"]].corr("spearman").to_numpy()[0, 1]) or "none"
        scatter.set(xlabel="ablation-map difference", ylabel="T jointly - T alone")
        scatter.set_title(f"A dot a pair.\nSpearman correlation: {spearman}")
    return figure
