"""Whole runs, timed from the start of a process to the evaluated result."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

from lengthgen.config.entries import PARAMS
from lengthgen.errors import LengthgenError
from lengthgen.store.files import read_record
from lengthgen.store.trials import TRAINED_MARK
from lengthgen.study import load_study

CHANGES = {"9b_released": {"steps": 40}}  # all 200 would take the three sides over an hour


def measure_run(scale: str, experiment: str) -> dict[str, Any]:
    """On a CPU each side gets one core and one seed. On a GPU our five seeds share the card.

    It rewrites params.yaml, so the working folder must be the benchmark's own study.
    """
    PARAMS.write_text(f"set: {CHANGES.get(experiment, {})}")  # which both sides read
    study = load_study({"scale": scale, "only": experiment})
    trials = [trial for trial in study.trials if trial.experiment.name == experiment]
    on_gpu, first = study.scale.needs_gpu, trials[0]
    variables = os.environ | (
        {} if on_gpu else {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    )
    targets = [str(trial.folder / TRAINED_MARK) for trial in trials]
    options = [
        "--cores",
        "all" if on_gpu else "1",
        "--config",
        f"scale={scale}",
        f"only={experiment}",
    ]
    seconds = {"ours": _timed(["snakemake", *targets, *options], variables)[0] / len(trials)}
    at_limit = [first.run.training.steps, first.run.group[0].task.name, first.run.group[0].limit]
    rows = read_record(first.accuracy_path)["rows"]
    accuracy = {"ours": next(row[4] / row[3] for row in rows if row[:3] == at_limit)}
    for mode in ("eager", "compiled"):
        # Without a C++ compiler there is no compiled recipe on a CPU.
        with suppress(*[LengthgenError] * (mode == "compiled")):
            command = ["lengthgen.bench.usual_run", scale, experiment, mode]
            seconds[mode], output = _timed(command, variables)
            accuracy[mode] = float(output.split()[-1])
    best = min(taken for side, taken in seconds.items() if side != "ours")
    return {"seconds": seconds, "run_speedup": best / seconds["ours"], "accuracy": accuracy}


def _timed(module: list[str], variables: dict[str, str]) -> tuple[float, str]:
    start = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-m", *module], env=variables, capture_output=True, text=True
    )
    if result.returncode:
        raise LengthgenError(f"{module[0]} failed: {result.stderr[-2000:]}")
    return time.perf_counter() - start, result.stdout
