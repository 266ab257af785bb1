"""What every figure shares: size, colours, the way seeds are drawn, and the stamp."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import style as plot_style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend_handler import HandlerTuple
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from PIL import Image

from lengthgen.analysis.wording import MEASURES
from lengthgen.config.entries import FigureSpec
from lengthgen.store.files import atomically

WIDTH = 5.5  # inches: the text width of a NeurIPS paper
# Okabe and Ito's palette, which colour-blind readers can tell apart. A role keeps its hue.
MAIN, AUX, SECOND_AUX = "#D55E00", "#0072B2", "#56B4E9"
GREEN, PURPLE, GREY, SHADE = "#009E73", "#CC79A7", "#666666", "#F1F1F1"
INK, PALE = "#1A1A1A", "#BBBBBB"
MISSING = "#E4E4E4"  # a cell without a value
DASHED = (0, (2.5, 1.2))  # a baseline
FLOOR: dict[str, Any] = {"color": PURPLE, "linewidth": 1, "linestyle": (0, (1, 1))}
LOW_FLOOR = 0.05  # a floor under this is not drawn
NOTHING = Line2D([], [], linestyle="")  # in a legend, for an arm that has not run
UPRIGHT: dict[str, Any] = {"rotation": 90, "ha": "center", "color": GREY, "fontsize": 6.5}
DOTS: dict[str, Any] = {"marker": "o", "markersize": 2.6, "markeredgewidth": 0}
SETTINGS: Any = {
    "font.family": "DejaVu Sans",  # ships with matplotlib, so figures are the same everywhere
    "font.size": 7,
    "axes.titlesize": 7,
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


def seeds_and_mean(ax: Axes, data: pd.DataFrame, x: str, y: str, colour: Any, **line: Any) -> Any:
    """A thin line for every seed, and a thick one for their mean, which is returned."""
    common = {"data": data, "x": x, "y": y, "color": colour, "ax": ax, "legend": False}
    if data["seed"].nunique() > 1:
        sns.lineplot(**common, units="seed", estimator=None, linewidth=0.5, alpha=0.4)
    sns.lineplot(**common, errorbar=None, **{"linewidth": 1.4} | line)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 4, 5, 10]))
    return ax.lines[-1]


def accuracy_axis(ax: Axes, x_label: str, y_label: str = "exact match") -> None:
    ax.set(xlabel=x_label, ylabel=y_label, ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])


def measure_axis(ax: Axes, measure: str, labelled: bool = True) -> None:
    ax.set_ylabel(MEASURES[measure] * labelled)
    if measure not in ("test_loss", "first_error"):
        ax.set(ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])


def palette(count: int) -> list:
    colours = [MAIN, AUX, GREEN, PURPLE, INK, "#E69F00", SECOND_AUX, GREY]
    return colours[:count] if count <= len(colours) else list(sns.color_palette("husl", count))


def note(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, ha="center", color=GREY, transform=ax.transAxes).set_in_layout(False)


def legend_above(ax: Axes, title: str, entries: dict[str, Any], room: int = 0) -> None:
    """Between title and axes, where it covers no curve. `room` for more entries aligns titles."""
    legend = ax.legend(
        entries.values(),
        entries.keys(),
        handler_map={tuple: HandlerTuple(ndivide=None, pad=0.4)},
        loc="lower left",
        bbox_to_anchor=(0, 1),
        borderpad=0,
        borderaxespad=0.4,
        labelspacing=0.2,
        handlelength=2,
    )
    legend.set_in_layout(False)  # the title's padding makes its room
    ax.set_title(title, pad=7 + 8.2 * max(room, len(entries)))


def heading(spec: FigureSpec, experiment: str, width: int = 44) -> str:
    return named(spec.subjects[experiment], experiment, width)


def named(subject: str, experiment: str, width: int) -> str:
    """An experiment's tasks in words, and its name."""
    return wrapped(f"{subject} ({experiment})", width)


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, break_long_words=False)


def not_run(ax: Axes, title: str) -> None:
    note(ax, f"{title}\nnot run")
    ax.set_axis_off()


def finish(figure: Figure, title: str, stamp: str, evidence: bool) -> None:
    left = {"x": 0.008, "ha": "left"}
    figure.suptitle(textwrap.fill(title, 80), fontsize=8, fontweight="bold", **left)
    warning = "" if evidence else "NO EVIDENCE: a test of the workflow. "
    text = textwrap.fill(warning + stamp, round(22.5 * figure.get_figwidth()))
    figure.supxlabel(text, fontsize=6, color=GREY if evidence else "red", **left)


def save(figure: Figure, paths: list[Path]) -> None:
    """The same figure gives the same bytes."""
    for path in paths:
        with atomically(path) as draft:
            figure.savefig(draft, metadata={"CreationDate": None} if path.suffix == ".pdf" else {})
            if path.suffix == ".png":
                with_palette(Image.open(draft).convert("RGB")).save(draft)
        figure.set_layout_engine("none")  # laid out once, for every file


def with_palette(picture: Image.Image) -> Image.Image:
    """A third of the size. Large areas keep their exact colours, where a tint would show."""
    small = picture.quantize(method=Image.Quantize.MAXCOVERAGE)
    rough = np.reshape(small.getpalette() or [], (-1, 3))
    exact = rough.astype(np.uint8)
    for _, colour in sorted(picture.getcolors(2**24) or [])[-len(rough) :]:  # the commonest last
        exact[np.square(rough - colour).sum(axis=1).argmin()] = np.array(colour)
    small.putpalette(exact.tobytes())
    return small
