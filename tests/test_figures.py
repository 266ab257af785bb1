"""What is drawn, against the published tables read with pandas alone."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from PIL import Image, ImageColor

from lengthgen.analysis.tables import read_verdicts
from lengthgen.api import load_tables
from lengthgen.figures import KINDS, draw_figure, style
from lengthgen.figures.verdicts import _sizes, with_claims_in_common
from lengthgen.study import load_study

FOLDER = ROOT / "results/published/workstation"


@pytest.fixture
def drawn(study_folder):
    figures, tables = load_study({"scale": "workstation"}).figures, load_tables(FOLDER)

    def axes(name, without=()):
        kind = KINDS[figures[name].kind]
        data = kind.select(tables, figures[name])
        return kind.draw(data[~data["experiment"].isin(without)], figures[name]).axes

    return axes


def last(table, experiment):
    rows = pd.read_csv(FOLDER / f"tables/{table}.csv", dtype={"experiment": str})
    return rows[(rows["experiment"] == experiment) & (rows["step"] == 2000)]


def test_figure_1_has_every_seed_and_the_mean_of_both_arms(drawn):
    (ax,) = drawn("fig01")
    lines = [line.get_ydata() for line in ax.lines if len(line.get_ydata()) == 40]
    for experiment in ("3a", "3d"):
        rows = last("accuracy", experiment).query("task == 'reverse_add'")
        by_seed = rows.pivot(index="length", columns="seed", values="accuracy")
        for expected in (*by_seed.to_numpy().T, by_seed.mean(axis=1)):
            assert any(np.allclose(line, expected) for line in lines)
        score = by_seed.loc[17:32].to_numpy().mean()
        assert any(f"T = {score:.2f}" in text.get_text() for text in ax.get_legend().get_texts())


def test_a_png_keeps_the_colours_of_its_large_areas(study_folder):
    spec = load_study({"scale": "workstation"}).figures["fig08"]
    draw_figure(study_folder, "fig08", spec, load_tables(FOLDER), evidence=True)
    counts = sorted(Image.open("figures/fig08.png").convert("RGB").getcolors(), reverse=True)
    assert [colour for _, colour in counts[:2]] == [(255, 255, 255), ImageColor.getrgb(style.SHADE)]


def test_the_verdicts_heading_claims_no_more_seeds_than_every_experiment_has():
    runs = load_tables(FOLDER)["runs"].query("experiment in ('3a', '3d')")
    assert _sizes(runs) == "14.3M parameters, 5 seeds"
    assert _sizes(runs.query("experiment == '3a' or seed == 43")) == "14.3M parameters, 1-5 seeds"


def test_the_verdicts_heading_gives_fine_tuned_models_their_own_size_and_seeds():
    runs = load_tables(FOLDER.with_name("laptop"))["runs"].query("experiment in ('15a', '3a')")
    assert _sizes(runs) == "132K parameters, 10 seeds\n134.5M fine-tuned, 3 seeds"


def test_verdicts_are_shown_beside_no_scale_that_asks_only_other_questions():
    scales = {name: read_verdicts(FOLDER.parent / name) for name in ("laptop", "followup", "paper")}
    assert list(with_claims_in_common(scales)) == ["laptop", "paper"]


def test_figure_12_has_a_bar_for_each_arm_that_ran_and_none_for_the_others(drawn):
    (ax,) = drawn("fig12", without=["3b_nope", "4a_nope"])
    ran = ["3a", "3a_nope", "3b", "4a", "4c", "4c_nope"]
    expected = [last("scores", name)["gap"].mean() for name in ran]
    assert [bar.get_height() for bar in ax.patches] == pytest.approx(expected)
    assert [text.get_text() for text in ax.texts] == ["3b_nope: not run", "4a_nope: not run"]


def test_figure_10_puts_our_cell_where_the_papers_is(drawn):
    ours, theirs, no_transfer, *_ = drawn("fig10")
    cells = [ax.collections[0].get_array()[2, 3] for ax in (ours, theirs, no_transfer)]
    assert cells == pytest.approx([last("scores", "3a")["gap"].mean(), 0.23, 0.5])
