"""What runs after each kind of change, through the real Snakemake and DVC."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import ENVIRONMENT, FIGURES, ROOT, edit, jobs_in, own_code, run, shrink

from lengthgen.cli import main
from lengthgen.study import load_study

EXPERIMENTS = """
experiments:
  add: {recipe: arithmetic, main: {reverse_add: 2}, aux: {no_carry: 4}, alone: false}
  maze: {recipe: mazes, main: {dfs_trace: 2}, aux: {shortest_path: 4}, alone: false}
"""
GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
OWN_CODE = {"PYTHONPATH": "code/src", "DVC_NO_ANALYTICS": "1"}
CODE = Path("code/src/lengthgen")


def planned():
    return jobs_in(run(*FIGURES, "--dry-run", **OWN_CODE))


def repro():
    return jobs_in(run("dvc", "repro", **OWN_CODE))


def figures():
    """With the table of runs, since at this size two models' curves can be the same."""
    paths = [*Path("results/smoke/figures").iterdir(), Path("results/smoke/tables/runs.csv")]
    return {path.name: path.read_bytes() for path in paths}


@pytest.mark.slow
def test_only_what_a_change_affects_runs_again(study_folder, tmp_path_factory, monkeypatch):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    shrink(study_folder, EXPERIMENTS)
    own_code()
    run("git", "init")
    run("dvc", "remote", "add", "--default", "folder", elsewhere / "remote")
    assert repro()["train"] == 2
    run("dvc", "push")
    run("git", "add", ".")
    run(*GIT, "commit", "-m", "Results")
    assert "transfer.add" in run("dvc", "metrics", "show").stdout
    first = figures()

    # A fresh clone, a comment, and new times on every file.
    run("git", "clone", ".", elsewhere / "clone")
    monkeypatch.chdir(elsewhere / "clone")
    run("dvc", "pull")
    edit(CODE / "model/llama.py", "class Block", "# A comment.\nclass Block")
    for path in Path().glob("[!.]*/**/*"):
        os.utime(path)
    assert repro() == {} and figures() == first

    edit(CODE / "model/llama.py", "std=self.shape.init_std", "std=2 * self.shape.init_std")
    assert repro()["train"] == 2 and figures() != first
    compared = json.loads(run("dvc", "metrics", "diff", "--all", "--json").stdout)
    assert {"old", "new"} <= set(compared["results/smoke/metrics.json"]["transfer.add"])
    edit(CODE / "model/llama.py", "std=2 * self.shape.init_std", "std=self.shape.init_std")
    assert not {"train", "evaluate"} & set(repro()) and figures() == first

    edit(CODE / "figures/style.py", "WIDTH = 5.5", "WIDTH = 6")
    assert set(repro()) == {"figure", "verdicts", "page", "figures"}

    edit(CODE / "tasks/mazes.py", '":,?>=;"', '":,?>=/"')
    jobs = repro()
    assert jobs["train"] == jobs["tables"] == 1 and jobs["figure"] == 3

    edit("params.yaml", "seeds: null", "seeds: 2")
    assert planned()["train"] == 2
    edit("params.yaml", "seeds: 2", "seeds: null")
    edit("config/scales.yaml", "mazes: {like: arithmetic}", "mazes: {like: arithmetic, batch: 8}")
    assert planned()["train"] == 1


@pytest.mark.slow
def test_dvc_experiments_reach_every_recipe_and_cost_no_run(pair_copy, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setitem(ENVIRONMENT, f"GIT_{role}_NAME", "test")
        monkeypatch.setitem(ENVIRONMENT, f"GIT_{role}_EMAIL", "test@example.com")
    run("git", "init")
    run("dvc", "repro")
    run("git", "add", ".")
    run("git", "commit", "-m", "Results")
    assert main(["train", "pair", "--seed", "44"]) == 0
    extra = load_study().trial("pair", 44)
    record = (extra.folder / "run.json").read_bytes()

    run(
        "dvc",
        "exp",
        "run",
        "-S",
        "config/scales.yaml:smoke.recipes.arithmetic.optimizer.rate=0.003",
    )
    assert extra.is_finished() and (extra.folder / "run.json").read_bytes() == record
    keys = pd.read_csv("results/smoke/tables/runs.csv", dtype=str)["run"]
    records = [json.loads(Path("results/runs", key, "run.json").read_text()) for key in keys]
    assert {record["settings"]["training"]["optimizer"]["rate"] for record in records} == {0.003}

    run("dvc", "exp", "run", "-S", "+set.optimizer.rate=0.004")
    assert load_study().trial("pair").run.training.optimizer.rate == 0.004
    assert load_study().trial("pair").is_finished()

    run("git", "checkout", ".")
    run("dvc", "checkout", "--force")
    assert main(["plan"]) == 0
    assert all(Path("results/runs", key, "run.json").exists() for key in [*keys, extra.key])


@pytest.mark.slow
def test_dvc_plots_the_curves(study_folder):
    run("git", "init")
    shutil.copytree(ROOT / "results/published/laptop", "results/smoke")
    run("dvc", "plots", "show")
    page = Path("dvc_plots/index.html").read_text()
    assert all(name in page for name in ("reverse_add", "dfs_trace", "7_alone"))
