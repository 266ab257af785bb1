"""Config as users write it, good and bad, and the keys that come of it."""

import json
from pathlib import Path

import pytest
from helpers import FIGURES, edit, run

from lengthgen.analysis.claims import claims_of
from lengthgen.analysis.tables import _paper_gaps
from lengthgen.cli import main
from lengthgen.config.entries import PAPER_GAPS
from lengthgen.errors import LengthgenError
from lengthgen.store.ledger import syntax_hash
from lengthgen.study import load_study
from lengthgen.training.start import initial_model

SCALES, EXPERIMENTS = Path("config/scales.yaml"), Path("config/experiments.yaml")
pytestmark = pytest.mark.usefixtures("study_folder")


def keys(**options):
    return {str(trial): trial.key for trial in load_study(options).trials}


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (
            SCALES,
            "steps: 20\n",
            "stepz: 20\n",
            r"scales.yaml: smoke.*'stepz' \(did you mean 'steps'",
        ),
        (
            SCALES,
            "steps: 20\n",
            "steps: 20\n      steps: 30\n",
            r'line \d+: found duplicate key "steps"',
        ),
        (
            SCALES,
            "steps: 20\n",
            "steps: 0\n",
            "steps: Input should be greater than or equal to 1, not '0'",
        ),
        (
            SCALES,
            "layers: 2, heads: 2, mlp_width: 32",
            "layers: 2, heads: 5, mlp_width: 32",
            "model: width / heads is 6.4; allowed",
        ),
        (
            SCALES,
            "long: 4\n      grid: 3",
            "long: 10\n      grid: 3",
            "experiments.6: length 10 .* 3 x 3 grid; allowed: 2 to 9",
        ),
        (
            EXPERIMENTS,
            "{mqar: long}",
            "{mqra: long}",
            r"4a: unknown task 'mqra' \(did you mean 'mqar'",
        ),
        (
            EXPERIMENTS,
            "{mqar: long}",
            "{mqar: 2000}",
            "2000 is out of range for mqar; allowed: 2 to 1024",
        ),
        (
            EXPERIMENTS,
            "{mqar: long}",
            "{mqar: longer}",
            "'longer' is not a length; allowed: short, long",
        ),
        (EXPERIMENTS, "{mqar: long}", "{copy: long}", "both the main and an auxiliary task"),
        (EXPERIMENTS, "recipe: multiplication", "recipe: times", "unknown recipe 'times'"),
        (EXPERIMENTS, "alone: 4d", "alone: 3d", "3d already names another experiment"),
        (EXPERIMENTS, "  3c:", "  3c; rm -r x:", "can't be a name"),
        (EXPERIMENTS, "  3c:", "  length:", "`length` names a column"),
        ("params.yaml", "scale: smoke", "scale: 2024-13-45", "unknown scale '2024-13-45'"),
        ("params.yaml", "device: auto", "device: gpu", "device: .*'auto', 'cpu' or 'cuda'"),
        (SCALES, "steps: 20\n", "steps: 1000000000000\n", "steps: .* less than or equal to"),
        (SCALES, "batch: 16\n      checkpoints: 4", "batch: 1000000000", "batch: .* less than"),
        (SCALES, "width: 32, layers: 2,", "width: 1048576, layers: 2,", "width: .* less than"),
        (SCALES, "width: 32, layers: 2,", "width: 16384, layers: 256,", "parameters; allowed"),
        (SCALES, "{rate: 0.01, muon_rate: 0.02}", "{rate: .nan}", "rate: "),
        (SCALES, "mazes: {like: arithmetic}", "mazes: {like: arith}", "recipe 'smoke.arith'"),
        (
            "config/figures.yaml",
            "same operands\n  experiments: [3b]",
            "same operands\n  experiments: [3c]",
            "kind patterns needs 3c to have `circuits: true`",
        ),
        (EXPERIMENTS, "  3c:", "\t3c:", r"experiments.yaml, line \d+"),
        (
            "config/claims.yaml",
            "[4a, 8b]",
            "[4a, 8c]",
            "claims.yaml: control: unknown experiment '8c'",
        ),
        ("config/claims.yaml", "rope:", "rop:", "claims.yaml: unknown kind of claim 'rop'"),
        ("config/figures.yaml", "8b: 4a}", "8b: 4z}", "fig08: against: unknown experiment '4z'"),
        ("config/claims.yaml", "[4a, 8b]", "[4a]", "claims.yaml: control: 8b names 1 experiments"),
        (
            "params.yaml",
            "seeds:",
            "seed:",
            r"params.yaml: unknown key 'seed' \(did you mean 'seeds'",
        ),
    ],
)
def test_a_mistake_is_one_line_that_names_it(path, old, new, message):
    edit(path, old, new)
    with pytest.raises(LengthgenError, match=message) as error:
        claims_of(load_study())
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("scale=laptp", "unknown scale 'laptp' (did you mean 'laptop'?); allowed: laptop, work"),
        ("sedes=2", "unknown key 'sedes'"),
        ("seeds=0", "seeds: 0 is out of range; allowed: 1 to 100"),
    ],
)
def test_snakemake_stops_on_a_bad_option_before_any_job(option, message):
    result = run(*FIGURES, "--config", option, check=False)
    assert result.returncode == 1 and message in result.stdout.splitlines()[-1]
    assert not Path("results").exists()


