"""Whether two sets of results agree, claim by claim, and whether their seeds can tell."""

from pathlib import Path

import numpy as np
import pandas as pd

from lengthgen.analysis import wording
from lengthgen.analysis.claims import Claim
from lengthgen.analysis.evidence import Evidence
from lengthgen.analysis.measures import final
from lengthgen.analysis.schemas import Tables
from lengthgen.analysis.tables import read_results
from lengthgen.analysis.verdicts import Estimate, contrast_of, estimate_of
from lengthgen.audit.checks import recorded_claims
from lengthgen.figures import style
from lengthgen.tasks.wording import group_in_words

RESOLUTION = 0.01  # seeds that happen to agree exactly don't show that nothing varies
LEGEND = (
    "agree: the 95% interval of the difference lies within the claim's margin. differ: it "
    "excludes 0.\ncan't tell: neither, or a task was not learned. More seeds would narrow it."
)


def agreement(ours: Tables, theirs: Tables, claims: list[Claim]) -> pd.DataFrame:
    """Both sides are judged by today's rules, from their tables."""
    sides, rows = [Evidence(ours), Evidence(theirs)], []
    for claim in claims:
        contrasts = [found for side in sides if (found := contrast_of(side, claim)) is not None]
        if len(contrasts) < 2:
            continue
        one, other = map(estimate_of, contrasts)
        apart, spread = one.effect - other.effect, _spread(one, other)
        learned = all(side.learned[list(side.arms(claim))].all() for side in sides)
        outcome = "can't tell"
        if learned and abs(apart) + spread <= claim.margin:
            outcome = "agree"
        elif learned and abs(apart) > spread:
            outcome = "differ"
        same = _settings(sides[0], claim) == _settings(sides[1], claim)
        rows.append(
            {
                "claim": claim.name,
                "tasks": claim.subject,
                "effect": one.effect,
                "other": other.effect,
                "difference": f"{wording.signed(apart)} +- {spread:.2f}" if spread > 0 else "",
                "settings": "same" if same else "other",
                "outcome": outcome,
            }
        )
    return pd.DataFrame(rows)


def _spread(one: Estimate, other: Estimate) -> float:
    """Half the interval of the difference. A lone seed is taken to vary as the other side's do."""
    halves = np.array([(side.high - side.low) / 2 for side in (one, other)])
    if np.isnan(halves).all() or not (one.seeds and other.seeds):
        return np.nan
    borrowed = halves[::-1] * np.sqrt([other.seeds / one.seeds, one.seeds / other.seeds])
    return max(RESOLUTION, float(np.hypot(*np.where(np.isnan(halves), borrowed, halves))))


def _settings(evidence: Evidence, claim: Claim) -> list[str]:
    by_experiment = evidence.tables["runs"].groupby("experiment")["settings"].first()
    return by_experiment[list(evidence.arms(claim))].tolist()


def compare(folder: Path, other: Path) -> None:
    ours, theirs = read_results(folder), read_results(other)
    table = agreement(ours, theirs, recorded_claims(folder))
    print(f"\n{folder} against {other} (other):")
    if table.empty:
        print("no claim was run on both sides")
    else:
        print(table.to_string(index=False, na_rep="", float_format=wording.signed))
        print(LEGEND)
        if count := (table["settings"] == "other").sum():
            print(
                f"The settings differ in {count} of {len(table)} claims: there, this compares two "
                "recipes, and is no test of whether a result repeats."
            )
    _overlay(folder, other, [ours, theirs])


def _overlay(folder: Path, other: Path, sides: list[Tables]) -> None:
    tasks = [dict(tables["runs"][["experiment", "tasks"]].to_numpy()) for tables in sides]
    if not (shared := [name for name in tasks[0] if name in tasks[-1]]):
        return
    with style.theme():
        figure, axes = style.panels(len(shared), 3, 1.35)
        looks = ((style.MAIN, "-"), (style.GREY, ":"))
        for tables, (colour, dashes) in zip(sides, looks, strict=False):
            curves = final(tables["accuracy"]).query("role == 'main'")
            for name, ax in zip(shared, axes, strict=True):
                rows = curves[curves["experiment"] == name]
                style.seeds_and_mean(ax, rows, "length", "accuracy", colour, linestyle=dashes)
                style.accuracy_axis(ax, "length", "")
                ax.set_title(style.named(group_in_words(tasks[0][name].split()), name, 28))
        legend = f"Orange: {folder}. Grey, dotted: {other}. Thin lines: seeds."
        style.finish(figure, "The main task's exact match, in two sets of results", legend, True)
        style.save(figure, [path := Path("comparison.png")])
    print(f"The curves are overlaid in {path}.")
