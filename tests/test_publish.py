"""Publishing, pruning and exporting."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import ADD, ROOT, edit, shrink
from transformers import AutoModelForCausalLM, AutoTokenizer

from lengthgen import api
from lengthgen.cli import main
from lengthgen.study import load_study

SMOKE, PUBLISHED = Path("results/smoke"), Path("results/published/smoke")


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

    live, kept = (
        api.load_tables(f)["loss"].query("experiment == '3a'") for f in (SMOKE, PUBLISHED)
    )
    assert len(live) and kept.loc[:, :"loss"].equals(live.loc[:, :"loss"])
    assert not (PUBLISHED / "tables/loss.csv").exists()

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


def test_redrawing_keeps_losses_that_no_record_beside_them_holds(pair_copy):
    before = (SMOKE / "tables/loss.csv").read_bytes()
    assert main(["redraw", str(SMOKE)]) == 0
    assert (SMOKE / "tables/loss.csv").read_bytes() == before


@pytest.mark.parametrize("folder", sorted((ROOT / "results/published").glob("*")), ids=str)
def test_our_published_results_pass_the_audit_by_todays_rules(folder, study_folder, capsys):
    assert main(["audit", str(folder)]) == 0 and "note" not in capsys.readouterr().out
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 15e6


@pytest.mark.parametrize("folder", sorted((ROOT / "results/published").glob("*")), ids=str)
def test_every_published_run_keeps_its_key(folder, study_folder):
    study = load_study({"scale": folder.name})
    for row in api.load_tables(folder)["runs"].itertuples():
        trial = study.trial(row.experiment, row.seed)
        assert (trial.key, trial.accuracy_path.name) == (row.run, row.evaluation)


def test_a_baseline_that_is_added_later_gives_a_verdict(study_folder, capsys):
    pair = "pair: {recipe: strings, main: {copy: 2}, aux: {reverse: 4}, alone: false}"
    shrink(study_folder, f"experiments:\n  {pair}\n")
    Path("config/claims.yaml").write_text("transfer: {margin: 0.15}")
    assert main(["train", "pair"]) == main(["publish"]) == 0
    edit("config/experiments.yaml", "alone: false", "alone: lone")
    assert main(["train", "lone"]) == main(["publish"]) == 0
    assert pd.read_csv(PUBLISHED / "claims.csv")["seeds"].tolist() == [1]

    edit("config/experiments.yaml", "alone: lone", "alone: lone, horizon: 3")
    assert main(["publish"]) == 1 and "other settings" in capsys.readouterr().err


def test_seeds_of_an_edited_task_are_not_pooled(study_folder, capsys):
    shrink(
        study_folder,
        "tasks: {sort_up: examples/sorting.py}\n" + ADD.replace("reverse_add", "sort_up"),
    )
    assert main(["train", "add"]) == main(["publish"]) == 0
    edit("examples/sorting.py", "integers(0, 10", "integers(0, 9")
    assert main(["train", "add", "--seed", "44"]) == 0 and main(["publish", "--seeds", "2"]) == 1
    assert "add was run with other code for its tasks" in capsys.readouterr().err
    assert api.load_tables(PUBLISHED)["runs"]["seed"].tolist() == [43]


def test_prune_deletes_only_when_told_and_never_what_is_cited(pair_copy, capsys):
    cited = set(Path("results/runs").iterdir())
    assert main(["train", "pair", "--seed", "44"]) == 0
    assert main(["train", "pair", "--seed", "45", "--max-time", "0.000001"]) == 0
    unused, abandoned = load_study().trial("pair", 44).folder, load_study().trial("pair", 45).work
    assert main(["prune", "--delete"]) == 0 and "Every run is in use" in capsys.readouterr().out

    edit("config/scales.yaml", "steps: 20\n", "steps: 21\n")
    (unused / "run.json").write_text("{")
    assert main(["prune"]) == 0 and unused.exists() and abandoned.exists()
    assert "1 of 3 runs and 1 abandoned folders are unused" in capsys.readouterr().out
    assert main(["prune", "--delete"]) == 0 and not abandoned.exists()
    assert set(Path("results/runs").iterdir()) == cited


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
