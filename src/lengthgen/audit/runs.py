"""From each row of runs.csv back to its record, settings, evaluation and weights."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from lengthgen.analysis.schemas import TRIAL, Tables, as_csv
from lengthgen.analysis.tables import check_pooled, loss_rows
from lengthgen.audit.checks import Findings
from lengthgen.config.experiments import own_tasks
from lengthgen.config.settings import Member
from lengthgen.errors import LengthgenError
from lengthgen.store import keys
from lengthgen.store.files import read_record, sha256
from lengthgen.store.ledger import key
from lengthgen.store.outputs import published_record
from lengthgen.store.trials import RUN_RECORD, RUNS, circuits_name, errors_name, weights_path
from lengthgen.study import read_experiments
from lengthgen.tasks import FAMILIES, Task

Row = dict[Any, Any]


def check_runs(folder: Path, tables: Tables, findings: Findings) -> None:
    rows_of = dict(iter(tables["accuracy"].groupby(TRIAL)))
    losses = dict(iter(tables["loss"].groupby(TRIAL)))
    own: dict[str, Task] = {}
    with suppress(LengthgenError):  # outside a study, or without the tasks' files
        own = own_tasks(read_experiments())
    older, records, made_as = set(), [], dict[str, tuple]()
    for number, row in enumerate(tables["runs"].to_dict("records"), 1):
        with findings.collecting():
            record, run_folder = _record(folder, row)
            records.append(record)
            _check_losses(record, row, losses)
            findings.count("run records")
            how = record["settings"] | {"seed": None}, record["code"], row["evaluation"]
            if made_as.setdefault(row["experiment"], how) != how:
                raise LengthgenError(
                    f"{folder}: the seeds of {row['experiment']} differ in their settings or code"
                )
            group = _group(record, own)
            tasks, pretrained = [m.task for m in group], "name" in how[0]["training"]["model"]
            current = bool(group) and keys.training_code(tasks, pretrained) == record["code"]
            if not current:
                older.add(record["made_by"]["commit"])
            if run_folder:
                result = _evaluation(run_folder, row, rows_of[row["experiment"], row["seed"]])
                _check_circuits(run_folder, row, tables)
                _check_errors(run_folder, row, rows_of[row["experiment"], row["seed"]])
                if _weights_are_present(run_folder, record) and current and result:
                    place = f"{number} of {len(tables['runs'])}"
                    print(f"{row['experiment']} seed {row['seed']}: scoring, {place}", flush=True)
                    _recount(run_folder, row, group, result, findings)
    with findings.collecting():
        check_pooled(records)
    if older:
        commits = ", ".join(sorted(older))
        findings.notes.append(
            f"some runs were made by other code (commit {commits}), and are whole"
        )


def _record(folder: Path, row: Row) -> tuple[dict[str, Any], Path | None]:
    """The run's record, and its folder where this machine has the very same run."""
    copy = published_record(folder, row["run_sha256"])
    is_published = copy.parent.exists()
    runs = RUNS if is_published else folder.resolve().parent / RUNS.name
    own = runs / row["run"] / RUN_RECORD
    path = copy if is_published else own
    record = read_record(path)
    if sha256(path) != row["run_sha256"]:
        raise LengthgenError(f"{path}: is not the record that runs.csv was made from")
    settings = record["settings"]
    found = key(settings, record["code"]), settings["seed"], record["made_by"]["commit"]
    if found != (row["run"], row["seed"], row["commit"]):
        raise LengthgenError(
            f"{path}: its settings or commit are not {row['experiment']} seed {row['seed']}'s"
        )
    return record, own.parent if own.exists() and sha256(own) == row["run_sha256"] else None


def _group(record: dict[str, Any], own: dict[str, Task]) -> tuple[Member, ...]:
    """None of it, if one task is a user's whose file is not here."""
    group = record["settings"]["group"]
    if any(member["task"] not in {*FAMILIES, *own} for member in group):
        return ()
    return tuple(
        Member(task=Task.named(m["task"], m["grid"], own), limit=m["limit"]) for m in group
    )


def _check_circuits(run_folder: Path, row: Row, tables: Tables) -> None:
    """The tables' rows must be those of one of the run's circuit evaluations."""
    stored = [read_record(path) for path in run_folder.glob("circuits-*.json")]
    for name in ("ablation", "attention"):
        own = (tables[name][TRIAL] == [row["experiment"], row["seed"]]).all(axis=1)
        rows = tables[name][own].drop(columns=TRIAL).to_numpy().tolist()
        if rows and stored and rows not in [circuits[name] for circuits in stored]:
            raise LengthgenError(f"{run_folder}: its circuits differ from {name}.csv's rows")


def _check_losses(record: dict[str, Any], row: Row, losses: dict[Any, pd.DataFrame]) -> None:
    name = row["experiment"], row["seed"]
    if losses and (
        name not in losses or losses[name].to_numpy().tolist() != loss_rows(name, record)
    ):
        raise LengthgenError(f"run {row['run']}: its losses differ from loss.csv's rows")


def _check_errors(run_folder: Path, row: Row, table: pd.DataFrame) -> None:
    tabled = table.dropna(subset="token_accuracy")
    if len(tabled) and (path := run_folder / errors_name(row["evaluation"])).exists():
        result = read_record(path)
        if as_csv(tabled[result["columns"]]) != as_csv(
            pd.DataFrame(result["rows"], columns=result["columns"])
        ):
            raise LengthgenError(f"{path}: differs from accuracy.csv's rows")


def _evaluation(run_folder: Path, row: Row, table: pd.DataFrame) -> list[list]:
    if not (path := run_folder / row["evaluation"]).exists():
        return []
    result = read_record(path)
    if result["run"] != row["run_sha256"]:
        raise LengthgenError(f"{path}: was made from another run")
    tabled = table[result["columns"][:-1]].to_numpy().tolist()
    if sorted(tabled) != sorted(cells[:-1] for cells in result["rows"]):
        raise LengthgenError(
            f"{path}: differs from accuracy.csv's rows of {row['experiment']} seed {row['seed']}"
        )
    return result["rows"]


def _weights_are_present(run_folder: Path, record: dict[str, Any]) -> bool:
    paths = {weights_path(run_folder, step): digest for step, digest in record["weights"].items()}
    for path, digest in paths.items():
        if path.exists() and sha256(path) != digest:
            raise LengthgenError(f"{path}: is not the file that this run wrote")
    return all(map(Path.exists, paths))


def _recount(
    run_folder: Path, row: Row, group: tuple[Member, ...], rows: list[list], findings: Findings
) -> None:
    from lengthgen.audit.weights import Recount  # imports torch

    recount = Recount(run_folder, group, row)
    findings.count("examples scored again", recount.accuracy(rows, run_folder / row["evaluation"]))
    for path in run_folder.glob("circuits-*.json"):
        circuits = read_record(path)
        if path.name == circuits_name(circuits.get("examples", 0)):
            recount.circuits(circuits, path)
