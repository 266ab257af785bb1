"""Write the published results into the manual: `uv run python docs/update_tables.py`.

A page marks a table's place with `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import chdir
from pathlib import Path

import pandas as pd

from lengthgen.analysis import wording
from lengthgen.analysis.claims import KINDS
from lengthgen.analysis.measures import circuit_course, correlation_with_gap, final
from lengthgen.analysis.tables import read_results, read_verdicts
from lengthgen.figures.verdicts import draw_verdicts
from lengthgen.store.files import sha256
from lengthgen.study import load_study
from lengthgen.tasks.wording import group_in_words

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / f"{page}.md" for page in ("README", "docs/results", "docs/method", "search/README")]
PUBLISHED = ROOT / "results/published"
PICTURE = ROOT / "docs/verdicts.png"
PICTURED = ("workstation", "laptop", "paper")  # the scales that test the paper's claims


def picture() -> str:
    """With the hashes of what it shows, so that a stale picture makes a stale page."""
    sources = [PUBLISHED / s / f"{name}.csv" for s in PICTURED for name in ("claims", "effects")]
    hashes = " ".join(sha256(path)[:8] for path in sources)
    description = "Every claim with its seeds, interval and verdict, at three scales"
    return f"[![{description}](docs/verdicts.png)](docs/results.md#claims) <!-- {hashes} -->"


def claims(scale: str) -> str:
    return _by_kind(wording.table(read_verdicts(PUBLISHED / scale)))


def comparisons(scale: str) -> str:
    """Without the `transfer` verdict that each point of a sweep gets."""
    return _by_kind(wording.table(read_verdicts(PUBLISHED / scale)).query("kind != 'transfer'"))


def _by_kind(table: pd.DataFrame) -> str:
    rows, columns = [], [name for name in table if name not in wording.NOT_SHOWN]
    for kind, cases in table.groupby("kind", sort=False):
        rows.append([f"**{KINDS[str(kind)].statement}** (`{kind}`)", *[""] * (len(columns) - 1)])
        rows += cases[columns].to_numpy().tolist()
    return _markdown(columns, rows)


def scores(scale: str) -> str:
    """Every seed of every experiment that has a transfer range, other than a sweep's."""
    tables = read_results(PUBLISHED / scale)
    runs = final(tables["scores"]).merge(tables["runs"]).query("label == '' and transfer.notna()")
    rows = [
        [
            name,
            group_in_words(seeds["tasks"].iloc[0].split()),
            " ".join(f"{score:.2f}" for score in seeds["transfer"]),
            _share_learned(seeds),
        ]
        for name, seeds in runs.groupby("experiment", sort=False)
    ]
    return _markdown(["experiment", "tasks", "T by seed", "seeds learned"], rows)


def correlations(scale: str) -> str:
    tables, rows = read_results(PUBLISHED / scale), []
    courses = circuit_course(tables).merge(tables["runs"][["experiment", "seed", "tasks"]])
    for name, course in courses.groupby("experiment", sort=False):
        measures = ("map_difference", "attention_difference")
        means = [wording.signed(correlation_with_gap(course, m).mean()) for m in measures]
        rows.append([f"{group_in_words(course['tasks'].iloc[0].split())} ({name})", *means])
    return _markdown(["tasks", "gap and map difference", "gap and attention difference"], rows)


def search(scale: str) -> str:
    """A row a recipe, with the experiments that it was tried on."""
    runs = pd.read_csv(ROOT / f"docs/{scale}_search.csv", dtype=str, keep_default_na=False)
    settings = ["seed", "steps", "batch", "rate", "muon_rate", "weight_decay", "rope_base"]
    rows = []
    for values, tried in runs.groupby(settings, sort=False):
        results = [
            f"{run.experiment} {float(run.transfer):.2f}"
            + (" (not learned)" if float(run.weakest) < 0.8 else "")
            for run in tried.itertuples()
        ]
        rows.append([*(value or "none" for value in values), ", ".join(results)])
    return _markdown([*settings, "T by experiment"], rows)


def candidates() -> str:
    """The two arms that decided the search for the `laptop` recipe."""
    deciding, rows = _searched().query("entry in ('3a', '3b_nope')"), []
    for recipe, runs in deciding.groupby("recipe", sort=False):
        hardest, headline = runs[runs["entry"] == "3b_nope"], runs[runs["entry"] == "3a"]
        score = f"{headline['transfer'].median():.2f} ({len(headline)})" if len(headline) else ""
        rows.append([f"`{recipe}`", _share_learned(hardest) if len(hardest) else "", score])
    return _markdown(["candidate", "3b_nope: seeds learned", "3a: median T (seeds)"], rows)


def arms(candidate: str) -> str:
    """Every arm that a candidate, or one of its forms for other tasks, was tried on."""
    runs = _searched()
    runs = runs[runs["recipe"].str.fullmatch(f"{candidate}(_[a-z]+)?")]
    rows = [
        [name, _share_learned(seeds), f"{seeds['learned_checkpoints'].median():g}"]
        for name, seeds in runs.groupby("experiment", sort=False)
    ]
    return _markdown(["experiment", "seeds learned", "learned checkpoints, median"], rows)


def _searched() -> pd.DataFrame:
    with chdir(ROOT / "search"):
        tried = [[e.name, e.entry, e.recipe] for e in load_study().experiments.values()]
        runs = pd.read_csv("runs.csv")
    return pd.DataFrame(tried, columns=["experiment", "entry", "recipe"]).merge(runs)


def _share_learned(seeds: pd.DataFrame) -> str:
    return f"{seeds['learned'].sum()} of {len(seeds)}"


def updated(page: Path) -> str:
    makers = (picture, claims, comparisons, scores, correlations, search, candidates, arms)
    tables = {table.__name__: table for table in makers}

    def filled(match: re.Match[str]) -> str:
        name, *arguments = match[2].split()
        return f"{match[1]}\n\n{tables[name](*arguments)}\n\n{match[3]}"

    marked = r"(<!-- table: ([\w ]+) -->).*?(<!-- end -->)"
    return re.sub(marked, filled, page.read_text("utf-8"), flags=re.DOTALL)


def _markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


if __name__ == "__main__":
    draw_verdicts({scale: read_verdicts(PUBLISHED / scale) for scale in PICTURED}, PICTURE)
    for page in PAGES:
        page.write_text(updated(page), "utf-8", newline="\n")
