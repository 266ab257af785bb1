"""One page that opens offline: the verdicts, then each figure with what we and the paper found."""

from base64 import b64encode
from collections.abc import Iterator
from html import escape
from typing import Any

import pandas as pd

from lengthgen.analysis.measures import all_learned, final, of
from lengthgen.analysis.schemas import Tables
from lengthgen.spec.config import Recipe, claim_name
from lengthgen.spec.steps import figure_paths
from lengthgen.spec.study import Study

MISTAKES_SHOWN = 4
STYLE = """
.lengthgen {max-width: 52em; margin: 1em auto; font: 15px/1.5 system-ui, sans-serif; color: #222}
.lengthgen h1 {font-size: 1.7em; font-weight: 700}
.lengthgen h2 {font-size: 1.25em; font-weight: 700; margin: 1.8em 0 0.4em}
.lengthgen p {margin: 0.5em 0}
.lengthgen img {max-width: 100%}
.lengthgen table {border-collapse: collapse; font-size: 0.88em; margin: 0.5em 0}
.lengthgen td, .lengthgen th {padding: 0.1em 0.7em; border-bottom: 1px solid #ddd; text-align: left}
.lengthgen .mistakes td {font-family: monospace; overflow-wrap: anywhere}
.lengthgen a, .lengthgen summary {color: #0072B2; cursor: pointer}
"""
VERDICTS = (
    "<i>supported</i>: the effect reaches its margin, with p at most 0.05. <i>suggestive</i>: it "
    "reaches the margin, but p is higher or there are too few seeds. <i>not_supported</i>: it is "
    "under the margin. <i>not_learned</i>: a task was not learned, so the comparison says nothing."
)


def report_page(study: Study, figures: list[str], tables: Tables) -> str:
    title = f"Length generalization transfer, replicated at the {escape(study.options.scale)} scale"
    parts = [
        f"<style>{' '.join(STYLE.split())}</style><div class='lengthgen'><h1>{title}</h1>",
        ""
        if study.scale.evidence
        else "<p><b>No evidence: this scale only tests the workflow.</b></p>",
        "<p>A replication of Cai et al. (2025), <i>Extrapolation by Association</i>.</p>",
        f"<h2>Verdicts</h2>{_table(tables['claims'])}<p>{VERDICTS}</p>",
        *(piece for name in figures for piece in _figure(study, name, tables)),
        "</div>",
    ]
    head = (
        f"<!doctype html><html lang='en'><head><meta charset='utf-8'><title>{title}</title></head>"
    )
    return f"{head}<body>{''.join(parts)}</body></html>\n"


def _figure(study: Study, name: str, tables: Tables) -> Iterator[str]:
    spec = study.figures[name]
    _, png, csv = (b64encode((study.folder / p).read_bytes()).decode() for p in figure_paths(name))
    yield f"<h2>{name}: {escape(spec.title)}</h2>"
    yield f"<img alt='{escape(spec.title)}' src='data:image/png;base64,{png}'>"
    if spec.paper:
        yield f"<p><b>The paper found:</b> {escape(spec.paper)}</p>"
    if spec.paper or spec.kind == "curves":
        yield f"<p><b>We found:</b> {escape(_findings(study, name, tables))}</p>"
    yield f"<p><a download='{name}.csv' href='data:text/csv;base64,{csv}'>The plotted data</a></p>"
    if len(differences := _differences(study, spec.experiments)):
        yield _folded("How these runs differ from the paper scale", _table(differences))
    mistakes = of(tables["mistakes"], spec.experiments).groupby("experiment").head(1)
    if len(mistakes) and spec.kind in ("idea", "curves"):
        shown = _table(mistakes.head(MISTAKES_SHOWN), "mistakes")
        yield _folded("The main task's first mistakes past its training length", shown)


def _findings(study: Study, figure: str, tables: Tables) -> str:
    """The scores of the figure's experiments, and the verdicts on the claims that it shows."""
    spec, claims = study.figures[figure], tables["claims"].set_index("claim")
    kinds = {
        "pretraining": ["pretraining"],
        "length_grid": ["ratio"],
        "dynamics": ["instability"],
        "gaps": ["rope"],
        "circuits": ["circuits", "circuits_attention"],
        "ablation_maps": ["circuits"],
    }.get(spec.kind)
    sentences = []
    if not kinds:
        kinds = ["transfer", "control", "both_aux", "relevance", "finetuned"]
        scores = of(final(tables["scores"]), spec.experiments).groupby("experiment", sort=False)
        learned = all_learned(tables["accuracy"])
        listed = [
            f"{mean:.2f} in {name}{'' if learned[str(name)] else ' (not learned)'}"
            for name, mean in scores["transfer"].mean().dropna().items()
        ]
        sentences += [f"The transfer score is {', '.join(listed)}."] if listed else []
    for kind, claim in study.claims.items():
        for case, names in claim.cases.items() if kind in kinds else ():
            name = claim_name(kind, case)
            if names[-1] in spec.experiments and (row := claims.loc[name])["seeds"]:
                sentences.append(
                    f"{name} is {row['verdict']}, with an effect of {row['effect']:+.2f}."
                )
    return " ".join(sentences) or "Nothing yet: the runs that would tell are missing."


def _differences(study: Study, experiments: tuple[str, ...]) -> pd.DataFrame:
    rows, papers = [], study.paper.recipes if study.paper else {}
    for recipe in dict.fromkeys(study.experiments[name].recipe for name in experiments):
        if recipe in papers:
            ours, theirs = _flat(study.scale.recipes[recipe]), _flat(papers[recipe])
            changed = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
            rows += [[recipe, key, ours.get(key, ""), theirs.get(key, "")] for key in changed]
    return pd.DataFrame(rows, columns=["recipe", "setting", "here", "paper scale"])


def _flat(recipe: Recipe) -> dict[str, str]:
    settings: Any = recipe.model_dump(exclude_none=True, exclude={"pretraining"})
    return {str(key): str(value) for key, value in pd.json_normalize(settings).iloc[0].items()}


def _table(table: pd.DataFrame, classes: str = "") -> str:
    html = table.to_html(
        index=False, na_rep="", float_format="{:.3f}".format, border=0, classes=classes
    )
    return " ".join(line.strip() for line in html.splitlines())


def _folded(summary: str, html: str) -> str:
    return f"<details><summary>{summary}</summary>{html}</details>"
