"""What runs after each kind of change, through the real Snakemake and DVC."""

import json
import os
import shutil
from pathlib import Path

import pytest
from helpers import FIGURES, ROOT, edit, jobs_in, run, shrink

EXPERIMENTS = """
experiments:
  add: {recipe: arithmetic, main: {reverse_add: 2}, aux: {no_carry: 4}, alone: false}
  maze: {recipe: mazes, main: {dfs_trace: 2}, aux: {shortest_path: 4}, alone: false}
"""
GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
# The study's own copy of the package, which the test edits.
OWN_CODE = {"PYTHONPATH": "code", "DVC_NO_ANALYTICS": "1"}


def repro():
    """The jobs that run. Snakemake alone must plan the same ones."""
    planned = jobs_in(run(*FIGURES, "--dry-run", **OWN_CODE))
    assert jobs_in(run("dvc", "repro", **OWN_CODE)) == planned
    return planned


def figures():
    """With the table of runs, since at this size two models' curves can be the same."""
    paths = [*Path("results/smoke/figures").iterdir(), Path("results/smoke/tables/runs.csv")]
    return {path.name: path.read_bytes() for path in paths}


@pytest.mark.slow
def test_only_what_a_change_affects_runs_again(study_folder, tmp_path_factory, monkeypatch):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    shrink(study_folder, EXPERIMENTS)
    shutil.copytree(ROOT / "src/lengthgen", "code/lengthgen")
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
    edit("code/lengthgen/model/llama.py", "class Block", "# A comment.\nclass Block")
    for path in Path().glob("[!.]*/**/*"):
        os.utime(path)
    assert repro() == {} and figures() == first

    edit("code/lengthgen/model/llama.py", "std=self.shape.init_std", "std=2 * self.shape.init_std")
    assert repro()["train"] == 2 and figures() != first
    compared = json.loads(run("dvc", "metrics", "diff", "--all", "--json").stdout)
    assert {"old", "new"} <= set(compared["results/smoke/metrics.json"]["transfer.add"])
    edit("code/lengthgen/model/llama.py", "std=2 * self.shape.init_std", "std=self.shape.init_std")
    assert not {"train", "evaluate"} & set(repro()) and figures() == first

    edit("code/lengthgen/figures/style.py", "WIDTH = 5.5", "WIDTH = 6")
    assert set(repro()) == {"figures_scratch", "claims", "report", "figures"}

    edit("code/lengthgen/tasks/mazes.py", '":,?>=;"', '":,?>=/"')
    jobs = repro()
    assert jobs["train"] == jobs["tables_scratch"] == jobs["figures_scratch"] == 1

    edit("params.yaml", "seeds: null", "seeds: 2")
    assert jobs_in(run(*FIGURES, "--dry-run", **OWN_CODE))["train"] == 2
    edit("params.yaml", "seeds: 2", "seeds: null")
    edit("config/scales.yaml", "mazes: *smoke\n", "mazes: {<<: *smoke, batch: 8}\n")
    assert jobs_in(run(*FIGURES, "--dry-run", **OWN_CODE))["train"] == 1


@pytest.mark.slow
def test_dvc_plots_the_curves(study_folder):
    run("git", "init")
    shutil.copytree(ROOT / "results/published/laptop", "results/smoke")
    run("dvc", "plots", "show")
    page = Path("dvc_plots/index.html").read_text()
    assert all(name in page for name in ("arithmetic", "strings", "mazes", "7_alone"))
