"""Real processes, killed at bad moments."""

import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import chdir
from pathlib import Path

import pytest
import torch
from helpers import ENVIRONMENT, FIGURES, edit, run, shrink, wait_for

from lengthgen.store.files import read_record
from lengthgen.store.trials import UNFINISHED
from lengthgen.study import load_study
from lengthgen.training import callbacks
from lengthgen.training.train import train

pytestmark = pytest.mark.slow
ADD = "experiments:\n  add: {recipe: arithmetic, main: {reverse_add: 2}}\n"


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
        train(load_study().trial("add"))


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
    diverging = " strings: {<<: *smoke, optimizer: {rate: 1e30}}"
    edit("config/scales.yaml", " strings: *smoke", diverging)
    failed = run(*FIGURES, check=False)
    assert failed.returncode == 1 and "bad seed 43: the loss turned NaN" in failed.stdout
    assert trial.accuracy_path.exists() and "add seed 43: step" not in failed.stdout
