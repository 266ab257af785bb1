"""From the runs' evaluations to tables, and from a scale's folder back to tables."""

from collections import defaultdict
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from lengthgen.analysis import measures
from lengthgen.analysis.schemas import (
    ALL_TASKS,
    ERROR_COLUMNS,
    SWEPT,
    TRIAL,
    Tables,
    check_complete,
    from_rows,
    read_table,
    validated,
    write_table,
)
from lengthgen.config.entries import PAPER_GAPS
from lengthgen.errors import LengthgenError
from lengthgen.store.files import read_record
from lengthgen.store.outputs import (
    RESULT_TABLES,
    SETUP_TABLES,
    published_record,
    stored_tables,
    table_path,
)
from lengthgen.store.pins import PINS
from lengthgen.store.trials import RUN_RECORD, Trial, is_evaluated, loss_steps, read_evaluation

Rows = dict[str, list]


def collect(trials: list[Trial], with_patterns: Container[str]) -> Tables:
    check_pooled(read_record(trial.folder / RUN_RECORD) for trial in trials)
    rows: Rows = defaultdict(list)
    for trial in trials:
        _add_accuracy(rows, trial)
        if trial.experiment.circuits:
            _add_circuits(rows, trial, trial.experiment.name in with_patterns)
    tables = {name: from_rows(name, rows[name]) for name in RESULT_TABLES}
    check_complete(tables, "the evaluations")
    scores = measures.scores(tables["accuracy"], tables["runs"])
    return tables | {"scores": scores, "paper_gaps": _paper_gaps()}


def check_pooled(records: Iterable[dict[str, Any]]) -> None:
    """A Hub model's branch may move, which no key shows."""
    commits: dict[tuple[str, str], str] = {}
    for record in (record for record in records if "hub_commit" in record):
        model, commit = record["settings"]["training"]["model"], record["hub_commit"]
        if (first := commits.setdefault((model["name"], model["revision"]), commit)) != commit:
            raise LengthgenError(
                f"run {record['key']} started from commit {commit} of {model['name']}, and others "
                f"from {first}; put one in {PINS}, and train the other runs again"
            )


def _paper_gaps() -> pd.DataFrame:
    if not PAPER_GAPS.exists():
        return from_rows("paper_gaps", [])
    try:
        wide = pd.read_csv(PAPER_GAPS, skipinitialspace=True).rename(columns=str.strip)
        wide = wide.dropna(how="all").dropna(how="all", axis="columns")
        tall = wide.melt("main_length", var_name="aux_length", value_name="gap")
    except (ValueError, KeyError) as error:
        raise LengthgenError(
            f"{PAPER_GAPS}: must be UTF-8, with commas and a column main_length: {error!r}"
        ) from None
    return validated("paper_gaps", tall, PAPER_GAPS)


def write_tables(folder: Path, tables: Tables, trials: Iterable[Trial] = ()) -> None:
    """With a column for each setting that these trials sweep."""
    swept = {t.experiment.name: dict(t.experiment.swept) for t in trials if t.experiment.swept}
    for name, table in tables.items():
        write_table(folder / table_path(name), table, pd.DataFrame(swept).T if swept else None)


def read_swept(folder: Path) -> pd.DataFrame:
    """Each experiment's swept settings, as text."""
    if not (path := folder / table_path("runs")).exists():
        return pd.DataFrame()
    runs = pd.read_csv(path, dtype=str, keep_default_na=False).drop_duplicates("experiment")
    return runs.set_index("experiment").filter(like=SWEPT)


def holds_results(folder: Path) -> bool:
    return bool(_table_folders(folder))


def _table_folders(folder: Path) -> list[Path]:
    """Format 1 kept the fine-tuning runs apart, and Figure 1's a second time."""
    tables = folder / "tables"
    parts = (
        [tables]
        if (folder / "provenance/tables.json").exists()
        else [tables, tables / "pretrained"]
    )
    found = [part for part in parts if (part / "runs.csv").exists()]
    return found or [part for part in [tables / "headline"] if (part / "runs.csv").exists()]


