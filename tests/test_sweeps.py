"""`set`, `sweep`, mixtures and matrices: the experiments that a few lines of config give."""

from collections import Counter
from itertools import islice
from pathlib import Path

import pandas as pd
import pytest
from helpers import edit, shrink
from scipy.stats import chisquare
from test_batches import tagged_prompts

from lengthgen.analysis.claims import claims_of
from lengthgen.analysis.setup import describe
from lengthgen.cli import main
from lengthgen.errors import LengthgenError
from lengthgen.figures import KINDS
from lengthgen.study import load_study
from lengthgen.training.batches import batches

PAIR = "recipe: strings, main: {copy: 2}, aux: {reverse: 4}"
pytestmark = pytest.mark.usefixtures("study_folder")


def study_of(*entries, figures="", claims="", **options):
    shrink(Path(), "experiments:\n" + "".join(f"  {entry}\n" for entry in entries))
    Path("config/figures.yaml").write_text(figures)
    Path("config/claims.yaml").write_text("transfer: {margin: 0.15}\n" + claims)
    claims_of(study := load_study(options))
    return study


def test_each_point_of_a_grid_has_its_settings_and_its_own_baseline():
    sweep = "{optimizer.weight_decay: [0.01, 1e-1], model: {positions: [rope, alibi]}}"
    study = study_of(f"mix: {{{PAIR}, set: {{data_seed: 5}}, sweep: {sweep}}}")
    assert len(study.experiments) == len({trial.key for trial in study.trials}) == 8
    joint = study.experiments["mix_1e-1_alibi"]
    settings, alone = joint.training, study.experiments[joint.alone]
    assert (settings.optimizer.weight_decay, settings.model.positions) == (0.1, "alibi")
    assert (settings.data_seed, settings.optimizer.muon_rate) == (5, 0.02)
    assert (alone.name, alone.training, alone.horizon) == ("mix_alone_1e-1_alibi", settings, 4)
    assert study.figures["mix"].kind == "sweep" and len(claims_of(study)) == 4


def test_points_share_the_runs_that_they_have_in_common():
    study = study_of(f"one: {{{PAIR}}}", "mix: {like: one, sweep: {aux.reverse.weight: [1, 3]}}")
    key = {name: study.trial(name).key for name in study.experiments}
    assert key["one"] == key["mix_1"] != key["mix_3"]
    assert key["one_alone"] == key["mix_alone_1"] == key["mix_alone_3"]


def test_a_sweep_reaches_the_group():
    tasks = "{mirror: {reverse: 4}, two: {reverse: 3, mqar: [2, 3]}}"
    study = study_of(f"mix: {{{PAIR}, sweep: {{aux: {tasks}, main.copy: [1, [2, 2]]}}}}")
    lengths = {m.task.name: m.lengths for m in study.experiments["mix_two_2-2"].group}
    assert lengths == {"copy": range(2, 3), "reverse": range(1, 4), "mqar": range(2, 4)}


def test_a_sweep_over_recipes_applies_the_other_changes_to_each():
    sweep = "sweep: {recipe: [strings, finetuning], batch: [7]}"
    study = study_of(f"mix: {{{PAIR}, set: {{data_seed: 5}}, {sweep}}}", set={"steps": 9})
    scratch, tuned = (study.experiments[f"mix_{name}_7"] for name in ("strings", "finetuning"))
    assert (scratch.recipe, scratch.pretrained) == ("strings", None)
    assert (tuned.recipe, tuned.pretrained.name) == ("finetuning", "stand-in")
    for settings in (scratch.training, tuned.training):
        assert (settings.steps, settings.data_seed, settings.batch) == (9, 5, 7)
    with pytest.raises(LengthgenError, match=r"recipe.*strngs.*strings"):
        study_of(f"mix: {{{PAIR}, sweep: {{recipe: [strings, strngs]}}}}")


