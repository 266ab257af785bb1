"""Accuracy against length."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lengthgen.analysis.measures import all_learned, final, of
from lengthgen.analysis.schemas import TRIAL, Tables
from lengthgen.figures import style
from lengthgen.spec.config import FigureSpec

COLUMNS = ["step", "task", "role", "train_length", "length", "accuracy"]


def select(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    accuracy = of(tables["accuracy"], spec.experiments)
    data = final(accuracy)[[*TRIAL, *COLUMNS]].merge(tables["runs"][[*TRIAL, "horizon"]])
    return data.assign(learned=data["experiment"].map(all_learned(accuracy)))


def draw(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    figure, axes = style.panels(len(spec.experiments), 2, 1.65)
    for name, rows, ax in style.each_experiment(data, spec.experiments, axes):
        how = "jointly" if rows["task"].nunique() > 1 else "alone"
        _panel(ax, rows, f"{name.removesuffix('_alone')}: {how}", _most_tasks(data))
    return figure


def draw_idea(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    figure, axes = style.panels(len(spec.experiments), 2, 2.0)
    for _, rows, ax in style.each_experiment(data, spec.experiments, axes):
        jointly = rows["task"].nunique() > 1
        _panel(ax, rows, "Jointly" if jointly else "Alone", _most_tasks(data))
        middle = (rows["train_length"].iloc[0] + rows["horizon"].iloc[0]) / 2
        note = "unseen lengths"
        ax.text(middle, 1.05, note, ha="center", va="bottom", fontsize=6, color=style.GREY)
        ax.set_ylim(top=1.17)
        ax.spines["left"].set_bounds(-0.04, 1)
    return figure


def _most_tasks(data: pd.DataFrame) -> int:
    return data.groupby("experiment")["task"].nunique().max()


def _panel(ax: Axes, rows: pd.DataFrame, title: str, most_tasks: int) -> None:
    limit, horizon = rows["train_length"].iloc[0], rows["horizon"].iloc[0]
    ax.axvspan(limit, horizon, color=style.SHADE, linewidth=0, zorder=0)
    for place, (task, curve) in enumerate(rows.groupby("task", sort=False)):
        colour = style.MAIN if not place else (style.SECOND_AUX, style.AUX)[place % 2]
        own_limit = curve["train_length"].iloc[0]
        # The main task goes on top, and thinner than what it would hide.
        line = {"linewidth": 2.4 if place % 2 else 1.1} if place else {"zorder": 4, **style.DOTS}
        style.seeds_and_mean(
            ax, curve, "length", "accuracy", colour, f"{task} ({own_limit})", **line
        )
        ax.axvline(own_limit, color=style.AUX if place else colour, linestyle="--", linewidth=0.7)
    style.accuracy_axis(
        ax, "nodes" if rows["task"].isin(["dfs_trace", "shortest_path"]).any() else "length"
    )
    if horizon > limit:
        past = rows[(rows["role"] == "main") & rows["length"].between(limit + 1, horizon)]
        title += f", T = {past['accuracy'].mean():.2f}"
    style.legend_above(
        ax, title if rows["learned"].all() else f"{title} (not learned)", 2, most_tasks
    )


def select_pretraining(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    """The fine-tuned models, and each starting point zero-shot at step 0."""
    accuracy = of(tables["accuracy"], spec.experiments)
    kept = pd.concat([final(accuracy), accuracy[accuracy["step"] == 0]])
    return kept[[*TRIAL, *COLUMNS]].merge(tables["runs"][[*TRIAL, "label"]])


def draw_pretraining(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    figure, axes = style.panels(data["task"].nunique(), 2, 2.1)
    labels = list(data["label"].unique())
    colours = dict(zip(labels, sns.color_palette("flare", len(labels)), strict=True))
    for (task, rows), ax in zip(data.groupby("task", sort=False), axes, strict=True):
        for label, curve in rows[rows["step"] > 0].groupby("label", sort=False):
            style.seeds_and_mean(
                ax, curve, "length", "accuracy", colours[label], str(label), **style.DOTS
            )
        best = rows[rows["step"] == 0].groupby(["seed", "length"])["accuracy"].max().reset_index()
        style.seeds_and_mean(
            ax, best, "length", "accuracy", style.GREY, "zero-shot, best", linestyle=":"
        )
        limit = rows["train_length"].iloc[0]
        ax.axvline(limit, color=style.MAIN, linestyle="--", linewidth=0.7)
        style.accuracy_axis(ax, "length")
        style.legend_above(ax, f"{task} ({limit}), by starting weights")
    return figure
