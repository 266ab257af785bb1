"""Training a run through Lightning: stock parts, resuming and faults."""

import errno
import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from helpers import edit, plain_loop
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from torch.testing import assert_close

from lengthgen.api import new_learner
from lengthgen.errors import LengthgenError
from lengthgen.store.files import read_record
from lengthgen.store.trials import UNFINISHED, weights_path
from lengthgen.study import load_study
from lengthgen.training import callbacks
from lengthgen.training import train as training
from lengthgen.training.gradients import Gradients
from lengthgen.training.optimizers import rate_factor
from lengthgen.training.start import initial_model
from lengthgen.training.weights import load_weights, save_tensors

CPU = torch.device("cpu")
ONE_STEP = 1e-9  # seconds


def train(trial, *max_time, device=CPU):
    return training.train(trial, device, *max_time)


@pytest.fixture
def trial(study_folder):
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
def test_lightning_adds_nothing_to_a_plain_loop_and_resumes(study_folder, device, experiment):
    trial = load_study().trial(experiment)
    settings, model = trial.run.training, initial_model(trial.run).to(device)
    factors = [rate_factor(step, 20, settings.optimizer) for step in range(20)]
    list(plain_loop(model, trial.run.group, settings.optimizer, settings.batch, factors))
    assert [train(trial, limit, device=device) for limit in (ONE_STEP, ONE_STEP, 99)] == [0, 0, 1]
    tolerance = 1e-3 * (device.type == "cuda")  # bit for bit on a CPU
    found = load_weights(trial.folder, device=device).state_dict()
    assert_close(found, model.state_dict(), atol=tolerance, rtol=0)


@pytest.mark.filterwarnings("ignore")
def test_stock_loggers_and_callbacks_work(trial):
    def fitted(*callbacks, **options):
        trainer = Trainer(
            accelerator="cpu",
            logger=CSVLogger("."),
            log_every_n_steps=1,
            callbacks=list(callbacks),
            max_steps=20,
        )
        trainer.fit(learner := new_learner("3a"), **options)
        return trainer, learner

    saver = ModelCheckpoint("saved", "{step}", every_n_train_steps=10, save_top_k=-1)
    trainer, learner = fitted(LearningRateMonitor("step"), saver)
    logged = pd.read_csv(Path(trainer.logger.log_dir, "metrics.csv"))
    assert trainer.global_step == 20
    assert logged["loss"].dropna().tolist() == pytest.approx(learner.losses.tolist())
    assert logged.filter(like="muon").max().item() == pytest.approx(0.02)
    train(trial)
    expected = load_weights(trial.folder).state_dict()
    assert_close(learner.model.state_dict(), expected, atol=0, rtol=0)
    _, resumed = fitted(ckpt_path="saved/step=10.ckpt")
    assert_close(resumed.model.state_dict(), expected, atol=0, rtol=0)
    assert fitted(EarlyStopping("loss"))[0].global_step == 20


def test_stopping_after_every_step_changes_no_bit(trial):
    expected, calls = uninterrupted(trial), 1
    while not train(trial, ONE_STEP):
        assert not trial.folder.exists()
        calls += 1
    assert calls == 20 and hashes(trial) == expected
    assert not (UNFINISHED / trial.key).exists()


@pytest.mark.parametrize("damaged", ["resume.safetensors", "run/weights/step-5.safetensors"])
@pytest.mark.parametrize(
    "spoil", [lambda data: data[:-100], lambda data: data[:-8192] + bytes(4096) + data[-4096:]]
)
def test_a_damaged_checkpoint_is_trained_again(trial, damaged, spoil):
    expected = uninterrupted(trial)
    for _ in range(7):
        train(trial, ONE_STEP)
    path = UNFINISHED / trial.key / damaged
    path.write_bytes(spoil(path.read_bytes()))
    assert train(trial) and hashes(trial) == expected


def test_a_model_that_is_slow_to_save_is_saved_less_often(trial, monkeypatch):
    clock, saved_at = [0], []
    monkeypatch.setattr(callbacks, "time", SimpleNamespace(monotonic=lambda: clock[0]))

    def step_for_20_seconds(*arguments, step=Gradients.__call__):
        clock[0] += 20
        return step(*arguments)

    def save_for_5_seconds(path, tensors):
        if path.name.startswith("resume"):
            saved_at.append(len(tensors["losses"]))
            clock[0] += 5
        save_tensors(path, tensors)

    monkeypatch.setattr(Gradients, "__call__", step_for_20_seconds)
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
