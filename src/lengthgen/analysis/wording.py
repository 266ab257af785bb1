"""Verdicts in words, for the report, the terminal and the manual."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from lengthgen.analysis.claims import KINDS, Kind
from lengthgen.analysis.schemas import Tables

MEANINGS = {
    "supported": "the effect reaches its margin, with p at most 0.05",
    "suggestive": "it reaches the margin, but p is higher or there are too few seeds",
    "inconclusive": "the seeds are too few or too far apart to tell",
    "not supported": "its whole interval is under the margin, or the unrelated task transfers too",
    "not learned": "a task was not learned, so the comparison says nothing",
}
MEASURES = {
    "accuracy": "exact match",
    "token_accuracy": "tokens right",
    "test_loss": "test loss",
    "first_error": "place of first error",
    "transfer": "transfer score T",
    "trained": "accuracy on the trained lengths",
    "beyond": "accuracy past the trained lengths",
    "gap": "gap",
    "weakest": "the weakest task's accuracy",
}
SETTINGS = {  # any other goes by its path
    "aux": "auxiliary tasks",
    "match_examples": "baseline",
    "model.rope_base": "RoPE base",
    "optimizer.muon_rate": "Muon's rate",
    "optimizer.weight_decay": "weight decay",
}
NOT_SHOWN = ("kind", "claim", "figure", "margin")  # columns for headings and links
Row = Any  # of the claims table


def by_kind(claims: pd.DataFrame) -> Iterator[tuple[Kind, list[Row]]]:
    for kind, rows in claims.groupby(
        claims["claim"].str.replace("/.*", "", regex=True), sort=False
    ):
        yield KINDS[str(kind)], list(rows.itertuples())


def subject(row: Row) -> str:
    """`addition with subtraction (3b)`."""
    case = row.claim.partition("/")[2]
    return f"{row.subject} ({case})" if case else row.subject


def verdict(row: Row) -> str:
    return (
        "not counted" if row.caveat and row.verdict != "not_run" else row.verdict.replace("_", " ")
    )


def signed(number: float) -> str:
    return "" if pd.isna(number) else f"{round(number, 2) + 0:+.2f}"


def rounded(count: int) -> str:
    return f"{count / 1e6:.1f}M" if count >= 1e6 else f"{count / 1e3:.0f}K"


def seed_counts(runs: pd.DataFrame) -> str:
    """`1 seed`, or `5-10 seeds` where the experiments differ."""
    counts = runs.groupby("experiment").size()
    span = "-".join(map(str, sorted({counts.min(), counts.max()})))
    return "1 seed" if span == "1" else f"{span} seeds"


def table(judged: Tables) -> pd.DataFrame:
    """The claims that have runs, as text."""
    rows = [
        {
            "kind": row.claim.partition("/")[0],
            "claim": row.claim,
            "figure": row.figure,
            "margin": row.margin,
            "tasks": subject(row),
            "effect": signed(row.effect),
            "95% interval": "" if pd.isna(row.low) else f"{signed(row.low)} to {signed(row.high)}",
            "p": _p_value(row.p),
            "seeds at the margin": _reached(row, effects_of(judged, row)),
            "best seed": signed(row.best),
            "verdict": verdict(row),
        }
        for _, cases in by_kind(judged["claims"].query("verdict != 'not_run'"))
        for row in cases
    ]
    return pd.DataFrame(rows)


def _p_value(p: float) -> str:
    return "" if pd.isna(p) else f"{p:.3f}" if p >= 0.001 else "under 0.001"


def effects_of(judged: Tables, row: Row) -> pd.Series:
    return judged["effects"].loc[judged["effects"]["claim"] == row.claim, "effect"]


def _reached(row: Row, effects: pd.Series) -> str:
    without = effects.isna().sum()
    return f"{row.reached} of {len(effects)}" + (f" ({without} without a value)" if without else "")


def summary(judged: Tables) -> str:
    """The picture of the verdicts, in a terminal's characters."""
    claims = judged["claims"].query("verdict != 'not_run'")
    width = max([40, *(len(subject(row)) + 2 for row in claims.itertuples())])
    lines = [f"  {'':<{width}}{'-1':<10}{'0':<9}+1"]
    for kind, cases in by_kind(claims):
        lines.append(kind.statement)
        for row in cases:
            strip = _strip(row, effects_of(judged, row).dropna())
            lines.append(
                f"  {subject(row):<{width}}{strip} {signed(row.effect):>5}  {verdict(row)}"
            )
    if len(lines) == 1:
        return ""
    lines.append("O: the effect. o: a seed. -: the 95% interval. |: the margin to reach.")
    lines += [f"Not counted: {caveat}" for caveat in caveats(judged["claims"])]
    return "\n".join(lines) + "\n"


def caveats(claims: pd.DataFrame) -> list[str]:
    return list(claims.query("caveat != '' and verdict != 'not_run'")["caveat"].unique())


def _strip(row: Row, seeds: pd.Series) -> str:
    def place(effect: float) -> int:
        return round(10 + 10 * max(-1, min(1, effect)))

    marks = {place(0): "."}
    if pd.notna(row.low):
        marks |= dict.fromkeys(range(place(row.low), place(row.high) + 1), "-")
    marks |= dict.fromkeys(map(place, seeds), "o") | {place(row.margin): "|"}
    if pd.notna(row.effect):
        marks[place(row.effect)] = "O"
    return "".join(marks.get(column, " ") for column in range(21))