@pytest.mark.parametrize(
    "written", [{"optimizer": {"rate": 0.5}}, {"optimizer.rate": "5e-1"}, ["optimizer.rate=.5"]]
)
def test_the_option_set_reaches_all_but_what_an_entry_sets_itself(written):
    entries = (
        f"one: {{{PAIR}}}",
        "two: {like: one, set: {optimizer.rate: 0.25}}",
        "last: {like: two}",
    )
    found = {
        n: e.training.optimizer.rate for n, e in study_of(*entries, set=written).experiments.items()
    }
    assert found == {"one": 0.5, "one_alone": 0.5, "two": 0.25, "last": 0.25}
    with pytest.raises(LengthgenError, match=r"optimizer\.rate would change nothing"):
        study_of(*entries, set=written, only="two")


def test_setup_rows_under_a_recipes_name_are_the_recipes_own():
    study = study_of(
        f"varied: {{{PAIR}, set: {{steps: 7, model.layers: 1}}}}",
        f"swept: {{{PAIR}, sweep: {{steps: [9, 20]}}}}",
    )
    tables = describe(study.experiments, study.scale.recipes, with_mazes=False)
    rows = pd.concat([tables["models"], tables["hyperparameters"]])
    values = rows.pivot(index="recipe", columns="setting", values="value")
    assert values[["steps", "layers"]].T.to_dict("list") == {
        "strings": ["20", "2"],
        "strings (swept_9)": ["9", "2"],
        "strings (varied)": ["7", "1"],
    }


def test_the_option_set_passes_over_models_that_lack_the_setting():
    study = load_study({"set": {"model.positions": "alibi"}})
    models = [study.experiments[name].training.model for name in ("3a", "3a_nope", "15a")]
    assert [getattr(model, "positions", None) for model in models] == ["alibi", "none", None]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("set: {weight_decay: 1}", r"'weight_decay' \(did you mean 'optimizer.weight_decay'"),
        (
            "set: {model.widht: 8}",
            r"set: unknown setting 'model.widht' \(did you mean 'model.width'",
        ),
        ("set: {model.positions: alibii}", r"model.positions: .*\(did you mean 'alibi'"),
        ("set: {aux.revers.weight: 2}", "did you mean 'aux.reverse.weight'"),
        ("set: {aux.reverse: [4, 2]}", "its shortest length, 4, is above its longest"),
        ("set: {model.positions: learned, model.max_positions: 9}", "tests have 14 tokens"),
        ("sweep: {steps: [10, 0]}", "sweep: steps: .*greater than or equal to 1, not '0'"),
        ("sweep: {steps: 10}", "steps needs a list of values"),
        ("sweep: {steps: [10, 10]}", "lists a value twice"),
        ("sweep: {caveat: ['a; rm x']}", "can't be in a name"),
        ("sweep: {aux: [{mqar: 4}]}", "name each, as in"),
        (f"sweep: {{steps: {[*range(1, 41)]}, batch: {[*range(1, 41)]}}}", "1,600 points; allowed"),
        ("horizon: 2", "must be above the main task's longest length"),
        ("matrix: [copy, reverse]", "takes the place of"),
    ],
)
def test_a_bad_setting_is_named_before_any_training(keys, message):
    with pytest.raises(LengthgenError, match=f"experiments.yaml: .*mix.*{message}"):
        study_of(f"mix: {{{PAIR}, {keys}}}")


def test_a_mixture_draws_by_weight_and_from_its_shortest_length():
    entry = "mix: {recipe: strings, main: {copy: 2}, aux: {reverse: {lengths: [3, 6], weight: 3}}}"
    prompts = tagged_prompts(study_of(entry).experiments["mix"].group, 64, 64)
    drawn = Counter((place, len(prompt) - 1) for place, prompt in prompts)
    assert set(drawn) == {(0, 1), (0, 2), (1, 3), (1, 4), (1, 5), (1, 6)}
    expected = [4096 * (1 / 4 / 2, 3 / 4 / 4)[place] for place, _ in drawn]
    assert chisquare(list(drawn.values()), expected).pvalue > 0.01


