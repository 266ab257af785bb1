"""The jobs past evaluation: write a step's files, then the record that vouches for them."""

import json

from lengthgen.analysis import wording
from lengthgen.analysis.claims import RULES_VERSION, claims_of
from lengthgen.analysis.measures import final
from lengthgen.analysis.schemas import Tables, write_csv, write_table
from lengthgen.analysis.tables import collect, read_tables, read_verdicts, write_tables
from lengthgen.errors import LengthgenError
from lengthgen.files import atomically
from lengthgen.spec.steps import Part, claims_step, judged_parts, report_step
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

    tables, evidence = checked_tables(part), part.study.scale.evidence
    for name, spec in part.figures.items():
        draw_figure(part.study.folder, name, spec, tables, evidence)
    specs = {name: spec.model_dump() for name, spec in part.figures.items()}
    part.drawing.record("matplotlib", "seaborn", figures=specs, rules=RULES_VERSION)


def make_claims(study: Study, parts: dict[str, Part]) -> None:
    from lengthgen.analysis.verdicts import judge  # imports SciPy
    from lengthgen.figures.verdicts import draw_verdicts

    tables, step = checked_tables(*judged_parts(parts)), claims_step(study, parts)
    claims_path, metrics_path, curves_path, effects_path, picture_path, text_path = step.outputs
    judged = judge(tables, claims := claims_of(study))
    write_table(claims_path, judged["claims"])
    write_table(effects_path, judged["effects"])
    scales = {f"{study.options.scale}{', this study' * study.live}": judged | tables}
    scales |= {f"{name}, published": read_verdicts(path) for name, path in study.others.items()}
    draw_verdicts(scales, picture_path, study.scale.evidence)
    with atomically(text_path) as draft:
        draft.write_bytes(wording.summary(judged).encode())

    # For `dvc plots` and `dvc metrics`.
    main = final(tables["accuracy"]).query("role == 'main'")
    write_csv(curves_path, main.pivot_table("accuracy", "length", "experiment").reset_index())
    means = final(tables["scores"]).groupby("experiment")[["transfer", "gap"]].mean().round(4)
    metrics = {measure: values.dropna().to_dict() for measure, values in means.items()}
    with atomically(metrics_path) as draft:
        draft.write_text(json.dumps(metrics, indent=1) + "\n", newline="\n")
    step.record("scipy", claims=[claim.model_dump() for claim in claims], rules=RULES_VERSION)


def make_report(study: Study, parts: dict[str, Part]) -> None:
    from lengthgen.report import report_page

    step = report_step(study, parts)
    figures = [name for name in study.figures if any(name in p.figures for p in parts.values())]
    tables = checked_tables(*judged_parts(parts))
    tables |= read_verdicts(study.folder)
    with atomically(step.outputs[0]) as draft:
        draft.write_bytes(report_page(study, figures, tables).encode())
    step.record()


def checked_tables(*parts: Part) -> Tables:
    for part in parts:
        if not (part.tables.is_current() if part.study.live else part.tables.is_intact()):
            raise LengthgenError(
                f"{part.study.folder}: the {part.name} tables were edited or are out of date"
            )
    return read_tables(parts[0].study.folder, *(part.name for part in parts))
