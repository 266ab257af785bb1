"""Write the published results into the manual: `uv run python docs/update_tables.py`.

A page marks a table's place with `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from lengthgen.analysis.measures import final
from lengthgen.analysis.schemas import VERDICTS, read_table
from lengthgen.analysis.tables import read_results
from lengthgen.spec.study import PUBLISHED

ROOT = Path(__file__).parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs/results.md")
SCALES = ("laptop", "paper")
CLAIMS = {
    "transfer": "A task inherits a related task's length range",
    "control": "An unrelated task gives less",
    "both_aux": "Two auxiliary tasks beat one",
    "relevance": "The more relevant of the two gives more",
    "rope": "RoPE transfers better than NoPE",
    "ratio": "Length ratios of 0.5 to 2 transfer best",
    "instability": "Transfer is unstable during training",
    "pretraining": "More pretraining generalizes further",
    "finetuned": "Transfer also occurs in fine-tuning",
    "circuits": "It comes with shared heads",
    "circuits_attention": "It comes with shared attention patterns",
}


def verdicts() -> str:
    """A row for each kind of claim, with its cases listed by verdict."""
    by_scale = [_claims(scale).query("verdict != 'not_run'") for scale in SCALES]
    rows = [
        [wording, *(_by_verdict(claims[claims["kind"] == kind]) for claims in by_scale)]
        for kind, wording in CLAIMS.items()
    ]
    return _markdown(["claim", *(f"`{scale}`" for scale in SCALES)], rows)


def claims(scale: str) -> str:
    rows = [
        [
            f"`{row.claim}`",
            f"{row.effect:+.2f}",
            "" if pd.isna(row.low) else f"{row.low:+.2f} to {row.high:+.2f}",
            "" if pd.isna(row.p) else f"{row.p:.3f}",
            row.seeds,
            _verdict(str(row.verdict)),
        ]
        for row in _claims(scale).query("verdict != 'not_run'").itertuples()
    ]
    return _markdown(["claim", "effect", "95% interval", "p", "seeds", "verdict"], rows)


def scores(scale: str) -> str:
    """Every seed of every experiment that has a transfer range, other than a sweep's."""
    tables = read_results(ROOT / PUBLISHED / scale)
    runs = final(tables["scores"]).merge(tables["runs"]).query("label == '' and transfer.notna()")
    rows = [
        [
            name,
            ", ".join(f"`{task}`" for task in seeds["tasks"].iloc[0].split()),
            " ".join(f"{score:.2f}" for score in seeds["transfer"]),
            f"{seeds['learned'].sum()} of {len(seeds)}",
        ]
        for name, seeds in runs.groupby("experiment", sort=False)
    ]
    return _markdown(["experiment", "tasks, main first", "T by seed", "seeds learned"], rows)


def updated(page: Path) -> str:
    tables = {"verdicts": verdicts, "claims": claims, "scores": scores}

    def filled(match: re.Match[str]) -> str:
        name, *arguments = match[2].split()
        return f"{match[1]}\n\n{tables[name](*arguments)}\n\n{match[3]}"

    marked = r"(<!-- table: ([\w ]+) -->).*?(<!-- end -->)"
    return re.sub(marked, filled, page.read_text("utf-8"), flags=re.DOTALL)


def _claims(scale: str) -> pd.DataFrame:
    table = read_table(ROOT / PUBLISHED / scale / "claims.csv")
    parts = table["claim"].str.partition("/")
    return table.assign(kind=parts[0], case=parts[2])


def _by_verdict(claims: pd.DataFrame) -> str:
    lines = []
    for verdict in VERDICTS:
        cases = claims[claims["verdict"] == verdict].itertuples()
        if listed := ", ".join(f"{row.case} {row.effect:+.2f}".strip() for row in cases):
            lines.append(f"{_verdict(verdict)}: {listed}")
    return "<br>".join(lines) or "not run"


def _verdict(verdict: str) -> str:
    return "**supported**" if verdict == "supported" else verdict.replace("_", " ")


def _markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(updated(page), "utf-8", newline="\n")
