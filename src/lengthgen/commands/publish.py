"""`lengthgen publish` and `lengthgen redraw`."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from lengthgen.analysis.schemas import TRIAL, Tables
from lengthgen.analysis.tables import check_pooled, collect, holds_results, read_results
from lengthgen.audit.checks import check_tables_intact
from lengthgen.errors import LengthgenError
from lengthgen.store import keeping
from lengthgen.store.files import read_record, sha256
from lengthgen.store.locks import locked
from lengthgen.store.outputs import published_record
from lengthgen.store.trials import PUBLISHED, RUN_RECORD, UNFINISHED
from lengthgen.study import Study, load_study
from lengthgen.workflow import making
from lengthgen.workflow.contents import Contents


def publish(**options: Any) -> None:
    """Runs that are already published stay, so several machines can add to one folder."""
    study = load_study(options)
    keeping.keep_and_restore()
    if not (finished := [trial for trial in study.trials if trial.is_finished()]):
        raise LengthgenError(f"no run of scale {study.options.scale} is finished")
    folder = PUBLISHED / study.options.scale
    with locked(UNFINISHED / "publishing.lock", str(PUBLISHED)):
        pieces = [_read(folder)] if holds_results(folder) else []
        rows = pieces[0]["runs"].to_dict("records") if pieces else []
        for row in rows:
            _check_poolable(study, folder, row)
        earlier = {(row["experiment"], row["seed"]) for row in rows}
        added = [trial for trial in finished if trial.name not in earlier]
        records = [published_record(folder, row["run_sha256"]) for row in rows]
        check_pooled(map(read_record, [*records, *(t.folder / RUN_RECORD for t in added)]))

        order = list(study.experiments)
        names = sorted(
            [*earlier, *(t.name for t in added)], key=lambda t: (order.index(t[0]), t[1])
        )
        contents = Contents(study, folder, [study.trial(*name) for name in names], from_runs=False)
        pieces += [collect(added, contents.with_patterns)] if added else []
        (folder / "runs").mkdir(parents=True, exist_ok=True)
        for record in (trial.folder / RUN_RECORD for trial in added):
            shutil.copyfile(record, published_record(folder, sha256(record)))
        making.make_setup(contents)
        _draw(contents, _merged(pieces, names))
    print(f"{folder}: added {len(added)} of its {len(names)} results")


def redraw(folder: Path) -> None:
    if not holds_results(folder):
        raise LengthgenError(f"{folder} holds no tables")
    study, tables = load_study({"scale": folder.resolve().name}), _read(folder)
    trials = [study.trial(*name) for name in tables["runs"][TRIAL].to_numpy().tolist()]
    contents = Contents(study, folder, trials, from_runs=False)
    if not contents.setup.record_path.exists():  # format 1 recorded these under another name
        contents.setup.record(contents.setup.key())
    _draw(contents, tables)
    print(f"Figures are in {folder / 'figures'}.")


def _read(folder: Path) -> Tables:
    check_tables_intact(folder)
    return read_results(folder)


def _has_todays_settings(study: Study, row: dict) -> bool:
    if (name := row["experiment"]) not in study.experiments:
        return False
    trial = study.trial(name)
    return (trial.settings_key, trial.experiment.horizon) == (row["settings"], row["horizon"])


def _with_todays_baselines(study: Study, runs: pd.DataFrame) -> pd.DataFrame:
    """An experiment may have been given a baseline, or another, since it was published."""
    alone = [
        study.experiments[row["experiment"]].alone
        if _has_todays_settings(study, row)
        else row["alone"]
        for row in runs.to_dict("records")
    ]
    return runs.assign(alone=alone)


def _check_poolable(study: Study, folder: Path, row: dict) -> None:
    """A published run must be the very one that today's config and code would ask for."""
    name = row["experiment"]
    if not _has_todays_settings(study, row):
        cause, remedy = "other settings than the config's", "restore the config"
    else:
        trial = study.trial(name, row["seed"])
        if (trial.key, trial.accuracy_path.name) == (row["run"], row["evaluation"]):
            return
        cause = "other code for its tasks, its training or its tests"
        remedy = "undo the edit, or show by `lengthgen certify` that it changes no number"
    raise LengthgenError(
        f"{folder}: {name} was run with {cause}, and the two can't be mixed; {remedy}, "
        "or move the folder away to start a new one"
    )


def _merged(pieces: list[Tables], names: list[tuple[str, int]]) -> Tables:
    order = pd.DataFrame(names, columns=TRIAL)
    return {
        name: order.merge(pd.concat(piece[name] for piece in pieces)) if "seed" in table else table
        for name, table in pieces[-1].items()
    }


def _draw(contents: Contents, tables: Tables) -> None:
    tables = tables | {"runs": _with_todays_baselines(contents.study, tables["runs"])}
    measured = tables["accuracy"].groupby("experiment")["token_accuracy"].count()
    contents = replace(contents, without_errors=frozenset(measured.index[measured == 0]))
    making.make_tables(contents, tables)
    for name in contents.figures:
        making.make_figure(contents, name, tables)
    making.make_verdicts(contents)
