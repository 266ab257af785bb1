"""The real workflow at the smoke scale, and the tools that work on its results."""

import json
import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import FIGURES, ROOT, edit, jobs_in, run
from transformers import AutoModelForCausalLM, AutoTokenizer

from lengthgen import api
from lengthgen.cli import main
from lengthgen.store.files import sha256
from lengthgen.store.outputs import remove_outdated_parts
from lengthgen.store.trials import weights_path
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
    assert (smoke_study / SMOKE / "report.html").read_text().count("<img") == 22


def test_nothing_runs_again_whatever_the_files_times(smoke_copy):
    for age, path in enumerate(sorted(smoke_copy.rglob("*"), reverse=True)):
        os.utime(path, (10**9 + age, 10**9 + age))
    assert "Nothing to be done" in run(*FIGURES).stdout


def test_a_larger_test_set_trains_nothing(smoke_copy):
    edit("config/scales.yaml", "{examples: 8,", "{examples: 9,")
    assert "evaluate" in (jobs := planned()) and "train" not in jobs


def test_a_change_to_the_tables_reaches_everything_made_from_them(smoke_copy):
    edit("config/paper_fig10_gap.csv", "0.41", "0.42")
    assert set(planned()) == {"tables_scratch", "figures_scratch", "claims", "report", "figures"}


def test_an_edited_figure_is_drawn_again(smoke_copy):
    expected = (path := SMOKE / "figures/fig01.png").read_bytes()
    path.write_bytes(b"")
    run("snakemake", "--cores", "1", "headline")
    assert path.read_bytes() == expected


def test_figures_that_are_left_out_stay_only_while_they_are_current(smoke_copy):
    remove_outdated_parts(load_study({"pretrained": False}))
    assert (SMOKE / "figures/fig09.png").exists()
    edit("config/scales.yaml", "optimizer: {rate: 0.01}", "optimizer: {rate: 0.02}")
    remove_outdated_parts(load_study({"pretrained": False}))
    assert not (SMOKE / "figures/fig09.png").exists() and (SMOKE / "figures/fig03.png").exists()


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


def test_a_clean_audit_passes_and_decodes(smoke_copy, capsys):
    assert main(["audit", str(SMOKE)]) == 0
    assert "decoded examples" in capsys.readouterr().out


def forge(name):
    """Make the records agree with an edited file, as a careful cheat would."""
    for path in (SMOKE / "provenance").iterdir():
        record = json.loads(path.read_text())
        for hashes in (record["read"], record["wrote"]):
            hashes.update({name: sha256(SMOKE / name)} if name in hashes else {})
        path.write_text(json.dumps(record))


def edit_a_row():
    edit(
        SMOKE / "tables/accuracy.csv",
        "3a,43,20,reverse_add,main,2,5,8,0,0.0",
        "3a,43,20,reverse_add,main,2,5,8,8,1.0",
    )


def drop_a_seed():
    lines = (path := SMOKE / "tables/accuracy.csv").read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if not line.startswith("3b,43")))


def swap_weights():
    own, other = (weights_path(load_study().trial(name).folder, 20) for name in ("3a", "3b"))
    shutil.copy(other, own)


def edit_outcomes():
    edit(load_study().trial("3d").accuracy_path, '"00000000"', '"11111111"')


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (edit_a_row, "tables/accuracy.csv: was changed"),
        (
            lambda: (edit_a_row(), forge("tables/accuracy.csv")),
            "differs from accuracy.csv's rows of 3a",
        ),
        (drop_a_seed, "accuracy.csv: 3b seed 43, reverse_add: the rows differ"),
        (
            lambda: shutil.copy(SMOKE / "figures/fig04.png", SMOKE / "figures/fig03.png"),
            "fig03.png: is a copy of figures/fig04.png",
        ),
        (
            lambda: (edit(SMOKE / "claims.csv", "not_learned", "supported"), forge("claims.csv")),
            "claims.csv: does not follow",
        ),
        (swap_weights, "step-20.safetensors: is not the file that this run wrote"),
        (edit_outcomes, "greedy decoding gives another outcome"),
    ],
)
def test_the_audit_names_the_file_and_the_cause(smoke_copy, capsys, tamper, message):
    tamper()
    assert main(["audit", str(SMOKE)]) == 1
    assert message in capsys.readouterr().err


