"""Accuracy against length."""

from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lengthgen.analysis.measures import all_learned, final, of
from lengthgen.analysis.schemas import CHECKPOINT, TRIAL, Tables
from lengthgen.config.entries import FigureSpec
from lengthgen.config.settings import POSITIONS
from lengthgen.figures import style
from lengthgen.tasks import FAMILIES
from lengthgen.tasks.wording import in_words

COLUMNS = ["step", "task", "role", "train_length", "length", "accuracy", "floor"]
# How the main task is drawn in each arm of a panel.
ARMS: dict[str, dict[str, Any]] = {
    "own": {"colour": style.MAIN, "zorder": 6, **style.DOTS},
    "against": {"colour": style.GREEN, "zorder": 4, "linestyle": (0, (4, 1, 1, 1))},
    "baseline": {"colour": style.INK, "zorder": 5, "linestyle": style.DASHED},
}


def select(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    """Every task of a panel's own experiment, and the main task of those it is compared with."""
    arms = pd.DataFrame(
        [[panel, *arm] for panel in _panels(spec) for arm in _arms(spec, panel).items()],
        columns=["panel", "arm", "experiment"],
    )
    accuracy = of(tables["accuracy"], spec.shown)
    data = (
        arms.merge(final(accuracy)[[*TRIAL, *COLUMNS]])
        .query("arm == 'own' or role == 'main'")
        .merge(tables["runs"][[*TRIAL, "tasks", "positions", "horizon"]])
        .merge(tables["scores"][[*CHECKPOINT, "transfer"]])
    )
    return data.assign(learned=data["experiment"].map(all_learned(accuracy)))


def _panels(spec: FigureSpec) -> list[str]:
    """The first figure gives a baseline no panel of its own."""
    merged = spec.baselines.values() if spec.kind == "idea" else ()
    return [name for name in spec.experiments if name not in merged]


def _arms(spec: FigureSpec, panel: str) -> dict[str, str]:
    arms = {"own": panel, "against": spec.against.get(panel), "baseline": spec.baselines.get(panel)}
    return {arm: name for arm, name in arms.items() if name}


def draw(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    panels = _panels(spec)
    entries = {
        name: len(_arms(spec, str(name)))
        + int((rows["role"] == "aux").any())
        + bool(len(_floor(rows)))
        for name, rows in data.query("arm == 'own'").groupby("panel")
    }
    room = max(entries.values())
    figure, axes = style.panels(len(panels), 2, 1.7 + 0.11 * room)
    for name, ax in zip(panels, axes, strict=True):
        if name in entries:
            rows = data[data["panel"] == name]
            learned = rows.loc[rows["arm"] == "own", "learned"].all()
            title = style.heading(spec, name) + ("" if learned else ": not learned")
            style.legend_above(ax, style.wrapped(title, 44), _panel(ax, rows, spec), room)
        else:
            style.not_run(ax, style.heading(spec, name))
    return figure


def draw_idea(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    panels = data.groupby("panel", sort=False)
    figure, axes = style.panels(len(panels), 1, 2.5)
    for (_, rows), ax in zip(panels, axes, strict=True):
        title = style.heading(spec, rows["panel"].iloc[0], 90)
        style.legend_above(ax, title, _panel(ax, rows, spec))
        limit, horizon = rows["train_length"].iloc[0], rows["horizon"].iloc[0]
        main = in_words([rows["task"].iloc[0]])
        notes = {limit / 2: f"{main} is trained here", (limit + horizon) / 2: "and never here"}
        for x, note in notes.items():
            ax.text(x, 1.05, note, ha="center", va="bottom", fontsize=6.5, color=style.GREY)
        ax.set_ylim(top=1.17)
        ax.spines["left"].set_bounds(-0.04, 1)
    return figure


def _panel(ax: Axes, rows: pd.DataFrame, spec: FigureSpec) -> dict[str, Any]:
    """Returns the legend's entries."""
    own, entries = rows[rows["arm"] == "own"], dict[str, Any]()
    first = own.iloc[0]
    limit = first["train_length"]
    ax.axvspan(limit, first["horizon"], color=style.SHADE, linewidth=0, zorder=0)
    ax.axvline(limit, color=style.MAIN, linestyle=":", linewidth=0.8)
    for arm, name in _arms(spec, first["panel"]).items():
        curve = rows[(rows["arm"] == arm) & (rows["role"] == "main")]
        if curve.empty:
            entries[f"{spec.subjects[name]}: not run"] = style.NOTHING
        else:
            label = _label(curve, first, spec)
            entries[label] = style.seeds_and_mean(ax, curve, "length", "accuracy", **ARMS[arm])
    lines, names = [], []
    for place, (task, curve) in enumerate(own.query("role == 'aux'").groupby("task", sort=False)):
        # The second is thinner than the first, which it would hide.
        colour, width = ((style.AUX, 2.4), (style.SECOND_AUX, 1.1))[place % 2]
        lines.append(style.seeds_and_mean(ax, curve, "length", "accuracy", colour, linewidth=width))
        names.append(f"{task} ({curve['train_length'].iloc[0]})")
        ax.axvline(curve["train_length"].iloc[0], color=style.AUX, linestyle=":", linewidth=0.8)
    if lines:
        entries[", ".join(names)] = tuple(lines)
    if len(floor := _floor(own)):
        score = floor[(floor.index > limit) & (floor.index <= first["horizon"])].mean()
        label = f"guessing: T = {score:.2f}" if pd.notna(score) else "guessing"
        (entries[label],) = ax.plot(floor.index, floor, **style.FLOOR)
    style.accuracy_axis(ax, _unit(first["task"]))
    return entries


def _floor(rows: pd.DataFrame) -> pd.Series:
    """The main task's, by length; or none of it, where it is low past the training limit."""
    main = rows[rows["role"] == "main"]
    matters = main.loc[main["length"] > main["train_length"], "floor"].mean() > style.LOW_FLOOR
    return main.groupby("length")["floor"].mean()[: None if matters else 0]


def _label(curve: pd.DataFrame, own: pd.Series, spec: FigureSpec) -> str:
    """An arm is named by how it differs from the panel's own experiment."""
    row = curve.iloc[0]
    _, *aux = row["tasks"].split()
    if row["arm"] == "own":
        how = "jointly" if aux else "alone"
        how = how if row["positions"] == "rope" else POSITIONS[row["positions"]]
        how = f"{row['task']} ({row['train_length']}), {how}"
    elif row["tasks"] != own["tasks"]:
        how = f"with {', '.join(aux)}" if aux else "alone"
    elif row["positions"] != own["positions"]:
        how = f"with {POSITIONS[row['positions']]}"
    else:
        how = row["experiment"]
    score = curve.groupby("seed")["transfer"].first().mean()
    score = f": T = {score:.2f}" if pd.notna(score) else ""
    return f"{how}{score}{'' if row['learned'] or row['arm'] == 'own' else ' (not learned)'}"


def _unit(task: str) -> str:
    units = {"arithmetic": "digits", "strings": "letters", "mazes": "nodes"}
    return f"length in {units[FAMILIES[task]]}" if task in FAMILIES else "length"


def select_pretraining(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    """The fine-tuned models, and each starting point zero-shot at step 0."""
    accuracy = of(tables["accuracy"], spec.experiments)
    kept = pd.concat([final(accuracy), accuracy[accuracy["step"] == 0]])
    data = kept[[*TRIAL, *COLUMNS]].merge(tables["runs"][[*TRIAL, "label"]])
    return data.assign(learned=data["experiment"].map(all_learned(accuracy)))


def starting_models(tables: Tables, spec: FigureSpec) -> list[str]:
    """Which model each label stands for, where they differ."""
    starts = of(tables["runs"], spec.experiments).groupby("label", sort=False)["model"].first()
    notes = [f"The {label} weights: {model}." for label, model in starts.items()]
    return notes if starts.nunique() > 1 else []


def draw_pretraining(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    labels = list(data["label"].unique())
    room = len(labels) + 1 + int(data["floor"].notna().any())
    figure, axes = style.panels(data["task"].nunique(), 2, 1.7 + 0.11 * room)
    colours = dict(zip(labels, sns.color_palette("viridis_r", len(labels)), strict=True))
    for (task, rows), ax in zip(data.groupby("task", sort=False), axes, strict=True):
        entries = {}
        for label, curve in rows[rows["step"] > 0].groupby("label", sort=False):
            name = f"from {label} weights{'' if curve['learned'].all() else ' (not learned)'}"
            entries[name] = style.seeds_and_mean(
                ax, curve, "length", "accuracy", colours[label], **style.DOTS
            )
        best = rows[rows["step"] == 0].groupby(["seed", "length"])["accuracy"].max().reset_index()
        entries["the best before fine-tuning"] = style.seeds_and_mean(
            ax, best, "length", "accuracy", style.INK, linestyle=":"
        )
        if len(floor := _floor(rows)):
            (entries["guessing"],) = ax.plot(floor.index, floor, **style.FLOOR)
        limit = rows["train_length"].iloc[0]
        ax.axvline(limit, color=style.MAIN, linestyle=":", linewidth=0.8)
        style.accuracy_axis(ax, _unit(str(task)))
        title = f"{in_words([str(task)])}: {task} ({limit})"
        style.legend_above(ax, title, entries, room)
    return figure
