"""Training a run through Lightning: resuming, faults, and sharing GPUs."""

import errno
import shutil
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from threading import Event, Thread
from types import SimpleNamespace

import pytest
import torch
from helpers import edit
from lengthgen.training.step import Step
from torch.testing import assert_close

from lengthgen.errors import LengthgenError
from lengthgen.model.precision import best_device
from lengthgen.store.files import read_record
from lengthgen.store.trials import UNFINISHED, weights_path
from lengthgen.study import load_study
from lengthgen.training import callbacks
from lengthgen.training.batches import batches
from lengthgen.training.devices import claim_place
from lengthgen.training.optimizers import rate_factor
from lengthgen.training.start import initial_model
from lengthgen.training.train import train
from lengthgen.training.weights import load_weights, save_tensors

ONE_STEP = 1e-9  # seconds


@pytest.fixture
def trial(study_folder, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return load_study().trial("3a")


def hashes(trial):
    record = read_record(trial.folder / "run.json")
    return record["weights"], record["loss"]


def uninterrupted(trial):
    assert train(trial)
    expected = hashes(trial)
    shutil.rmtree(trial.folder)
    return expected


@pytest.mark.parametrize("experiment", ["3a", "15a"])  # Muon, and AdamW alone
def test_lightning_adds_nothing_to_a_plain_loop_and_resumes(study_folder, experiment):
    trial = load_study().trial(experiment)
    settings, model = trial.run.training, initial_model(trial.run).to(best_device())
    step = Step(model, settings.optimizer)
    for index, batch in enumerate(islice(batches(trial.run.group, settings.batch, 0), 20)):
        step(batch, rate_factor(index, settings.steps, settings.optimizer))
    assert not train(trial, ONE_STEP) and not train(trial, ONE_STEP) and train(trial)
    tolerance = 1e-3 * torch.cuda.is_available()  # bit for bit on a CPU
    found = load_weights(trial.folder, device=best_device()).state_dict()
    assert_close(found, model.state_dict(), atol=tolerance, rtol=0)


def test_stopping_after_every_step_changes_no_bit(trial):
    expected, calls = uninterrupted(trial), 1
    while not train(trial, ONE_STEP):
        assert not trial.folder.exists()
        calls += 1
    assert calls == 20 and hashes(trial) == expected
    assert not (UNFINISHED / trial.key).exists()


@pytest.mark.parametrize("damaged", ["resume.safetensors", "run/weights/step-5.safetensors"])
def test_a_truncated_checkpoint_is_trained_again(trial, damaged):
    expected = uninterrupted(trial)
    for _ in range(7):
        train(trial, ONE_STEP)
    path = UNFINISHED / trial.key / damaged
    path.write_bytes(path.read_bytes()[:-100])
    assert train(trial) and hashes(trial) == expected


def test_a_model_that_is_slow_to_save_is_saved_less_often(trial, monkeypatch):
    clock, saved_at = [0], []
    monkeypatch.setattr(callbacks, "time", SimpleNamespace(monotonic=lambda: clock[0]))

    def step_for_20_seconds(*_):
        clock[0] += 20
        return torch.zeros(())

    def save_for_5_seconds(path, tensors):
        if path.name.startswith("resume"):
            saved_at.append(len(tensors["losses"]))
            clock[0] += 5
        save_tensors(path, tensors)

    monkeypatch.setattr(Step, "__call__", step_for_20_seconds)
    monkeypatch.setattr(callbacks, "save_tensors", save_for_5_seconds)
    assert train(trial) and saved_at == [2, 10, 18]


def test_a_full_disk_leaves_no_result_and_loses_no_checkpoint(trial, monkeypatch, capsys):
    expected = uninterrupted(trial)
    train(trial, ONE_STEP)

    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full, pytest.raises(OSError, match="No space"):
        full.setattr(Path, "write_bytes", write_half)
        full.setattr(callbacks, "SAVE_SECONDS", 0)
        train(trial)
    assert not trial.folder.exists()
    capsys.readouterr()
    assert train(trial) and hashes(trial) == expected
    assert "resuming after step 1" in capsys.readouterr().out


def test_a_nan_loss_fails_and_leaves_nothing(study_folder):
    edit("config/scales.yaml", "{rate: 0.01, muon_rate: 0.02}", "{rate: 1e30}")
    trial = load_study().trial("3a")
    with pytest.raises(LengthgenError, match="3a seed 43: the loss turned NaN"):
        train(trial)
    assert not trial.folder.exists() and not (UNFINISHED / trial.key).exists()


def test_weights_that_are_not_the_runs_own_are_refused(trial):
    train(trial)
    shutil.copy(weights_path(trial.folder, 5), weights_path(trial.folder, 20))
    with pytest.raises(LengthgenError, match="not the file that this run wrote"):
        load_weights(trial.folder)


def test_jobs_spread_over_gpus_and_wait_when_all_are_full(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    cards, placed = {"large": 80e9, "small": 24e9}, Event()

    def one_more():
        with claim_place(cards):
            placed.set()

    with ExitStack() as jobs:
        assert [jobs.enter_context(claim_place(cards)) for _ in range(5)] == [0, 1, 0, 0, 0]
        Thread(target=one_more).start()
        assert not placed.wait(0.7)
    assert placed.wait(10)
