"""What every figure shares: size, colours, the way seeds are drawn, and the stamp."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib import style as plot_style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

WIDTH = 5.5  # inches: the text width of a NeurIPS paper
# Okabe and Ito's palette, which colour-blind readers can tell apart. A role keeps its hue.
MAIN, AUX, SECOND_AUX = "#D55E00", "#0072B2", "#56B4E9"
GREEN, PURPLE, GREY, SHADE = "#009E73", "#CC79A7", "#666666", "#F1F1F1"
DOTS: dict[str, Any] = {"marker": "o", "markersize": 2.6, "markeredgewidth": 0}
SETTINGS: Any = {
    "font.family": "DejaVu Sans",  # ships with matplotlib, so figures are the same everywhere
    "font.size": 7,
    "axes.titlesize": 7.5,
    "axes.titlelocation": "left",
    "axes.labelsize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": 6.5,
    "ytick.labelsize": 6.5,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.fontsize": 6.5,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.1,
    "text.parse_math": False,  # users' titles and examples stay text
    "pdf.fonttype": 42,
    "savefig.dpi": 250,
}


@contextmanager
def theme() -> Iterator[None]:
    with plot_style.context("default"), sns.axes_style("ticks"), mpl.rc_context(SETTINGS):
        yield


def panels(count: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """`count` axes in rows of `columns`, each row `height` inches tall."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure((WIDTH, rows * height + 0.5), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def seeds_and_mean(
    ax: Axes, data: pd.DataFrame, x: str, y: str, colour: Any, label: str = "", **line: Any
) -> None:
    """A thin line for every seed, and a thick one for their mean."""
    common = {"data": data, "x": x, "y": y, "color": colour, "ax": ax, "legend": False}
    if data["seed"].nunique() > 1:
        sns.lineplot(**common, units="seed", estimator=None, linewidth=0.5, alpha=0.45)
    sns.lineplot(**common, errorbar=None, label=label, **{"linewidth": 1.4} | line)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 4, 5, 10]))


def accuracy_axis(ax: Axes, x_label: str, y_label: str = "exact match") -> None:
    ax.set(xlabel=x_label, ylabel=y_label, ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])


def legend_above(ax: Axes, title: str, columns: int = 3, room: int = 0) -> None:
    """Between title and axes, where it covers no curve. `room` for more entries aligns titles."""
    rows = -(-max(room, len(ax.get_legend_handles_labels()[1])) // columns)
    spacing = {"borderpad": 0, "borderaxespad": 0.4, "labelspacing": 0.2}
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, **spacing)
    ax.set_title(title, pad=6 + 8.5 * rows)


def each_experiment(
    data: pd.DataFrame, names: Sequence[str], axes: Sequence[Axes]
) -> Iterator[tuple[str, pd.DataFrame, Axes]]:
    """Pairs experiments with axes. One that has no rows is marked as not run."""
    for name, ax in zip(names, axes, strict=True):
        if len(rows := data[data["experiment"] == name]):
            yield name, rows, ax
        else:
            ax.set_title(name)
            ax.text(0.5, 0.5, "not run", ha="center", color=GREY, transform=ax.transAxes)
            ax.set_axis_off()


def finish(figure: Figure, title: str, stamp: str, evidence: bool) -> None:
    left = {"x": 0.008, "ha": "left"}
    figure.suptitle(textwrap.fill(title, 80), fontsize=8, fontweight="bold", **left)
    warning = "" if evidence else "NO EVIDENCE: a test of the workflow. "
    text = textwrap.fill(warning + stamp, 124)
    figure.supxlabel(text, fontsize=6, color=GREY if evidence else "red", **left)
