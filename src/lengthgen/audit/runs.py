"""From each row of runs.csv back to its record, settings, evaluation and weights."""

from pathlib import Path
from typing import Any

import pandas as pd

from lengthgen.analysis.schemas import TRIAL, Tables
from lengthgen.audit.checks import Findings
from lengthgen.errors import LengthgenError
from lengthgen.files import read_record, sha256
from lengthgen.spec import keys
from lengthgen.spec.config import EXPERIMENTS
from lengthgen.spec.steps import published_record
from lengthgen.spec.study import read_experiments
from lengthgen.spec.trials import RUN_RECORD, RUNS, weights_path
from lengthgen.tasks import FAMILIES, Task

Row = dict[Any, Any]
# In another precision or on another device, a near tie may fall the other way.
ROUNDING_SHARE = 0.1


def check_runs(folder: Path, tables: Tables, findings: Findings) -> None:
    rows_of = dict(iter(tables["accuracy"].groupby(TRIAL)))
    own_tasks = read_experiments().tasks if EXPERIMENTS.exists() else {}
    older = set()
    for row in tables["runs"].to_dict("records"):
        with findings.collecting():
            record, run_folder = _record(folder, row)
            findings.count("run records")
            tasks = _tasks(record, own_tasks)
            pretrained = "name" in record["settings"]["training"]["model"]
            current = bool(tasks) and keys.training_code(tasks, pretrained) == record["code"]
            if not current:
                older.add(record["made_by"]["commit"])
            if run_folder:
                result = _evaluation(run_folder, row, rows_of[row["experiment"], row["seed"]])
                if _weights_are_present(run_folder, record) and current and result:
                    findings.count(
                        "decoded examples", _decode(run_folder, row, record, tasks, result)
                    )
    if older:
        commits = ", ".join(sorted(older))
        findings.notes.append(
            f"some runs were made by older code (commit {commits}), and are whole"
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
    found = keys.key(settings, record["code"]), settings["seed"], record["made_by"]["commit"]
    if found != (row["run"], row["seed"], row["commit"]):
        raise LengthgenError(
            f"{path}: its settings or commit are not {row['experiment']} seed {row['seed']}'s"
        )
    return record, own.parent if own.exists() and sha256(own) == row["run_sha256"] else None


def _tasks(record: dict[str, Any], own: dict[str, str]) -> list[Task]:
    """None at all, if one of them is a user's whose file is not here."""
    group = record["settings"]["group"]
    if any(member["task"] not in FAMILIES | own for member in group):
        return []
    return [Task.named(member["task"], member["grid"], own) for member in group]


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


def _decode(
    run_folder: Path, row: Row, record: dict[str, Any], tasks: list[Task], result: list[list]
) -> int:
    """Decode the first test examples at and past the training limit, and return how many."""
    from lengthgen.evaluation.scoring import greedy_matches  # imports torch
    from lengthgen.evaluation.test_sets import draw_test_examples
    from lengthgen.model.device import best_device, device_name, precision
    from lengthgen.runs.store import load_weights

    model = load_weights(run_folder, device=(device := best_device()))
    limit = record["settings"]["group"][0]["limit"]
    places = {task.name: place for place, task in enumerate(tasks)}
    total = differing = 0
    for step, task, length, count, _, outcomes in result:
        lengths = (limit,) if places[task] else (limit, limit + 1, row["horizon"])
        if step == row["steps"] and length in lengths:
            examples = draw_test_examples(tasks[places[task]], length, count)[: len(outcomes)]
            decoded = greedy_matches(model, examples, places[task])
            total += len(outcomes)
            differing += sum(
                int(stored) != found for stored, found in zip(outcomes, decoded, strict=True)
            )
    here = device_name(device), str(precision(device, model.shape.width)).removeprefix("torch.")
    exact = here == (row["device"], row["precision"]) == ("cpu", "float32")
    if differing > (0 if exact else ROUNDING_SHARE * total):
        raise LengthgenError(
            f"{run_folder / row['evaluation']}: greedy decoding gives another outcome "
            f"for {differing} of {total} examples"
        )
    return total
