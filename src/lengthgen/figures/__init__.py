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
from lengthgen.figures import ablations, circuits, curves, style, tasks
from lengthgen.files import atomically
from lengthgen.spec.config import FigureSpec
from lengthgen.spec.steps import figure_paths


class Kind(NamedTuple):
    select: Callable[[Tables, FigureSpec], pd.DataFrame]
    draw: Callable[[pd.DataFrame, FigureSpec], Figure]
    legend: str = ""
    faint_seeds: bool = False  # several seeds are drawn as faint lines behind their mean


_CURVES = "Brackets and dashes: training limits. T: the main task's mean in the shaded range."
_MAZES = "Green: the shortest path from the start (square) to the goal."
KINDS = {
    "idea": Kind(curves.select, curves.draw_idea, _CURVES, faint_seeds=True),
    "curves": Kind(curves.select, curves.draw, _CURVES, faint_seeds=True),
    "pretraining": Kind(curves.select_pretraining, curves.draw_pretraining, faint_seeds=True),
    "length_grid": Kind(ablations.select_length_grid, ablations.draw_length_grid),
    "dynamics": Kind(ablations.select_dynamics, ablations.draw_dynamics),
    "gaps": Kind(ablations.select_gaps, ablations.draw_gaps, "Dots: seeds. Bars: their mean."),
    "patterns": Kind(
        circuits.select_patterns, circuits.draw_patterns, "The heads that the main task needs most."
    ),
    "ablation_maps": Kind(circuits.select_ablation_maps, circuits.draw_ablation_maps),
    "circuits": Kind(
        circuits.select_courses,
        circuits.draw_courses,
        "Rings: a task is not learned yet.",
        faint_seeds=True,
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
    if any(experiment.endswith("_untrained") for experiment in spec.experiments):
        stamp.append("Compares the released weights with the same architecture untrained.")
    with style.theme():
        figure = kind.draw(data, spec)
        style.finish(figure, spec.title, " ".join(filter(None, stamp)), evidence)
        for path in pictures:
            with atomically(path) as draft:
                figure.savefig(
                    draft, metadata={"CreationDate": None} if path.suffix == ".pdf" else {}
                )
            figure.set_layout_engine("none")  # laid out once, for both files


def _models_and_seeds(tables: Tables, spec: FigureSpec, data: pd.DataFrame) -> str:
    if "runs" not in tables:
        return "made by the task generators, with no model or training seed"
    runs = of(tables["runs"], spec.experiments)
    runs = runs[runs["seed"].isin(data["seed"])]  # some figures show one seed only
    sizes = runs.groupby("model", sort=False)["parameters"].max()
    models = " and ".join(
        f"{_rounded(count)} parameters ({model})" for model, count in sizes.items()
    )
    counts = runs.groupby("experiment").size()
    seeds = "-".join(map(str, sorted({counts.min(), counts.max()})))
    missing = len(spec.experiments) - len(counts)
    note = f"; {missing} of {len(spec.experiments)} experiments not run" if missing else ""
    return f"{models}; {'1 seed' if seeds == '1' else f'{seeds} seeds'}{note}"


def _rounded(count: int) -> str:
    return f"{count / 1e6:.1f}M" if count >= 1e6 else f"{count / 1e3:.0f}K"
