"""The real workflow, at the smoke scale."""

import os
import shutil
import sys
from pathlib import Path

import pandas as pd
from helpers import FIGURES, PAIR, edit, jobs_in, run

from lengthgen import api
from lengthgen.cli import main
from lengthgen.store.locks import locked
from lengthgen.store.trials import UNFINISHED, weights_path
from lengthgen.study import load_study

SMOKE, PUBLISHED = Path("results/smoke"), Path("results/published/smoke")


def planned(*options):
    return jobs_in(run(*FIGURES, "--dry-run", *options))


def test_every_figure_is_drawn_with_its_data(smoke_study):
    for number in range(1, 21):
        stem = smoke_study / SMOKE / "figures" / f"fig{number:02}"
        assert stem.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
        assert len(pd.read_csv(stem.with_suffix(".csv")))
    tables = api.load_tables(smoke_study / SMOKE)
    assert 0 in set(tables["accuracy"].query("experiment == '9a_released'")["step"])  # zero-shot
    assert (smoke_study / SMOKE / "report.html").read_text().count("<img") == 26


def test_nothing_runs_again_whatever_the_files_times(smoke_copy):
    for age, path in enumerate(sorted(smoke_copy.rglob("*"), reverse=True)):
        os.utime(path, (10**9 + age, 10**9 + age))
    assert "Nothing to be done" in run(*FIGURES).stdout


def test_a_larger_test_set_trains_nothing(smoke_copy):
    edit("config/scales.yaml", "{examples: 8,", "{examples: 9,")
    assert "evaluate" in (jobs := planned()) and "train" not in jobs


def test_a_change_to_the_tables_reaches_everything_made_from_them(smoke_copy):
    edit("config/paper_fig10_gap.csv", "0.41", "0.42")
    assert set(planned()) == {"tables", "figure", "verdicts", "page", "figures"}


def test_an_edited_figure_is_drawn_again(smoke_copy):
    expected = (path := SMOKE / "figures/fig01.png").read_bytes()
    path.write_bytes(b"")
    run("snakemake", "--cores", "1", "headline")
    assert path.read_bytes() == expected


def files(folder=Path("results")):
    """Each one's bytes and time."""
    paths = (p for p in folder.rglob("*") if p.is_file() and "unfinished" not in p.parts)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_a_figure_needs_only_its_own_runs_and_a_dry_run_writes_nothing(study_folder):
    before = files(Path())
    jobs = jobs_in(run("snakemake", "--dry-run", "results/smoke/figures/fig06.png"))
    assert jobs["train"] == 2 and jobs["figure"] == 1
    assert {path for path in files(Path()) if ".snakemake" not in path.parts} == set(before)


def test_only_replaces_nothing_with_a_subset(smoke_copy):
    before = files(SMOKE)
    run(*FIGURES, "--config", "only=4a", "pretrained=false")
    assert files(SMOKE) == before


def test_what_is_left_out_stays_only_while_it_is_current(pair_copy):
    Path("config/experiments.yaml").write_text(PAIR.replace("pair", "renamed"))
    assert "train" not in jobs_in(run(*FIGURES))
    assert {path.stem for path in (SMOKE / "figures").iterdir()} == {
        "renamed",
        "renamed_loss",
        "renamed_errors",
    }


def test_forcerun_really_retrains(pair_copy):
    weights = weights_path(load_study().trial("pair").folder, 20)
    before = weights.stat().st_mtime_ns
    assert "pair seed 43: step 20/20" in run(*FIGURES, "--forcerun", "train").stdout
    assert weights.stat().st_mtime_ns != before and main(["audit", str(SMOKE)]) == 0


def test_evaluations_outlive_their_test_sets_and_weights(pair_copy):
    shutil.rmtree("results/test_sets")
    for weights in Path("results").glob("*/*/weights"):
        shutil.rmtree(weights)
    before = files(Path("results/runs"))
    assert jobs_in(run(*FIGURES, "--config", "seeds=2"))["train"] == 2
    assert before.items() < files(Path("results/runs")).items()
    assert set(pd.read_csv(SMOKE / "tables/runs.csv")["seed"]) == {43, 44}


def test_damaged_files_are_made_again(pair_copy):
    joint, alone = load_study().trials
    expected = (SMOKE / "tables/accuracy.csv").read_bytes()
    edit(joint.accuracy_path, ", 8, 0, ", ", 8, 8, ")
    records = [alone.folder / "run.json", SMOKE / "provenance/claims.json"]
    for path in (*records, *Path("results/test_sets").iterdir()):
        path.write_bytes(path.read_bytes()[:40])
    jobs = jobs_in(run(*FIGURES))
    assert jobs["train"] == jobs["evaluate"] == 1
    assert (SMOKE / "tables/accuracy.csv").read_bytes() == expected
    assert main(["audit", str(SMOKE)]) == 0


def test_what_cannot_be_made_again_is_named_and_costs_no_table(pair_copy):
    trial, before = load_study().trial("pair"), files(SMOKE / "tables")
    trial.accuracy_path.write_text("{")
    weights_path(trial.folder, 20).write_text("")
    result = run(*FIGURES, check=False)
    assert result.returncode == 1 and "lengthgen train --again" in result.stdout
    assert files(SMOKE / "tables") == before


def test_a_second_workflow_says_who_holds_the_study(pair_copy):
    with locked(UNFINISHED / "study.lock", "this study"):
        result = run(*FIGURES, "--config", "seeds=2", check=False)
    assert result.returncode == 1 and f"held by process {os.getpid()}" in result.stdout
    assert len(list(Path("results/runs").iterdir())) == 2


def test_a_rule_of_ones_own_can_follow_ours(pair_copy):
    with Path("Snakefile").open("a") as snakefile:
        snakefile.write(
            'rule count:\n    input: "results/smoke/tables/runs.csv"\n'
            '    output: "count.txt"\n    shell: "wc -l < {input} > {output}"\n'
        )
    run("snakemake", "--cores", "all", "count")
    assert Path("count.txt").read_text().strip() == "3"
    run("snakemake", "--cores", "all", "count", "--config", "seeds=2")
    assert Path("count.txt").read_text().strip() == "5"


def test_the_paper_dag_builds_without_torch_and_refuses_to_start_on_a_cpu(study_folder):
    command = [sys.executable, "-X", "importtime", "-m", *FIGURES, "--config", "scale=paper"]
    dry = run(*command, "--dry-run")
    assert jobs_in(dry)["train"] > 300 and "| torch\n" not in dry.stdout.replace("  ", "")
    started = run(*FIGURES, "--config", "scale=paper", check=False)
    assert started.returncode == 1 and "on one H100. To go on anyway" in started.stdout
    assert not Path("results/runs").exists()


def test_snakemakes_report_holds_our_page(smoke_copy):
    run("snakemake", "--report", "report.html")
    page = Path("report.html").read_text()
    assert (
        "Contents" in page
        and "addition with subtraction (3b)" in page
        and "The paper found" in page
    )
