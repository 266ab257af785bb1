"""The jobs past evaluation: write a step's files, then the record that vouches for them."""

import json

from lengthgen.analysis.measures import final
from lengthgen.analysis.schemas import Tables, write_table
from lengthgen.analysis.tables import collect, read_tables, write_tables
from lengthgen.errors import LengthgenError
from lengthgen.files import atomically
from lengthgen.spec.steps import Part, claims_step, judged_parts
from lengthgen.spec.study import Study


def make_tables(part: Part) -> None:
    if part.name == "setup":
        from lengthgen.analysis.setup import describe  # imports Numba

        tables = describe(part.study)
    else:
        tables = collect(part, part.trials)
    save_tables(part, tables)


def save_tables(part: Part, tables: Tables) -> None:
    write_tables(part.study.folder, part.name, tables)
    part.tables.record("pandas", "pandera")


def make_figures(part: Part) -> None:
    from lengthgen.figures import draw_figure  # imports seaborn

    tables, evidence = _current_tables(part), part.study.scale.evidence
    for name, spec in part.figures.items():
        draw_figure(part.study.folder, name, spec, tables, evidence)
    specs = {name: spec.model_dump() for name, spec in part.figures.items()}
    part.drawing.record("matplotlib", "seaborn", figures=specs, evidence=evidence)


def make_claims(study: Study, parts: dict[str, Part]) -> None:
    from lengthgen.analysis.claims import judge  # imports SciPy

    tables, step = _current_tables(*judged_parts(parts)), claims_step(study, parts)
    claims_path, metrics_path = step.outputs
    write_table(claims_path, judge(tables, study.claims))
    means = final(tables["scores"]).groupby("experiment")[["transfer", "gap"]].mean().round(4)
    metrics = {measure: values.dropna().to_dict() for measure, values in means.items()}
    with atomically(metrics_path) as draft:
        draft.write_text(json.dumps(metrics, indent=1) + "\n", newline="\n")
    step.record("scipy", claims={kind: claim.model_dump() for kind, claim in study.claims.items()})


def _current_tables(*parts: Part) -> Tables:
    for part in parts:
        if not part.tables.is_current():
            raise LengthgenError(f"the {part.name} tables are out of date; run the workflow again")
    return read_tables(parts[0].study.folder, *(part.name for part in parts))
