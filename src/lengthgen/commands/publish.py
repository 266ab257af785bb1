"""`lengthgen publish` and `lengthgen redraw`."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from lengthgen import outputs
from lengthgen.analysis.schemas import TRIAL, Tables
from lengthgen.analysis.tables import collect, parts_in, read_results, read_tables
from lengthgen.errors import LengthgenError
from lengthgen.files import sha256
from lengthgen.spec.steps import Part, parts_of, published_record
from lengthgen.spec.study import PUBLISHED, Study, load_study
from lengthgen.spec.trials import RUN_RECORD, Trial


def publish(**options: Any) -> None:
    """Runs that are already published stay, so several machines can add to one folder."""
    study = load_study(options)
    folder = PUBLISHED / study.options.scale
    finished = [trial for trial in study.trials if all(map(Path.exists, trial.evaluations))]
    if not finished:
        raise LengthgenError(f"no run of scale {study.options.scale} is finished")
    published = _runs_in(folder)
    for row in published:
        if study.trial(row["experiment"]).settings_key != row["settings"]:
            raise LengthgenError(
                f"{folder}: {row['experiment']} was run with other settings than the config's, "
                "and the two can't be mixed; restore the config, or move the folder away"
            )
    earlier = _study_of(study, folder, published)
    for part in parts_of(earlier).values():
        if part.name in parts_in(folder):
            outputs.checked_tables(part)

    added = [trial for trial in finished if trial not in earlier.trials]
    order = list(study.experiments)
    listed = sorted(map(_name, earlier.trials + added), key=lambda t: (order.index(t[0]), t[1]))
    whole = study.of_tables(folder, listed)
    parts = parts_of(whole)
    merged = {name: _merged(part, added) for name, part in parts.items() if name != "setup"}

    (folder / "runs").mkdir(parents=True, exist_ok=True)
    for trial in added:
        record = trial.folder / RUN_RECORD
        shutil.copyfile(record, published_record(folder, sha256(record)))
    for name, tables in merged.items():
        outputs.save_tables(parts[name], tables)
    outputs.make_tables(parts["setup"])
    _draw(whole)
    print(f"{folder}: added {len(added)} of its {len(listed)} results")


def redraw(folder: Path) -> None:
    if not parts_in(folder):
        raise LengthgenError(f"{folder} holds no tables")
    _draw(_study_of(load_study({"scale": folder.resolve().name}), folder, _runs_in(folder)))
    print(f"Figures are in {folder / 'figures'}.")


def _runs_in(folder: Path) -> list[dict]:
    return read_results(folder).get("runs", pd.DataFrame()).to_dict("records")


def _study_of(study: Study, folder: Path, runs: list[dict]) -> Study:
    return study.of_tables(folder, [(row["experiment"], row["seed"]) for row in runs])


def _merged(part: Part, added: list[Trial]) -> Tables:
    folder, fresh = part.study.folder, [trial for trial in part.trials if trial in added]
    pieces = [read_tables(folder, part.name)] if part.name in parts_in(folder) else []
    pieces += [collect(part, fresh)] if fresh else []
    order = pd.DataFrame(map(_name, part.trials), columns=TRIAL)
    return {
        name: order.merge(pd.concat(piece[name] for piece in pieces)) if "seed" in table else table
        for name, table in pieces[-1].items()
    }


def _draw(study: Study) -> None:
    parts = parts_of(study)
    for part in parts.values():
        outputs.make_figures(part)
    outputs.make_claims(study, parts)


def _name(trial: Trial) -> tuple[str, int]:
    return trial.experiment.name, trial.seed
