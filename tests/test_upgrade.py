"""A study that release 0.1.0 made: its config, runs, half-trained run and published folder."""

import shutil
import tarfile
from pathlib import Path

import pytest
from helpers import FIGURES, ROOT, jobs_in, run

from lengthgen import api
from lengthgen.cli import main
from lengthgen.store.files import read_record
from lengthgen.study import load_study


@pytest.fixture(autouse=True)
def old_study(tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests/data/format1_study.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_a_new_snakefile_is_the_one_step_and_nothing_retrains():
    assert "copy " in run(*FIGURES, check=False).stdout
    shutil.copy(ROOT / "Snakefile", ".")
    before = api.load_tables("results/smoke")["scores"]
    assert not {"train", "test_set"} & set(jobs_in(run(*FIGURES)))
    after = api.load_tables("results/smoke")["scores"]
    assert after.loc[:, :"learned"].equals(before.loc[:, :"learned"])
    assert before["test_loss"].count() == 0 < after["test_loss"].count()
    assert main(["audit", "results/smoke"]) == 0


def test_its_results_pass_the_audit_and_take_more_seeds(capsys):
    assert main(["audit", "results/smoke", "--against", "results/published/smoke"]) == 0
    assert main(["train", "pair", "--seed", "44"]) == 0
    assert "resuming after step 3" in capsys.readouterr().out
    assert main(["publish", "--seeds", "2"]) == main(["audit", "results/published/smoke"]) == 0
    assert api.load_tables("results/published/smoke")["runs"]["seed"].tolist() == [43, 44, 43]


def test_its_half_trained_run_ends_as_a_whole_one_does():
    record, losses = load_study().trial("pair", 44).folder / "run.json", []
    for again in ([], ["--again"]):
        assert main(["train", "pair", "--seed", "44", *again]) == 0
        losses.append(read_record(record)["loss"])
    assert losses[0] == pytest.approx(losses[1], abs=1e-3)


def test_its_whole_config_names_the_published_runs():
    shutil.copytree("whole_config", "config", dirs_exist_ok=True)
    published = api.load_tables(ROOT / "results/published/paper")["runs"]
    assert set(published["run"]) <= {trial.key for trial in load_study({"scale": "paper"}).trials}
    assert Path("config/scales.yaml").read_text().count("<<: *") > 10
