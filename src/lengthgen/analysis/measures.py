"""The numbers that figures and claims are made of. docs/method.md defines each."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lengthgen.analysis.schemas import CHECKPOINT, DECIMALS, SCORED_ERRORS, TRIAL, Tables, validated
from lengthgen.tasks import FAMILIES

LEARNED, MAZE_LEARNED = 0.9, 0.8
FEWEST_POINTS = 3  # of a correlation


def scores(accuracy: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """One row for each checkpoint of each run."""
    table = accuracy.merge(runs[[*TRIAL, "horizon"]])
    main, aux = table[table["role"] == "main"], table[table["role"] == "aux"]
    past = main["length"] > main["train_length"]
    transfer_range = main[past & (main["length"] <= main["horizon"])]

    def mean(rows: pd.DataFrame, measure: str = "accuracy") -> pd.Series:
        return rows.groupby(CHECKPOINT)[measure].mean()

    pairs = aux[aux["length"] <= aux["horizon"]].merge(main, on=[*CHECKPOINT, "length"])
    pairs["gap"] = (pairs["accuracy_x"] - pairs["accuracy_y"]).abs()
    tasks = trained_accuracy(accuracy)
    columns = {
        "trained": mean(_trained_rows(main)),
        "transfer": mean(transfer_range),
        "beyond": mean(main[past]),
        "gap": pairs.groupby([*CHECKPOINT, "task_x"])["gap"].mean().groupby(CHECKPOINT).mean(),
        "weakest": tasks.groupby(CHECKPOINT)["accuracy"].min(),
        "learned": is_learned(tasks).groupby([tasks[key] for key in CHECKPOINT]).all(),
        **{measure: mean(transfer_range, measure) for measure in SCORED_ERRORS},
    }
    return validated("scores", pd.DataFrame(columns).reset_index().round(DECIMALS))


def trained_accuracy(accuracy: pd.DataFrame) -> pd.DataFrame:
    """Each task's mean accuracy within its own training lengths."""
    return _trained_rows(accuracy).groupby([*CHECKPOINT, "task"])["accuracy"].mean().reset_index()


def _trained_rows(accuracy: pd.DataFrame) -> pd.DataFrame:
    shortest = accuracy["train_from"].fillna(1)
    return accuracy[accuracy["length"].between(shortest, accuracy["train_length"])]


def is_learned(tasks: pd.DataFrame) -> pd.Series:
    needed = [MAZE_LEARNED if FAMILIES.get(task) == "mazes" else LEARNED for task in tasks["task"]]
    return tasks["accuracy"].round(DECIMALS) >= needed


def all_learned(accuracy: pd.DataFrame) -> pd.Series:
    """By experiment: whether the trained models, averaged over seeds, know every task."""
    by_seed = trained_accuracy(final(accuracy))
    tasks = by_seed.groupby(["experiment", "task"])["accuracy"].mean().reset_index()
    return is_learned(tasks).groupby(tasks["experiment"]).all()


def final(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of each experiment's last checkpoint."""
    return table[table["step"] == table.groupby("experiment")["step"].transform("max")]


def of(table: pd.DataFrame, experiments: Sequence[str]) -> pd.DataFrame:
    """The rows of these experiments, in their order."""
    order = table["experiment"].map({name: place for place, name in enumerate(experiments)})
    return table.loc[order.dropna().sort_values(kind="stable").index]


def length_grid(tables: Tables, cells: Sequence[str]) -> pd.DataFrame:
    """Each seed of each cell: its two training lengths, its gap, and the share of it closed."""
    longest = of(tables["accuracy"], cells).groupby(["experiment", "role"])["train_length"].max()
    lengths = longest.unstack().add_suffix("_length").rename_axis(columns=None).reset_index()
    return with_share_closed(final(of(tables["scores"], cells))[[*TRIAL, "gap"]].merge(lengths))


def with_share_closed(gaps: pd.DataFrame) -> pd.DataFrame:
    """Without transfer each task stops at its own limit, and the gap is 1 - shorter / longer."""
    lengths = gaps[["main_length", "aux_length"]]
    without = 1 - lengths.min(axis=1) / lengths.max(axis=1)
    return gaps.assign(no_transfer_gap=without, closed=1 - gaps["gap"] / without.where(without > 0))


def largest_fall(scores: pd.DataFrame, measure: str) -> pd.Series:
    """By seed of one experiment, from a learned checkpoint to a later one. It takes two."""
    falls = {}
    for seed, course in scores.sort_values("step").groupby("seed"):
        values = course.loc[course["learned"], measure]
        falls[seed] = (values.cummax() - values).max() if len(values) > 1 else np.nan
    return pd.Series(falls, dtype=float)


def correlation_with_gap(course: pd.DataFrame, measure: str) -> pd.Series:
    """Spearman's, by seed of one experiment, over its learned checkpoints. A constant has none."""
    correlations = {
        seed: rows.loc[rows["learned"], ["gap", measure]]
        .round(DECIMALS)
        .corr("spearman", min_periods=FEWEST_POINTS)
        .iloc[0, 1]
        for seed, rows in course.groupby("seed")
    }
    return pd.Series(correlations, dtype=float)


def circuit_course(tables: Tables) -> pd.DataFrame:
    """At each checkpoint: the gap, and how much the tasks' attention and ablation maps differ."""
    roles = tables["accuracy"][["experiment", "task", "role"]].drop_duplicates()
    maps = tables["ablation"].merge(roles)
    main, aux = maps[maps["role"] == "main"], maps[maps["role"] == "aux"]
    pairs = aux.merge(main, on=[*CHECKPOINT, "layer", "head"])
    pairs["map_difference"] = (pairs["drop_x"] - pairs["drop_y"]).abs()
    attention = tables["attention"].rename(columns={"difference": "attention_difference"})
    return (
        tables["scores"][[*CHECKPOINT, "learned", "gap"]]
        .merge(attention.groupby(CHECKPOINT)["attention_difference"].mean().reset_index())
        .merge(pairs.groupby(CHECKPOINT)["map_difference"].mean().reset_index())
    )