def test_a_matched_baseline_sees_as_many_main_task_examples():
    study = study_of(f"mix: {{{PAIR}, set: {{aux.reverse.weight: 3}}, match_examples: true}}")
    seen = [
        sum((b.tokens[:, 1] == 3).sum() for b in islice(batches(e.group, e.training.batch, 0), 999))
        for e in study.experiments.values()
    ]
    assert seen[0] == pytest.approx(seen[1], rel=0.05)


def test_a_matrix_has_every_ordered_pair_and_a_baseline_for_each_task():
    study = study_of("all: {recipe: strings, matrix: [copy, reverse, mqar]}")
    pair = study.experiments["all_mqar+copy"]
    assert [(m.task.name, m.limit) for m in pair.group] == [("mqar", 2), ("copy", 4)]
    assert pair.alone == "all_alone_mqar" and len(study.trials) == 6 + 3
    assert study.figures["all"].kind == "matrix"


@pytest.mark.parametrize("kind", ["curves", "gaps", "overlay"])
def test_naming_an_experiment_in_a_figure_or_a_comparison_keeps_its_verdict(kind):
    study = study_of(
        f"one: {{{PAIR}}}",
        figures=f"mine: {{kind: {kind}, title: Mine, experiments: [one]}}",
        claims="beats: {margin: 0.1, cases: {x: [one, one_alone]}}",
    )
    assert [claim.name for claim in claims_of(study)] == ["transfer/one", "beats/x"]


def test_a_figure_of_two_sweeps_has_a_panel_for_each_and_room_for_its_title():
    entries = f"one: {{{PAIR}, sweep: {{steps: [5, 6]}}}}", "two: {like: one, sweep: {batch: [7]}}"
    shown = "both: {kind: sweep, title: Both, experiments: [one, two]}"
    spec = study_of(*entries, figures=shown).figures["both"]
    scores = {"point": spec.experiments, "transfer": [0.1, 0.2, 0.7]}
    data = pd.DataFrame(scores).assign(arm="jointly", seed=0, floor=0, learned=True)
    figure = KINDS["sweep"].draw(data, spec)
    drawn = {ax.get_xlabel(): list(ax.lines[0].get_ydata()) for ax in figure.axes}
    assert drawn == {"steps": [0.1, 0.2], "batch": [0.7]}
    title = figure.suptitle("wide " * 20)
    figure.draw_without_rendering()
    assert not title.get_window_extent().overlaps(figure.legends[0].get_window_extent())


def test_a_recipe_of_one_scale_leaves_the_others_whole():
    edit("config/scales.yaml", "    mazes: {like: arithmetic}", "    mine: {like: arithmetic}")
    entries = f"one: {{{PAIR}}}", "two: {like: one, recipe: mine, sweep: {steps: [5, 6]}}"
    shown = "both: {kind: overlay, title: Both, experiments: [one, two_5]}"
    written = {"figures": shown, "claims": "beats: {margin: 0.1, cases: {x: [one, two_5]}}"}
    assert len(claims_of(study_of(*entries, **written))) == 4
    other = study_of(*entries, **written, scale="laptop")
    assert other.figures["both"].experiments == ("one",) and len(claims_of(other)) == 1
    with pytest.raises(LengthgenError, match="two needs the recipe mine, which scale laptop lacks"):
        study_of(*entries, scale="laptop", only="two")


def test_plan_prices_a_sweep_and_names_what_is_optional(capsys):
    study_of(f"one: {{{PAIR}}}", "two: {like: one, optional: true, sweep: {steps: [5, 6]}}")
    assert main(["plan"]) == main(["plan", "--only", "two", "--seeds", "50"]) == 0
    output = capsys.readouterr().out
    assert "smoke: 2 runs" in output and "`only`: two." in output and "the 200 runs left" in output