def read_results(folder: Path) -> Tables:
    """The validated tables of every run in a scale's folder."""
    if not (parts := _table_folders(folder)):
        raise LengthgenError(f"{folder} holds no tables")
    tables = {}
    for name in RESULT_TABLES:
        paths = [part / f"{name}.csv" for part in parts]
        needed = folder / table_path(name) if name != "loss" else None  # format 1 has none
        pieces = [read_table(path) for path in paths if path.exists() or path == needed]
        tables[name] = pd.concat(pieces, ignore_index=True) if pieces else from_rows(name, [])
    check_complete(tables, folder / table_path("accuracy"))
    if tables["loss"].empty and "loss" not in stored_tables(folder):
        tables["loss"] = _recorded_losses(folder, tables["runs"])
    return tables


def _recorded_losses(folder: Path, runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for name, seed, digest in runs[[*TRIAL, "run_sha256"]].itertuples(index=False):
        rows += loss_rows((name, seed), read_record(published_record(folder, digest)))
    return from_rows("loss", rows)


def read_setup(folder: Path) -> Tables:
    paths = {name: folder / table_path(name) for name in SETUP_TABLES}
    return {name: read_table(path) for name, path in paths.items() if path.exists()}


def read_verdicts(folder: Path) -> Tables:
    """The tables `claims` and `effects` of a scale's folder, and the `runs` that they rest on."""
    tables = {name: read_table(folder / f"{name}.csv") for name in ("claims", "effects")}
    return tables | {"runs": pd.concat(read_table(p / "runs.csv") for p in _table_folders(folder))}


def _add_accuracy(rows: Rows, trial: Trial) -> None:
    experiment, training = trial.experiment, trial.run.training
    run, result = read_record(trial.folder / RUN_RECORD), read_evaluation(trial.accuracy_path)
    name, pretrained = [experiment.name, trial.seed], experiment.pretrained
    members = {member.task.name: member for member in experiment.group}
    measured = read_evaluation(trial.errors_path)["rows"] if is_evaluated(trial.errors_path) else []
    errors = {(training.steps, task, length): values for task, length, *values in measured}
    for step, task, length, n, correct, _ in sorted(result["rows"], key=lambda row: row[0]):
        member = members[task]
        cell = [
            step,
            task,
            "main" if member is experiment.group[0] else "aux",
            member.limit,
            length,
        ]
        why = errors.get((step, task, length), [None] * len(ERROR_COLUMNS))
        rows["accuracy"].append([*name, *cell, n, correct, correct / n, member.shortest, *why])
    rows["loss"] += loss_rows(trial.name, run)
    rows["mistakes"] += [[*name, *mistake.values()] for mistake in result["mistakes"]]
    model = f"{run['shape']['width']} wide, {run['shape']['layers']} layers"
    rows["runs"].append(
        {
            "experiment": experiment.name,
            "seed": trial.seed,
            "tasks": " ".join(members),
            "alone": experiment.alone,
            "label": experiment.label,
            "model": Path(pretrained.name).name if pretrained else model,
            "positions": run["shape"]["positions"],
            "steps": training.steps,
            "checkpoints": len(training.checkpoint_steps) + bool(pretrained),  # and zero-shot
            "horizon": experiment.horizon,
            "test_to": experiment.test_to,
            "run": trial.key,
            "run_sha256": result["run"],
            "settings": trial.settings_key,
            "evaluation": trial.accuracy_path.name,
            "commit": run["made_by"]["commit"],
            **{key: run[key] for key in ("parameters", "device", "precision", "seconds")},
        }
    )


def loss_rows(trial: tuple[str, int], record: dict[str, Any]) -> list[list]:
    """Runs of format 1 recorded only the loss of all their tasks together."""
    steps = loss_steps(record["settings"]["training"]["steps"])
    return [
        [*trial, step, task, loss]
        for task, losses in (record.get("task_loss", {}) | {ALL_TASKS: record["loss"]}).items()
        for step, loss in zip(steps, losses, strict=True)
        if loss is not None
    ]


def _add_circuits(rows: Rows, trial: Trial, with_patterns: bool) -> None:
    result, name = read_evaluation(trial.circuits_path), [trial.experiment.name, trial.seed]
    for table in ("ablation", "attention"):
        rows[table] += [name + row for row in result[table]]
    for pattern in result["patterns"] if with_patterns else ():
        head = [*name, pattern["task"], pattern["layer"], pattern["head"]]
        rows["patterns"] += [
            [*head, query, key, pattern["symbols"][key], weight]
            for query, weights in enumerate(pattern["weights"])
            for key, weight in enumerate(weights[: query + 1])
        ]
