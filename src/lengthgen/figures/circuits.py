"""What the tasks share inside the model."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from lengthgen.analysis.measures import circuit_course, of
from lengthgen.analysis.schemas import Tables
from lengthgen.figures import style
from lengthgen.spec.config import FigureSpec

MAP_CHECKPOINTS = 4
COURSES = {
    "gap": ("gap", style.GREY),
    "attention_difference": ("attention difference", style.GREEN),
    "map_difference": ("ablation-map difference", style.PURPLE),
}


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
    figure, axes = style.panels(len(cells), columns, 1.9 if len(cells) == columns else 1.25)
    for place, (((seed, step, task), rows), ax) in enumerate(zip(cells, axes, strict=True)):
        drops = rows.pivot(index="layer", columns="head", values="drop")
        first = place % columns == 0
        sns.heatmap(
            drops,
            ax=ax,
            vmin=0,
            vmax=1,
            cmap="rocket_r",
            cbar=False,
            linewidths=0.3,
            yticklabels=first and "auto",
        )
        ax.set(xlabel="head", ylabel=f"seed {seed}, layer" if first else "")
        ax.tick_params(length=0, rotation=0, labelsize=5.5)
        ax.invert_yaxis()
        if place < columns:
            colour = style.AUX if tasks.index(task) else style.MAIN
            name = str(task).replace("_", "_\n", 1)
            ax.set_title(f"{name}\nstep {step}", color=colour, fontsize=6, loc="center")
    figure.colorbar(
        axes[0].collections[0], ax=axes, label="accuracy lost", shrink=0.8, aspect=30, pad=0.02
    )
    return figure


def select_courses(tables: Tables, spec: FigureSpec) -> pd.DataFrame:
    tasks = tables["runs"][["experiment", "tasks"]].drop_duplicates()
    return of(circuit_course(tables), spec.experiments).merge(tasks)


def draw_courses(data: pd.DataFrame, spec: FigureSpec) -> Figure:
    columns = len(spec.experiments)
    figure, axes = style.panels(len(COURSES) * columns, columns, 1.15)
    for row, (measure, (label, colour)) in enumerate(COURSES.items()):
        line = axes[row * columns : (row + 1) * columns]
        for name, rows, ax in style.each_experiment(data, spec.experiments, line):
            style.seeds_and_mean(ax, rows, "step", measure, colour)
            ax.set_xticks([0, rows["step"].max() // 2, rows["step"].max()])
            unlearned = rows[~rows["learned"]]
            ax.scatter(
                unlearned["step"],
                unlearned[measure],
                9,
                "white",
                edgecolors=colour,
                linewidths=0.7,
                zorder=5,
                clip_on=False,
            )
            ax.set(
                xlabel="training step" if row == len(COURSES) - 1 else "",
                ylim=(0, 1.08 * data[measure].max() or 1),
            )
            ax.set_ylabel(label.replace(" ", "\n") if ax is line[0] else "")
            if row == 0:
                main, *aux = rows["tasks"].iloc[0].split()
                ax.set_title(f"{name}: {main}\nwith {', '.join(aux)}", fontsize=7)
    return figure
