"""A blank study, taken through a sweep, a matrix and comparisons, then opened from Python."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import FIGURES, edit, jobs_in, run
from transformers import AutoModelForCausalLM, AutoTokenizer

from lengthgen import api
from lengthgen.cli import main
from lengthgen.errors import LengthgenError
from lengthgen.figures import KINDS
from lengthgen.study import load_study

RESULTS = Path("results/small")
PARITY = """
def parity(rng, length):
    bits = rng.integers(2, size=length)
    return "".join(map(str, bits)), str(bits.sum() % 2)
"""
EXPERIMENTS = """
tasks: {parity: parity.py}
experiments:
  mix:
    recipe: quick
    main: {parity: 2}
    aux: {reverse: {lengths: [2, 4], weight: 3}}
    set: {model.positions: alibi}
    sweep: {optimizer.weight_decay: [0.01, 1e-7]}
  all: {recipe: quick, matrix: [copy, reverse]}
  base:
    recipe: quick
    main: {copy: short}
    aux: {reverse: long}
    alone: false
    sweep: {model.rope_base: [1e4, 30]}
"""
SHOWN = """
both: {kind: overlay, title: Both, experiments: [mix, all_copy+reverse], measure: test_loss}
bases: {kind: gaps, title: Bases, experiments: [base]}
"""
BEATS = (
    "beats: {margin: 0.1, cases: {loss: {experiments: [mix_0.01, mix_1e-7], measure: test_loss}}}"
)
SMALL = ("--config", "seeds=1", "set={steps: 30, short: 2, long: 4, model.width: 32}")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    assert main(["init", "--blank", str(folder)]) == 0
    (folder / "parity.py").write_text(PARITY)
    (folder / "config/experiments.yaml").write_text(EXPERIMENTS)
    (folder / "config/figures.yaml").write_text(SHOWN)
    edit(folder / "config/claims.yaml", "transfer: {", f"{BEATS}\ntransfer: {{")
    run(*FIGURES, *SMALL, cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def lab(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path / "lab")
    monkeypatch.chdir(tmp_path / "lab")
    edit("params.yaml", "seeds: null", "seeds: 1")
    edit("params.yaml", "set: {}", "set: {steps: 30, short: 2, long: 4, model: {width: 32}}")


def test_it_is_current_whole_and_holds_none_of_the_paper():
    assert not jobs_in(run(*FIGURES, "--dry-run")) and main(["audit", str(RESULTS)]) == 0
    names = {
        f"{name}{more}" for name in ("mix", "all", "base") for more in ("", "_loss", "_errors")
    }
    assert {path.stem for path in RESULTS.glob("figures/*.png")} == names | {"both", "bases"}
    assert "Cai et al" not in (RESULTS / "report.html").read_text()


def test_swept_settings_are_columns():
    for name in ("runs", "scores", "accuracy", "loss"):
        for table in (api.load_tables(RESULTS)[name], pd.read_csv(RESULTS / f"tables/{name}.csv")):
            decay = table.groupby("experiment")["sweep.optimizer.weight_decay"].first().dropna()
            assert (
                decay[["mix_1e-7", "mix_alone_0.01"]].tolist() == [1e-7, 0.01] and len(decay) == 4
            )


def test_a_comparison_is_judged_on_its_measure():
    loss = api.load_tables(RESULTS)["scores"].groupby("experiment")["test_loss"].last()
    effect = pd.read_csv(RESULTS / "claims.csv", index_col="claim")["effect"]["beats/loss"]
    assert effect == pytest.approx(loss["mix_1e-7"] - loss["mix_0.01"], abs=2e-6)


def test_a_task_that_can_be_guessed_shows_its_floor():
    floors = api.load_tables(RESULTS)["scores"].groupby("experiment")["floor"].last()
    assert 0.5 <= floors["mix_alone_0.01"] < 0.6 and floors["all_alone_copy"] < 0.02


def test_lengths_under_a_tasks_shortest_do_not_count_as_trained():
    tables, last = api.load_tables(RESULTS), "experiment == 'mix_0.01' and step == 30"
    rows = tables["accuracy"].query(last).set_index(["task", "length"])["accuracy"]
    weakest = min(rows["reverse"].loc[2:4].mean(), rows["parity"].loc[1:2].mean())
    assert tables["scores"].query(last)["weakest"].item() == pytest.approx(weakest, abs=1e-6)


def test_the_loss_table_is_what_the_logger_wrote_as_it_ran():
    (log,) = Path("logs/loss").glob("mix_0.01-43-*/version_0/metrics.csv")
    logged = pd.read_csv(log).set_index("step").rename(columns={"loss": "loss/all tasks"})
    table = api.load_tables(RESULTS)["loss"].query("experiment == 'mix_0.01' and step == 20")
    assert len(table) == 3
    for row in table.itertuples():
        assert row.loss == pytest.approx(logged[f"loss/{row.task}"][19], abs=1e-5)


def test_experiments_that_differ_in_one_number_get_a_bar_each():
    spec, tables = load_study().figures["bases"], api.load_tables(RESULTS)
    (ax,) = KINDS["gaps"].draw(KINDS["gaps"].select(tables, spec), spec).axes
    assert len(ax.patches) == 2 and ax.get_xticklabels()[1].get_text().endswith("(base_30)")


def test_runs_whose_weights_are_gone_lack_their_errors():
    for trial in load_study({"only": "mix"}).trials:
        shutil.rmtree(trial.folder / "weights")
        trial.errors_path.unlink()
    assert not {"train", "evaluate"} & set(jobs_in(run(*FIGURES)))
    measured = api.load_tables(RESULTS)["accuracy"].groupby("experiment")["test_loss"].count()
    assert measured["mix_0.01"] == 0 < measured["base_30"] and main(["audit", str(RESULTS)]) == 0


def test_logits_and_attention_equal_those_of_an_exported_checkpoint():
    assert main(["export", "base_30", "out", "--step", "10"]) == 0
    theirs = AutoModelForCausalLM.from_pretrained("out", attn_implementation="eager")
    model, asked = api.load_model("base_30", step=10), {"answer": "cb", "task": "reverse"}
    text = "".join(api.tokens(model, "abc=", **asked))
    assert text == "<bos><tag1>abc=<tag1>cb"
    with torch.no_grad():
        tokens = AutoTokenizer.from_pretrained("out")(text, return_tensors="pt")
        expected = theirs(**tokens, output_attentions=True)
    np.testing.assert_allclose(api.logits(model, "abc=", **asked), expected.logits[0], atol=1e-4)
    patterns = api.attention(model, ["x=", "abc="], **asked)
    np.testing.assert_allclose(patterns[1], torch.cat(expected.attentions), atol=1e-5)
    assert (
        api.logits(model, "abc=").iloc[-1].idxmax() == (api.answer(model, "abc=") or ["<eos>"])[0]
    )


def test_a_batch_of_prompts_gives_what_each_gives_and_a_wrong_task_is_refused():
    model, prompts = api.load_model("mix_0.01"), ["ab=", "x=", "hello="]
    each = [api.answer(model, prompt, 1, max_tokens=6) for prompt in prompts]
    assert api.answer(model, prompts, "reverse", max_tokens=6) == each
    for task in (5, -1, "copy"):
        with pytest.raises(LengthgenError, match="allowed: parity, reverse"):
            api.answer(model, "1011=", task=task)
