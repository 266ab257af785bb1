"""One page that opens offline: the verdicts, then each figure with what we and the paper found."""

import re
from base64 import b64encode
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from lengthgen.analysis import wording
from lengthgen.analysis.claims import KINDS
from lengthgen.analysis.measures import of
from lengthgen.analysis.schemas import Tables
from lengthgen.config.entries import Recipe
from lengthgen.config.figures import SETUP_FIGURES
from lengthgen.store.outputs import figure_paths
from lengthgen.study import Study

MISTAKES_SHOWN = 4
STYLE = """
.lengthgen {max-width: 64em; margin: 1em auto; font: 15px/1.5 system-ui, sans-serif; color: #222}
.lengthgen h1 {font-size: 1.7em; font-weight: 700}
.lengthgen h2 {font-size: 1.25em; font-weight: 700; margin: 1.8em 0 0.4em}
.lengthgen p {margin: 0.5em 0}
.lengthgen img {max-width: 100%}
.lengthgen h2 + img {width: 50em}
.lengthgen nav ul {columns: 22em; list-style: none; padding: 0}
.lengthgen td.kind {padding-top: 0.8em}
.lengthgen table {border-collapse: collapse; font-size: 0.88em; margin: 0.5em 0}
.lengthgen td, .lengthgen th {padding: 0.1em 0.7em; border-bottom: 1px solid #ddd; text-align: left}
.lengthgen .mistakes td {font-family: monospace; overflow-wrap: anywhere}
.lengthgen a, .lengthgen summary {color: #0072B2; cursor: pointer}
"""
REPLICATION = "A replication of Cai et al. (2025), <i>Extrapolation by Association</i>. "
INTRODUCTION = (
    "A transformer is "
    "trained on a <b>main task</b> with short inputs, either alone or jointly with an <b>auxiliary "
    "task</b> with long ones. The <b>transfer score T</b> is the main task's accuracy on the "
    "lengths that only the auxiliary task was trained on."
)


def report_page(study: Study, figures: list[str], tables: Tables) -> str:
    title = f"Length generalization transfer, at the {escape(study.options.scale)} scale"
    warning = "<p><b>No evidence: this scale only tests the workflow.</b></p>"
    claims = wording.table(tables)
    sections = {"claims": "The claims, in numbers"} | {
        name: _title(study, name) for name in figures
    }
    links = "".join(f"<li><a href='#{name}'>{text}</a></li>" for name, text in sections.items())
    parts = [
        f"<style>{' '.join(STYLE.split())}</style><div class='lengthgen'><h1>{title}</h1>",
        f"<p>{REPLICATION if study.paper else ''}{INTRODUCTION}</p>",
        "" if study.scale.evidence else warning,
        _picture(study.folder / "verdicts.png", "Verdicts on the claims"),
        f"<h2 id='contents'>Contents</h2><nav><ul>{links}</ul></nav>",
        f"<h2 id='claims'>{sections['claims']}</h2>",
        *_claims(figures, claims),
        *(f"<p>Not counted: {escape(why)}.</p>" for why in wording.caveats(tables["claims"])),
        *(piece for name in figures for piece in _figure(study, name, tables, claims)),
        "</div>",
    ]
    head = (
        "<!doctype html><html lang='en'><head><meta charset='utf-8'>"
        f"<meta name='viewport' content='width=device-width'><title>{title}</title></head>"
    )
    return f"{head}<body>{''.join(parts)}</body></html>\n"


def _number(name: str) -> str:
    return re.sub(r"^fig0*(\d+)$", r"Figure \1", name)


def _title(study: Study, name: str) -> str:
    title = escape(study.figures[name].title)
    return title if _number(name) == name else f"{_number(name)}. {title}"


def _picture(path: Path, description: str) -> str:
    encoded = b64encode(path.read_bytes()).decode()
    return f"<img alt='{escape(description)}' src='data:image/png;base64,{encoded}'>"


