"""Which edits keep their runs, on a copy of the package."""

import sys
from pathlib import Path

import pytest
from helpers import edit, own_code, run

from lengthgen.certify.replay import replay
from lengthgen.config import settings
from lengthgen.store.ledger import UNITS
from lengthgen.training import optimizers

CODE = Path("code/src/lengthgen")
PRINT_KEYS = """
from lengthgen.store.trials import test_set_path
from lengthgen.study import load_study
for trial in load_study().trials:
    print(*trial.evaluations, *map(test_set_path, trial.test_sets))
"""


@pytest.fixture
def code(study_folder):
    return own_code()


def keys(code):
    return run(sys.executable, "-c", PRINT_KEYS, **code).stdout.splitlines()


@pytest.mark.parametrize("unit", UNITS)
def test_the_stored_traces_hold_on_this_machine(unit):
    traces, problem = replay(unit)
    assert traces and problem is None


def test_a_refactor_retrains_until_it_is_certified(code):
    before = keys(code)
    edit(CODE / "training/optimizers.py", "decayed = max(", "decayed: float = max(")
    edit(CODE / "evaluation/test_sets.py", "rng = np", "rng: object = np")
    assert not set(keys(code)) & set(before)
    assert "not certified: " in run("lengthgen", "certify", "--check", check=False, **code).stdout
    run("lengthgen", "certify", **code)
    assert keys(code) == before


def test_an_edit_to_a_tasks_lengths_changes_keys_and_is_refused(code):
    before = keys(code)
    edit(
        CODE / "tasks/__init__.py",
        'range(2 if self.name == "mqar"',
        'range(3 if self.name == "mqar"',
    )
    after = keys(code)
    result = run("lengthgen", "certify", check=False, **code)
    assert result.returncode == 1 and "the trace `examples of mqar` differs" in result.stdout
    assert not set(after) & set(before) and keys(code) != before


def test_one_more_digit_in_training_changes_keys(code):
    before = keys(code)
    edit(CODE / "config/settings.py", "self.limit + 1)", "self.limit + 2)")
    assert not set(keys(code)) & set(before)


def other_betas(*arguments, plain=optimizers.adamw, **options):
    plain(*arguments, **options | {"beta2": options["beta2"] + 0.01})


def shifted(step, *rest, plain=optimizers.rate_factor):
    return plain(step + 1, *rest)


@pytest.mark.parametrize(
    ("target", "edited", "trace"),
    [
        ("lengthgen.training.optimizers.adamw", other_betas, "arithmetic, Muon, RoPE: "),
        ("lengthgen.training.learner.rate_factor", shifted, "arithmetic, Muon, RoPE: losses"),
        (
            f"{settings.__name__}.Member.lengths",
            property(lambda self: range(self.task.lengths.start, self.limit + 2)),
            "arithmetic, Muon, RoPE: batches of 12",
        ),
    ],
)
def test_other_mathematics_is_refused_by_name(monkeypatch, target, edited, trace):
    monkeypatch.setattr(target, edited)
    assert replay("training")[1].startswith(f"the trace `{trace}")
