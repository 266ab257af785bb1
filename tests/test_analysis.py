"""Schemas, measures and verdicts, on made-up tables whose right answers are known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lengthgen.analysis import measures
from lengthgen.analysis.claims import Claim, Contrast
from lengthgen.analysis.schemas import OPTIONAL, from_rows, read_table, validated, write_table
from lengthgen.analysis.verdicts import estimate_of, judge
from lengthgen.audit.agreement import agreement
from lengthgen.errors import LengthgenError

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
            runs[-1]["settings"] = str(made["limits"])
            for step, length in product(STEPS, range(1, horizon + 3)):
                beyond = np.broadcast_to(past, len(STEPS))[step - 1] * (length <= horizon)
                trained = np.broadcast_to(made["trained"], len(STEPS))[step - 1]
                tasks = {("copy", "main", main): trained if length <= main else beyond}
                if name != "alone":
                    tasks["reverse", "aux", aux] = made["aux"] * (length <= aux)
                for task, share in tasks.items():
                    correct = round(1000 * share)
                    rows.append([name, seed, step, *task, length, 1000, correct, correct / 1000])
    accuracy = from_rows("accuracy", [row + [None] * len(OPTIONAL["accuracy"]) for row in rows])
    runs = pd.DataFrame(runs)
    return {"accuracy": accuracy, "runs": runs, "scores": measures.scores(accuracy, runs)}


def claim(kind, names, tables, margin=0.15):
    claims = [Claim(kind=kind, case="x", experiments=names, margin=margin)]
    return judge(tables, claims)["claims"].iloc[0]


def test_scores_by_hand():
    scores = measures.final(tables_of(joint=arm([0.25], 0.95), alone=arm([0.1]))["scores"])
    joint, alone = (scores.set_index("experiment").loc[name] for name in ("joint", "alone"))
    assert (joint["trained"], joint["transfer"], joint["learned"]) == (0.95, 0.25, True)
    assert joint["gap"] == pytest.approx((4 * 0.05 + 4 * 0.75) / 8)
    assert joint["beyond"] == pytest.approx(4 * 0.25 / 6, abs=1e-6)
    assert alone["transfer"] == 0.1 and np.isnan(alone["gap"])


def test_beats_takes_the_direction_of_its_measure():
    tables = tables_of(one=arm(0.8 + FIVE), other=arm(0.2 + FIVE), poor=arm(FIVE, trained=0.5))

    def judged(other, measure):
        names = {"kind": "beats", "case": "x", "experiments": ("one", other)}
        row = judge(tables, [Claim(**names, margin=0.1, measure=measure)])["claims"].iloc[0]
        return round(row["effect"], 3), row["verdict"]

    assert judged("other", "transfer") == (0.6, "supported")
    assert judged("other", "gap") == (0.3, "supported")
    assert judged("other", "trained") == (0, "not_supported")
    assert judged("poor", "trained") == (0.5, "supported")
    assert judged("poor", "transfer")[1] == "not_learned"
    assert judged("other", "test_loss")[1] == "not_run"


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
        (arm([0, 0.33, 0, 0.33, 0]), arm([0] * 5), "inconclusive"),  # the interval has the margin
        (arm([0.06]), arm([0]), "inconclusive"),  # there is no interval
        (arm([0] * 5), arm([0] * 5), "not_supported"),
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


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("transfer", ["a"]),
        ("control", ["a", "b"]),
        ("both_aux", ["a", "b", "c"]),
        ("relevance", ["a", "b"]),
        ("rope", ["a", "b"]),
        ("pretraining", ["a", "b"]),
        ("finetuned", ["a", "b"]),
    ],
)
def test_arms_that_differ_by_noise_alone_support_nothing(kind, names):
    rng = np.random.default_rng(0)
    arms = {name: arm(0.5 + 0.02 * rng.random(5)) for name in ("a", "b", "c", "alone")}
    assert claim(kind, names, tables_of(**arms), 0.05)["verdict"] == "not_supported"


def test_all_or_nothing_noise_is_significant_in_a_twentieth_of_studies_at_most():
    rng = np.random.default_rng(0)
    arms = rng.integers(0, 2, (200, 2, 5)) + 0.01 * rng.random((200, 2, 5))
    found = [estimate_of(Contrast(*map(pd.Series, pair))).p <= 0.05 for pair in arms]
    assert stats.binomtest(sum(found), len(found), 0.05, "greater").pvalue > 0.05


def test_all_or_nothing_seeds_are_counted_and_the_interval_ends_at_1():
    row = claim("transfer", ["a"], tables_of(a=arm([1, 0.1, 0.06, 1, 1]), alone=arm([0.02] * 5)))
    assert (row["reached"], row["best"], row["high"]) == (3, 0.98, 1)
    assert row["low"] == pytest.approx(0.612 - 0.626, abs=1e-3) and row["verdict"] == "supported"


def grid(near, far):
    even = arm(FIVE, limits=(4, 4))
    return {"near": arm(near), "far": arm(far, limits=(2, 8)), "even": even}


@pytest.mark.parametrize(
    ("cells", "effect", "verdict"),
    [
        (grid(0.8 + FIVE, FIVE), 0.8, "supported"),
        (grid([0] * 5, [0] * 5), 0, "not_supported"),  # no transfer, though the gaps differ by 0.25
        (grid(0.5 + FIVE, 0.5 + FIVE), 0, "not_supported"),  # the same share at every ratio
        (grid([0.8] * 4 + [0], [0] * 4), 0.8, "suggestive"),  # a seed that lacks a cell is left out
    ],
)
def test_ratio_compares_the_shares_of_the_gap_that_are_closed(cells, effect, verdict):
    row = claim("ratio", list(cells), tables_of(**cells))
    assert (row["effect"], row["verdict"]) == (pytest.approx(effect, abs=1e-5), verdict)


@pytest.mark.parametrize(
    ("course", "trained", "effect", "verdict"),
    [
        ([0, 0.9, 0.5, 0.2, 0.5, 1], 1, 0.7, "supported"),
        ([0, 0, 0, 0.1, 0.5, 1], 1, 0, "not_supported"),  # a late rise
        ([0, 0.9, 0, 0.9, 0.9, 0.9], [0, 1, 0, 1, 1, 1], 0, "not_supported"),  # all of it fell
        ([0, 1, 0.95, 1, 1, 1], [1, 1, 0.95, 1, 1, 1], 0, "not_supported"),
        ([0, 1, 0, 1, 0, 1], [0, 0, 0, 0, 0, 1], np.nan, "inconclusive"),
    ],
)
def test_instability_is_a_fall_between_learned_checkpoints(course, trained, effect, verdict):
    row = claim("instability", ["joint"], tables_of(joint=arm([course] * 5, trained)))
    assert (row["effect"], row["verdict"]) == (pytest.approx(effect, nan_ok=True), verdict)


def with_circuits(tables, difference):
    """Both circuit measures are `difference(seed, step)`."""
    heads = list(product(["joint"], range(5), STEPS, ["copy", "reverse"], [0], [0]))
    rows = [[*head, difference(*head[1:3]) * (head[3] == "reverse")] for head in heads]
    attention = from_rows("attention", [row for row in rows if row[3] == "reverse"])
    return tables | {"ablation": from_rows("ablation", rows), "attention": attention}


@pytest.mark.parametrize("kind", ["circuits", "circuits_attention"])
@pytest.mark.parametrize(
    ("difference", "trained", "effect", "verdict"),
    [
        (lambda _, step: 1 / step, 1, 1, "supported"),
        (lambda _, step: step / 10, 1, -1, "not_supported"),
        (lambda _, step: abs(step - 3.5) / 10, 1, 0, "not_supported"),
        (lambda _, step: 0.5, 1, np.nan, "inconclusive"),
        (lambda _, step: 1 / step, [0, 0, 0, 0, 1, 1], np.nan, "inconclusive"),
        (lambda seed, step: 1 / step if seed < 2 else 0, 1, 1, "inconclusive"),
        (lambda seed, step: 1 / step if seed < 3 else 0, 1, 1, "suggestive"),
    ],
)
def test_circuits_count_only_the_seeds_with_a_correlation(
    kind, difference, trained, effect, verdict
):
    tables = with_circuits(tables_of(joint=arm([np.linspace(0, 1, 6)] * 5, trained)), difference)
    row = claim(kind, ["joint"], tables)
    assert (row["effect"], row["verdict"]) == (pytest.approx(effect, nan_ok=True), verdict)


@pytest.mark.parametrize("kind", ["weight_decay", "learning_rate", "rope_base", "aux_length"])
def test_our_own_claims_favour_the_first_experiment(kind):
    row = claim(kind, ["one", "other"], tables_of(one=arm(0.8 + FIVE), other=arm(0.2 + FIVE)))
    assert (row["effect"], row["verdict"]) == (pytest.approx(0.6), "supported")


def test_shared_heads_correlates_the_pairs_of_each_seed():
    rng, names = np.random.default_rng(0), list("abcdef")
    scores, differences = rng.integers(100, size=(6, 5)) / 100, rng.random((6, 5))
    arms = {name: arm(past) for name, past in zip(names, scores, strict=True)}
    rows = [
        [name, seed, STEPS[-1], task, 0, 0, differences[pair, seed] * (task == "reverse")]
        for (pair, name), seed, task in product(enumerate(names), range(5), ["copy", "reverse"])
    ]
    circuits = {"ablation": from_rows("ablation", rows), "attention": from_rows("attention", rows)}
    expected = [stats.spearmanr(scores[:, seed], -differences[:, seed])[0] for seed in range(5)]
    row = claim("shared_heads", names, tables_of(**arms, alone=arm(FIVE)) | circuits)
    assert row["effect"] == pytest.approx(np.mean(expected), abs=1e-5)
    unlearned = tables_of(**arms, alone=arm(FIVE, trained=0.5)) | circuits
    assert claim("shared_heads", names, unlearned)["verdict"] == "not_learned"


def test_the_correlation_is_scipys():
    rng = np.random.default_rng(0)
    course = pd.DataFrame({"seed": 0, "gap": rng.integers(0, 4, 9), "x": rng.random(9)})
    found = measures.correlation_with_gap(course.assign(learned=course.index > 1), "x")[0]
    assert found == pytest.approx(stats.spearmanr(course["gap"][2:], course["x"][2:]).statistic)


@pytest.mark.parametrize(
    ("ours", "theirs", "outcome", "settings"),
    [
        (arm([0.97]), arm(0.95 + FIVE), "agree", "same"),
        (arm([0.62]), arm([0.5, 0.6, 0.7, 0.55, 0.65]), "can't tell", "same"),
        (arm([0.06]), arm([0.11, 0.55, 0.95, 0.95, 0.99]), "can't tell", "same"),
        (arm([0.2]), arm([0.5, 0.6, 0.7, 0.55, 0.65]), "differ", "same"),
        (arm(0.2 + FIVE), arm(0.5 + FIVE, limits=(4, 6)), "differ", "other"),
        (arm([0.2]), arm([0.6]), "can't tell", "same"),
        (arm(FIVE, trained=0), arm(FIVE), "can't tell", "same"),
    ],
)
def test_agreement_says_when_it_cannot_tell(ours, theirs, outcome, settings):
    claims = [Claim(kind="transfer", case="x", experiments=["joint"], margin=0.15)]
    sides = [tables_of(joint=side, alone=arm([0] * len(side["past"]))) for side in (ours, theirs)]
    assert agreement(*sides, claims)[["outcome", "settings"]].to_numpy().tolist() == [
        [outcome, settings]
    ]