def test_windows_files_and_other_spellings_give_the_same_runs():
    expected = keys(scale="paper")
    edit(SCALES, "rate: 1e-3", "rate: 0.001")
    for path in [*Path("config").glob("*.yaml"), Path("params.yaml")]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert keys(scale="paper") == expected


def test_names_that_look_like_numbers_stay_as_typed():
    entry = "{recipe: strings, main: {copy: 2}}"
    names = ["007", "1_2", "1e3", "0x10", "no"]
    EXPERIMENTS.write_text(EXPERIMENTS.read_text() + "".join(f"  {n}: {entry}\n" for n in names))
    assert set(names) <= set(load_study().experiments)


def test_aliases_that_multiply_are_refused_within_a_small_memory():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    SCALES.write_text("\n".join(["a0: &a0 [x]", *levels]))
    result = run("sh", "-c", "ulimit -v 2000000; lengthgen plan", check=False)
    assert result.returncode == 1 and "too many values" in result.stdout


def test_a_model_too_large_for_the_machine_is_refused(capsys, monkeypatch):
    monkeypatch.setattr("lengthgen.training.devices.memory_bytes", lambda: 8e9)
    edit(SCALES, "width: 32, layers: 2,", "width: 8192, layers: 16,")
    assert main(["train", "4a", "--device", "cpu"]) == 1
    assert "GB of memory, and there are 8" in capsys.readouterr().err


def test_a_change_to_a_recipe_reaches_those_that_are_like_it():
    edit(SCALES, "{rate: 0.01, muon_rate: 0.02}", "{rate: 0.003, muon_rate: 0.02}")
    assert {e.training.optimizer.rate for e in load_study().experiments.values()} == {0.003}


@pytest.mark.parametrize(
    ("seeds", "expected"),
    [
        (3, {43, 44, 45}),
        ("2", {43, 44}),
        ("0,1", {0, 1}),
        (["7"], {7}),
        ("[7]", {7}),
        ("[0, 1]", {0, 1}),
    ],
)
def test_seeds_are_a_count_or_a_list(seeds, expected):
    assert {trial.seed for trial in load_study({"seeds": seeds}).trials} == expected


@pytest.mark.parametrize("scale", ["smoke", "laptop", "workstation", "paper"])
def test_arms_of_a_comparison_get_the_same_model_optimiser_and_budget(scale):
    study = load_study({"scale": scale})
    compared = [(name, e.alone) for name, e in study.experiments.items() if e.alone]
    for kind in ("control", "both_aux", "relevance", "finetuned"):
        compared += [case.experiments for case in study.claims[kind].cases.values()]
    for names in compared:
        arms = [study.experiments[name] for name in names]
        assert len({(arm.training, arm.group[0], arm.horizon) for arm in arms}) == 1


def test_the_follow_up_has_none_of_the_papers_runs_and_compares_like_with_like():
    study = load_study({"scale": "followup"})
    assert not {e.entry for e in study.experiments.values()} & {*load_study().experiments}
    for claim in claims_of(study):
        arms = [study.experiments[name] for name in claim.experiments]
        assert len({(arm.training.steps, arm.training.batch, arm.horizon) for arm in arms}) == 1


