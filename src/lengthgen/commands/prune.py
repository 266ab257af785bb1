"""`lengthgen prune`."""

import shutil

from lengthgen.files import read_record
from lengthgen.spec.study import load_study, read_scales
from lengthgen.spec.trials import RUN_RECORD, RUNS, Trial


def prune(delete: bool) -> None:
    """A run is in use if some scale would make it with some seed, asked for today or not."""
    records = {path.parent: read_record(path) for path in sorted(RUNS.glob(f"*/{RUN_RECORD}"))}
    seeds = {record["settings"]["seed"] for record in records.values()}
    studies = [load_study({"scale": scale, "only": None}) for scale in read_scales()]
    experiments = [experiment for study in studies for experiment in study.experiments.values()]
    used = {Trial(experiment, seed).key for experiment in experiments for seed in seeds}
    unused = {folder: record for folder, record in records.items() if folder.name not in used}
    for folder, record in unused.items():
        megabytes = sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
        tasks = ", ".join(member["task"] for member in record["settings"]["group"])
        print(f"{folder}  {megabytes:7.1f} MB  seed {record['settings']['seed']}  {tasks}")
        if delete:
            shutil.rmtree(folder)
    outcome = "were deleted" if delete else "are unused; --delete removes them"
    print(f"{len(unused)} of {len(records)} runs {outcome}." if unused else "Every run is in use.")
