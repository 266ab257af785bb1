"""Schemas, measures and verdicts, on made-up tables whose right answers are known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lengthgen.analysis import measures
from lengthgen.analysis.claims import judge
from lengthgen.analysis.schemas import from_rows, read_table, validated, write_table
from lengthgen.audit.agreement import agreement
from lengthgen.errors import LengthgenError
from lengthgen.spec.config import ClaimSpec

STEPS = range(1, 7)
FIVE = np.arange(5) / 100  # makes five seeds differ a little


def arm(past, trained=1.0, aux=1.0, limits=(4, 8)):
    """An experiment: each seed's accuracy past the main limit, as a number or one for each step."""
    return {"past": past, "trained": trained, "aux": aux, "limits": limits}


def tables_of(**arms):
    rows, runs = [], []
    for name, made in arms.items():
        (main, aux), horizon = made["limits"], max(made["limits"])
        for seed, past in enumerate(made["past"]):
            runs.append({"experiment": name, "seed": seed, "horizon": horizon, "alone": "alone"})
            for step, length in product(STEPS, range(1, horizon + 3)):
                beyond = np.broadcast_to(past, len(STEPS))[step - 1] * (length <= horizon)
                tasks = {("copy", "main", main): made["trained"] if length <= main else beyond}
                if name != "alone":
                    tasks["reverse", "aux", aux] = made["aux"] * (length <= aux)
                for task, share in tasks.items():
                    correct = round(1000 * share)
                    rows.append([name, seed, step, *task, length, 1000, correct, correct / 1000])
    accuracy, runs = from_rows("accuracy", rows), pd.DataFrame(runs)
    return {"accuracy": accuracy, "runs": runs, "scores": measures.scores(accuracy, runs)}


def claim(kind, names, tables, margin=0.15):
    return judge(tables, {kind: ClaimSpec(margin=margin, cases={"x": names})}).iloc[0]


def test_scores_by_hand():
    scores = measures.final(tables_of(joint=arm([0.25], 0.95), alone=arm([0.1]))["scores"])
    joint, alone = (scores.set_index("experiment").loc[name] for name in ("joint", "alone"))
    assert (joint["trained"], joint["transfer"], joint["learned"]) == (0.95, 0.25, True)
    assert joint["gap"] == pytest.approx((4 * 0.05 + 4 * 0.75) / 8)
    assert joint["beyond"] == pytest.approx(4 * 0.25 / 6, abs=1e-6)
    assert alone["transfer"] == 0.1 and np.isnan(alone["gap"])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.assign(correct=t["correct"] + 2000), "correct <= n"),
        (lambda t: t.assign(accuracy=t["accuracy"] / 2), "accuracy = correct / n"),
        (lambda t: pd.concat([t, t[:1]], ignore_index=True), "unique"),
        (lambda t: t[t["length"] != 3], "no length is missing"),
        (lambda t: t[(t["seed"] != 1) | (t["step"] != 2)], "every seed has every step"),
        (lambda t: t.assign(role="main"), "one main task"),
        (lambda t: t.drop(columns="n"), "column_in_dataframe"),
    ],
)
def test_the_accuracy_schema_checks_meaning(spoil, message):
    with pytest.raises(LengthgenError, match=message):
        validated("accuracy", spoil(tables_of(joint=arm([0.5, 0.6]))["accuracy"]))


def test_text_in_a_table_stays_text(tmp_path):
    table = from_rows("mistakes", [["6", 0, 1, '=1,"2"', "007", ""], ["7", 0, 1, " ", "NA", "1e3"]])
    write_table(tmp_path / "mistakes.csv", table)
    pd.testing.assert_frame_equal(read_table(tmp_path / "mistakes.csv"), table)


@pytest.mark.parametrize(
    ("joint", "alone", "verdict"),
    [
        (arm(0.6 + FIVE), arm(FIVE), "supported"),
        (arm([1] * 5), arm([0] * 5), "supported"),
        (arm([0.6, 0.7]), arm([0, 0.1]), "suggestive"),
        (arm([0.15]), arm([0]), "suggestive"),
        (arm([1, 0, 0, 0, 0]), arm(FIVE), "suggestive"),
        (arm(0.1 + FIVE), arm(FIVE), "not_supported"),
        (arm(0.5 + FIVE), arm(0.5 + FIVE), "not_supported"),
        (arm(0.6 + FIVE, aux=0.89), arm(FIVE), "not_learned"),
        (arm(0.6 + FIVE), arm(FIVE, trained=0.2), "not_learned"),
        (arm(0.6 + FIVE), arm([]), "not_run"),
    ],
)
def test_transfer_verdicts(joint, alone, verdict):
    assert claim("transfer", ["joint"], tables_of(joint=joint, alone=alone))["verdict"] == verdict