def _claims(figures: list[str], claims: pd.DataFrame) -> Iterator[str]:
    if claims.empty:
        yield "<p>No claim has its runs yet.</p>"
        return
    columns = [name for name in claims if name not in wording.NOT_SHOWN]
    yield f"<table><tr>{''.join(f'<th>{name}</th>' for name in columns)}<th>shown in</th></tr>"
    for kind, rows in claims.groupby("kind", sort=False):
        about = f"{KINDS[str(kind)].statement}</b><br><small>{escape(KINDS[str(kind)].effect)}"
        margins = ", ".join(f"{margin:g}" for margin in rows["margin"].unique())
        margin = f"Margin: {margins}.</small>"
        yield f"<tr><td class='kind' colspan='{len(columns) + 1}'><b>{about}. {margin}</td></tr>"
        for row in rows.to_dict("records"):
            cells = "".join(f"<td>{escape(row[name])}</td>" for name in columns)
            link = f"<a href='#{row['figure']}'>{_number(row['figure'])}</a>"
            shown_in = link if row["figure"] in figures else ""
            yield f"<tr title='{escape(row['claim'])}'>{cells}<td>{shown_in}</td></tr>"
    yield "</table>"


def _figure(study: Study, name: str, tables: Tables, claims: pd.DataFrame) -> Iterator[str]:
    spec = study.figures[name]
    _, png, csv = (study.folder / path for path in figure_paths(name))
    yield f"<h2 id='{name}'>{_title(study, name)}</h2>{_picture(png, spec.title)}"
    if spec.paper:
        yield f"<p><b>The paper found:</b> {escape(spec.paper)}</p>"
    findings = [
        f"<li>{KINDS[row['kind']].statement}, for {escape(row['tasks'])}: <b>{row['verdict']}</b>"
        f"{', with an effect of ' + row['effect'] if row['effect'] else ''}.</li>"
        for row in claims.to_dict("records")
        if row["figure"] == name
    ]
    if findings:
        yield f"<p><b>We found:</b></p><ul>{''.join(findings)}</ul>"
    data = f"data:text/csv;base64,{b64encode(csv.read_bytes()).decode()}"
    yield f"<p><a download='{name}.csv' href='{data}'>The plotted data</a> &middot; "
    yield "<a href='#contents'>Contents</a></p>"
    if spec.kind not in SETUP_FIGURES and len(differences := _differences(study, spec.experiments)):
        yield _folded("How these runs differ from the paper scale", _table(differences))
    mistakes = of(tables["mistakes"], spec.experiments).groupby("experiment").head(1)
    if len(mistakes) and spec.kind in ("idea", "curves"):
        named = [f"{spec.subjects[name]} ({name})" for name in mistakes["experiment"]]
        shown = _table(mistakes.assign(experiment=named).head(MISTAKES_SHOWN), "mistakes")
        yield _folded("The main task's first mistakes past its training length", shown)


def _differences(study: Study, experiments: tuple[str, ...]) -> pd.DataFrame:
    rows, papers = [], study.paper.recipes if study.paper else {}
    used = {e.recipe: e for e in map(study.experiments.__getitem__, reversed(experiments))}
    for recipe, experiment in used.items():
        if recipe in papers and experiment.settings:
            ours, theirs = _flat(experiment.settings), _flat(papers[recipe])
            changed = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
            rows += [[recipe, key, ours.get(key, ""), theirs.get(key, "")] for key in changed]
    return pd.DataFrame(rows, columns=["recipe", "setting", "here", "paper scale"])


def _flat(recipe: Recipe) -> dict[str, str]:
    settings: Any = recipe.model_dump(exclude_none=True, exclude={"pretraining", "test"})
    return {str(key): str(value) for key, value in pd.json_normalize(settings).iloc[0].items()}


def _table(table: pd.DataFrame, classes: str = "") -> str:
    html = table.to_html(
        index=False, na_rep="", float_format="{:.3f}".format, border=0, classes=classes
    )
    return " ".join(line.strip() for line in html.splitlines())


def _folded(summary: str, html: str) -> str:
    return f"<details><summary>{summary}</summary>{html}</details>"
