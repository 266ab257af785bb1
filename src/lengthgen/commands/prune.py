"""`lengthgen prune`."""

import csv
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

from lengthgen.config.entries import FIRST_SEED
from lengthgen.config.scales import read_scales
from lengthgen.store import keeping
from lengthgen.store.files import Damaged, read_record
from lengthgen.store.locks import Held, locked
from lengthgen.store.trials import RESULTS, RUN_RECORD, RUNS, UNFINISHED, Trial
from lengthgen.study import load_study


def prune(delete: bool) -> None:
    """A run is in use if some scale would make it with some seed, or a table or figure cites it."""
    keeping.keep_and_restore()
    runs = sorted(path.parent for path in RUNS.glob(f"*/{RUN_RECORD}"))
    unfinished = sorted(path for path in UNFINISHED.glob("*") if path.is_dir())
    about = {folder: _about(folder) for folder in (*runs, *unfinished)}
    seeds = {seed for seed, _ in about.values() if seed is not None}
    if any(seed is None for seed, _ in about.values()):
        seeds |= {*range(10), *range(FIRST_SEED, FIRST_SEED + 10)}
    studies = [load_study({"scale": scale, "only": None, "set": {}}) for scale in read_scales()]
    studies.append(load_study())
    experiments = [experiment for study in studies for experiment in study.experiments.values()]
    wanted = {Trial(experiment, seed).key for experiment in experiments for seed in seeds}
    cited = _cited()

    unused = [folder for folder in runs if folder.name not in wanted | cited]
    abandoned = [folder for folder in unfinished if folder.name not in wanted]
    for folder in (*unused, *abandoned):
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(UNFINISHED / f"{folder.name}.lock", str(folder), False))
            except Held as held:
                print(held)
                (unused if folder in unused else abandoned).remove(folder)
                continue
            megabytes = sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
            print(f"{folder}  {megabytes:7.1f} MB  {about[folder][1]}")
            if delete:
                if folder in unused:
                    keeping.forget(folder.name)
                shutil.rmtree(folder)
    outcome = "were deleted" if delete else "are unused; --delete removes them"
    if unused or abandoned:
        more = f" and {len(abandoned)} abandoned folders" if abandoned else ""
        print(f"{len(unused)} of {len(runs)} runs{more} {outcome}.")
    else:
        print("Every run is in use.")


def _about(folder: Path) -> tuple[int | None, str]:
    """Its seed, if that can be told, and a description."""
    with suppress(Damaged):
        settings = read_record(folder / RUN_RECORD)["settings"]
        tasks = ", ".join(member["task"] for member in settings["group"])
        return settings["seed"], f"seed {settings['seed']}  {tasks}"
    with suppress(OSError, ValueError):
        return (seed := int((folder / "seed").read_text())), f"seed {seed}  unfinished"
    return None, "damaged" if folder.parent == RUNS else "unfinished"


def _cited() -> set[str]:
    cited = set()
    for scale in (*RESULTS.glob("*"), *RESULTS.glob("published/*")):
        for listing in scale.glob("tables/**/runs.csv"):
            with listing.open(newline="", encoding="utf-8", errors="replace") as file:
                cited |= {row.get("run") or "" for row in csv.DictReader(file)}
        for record in scale.glob("provenance/figure-*.json"):
            with suppress(Damaged):
                cited |= {run for *_, run in read_record(record)["runs"]}
    return cited
