"""Make an output: write its files, then the record that vouches for them."""

import json

from lengthgen.analysis import wording
from lengthgen.analysis.claims import RULES_VERSION
from lengthgen.analysis.measures import final
from lengthgen.analysis.schemas import Tables, write_csv, write_table
from lengthgen.analysis.setup import describe
from lengthgen.analysis.tables import collect, read_results, read_setup, read_verdicts, write_tables
from lengthgen.config.figures import SETUP_FIGURES
from lengthgen.store.files import write_text
from lengthgen.store.outputs import remove_others, stored_tables, table_path
from lengthgen.workflow.contents import Contents


def make_setup(contents: Contents) -> None:
    key, study = contents.setup.key(), contents.study
    tables = describe(study.experiments, study.scale.recipes, contents.with_mazes)
    write_tables(contents.folder, tables)
    contents.setup.record(key, "pandas", "pandera")


def make_tables(contents: Contents, tables: Tables | None = None) -> None:
    """From the runs, unless they are given."""
    key = contents.tables.key()
    tables = tables or collect(contents.trials, contents.with_patterns)
    stored = stored_tables(contents.folder)
    for name in tables.keys() - stored:
        (contents.folder / table_path(name)).unlink(missing_ok=True)
    write_tables(contents.folder, {name: tables[name] for name in stored}, contents.trials)
    contents.tables.record(key, "pandas", "pandera")
    remove_others(contents.folder, contents.outputs)


def make_figure(contents: Contents, name: str, tables: Tables | None = None) -> None:
    """From tables of its own runs alone, so that it waits for no other."""
    from lengthgen.figures import draw_figure  # imports seaborn

    output, spec = contents.figures[name], contents.study.figures[name]
    key, trials = output.key(), contents.shown_in(spec)
    if spec.kind in SETUP_FIGURES:
        tables = read_setup(contents.folder)
    tables = tables or collect(trials, spec.experiments if spec.kind == "patterns" else ())
    draw_figure(contents.folder, name, spec, tables, contents.study.scale.evidence)
    drawn = tables["runs"].query("experiment in @spec.shown") if trials else None
    runs = [] if drawn is None else drawn[["experiment", "seed", "run"]].to_numpy().tolist()
    notes = {"figure": spec.model_dump(), "runs": runs, "rules": RULES_VERSION}
    output.record(key, "matplotlib", "seaborn", **notes)


def make_verdicts(contents: Contents) -> None:
    from lengthgen.analysis.verdicts import judge  # imports SciPy
    from lengthgen.figures.verdicts import draw_verdicts

    folder, study, key = contents.folder, contents.study, contents.verdicts.key()
    tables = read_results(folder)
    judged = judge(tables, contents.claims)
    for name, table in judged.items():
        write_table(folder / f"{name}.csv", table)
    scales = {f"{study.options.scale}{', this study' * contents.from_runs}": judged | tables}
    scales |= {f"{name}, published": read_verdicts(path) for name, path in contents.beside.items()}
    draw_verdicts(scales, folder / "verdicts.png", study.scale.evidence)
    write_text(folder / "verdicts.txt", wording.summary(judged))

    # For `dvc plots` and `dvc metrics`.
    main = final(tables["accuracy"]).query("role == 'main'")
    curves = main.pivot_table("accuracy", "length", "experiment").reset_index()
    write_csv(folder / "curves.csv", curves)
    tall = main.groupby(["task", "experiment", "length"], sort=False)["accuracy"].mean()
    write_csv(folder / "dvc_curves.csv", tall.reset_index())
    means = final(tables["scores"]).groupby("experiment")[["transfer", "gap"]].mean().round(4)
    metrics = {measure: values.dropna().to_dict() for measure, values in means.items()}
    write_text(folder / "metrics.json", json.dumps(metrics, indent=1) + "\n")
    claims = [claim.model_dump() for claim in contents.claims]
    contents.verdicts.record(key, "scipy", claims=claims, rules=RULES_VERSION)


def make_report(contents: Contents) -> None:
    from lengthgen.report.page import report_page

    folder, key = contents.folder, contents.report.key()
    tables = read_results(folder) | read_verdicts(folder)
    write_text(folder / "report.html", report_page(contents.study, list(contents.figures), tables))
    contents.report.record(key)
    remove_others(folder, contents.outputs)
