"""From the runs' evaluations to tables, and from a scale's folder back to tables."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from lengthgen.analysis import measures
from lengthgen.analysis.schemas import (
    Tables,
    check_complete,
    from_rows,
    read_table,
    validated,
    write_table,
)
from lengthgen.errors import LengthgenError
from lengthgen.files import read_record, sha256
from lengthgen.spec.steps import PAPER_GAPS, RUN_PARTS, TABLES, Part, table_path
from lengthgen.spec.trials import RUN_RECORD, Trial

Rows = dict[str, list]


def collect(part: Part, trials: Iterable[Trial]) -> Tables:
    """A part's tables, for these of its trials."""
    rows: Rows = defaultdict(list)
    for trial in trials:
        _add_accuracy(rows, trial)
        if trial.circuits_path in part.evaluations(trial):
            _add_circuits(rows, trial, trial.experiment.name in part.showing_patterns)
    tables = {name: from_rows(name, rows[name]) for name in TABLES[part.name]}
    tables["scores"] = measures.scores(tables["accuracy"], tables["runs"])
    if "paper_gaps" in tables:
        wide = pd.read_csv(PAPER_GAPS)
        tall = wide.melt("main_length", var_name="aux_length", value_name="gap")
        tables["paper_gaps"] = validated("paper_gaps", tall, PAPER_GAPS)
    return tables


def write_tables(folder: Path, part: str, tables: Tables) -> None:
    if "runs" in tables:
        check_complete(tables, folder / table_path(part, "accuracy"))
    for name in TABLES[part]:
        write_table(folder / table_path(part, name), tables[name])


def parts_in(folder: Path) -> list[str]:
    """The parts that a scale's folder has any table of."""
    return [
        p for p, names in TABLES.items() if any((folder / table_path(p, n)).exists() for n in names)
    ]


def read_results(folder: Path) -> Tables:
    """The tables of every run in a scale's folder, whether trained from scratch or fine-tuned."""
    return read_tables(folder, *(part for part in parts_in(folder) if part in RUN_PARTS))


def read_verdicts(folder: Path) -> Tables:
    """The tables `claims` and `effects` of a scale's folder, and the `runs` that they rest on."""
    tables = {name: read_table(folder / f"{name}.csv") for name in ("claims", "effects")}
    listings = [folder / table_path(part, "runs") for part in RUN_PARTS]
    return tables | {"runs": pd.concat(read_table(path) for path in listings if path.exists())}


def read_tables(folder: Path, *parts: str) -> Tables:
    """The validated tables of a scale's folder. Several parts' rows are put together."""
    found = defaultdict(list)
    for part in parts:
        tables = {name: read_table(folder / table_path(part, name)) for name in TABLES[part]}
        if "runs" in tables:
            check_complete(tables, folder / table_path(part, "accuracy"))
        for name, table in tables.items():
            found[name].append(table)
    return {name: pd.concat(pieces, ignore_index=True) for name, pieces in found.items()}


def _evaluation(trial: Trial, path: Path) -> dict[str, Any]:
    record = read_record(path)
    if record["run"] != sha256(trial.folder / RUN_RECORD):
        raise LengthgenError(f"{path} was made from other weights; delete it to evaluate again")
    return record


def _add_accuracy(rows: Rows, trial: Trial) -> None:
    experiment, training = trial.experiment, trial.run.training
    run, result = read_record(trial.folder / RUN_RECORD), _evaluation(trial, trial.accuracy_path)
    name, pretrained = [experiment.name, trial.seed], experiment.pretrained
    members = {
        member.task.name: ["aux" if place else "main", member.limit]
        for place, member in enumerate(experiment.group)
    }
    for step, task, length, n, correct, _ in sorted(result["rows"], key=lambda row: row[0]):
        rows["accuracy"].append(
            [*name, step, task, *members[task], length, n, correct, correct / n]
        )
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


def _add_circuits(rows: Rows, trial: Trial, with_patterns: bool) -> None:
    result, name = _evaluation(trial, trial.circuits_path), [trial.experiment.name, trial.seed]
    for table in ("ablation", "attention"):
        rows[table] += [name + row for row in result[table]]
    for pattern in result["patterns"] if with_patterns else ():
        head = [*name, pattern["task"], pattern["layer"], pattern["head"]]
        rows["patterns"] += [
            [*head, query, key, pattern["symbols"][key], weight]
            for query, weights in enumerate(pattern["weights"])
            for key, weight in enumerate(weights[: query + 1])
        ]
