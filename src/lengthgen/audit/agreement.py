"""Whether two sets of results agree, claim by claim, within the spread of their seeds."""

from pathlib import Path

import numpy as np
import pandas as pd

from lengthgen.analysis.measures import final
from lengthgen.analysis.schemas import read_table
from lengthgen.analysis.tables import read_results
from lengthgen.figures import style

RESOLUTION = 0.01  # seeds that happen to agree exactly don't show that nothing varies


def agreement(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Two effects agree if they differ by no more than a 95% interval of their difference.

    A side with one seed has no interval, and is taken to vary as the other side's seeds do.
    """
    both = ours.merge(theirs, on="claim", suffixes=("", "_other"))
    both = both[(both["seeds"] > 0) & (both["seeds_other"] > 0)]
    one, other = ((both[f"high{side}"] - both[f"effect{side}"]) ** 2 for side in ("", "_other"))
    ratio = both["seeds"] / both["seeds_other"]
    allowed = np.sqrt(one.fillna(other / ratio) + other.fillna(one * ratio)).clip(lower=RESOLUTION)
    apart = (both["effect"] - both["effect_other"]).abs()
    outcome = np.select(
        [apart <= allowed.fillna(RESOLUTION), allowed.isna()], ["agree", "too few seeds"], "differ"
    )
    shown = both[["claim", "effect", "effect_other", "verdict", "verdict_other"]]
    return shown.assign(allowed=allowed, outcome=outcome)


def compare(folder: Path, other: Path) -> None:
    table = agreement(*(read_table(side / "claims.csv") for side in (folder, other)))
    print(f"\n{folder} against {other} (other):")
    if table.empty:
        print("no claim was run on both sides")
    else:
        print(table.to_string(index=False, na_rep="", float_format="{:+.2f}".format))
    _overlay(folder, other)


def _overlay(folder: Path, other: Path) -> None:
    sides = {
        side: final(read_results(side)["accuracy"]).query("role == 'main'")
        for side in (folder, other)
    }
    theirs = set(sides[other]["experiment"])
    if not (shared := [name for name in sides[folder]["experiment"].unique() if name in theirs]):
        return
    with style.theme():
        figure, axes = style.panels(len(shared), 4, 1.1)
        looks = ((style.MAIN, "-"), (style.GREY, ":"))
        for curves, (colour, dashes) in zip(sides.values(), looks, strict=False):
            for name, rows, ax in style.each_experiment(curves, shared, axes):
                style.seeds_and_mean(ax, rows, "length", "accuracy", colour, linestyle=dashes)
                style.accuracy_axis(ax, "length", "")
                ax.set_title(name)
        legend = f"Orange: {folder}. Grey, dotted: {other}. Thin lines: seeds."
        style.finish(figure, "The main task's exact match, in two sets of results", legend, True)
        figure.savefig(path := Path("comparison.png"))
    print(f"The curves are overlaid in {path}.")
