"""Real processes, killed at bad moments."""

import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir, suppress
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import ADD, ENVIRONMENT, FIGURES, edit, run, shrink, wait_for

from lengthgen.cli import main
from lengthgen.store.files import read_record
from lengthgen.store.trials import UNFINISHED
from lengthgen.study import load_study
from lengthgen.training import callbacks

pytestmark = pytest.mark.slow


@pytest.fixture
def trial(study_folder):
    shrink(study_folder, ADD)
    edit("config/scales.yaml", "steps: 20\n", "steps: 800\n")
    return load_study().trial("add")


def train_and_save_often(folder):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch.set_num_threads(1)
    callbacks.SAVE_SECONDS = 0.02  # so that many kills land inside a write
    with chdir(folder):
        sys.exit(main(["train", "add"]))


def started():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["lengthgen.training.callbacks", "lengthgen.training.train", "helpers"]
    )
    process = context.Process(target=train_and_save_often, args=[Path.cwd()])
    process.start()
    return process


def finished_weights(trial):
    (process := started()).join()
    assert process.exitcode == 0
    return read_record(trial.folder / "run.json")["weights"]


def test_twenty_kills_and_a_sigterm_change_no_bit(trial):
    expected = finished_weights(trial)
    shutil.rmtree(trial.folder)
    resume, delays = UNFINISHED / trial.key / "resume.safetensors", random.Random(0)

    def saved_at():
        return resume.exists() and resume.stat().st_mtime_ns

    for stop in [signal.SIGKILL] * 20 + [signal.SIGTERM]:
        before, process = saved_at(), started()
        wait_for(lambda before=before: saved_at() != before)
        time.sleep(delays.uniform(0, 0.05))
        os.kill(process.pid, stop)
        process.join()
        assert process.exitcode != 0 and not trial.folder.exists()
    assert finished_weights(trial) == expected


def test_two_processes_on_one_run_train_it_once(trial):
    processes = [started(), started()]
    wait_for((trial.folder / "run.json").exists)
    record = (trial.folder / "run.json").read_bytes()
    for process in processes:
        process.join()
        assert process.exitcode == 0
    assert (trial.folder / "run.json").read_bytes() == record


def test_the_same_command_carries_on_after_snakemake_is_killed(trial):
    """Its job outlives it, and a diverging neighbour stops nothing."""
    snakemake = subprocess.Popen(FIGURES, env=ENVIRONMENT)
    wait_for((UNFINISHED / trial.key / "run/weights/step-200.safetensors").exists)
    snakemake.kill()
    snakemake.wait()
    Path("config/experiments.yaml").write_text(ADD + "  bad: {recipe: strings, main: {copy: 2}}")
    diverging = " strings: {like: arithmetic, optimizer: {rate: 1e30}}"
    edit("config/scales.yaml", " strings: {like: arithmetic}", diverging)
    failed = run(*FIGURES, check=False)
    assert failed.returncode == 1 and "bad seed 43: the loss turned NaN" in failed.stdout
    assert trial.accuracy_path.exists() and Path("results/smoke/figures/add.png").exists()


def killed(command, when, stop, whole_group):
    """Every process that it started has ended when this returns."""
    options = {"env": ENVIRONMENT, "start_new_session": True, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, stderr=subprocess.STDOUT, **options) as snakemake:
        wait_for(lambda: snakemake.poll() is not None or when())
        with suppress(ProcessLookupError):
            (os.killpg if whole_group else os.kill)(snakemake.pid, stop)
        snakemake.communicate()


@pytest.mark.parametrize("moment", range(3))
def test_after_a_kill_at_any_moment_success_means_current(pair_copy, moment):
    """Counted from the first new run's end, so that the moments fall among the later jobs."""
    command, chance = (*FIGURES, "--config", "seeds=2"), random.Random(moment)
    delay, trained = moment * chance.uniform(0.5, 1.5), []

    def is_time():
        if not trained and len(list(Path("results/runs").glob("*/run.json"))) > 2:
            trained.append(time.monotonic())
        return trained and time.monotonic() >= trained[0] + delay

    killed(command, is_time, (signal.SIGKILL, signal.SIGINT)[moment % 2], whole_group=moment != 2)
    run(*command)
    for table in ("tables/runs.csv", "figures/pair.csv", "effects.csv"):
        assert set(pd.read_csv(f"results/smoke/{table}")["seed"]) == {43, 44}
    assert main(["audit", "results/smoke"]) == 0


def test_a_run_keeps_the_code_that_its_key_names(study_folder):
    Path("own.py").write_text(
        source := "def own(rng, n):\n    return f'{rng.integers(9)}=', 'a' * n\n"
    )
    shrink(study_folder, "tasks: {own: own.py}\n" + ADD.replace("reverse_add", "own"))
    trial = load_study().trial("add")
    expected = finished_weights(trial)
    shutil.rmtree(trial.folder)
    process = started()
    wait_for((UNFINISHED / f"{trial.key}.holder").exists)
    Path("own.py").write_text(source.replace("'a'", "'b'"))
    process.join()
    assert read_record(trial.folder / "run.json")["weights"] == expected