def test_the_paper_scale_is_the_papers():
    study = load_study({"scale": "paper"})
    trial = study.trial("3a")
    count = sum(weight.numel() for weight in initial_model(trial.run).parameters())
    assert count == trial.run.training.model.parameters(128) == pytest.approx(14.2e6, rel=0.01)
    assert len(study.figures["fig10"].experiments) == 49
    assert study.trial("10_16x32").key == trial.key  # trained once
    assert not any(e.training.optimizer.muon_rate for e in study.experiments.values())


def test_a_setting_renames_only_the_runs_that_it_affects():
    before = keys(scale="laptop")
    edit(SCALES, "grid: 4, steps: 4000", "grid: 4, steps: 4001")
    edit(SCALES, "{examples: 128,", "{examples: 512,")
    changed = {name for name, key in keys(scale="laptop").items() if key != before[name]}
    assert changed == {f"{name} seed 43" for name in ("6", "6_alone", "7", "7_alone")}


def test_code_is_keyed_by_its_meaning_on_every_python():
    source = b'def f(x, *, y=1.5):\n    return f"{x!r:>{y}} a" if x else [None, "", ...]\n'
    dressed = b'def f(x,*,y=1.50):#c\n "D"\n return (f\'{x!r:>{y}} a\' if x else [None,"",...])'
    assert syntax_hash(source) == syntax_hash(dressed) == "d027019a30a42767"
    assert syntax_hash(source) != syntax_hash(source.replace(b"1.5", b"2.5"))


def test_sample_prints_json_lines(capsys):
    assert main(["sample", "reverse_add", "--length", "600", "--count", "3"]) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert len(lines) == 3
    for line in lines:
        a, b = line["prompt"].removesuffix("=").split("+")
        assert len(a) == len(b) == 600 and int(a[::-1]) + int(b[::-1]) == int(line["answer"][::-1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sample sort", "unknown task 'sort'"),
        ("sample copy --length 0", "allowed: 1 to 1024"),
        ("sample dfs_trace --length 65", "on a 8 x 8 grid; allowed: 2 to 64"),
        ("sample copy --seed -1", "--seed -1 is out of range"),
        ("train 3z", "unknown experiment '3z'"),
        ("train 3a --key 0123456789abcdef", "changed after the workflow started"),
        ("evaluate 3a", "has not been trained"),
        ("init .", "Snakefile exists already, so nothing was written"),
        ("audit config", "holds no results"),
    ],
)
def test_commands_refuse_bad_input_in_one_line(capsys, arguments, message):
    assert main(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 'a=', 'é'", "unknown symbol 'é'"),
        ("return 'a=', ''", "empty answer at length 1"),
        ("return str(random.random()), 'b'", "draw from `rng` alone"),
        ("return 'a=', length", "must return two strings"),
        ("return 'a=', str(1 / (length - 3))", "ZeroDivisionError.* at length 3"),
        ("return (", "can't be loaded: SyntaxError"),
    ],
)
def test_a_broken_task_is_named_before_training(body, message):
    Path("own.py").write_text(f"import random\ndef mine(rng, length):\n    {body}\n", "utf-8")
    entry = "  own: {recipe: strings, main: {mine: 2}, aux: {copy: 4}}\ntasks: {mine: own.py}\n"
    EXPERIMENTS.write_text(EXPERIMENTS.read_text() + entry)
    with pytest.raises(LengthgenError, match=f"own.py: task mine .*{message}"):
        load_study()


@pytest.mark.parametrize("ending", [" ", ",", "\r"])
def test_the_papers_gaps_may_have_spare_spaces_and_separators(study_folder, ending):
    expected = _paper_gaps()
    PAPER_GAPS.write_text(PAPER_GAPS.read_text().replace("\n", f"{ending}\n"))
    assert _paper_gaps().equals(expected)


def test_a_bad_cell_of_a_table_is_named(study_folder):
    edit(PAPER_GAPS, "0.41", "#REF!")
    with pytest.raises(LengthgenError, match=r"paper_fig10_gap\.csv.*`#REF!`"):
        _paper_gaps()
