"""How training went, and why answers fail."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from lengthgen.analysis.measures import final, of
from lengthgen.analysis.schemas import ALL_TASKS, ERROR_COLUMNS, TRIAL, Tables
from lengthgen.config.entries import FigureSpec
from lengthgen.figures import style

OUTCOMES = {
    "accuracy": ("right", "#DDDDDD"),
    "wrong_symbol": ("a wrong symbol", style.MAIN),
    "early_stop": ("stops early", style.AUX),
    "late_stop": ("fails to stop", style.GREEN),
}
LEAST_LOSS = 1e-5  # that a logarithmic axis shows


def select_loss(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    """By task, unless one of an experiment's runs has only the loss of all its tasks together."""
    loss = of(tables["loss"], spec.shown)
    has_tasks = loss.groupby(TRIAL)["task"].transform("nunique") > 1
    by_task = has_tasks.groupby(loss["experiment"]).transform("all")
    return loss[(loss["task"] == ALL_TASKS) != by_task]


def draw_loss(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    room = data.groupby("experiment")["task"].nunique().max() + bool(spec.baselines)
    figure, axes = style.panels(len(spec.experiments), 2, 1.6 + 0.11 * room)
    data = data.assign(loss=data["loss"].clip(lower=LEAST_LOSS))
    for name, ax in zip(spec.experiments, axes, strict=True):
        if (own := data[data["experiment"] == name]).empty:
            style.not_run(ax, style.heading(spec, name))
            continue
        entries, colours = {}, [style.MAIN, style.AUX, style.SECOND_AUX, *style.palette(8)[2:]]
        for (task, rows), colour in zip(own.groupby("task", sort=False), colours, strict=False):
            entries[str(task)] = style.seeds_and_mean(ax, rows, "step", "loss", colour, linewidth=1)
        if len(alone := data[data["experiment"] == spec.baselines.get(name)]):
            look: dict[str, Any] = {"linewidth": 1, "linestyle": style.DASHED}
            entries["the main task alone"] = style.seeds_and_mean(
                ax, alone, "step", "loss", style.INK, **look
            )
        ax.set(yscale="log", xlabel="training step", ylabel="loss per answer token")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_locator(NullLocator())
        style.legend_above(ax, style.heading(spec, name), entries, room)
    return figure


def select_errors(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    main = final(of(tables["accuracy"], spec.shown)).query("role == 'main'")
    return main[[*TRIAL, "task", "train_length", "length", "accuracy", *ERROR_COLUMNS]]


def draw_errors(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    """A row an experiment, with its baseline below it."""
    pairs = ((name, spec.baselines.get(name)) for name in spec.experiments)
    names = list(dict.fromkeys(name for pair in pairs for name in pair if name))
    figure, axes = style.panels(4 * len(names), 4, 1.3)
    for row, name in enumerate(names):
        kinds, *curves = axes[4 * row : 4 * row + 4]
        rows = data[data["experiment"] == name].dropna(subset="token_accuracy")
        kinds.set_title(style.heading(spec, name, 110)).set_in_layout(False)
        curves[0].set_title(" ")  # makes the room
        if rows.empty:
            style.note(kinds, "not run, or not measured")
            for ax in (kinds, *curves):
                ax.set_axis_off()
            continue
        means = rows.groupby("length")[list(OUTCOMES)].mean()
        below = means.cumsum(axis=1) - means
        for outcome, (_, colour) in OUTCOMES.items():
            kinds.bar(means.index, means[outcome], 1, below[outcome], color=colour, linewidth=0)
        kinds.set(ylabel="share of answers", ylim=(0, 1), yticks=[0, 0.5, 1])
        for measure, ax in zip(ERROR_COLUMNS, curves, strict=False):
            if len(measured := rows.dropna(subset=measure)):
                style.seeds_and_mean(ax, measured, "length", measure, style.MAIN, **style.DOTS)
            style.measure_axis(ax, measure)
        for ax in (kinds, *curves):
            ax.axvline(rows["train_length"].iloc[0], color=style.INK, linestyle=":", linewidth=0.8)
            ax.set(xlabel="length", xlim=(means.index[0] - 0.5, means.index[-1] + 0.5))
            ax.locator_params("x", nbins=4, integer=True)
    patches = [Patch(color=colour, label=label) for label, colour in OUTCOMES.values()]
    figure.legend(handles=patches, loc="outside upper right", ncols=2)
    return figure