def test_results_of_older_code_are_not_corrupt(smoke_copy, capsys, monkeypatch):
    monkeypatch.setattr("lengthgen.store.keys.TRAINING_CODE", ("model/llama.py",))
    assert main(["audit", str(SMOKE)]) == 0
    assert "made by older code" in capsys.readouterr().out


def test_published_results_grow_from_machines_that_share_no_runs(smoke_copy, capsys):
    assert main(["publish", "--only", "3a"]) == 0
    verdicts = pd.read_csv(PUBLISHED / "claims.csv", index_col="claim")["verdict"]
    assert verdicts["transfer/3a"] != "not_run" == verdicts["transfer/4c"]
    assert not any((PUBLISHED / f"figures/fig0{number}.png").exists() for number in (2, 4, 5))
    for name in ("3a", "3d"):
        shutil.rmtree(load_study().trial(name).folder)
    assert main(["train", "4d", "--seed", "44"]) == 0
    assert main(["publish", "--only", "4c", "--seeds", "2"]) == 0
    runs = api.load_tables(PUBLISHED)["runs"]
    assert runs.groupby("experiment").size().to_dict() == {"3a": 1, "3d": 1, "4c": 1, "4d": 2}

    drawn = {path: path.read_bytes() for path in (PUBLISHED / "figures").iterdir()}
    shutil.rmtree(PUBLISHED / "figures")
    assert main(["redraw", str(PUBLISHED)]) == 0
    assert {path: path.read_bytes() for path in drawn} == drawn
    assert main(["audit", str(PUBLISHED), "--against", str(PUBLISHED)]) == 0
    assert "can't tell" in capsys.readouterr().out and Path("comparison.png").exists()

    edit("config/scales.yaml", "steps: 20\n", "steps: 21\n")
    assert main(["train", "4d"]) == 0 and main(["publish"]) == 1
    assert "3a was run with other settings" in capsys.readouterr().err
    assert main(["redraw", str(PUBLISHED)]) == 0  # the tables still open, and give the same
    assert {path: path.read_bytes() for path in drawn} == drawn


@pytest.mark.parametrize("folder", sorted((ROOT / "results/published").glob("*")), ids=str)
def test_our_published_results_pass_the_audit_by_todays_rules(folder, study_folder, capsys):
    assert main(["audit", str(folder)]) == 0 and "note" not in capsys.readouterr().out
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 15e6


def test_prune_lists_unused_runs_and_deletes_only_when_told(smoke_copy, capsys):
    before = set(Path("results/runs").iterdir())
    unused = {load_study().trial(name).folder for name in ("6", "6_alone", "7", "7_alone")}
    edit("config/scales.yaml", "mazes: *smoke\n", "mazes: {<<: *smoke, steps: 21}\n")
    assert main(["prune"]) == 0 and set(Path("results/runs").iterdir()) == before
    assert f"4 of {len(before)} runs are unused" in capsys.readouterr().out
    assert (
        main(["prune", "--delete"]) == 0 and set(Path("results/runs").iterdir()) == before - unused
    )


def test_an_exported_run_generates_what_ours_decodes(smoke_copy, capsys):
    assert main(["export", "3a", "exported"]) == 0
    tokenizer = AutoTokenizer.from_pretrained("exported")
    prompt = tokenizer("<bos><tag0>12+34=<tag0>", return_tensors="pt")
    with torch.no_grad():
        output = AutoModelForCausalLM.from_pretrained("exported").generate(
            **prompt, max_new_tokens=9
        )
    theirs = tokenizer.decode(output[0, 9:]).removesuffix("<eos>")
    assert theirs and api.answer(api.load_model("3a"), "12+34=", max_tokens=4) == theirs
    assert main(["export", "3a_nope", "other"]) == 1 and "NoPE" in capsys.readouterr().err
