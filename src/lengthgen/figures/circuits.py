"""What the tasks share inside the model."""

from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from lengthgen.analysis.measures import circuit_course, correlation_with_gap, of
from lengthgen.analysis.schemas import Tables
from lengthgen.analysis.wording import signed
from lengthgen.config.entries import FigureSpec
from lengthgen.figures import style

MAP_CHECKPOINTS = 4
DIFFERENCES = {
    "map_difference": "ablation-map difference",
    "attention_difference": "attention difference",
}
BOLD: dict[str, Any] = {"markersize": 3.4}
BLANK = {"facecolor": "white", "linewidth": 0, "pad": 0.3}


def select_patterns(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    """The first seed's: heads of different seeds don't correspond, so they have no mean."""
    rows = of(tables["patterns"], spec.experiments[:1])
    return rows[rows["seed"] == rows["seed"].min()]


def draw_patterns(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    tasks, heads = data.groupby("task", sort=False), data.groupby(["layer", "head"], sort=False)
    figure, axes = style.panels(len(tasks) * len(heads), len(heads), 1.85)
    cells = data.groupby(["task", "layer", "head"], sort=False)
    for ((task, layer, head), rows), ax in zip(cells, axes, strict=True):
        weights = rows.pivot(index="query", columns="key", values="weight")
        ax.imshow(weights, vmin=0, vmax=1, cmap="rocket_r", interpolation="none")
        symbols = rows.groupby("key")["symbol"].first()
        marks = symbols[symbols.str.fullmatch(r"[^\w<\[]")]  # operators, which part the operands
        ax.set_xticks(marks.index, marks)
        ax.set_yticks(marks.index, marks)
        ax.set(xlabel="key", ylabel="query")
        colour = style.MAIN if task == data["task"].iloc[0] else style.AUX
        ax.set_title(
            f"{task}\nseed {rows['seed'].iloc[0]}, layer {layer}, head {head}",
            color=colour,
            fontsize=7,
        )
    figure.colorbar(
        axes[0].images[0], ax=axes, label="attention weight", shrink=0.6, aspect=30, pad=0.02
    )
    return figure


def select_ablation_maps(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    rows = of(tables["ablation"], spec.experiments[:1])
    steps = sorted(rows["step"].unique())
    shown = [
        steps[max(0, len(steps) * part // MAP_CHECKPOINTS - 1)]
        for part in range(1, MAP_CHECKPOINTS + 1)
    ]
    return rows[rows["step"].isin(shown)]


def draw_ablation_maps(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    """A row for each seed. At each checkpoint the tasks' maps stand side by side."""
    cells, tasks = data.groupby(["seed", "step", "task"], sort=False), list(data["task"].unique())
    columns = data["step"].nunique() * len(tasks)
    figure, axes = style.panels(len(cells), columns, 0.7 + 0.8 * columns / len(cells))
    for place, (((seed, step, task), rows), ax) in enumerate(zip(cells, axes, strict=True)):
        drops = rows.pivot(index="layer", columns="head", values="drop")
        first, lowest = place % columns == 0, place >= len(cells) - columns
        sns.heatmap(
            drops,
            ax=ax,
            vmin=0,
            vmax=1,
            cmap="rocket_r",
            cbar=False,
            linewidths=0.3,
            xticklabels=lowest and "auto",
            yticklabels=first and "auto",
        )
        ax.set(xlabel="head" * lowest, ylabel=f"seed {seed}\nlayer" * first)
        ax.tick_params(length=0, rotation=0, labelsize=5.5)
        ax.invert_yaxis()
        if place < columns:
            colour = style.AUX if tasks.index(task) else style.MAIN
            name = str(task).replace("_", "_\n", 1)
            ax.set_title(f"{name}\nstep {step}", color=colour, fontsize=6, loc="center")
    figure.colorbar(
        axes[0].collections[0], ax=axes, label="accuracy lost", shrink=0.5, aspect=30, pad=0.02
    )
    return figure


def select_courses(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    """Each checkpoint's measures, beside its seed's correlations."""
    data = of(circuit_course(tables), spec.experiments)
    for measure in DIFFERENCES:
        found = {name: correlation_with_gap(c, measure) for name, c in data.groupby("experiment")}
        rows = zip(data["experiment"], data["seed"], strict=True)
        data[f"{measure}_correlation"] = [found[name][seed] for name, seed in rows]
    return data


def draw_courses(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    """A column an experiment: its gap over training, the gap by each difference, and how well."""
    columns, seeds = len(spec.experiments), sorted(data["seed"].unique())
    figure, axes = style.panels(4 * columns, columns, 1.3, height_ratios=[1, 1.25, 1.25, 0.95])
    palette = sns.color_palette("colorblind" if len(seeds) <= 10 else "husl", len(seeds))
    colours = dict(zip(seeds, palette, strict=True))
    for column, name in enumerate(spec.experiments):
        course, *scatters, strip = axes[column::columns]
        title = style.heading(spec, name, 75 // columns)
        if (rows := data[data["experiment"] == name]).empty:
            for ax in axes[column::columns]:
                ax.set_axis_off()
            style.not_run(course, title)
            continue
        course.set_title(title)
        first = name == data["experiment"].iloc[0]
        for ax, x in zip((course, *scatters), ("step", *DIFFERENCES), strict=True):
            _gap_against(ax, rows, x, colours)
            ax.set(xlabel=DIFFERENCES.get(x, "training step"), ylabel="gap" * first)
        _correlations(strip, rows.groupby("seed").first(), colours, labelled=first)
    handles = [Line2D([], [], color=c, linewidth=0, **style.DOTS | BOLD) for c in palette]
    if len(seeds) <= 10:
        labels = [f"seed {seed}" for seed in seeds]
        figure.legend(handles, labels, loc="outside right center", handletextpad=0)
    return figure


def _gap_against(ax: Axes, rows: pd.DataFrame, x: str, colours: dict) -> None:
    """Only checkpoints at which every task is learned are dots, since only they count."""
    for seed, course in rows.groupby("seed"):
        counted = course[course["learned"]]
        if x == "step":
            ax.plot(course[x], course["gap"], color=style.PALE, linewidth=0.5, zorder=1)
        line = {"color": colours[seed], "linewidth": 0.8 * (x == "step"), "clip_on": False}
        if len(counted):  # an empty line that isn't clipped would upset the layout
            ax.plot(counted[x], counted["gap"], **line, **style.DOTS | BOLD)
    ax.xaxis.set_major_locator(MaxNLocator(3))
    ax.yaxis.set_major_locator(MaxNLocator(3))
    if x != "step" and not rows["learned"].any():
        ax.text(0.5, 0.5, "never learned", ha="center", color=style.GREY, transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])


def _correlations(ax: Axes, seeds: pd.DataFrame, colours: dict, labelled: bool) -> None:
    ax.axvline(0, color=style.PALE, linewidth=0.6)
    for line, measure in enumerate(DIFFERENCES):
        values = seeds[f"{measure}_correlation"].dropna()
        note = "no seed has a value"
        if len(values):
            note = f"{signed(values.mean())}, {len(values)} of {len(seeds)} seeds"
            shades = [colours[seed] for seed in values.index]
            ax.scatter(values, [line] * len(values), 11, shades, linewidths=0, zorder=3)
            ax.plot(values.mean(), line, "|", color=style.INK, markersize=7, zorder=4)
        ax.text(0, line - 0.3, note, ha="center", fontsize=5.8, bbox=BLANK)
    ax.set(xlim=(-1.08, 1.08), xticks=[-1, 0, 1], ylim=(1.3, -0.65), xlabel="correlation with gap")
    ax.set_yticks([0, 1], ["map", "attention"] if labelled else ["", ""])