def test_the_interval_is_welchs_and_p_counts_permutations():
    joint, alone = [0.5, 0.9, 0.7, 0.4, 0.8], [0.1, 0.2, 0, 0.05, 0.3]
    row = claim("transfer", ["joint"], tables_of(joint=arm(joint), alone=arm(alone)))
    interval = stats.ttest_ind(joint, alone, equal_var=False).confidence_interval()
    assert [row["low"], row["high"], row["p"]] == pytest.approx([*interval, 1 / 252], abs=1e-6)


@pytest.mark.parametrize(
    ("control", "verdict"),
    [
        (arm(FIVE), "supported"),
        (arm(0.3 + FIVE), "not_supported"),  # less than the related task, but it transfers
        (arm(FIVE, trained=0), "not_learned"),  # would pass for no transfer
    ],
)
def test_control_verdicts(control, verdict):
    tables = tables_of(joint=arm(0.9 + FIVE), control=control, alone=arm(FIVE))
    assert claim("control", ["joint", "control"], tables)["verdict"] == verdict


@pytest.mark.parametrize(
    ("kind", "names", "effect"),
    [
        ("both_aux", ["high", "low", "middle"], 0.3),
        ("relevance", ["low", "middle"], -0.4),
        ("finetuned", ["high", "low"], 0.7),
        ("rope", ["high", "low"], 0.35),
        ("pretraining", ["low", "high", "middle"], 0.4 * 4 / 6),
    ],
)
def test_effects_between_arms(kind, names, effect):
    tables = tables_of(high=arm(0.8 + FIVE), middle=arm(0.5 + FIVE), low=arm(0.1 + FIVE))
    row = claim(kind, names, tables)
    assert row["effect"] == pytest.approx(effect, abs=1e-5)
    assert row["verdict"] == ("supported" if effect > 0 else "not_supported")


def test_ratio_sets_far_cells_against_near_ones():
    cells = {
        "near": arm(0.8 + FIVE),
        "far": arm(FIVE, limits=(2, 8)),
        "even": arm(FIVE, limits=(4, 4)),
    }
    row = claim("ratio", list(cells), tables_of(**cells))
    assert row["effect"] == pytest.approx(0.98 * 6 / 8 - 0.18 / 2) and row["p"] == pytest.approx(
        1 / 32
    )


@pytest.mark.parametrize(
    ("course", "effect"), [([0, 1, 0, 0.2, 0.5, 0.8], 0.3), ([0, 1, 0, 1, 1, 1], 0)]
)
def test_instability_looks_at_late_checkpoints(course, effect):
    assert claim("instability", ["joint"], tables_of(joint=arm([course] * 5)))["effect"] == effect


@pytest.mark.parametrize(("kind", "effect"), [("circuits", 1), ("circuits_attention", -1)])
def test_circuits_correlate_with_the_gap(kind, effect):
    tables = tables_of(joint=arm([np.linspace(0, 1, 6)] * 5))
    heads = list(product(["joint"], range(5), STEPS, ["copy", "reverse"], [0], [0]))
    tables["ablation"] = from_rows("ablation", [[*h, (h[3] == "copy") / h[2]] for h in heads])
    tables["attention"] = from_rows("attention", [[*h, h[2]] for h in heads if h[3] == "reverse"])
    assert claim(kind, ["joint"], tables)["effect"] == effect


@pytest.mark.parametrize(
    ("ours", "theirs", "outcome"),
    [
        ([0.62], [0.5, 0.6, 0.7, 0.55, 0.65], "agree"),
        ([0.2], [0.5, 0.6, 0.7, 0.55, 0.65], "differ"),
        (0.2 + FIVE, 0.3 + FIVE, "differ"),
        ([0.2], [0.6], "too few seeds"),
    ],
)
def test_agreement_within_the_spread_of_seeds(ours, theirs, outcome):
    spec = {"transfer": ClaimSpec(margin=0.15, cases={"x": ["joint"]})}
    sides = [judge(tables_of(joint=arm(s), alone=arm([0] * len(s))), spec) for s in (ours, theirs)]
    assert agreement(*sides)["outcome"].tolist() == [outcome]
