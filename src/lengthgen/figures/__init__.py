"""A table in, a figure out. Imports no torch.

Each kind of figure is two functions: one selects exactly what is plotted, which becomes the
figure's CSV, and the other draws from that selection alone.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from lengthgen.analysis.measures import of
from lengthgen.analysis.schemas import Tables, write_csv
from lengthgen.analysis.wording import rounded, seed_counts
from lengthgen.config.entries import FigureSpec
from lengthgen.figures import ablations, circuits, comparisons, curves, diagnosis, style, tasks
from lengthgen.store.outputs import figure_paths


class Kind(NamedTuple):
    select: Callable[[Tables, FigureSpec], pd.DataFrame]
    draw: Callable[[pd.DataFrame, FigureSpec], Figure]
    legend: str = ""
    faint_seeds: bool = False  # several seeds are drawn as faint lines behind their mean
    notes: Callable[[Tables, FigureSpec], list[str]] = lambda tables, spec: []


_CURVES = "Brackets and dotted lines: training limits. T: the mean over the shaded lengths."
_GAP = "Gap: the mean difference of the main and auxiliary accuracy curves."
_COUNTED = "Dots: checkpoints at which every task is learned, which alone count."
_MAZES = "Green: the shortest path from the start (square) to the goal."
KINDS = {
    "idea": Kind(curves.select, curves.draw_idea, _CURVES, faint_seeds=True),
    "curves": Kind(curves.select, curves.draw, _CURVES, faint_seeds=True),
    "pretraining": Kind(
        curves.select_pretraining,
        curves.draw_pretraining,
        faint_seeds=True,
        notes=curves.starting_models,
    ),
    "length_grid": Kind(ablations.select_length_grid, ablations.draw_length_grid, _GAP),
    "dynamics": Kind(ablations.select_dynamics, ablations.draw_dynamics, _COUNTED),
    "gaps": Kind(ablations.select_gaps, ablations.draw_gaps, f"{_GAP} Dots: seeds."),
    "patterns": Kind(
        circuits.select_patterns, circuits.draw_patterns, "The heads that the main task needs most."
    ),
    "ablation_maps": Kind(circuits.select_ablation_maps, circuits.draw_ablation_maps),
    "circuits": Kind(
        circuits.select_courses,
        circuits.draw_courses,
        f"{_COUNTED} Grey lines: all checkpoints. Bottom: each seed's Spearman correlation over "
        "its dots, and their mean; it takes three dots.",
    ),
    "sweep": Kind(
        comparisons.select_sweep, comparisons.draw_sweep, "Dots: seeds. Lines: their mean."
    ),
    "overlay": Kind(
        comparisons.select_overlay, comparisons.draw_overlay, "Dotted: the training limit.", True
    ),
    "matrix": Kind(
        comparisons.select_matrix,
        comparisons.draw_matrix,
        "Means over seeds. A star or a cross: on some seed a task was not learned.",
    ),
    "loss": Kind(diagnosis.select_loss, diagnosis.draw_loss, faint_seeds=True),
    "errors": Kind(
        diagnosis.select_errors,
        diagnosis.draw_errors,
        "Left: each answer by its first error. Dotted: the training limit.",
        True,
    ),
    "groups": Kind(tasks.select_groups, tasks.draw_groups, "Orange: main task. Blue: auxiliary."),
    "mazes": Kind(tasks.select_mazes, tasks.draw_mazes, _MAZES),
    "maze_example": Kind(tasks.select_maze_example, tasks.draw_maze_example, _MAZES),
}


def draw_figure(folder: Path, name: str, spec: FigureSpec, tables: Tables, evidence: bool) -> None:
    """Write the PDF, PNG and CSV into a scale's folder. The same input gives the same bytes."""
    kind = KINDS[spec.kind]
    data = kind.select(tables, spec)
    *pictures, csv = (folder / path for path in figure_paths(name))
    write_csv(csv, data)
    scale = folder.resolve().name
    stamp = [f"At the {scale} scale: {_models_and_seeds(tables, spec, data)}.", kind.legend]
    if kind.faint_seeds and data["seed"].nunique() > 1:
        stamp.append("Faint lines: single seeds.")
    stamp += kind.notes(tables, spec)
    stamp += [f"Not counted as evidence: {caveat}." for caveat in spec.caveats if "runs" in tables]
    with style.theme():
        figure = kind.draw(data, spec)
        style.finish(figure, spec.title, " ".join(filter(None, stamp)), evidence)
        style.save(figure, pictures)


def _models_and_seeds(tables: Tables, spec: FigureSpec, data: pd.DataFrame) -> str:
    if "runs" not in tables:
        return "made by the task generators, with no model or training seed"
    runs = of(tables["runs"], spec.shown)
    runs = runs[runs["seed"].isin(data["seed"])]  # some figures show one seed only
    sizes = runs.groupby("model", sort=False)["parameters"].agg(["min", "max"])
    models = " and ".join(
        f"{' to '.join(dict.fromkeys(map(rounded, counts)))} parameters ({model})"
        for model, counts in sizes.iterrows()
    )
    missing = len(spec.shown) - runs["experiment"].nunique()
    note = f"; {missing} of {len(spec.shown)} experiments not run" if missing else ""
    return f"{models}; {seed_counts(runs)}{note}"
