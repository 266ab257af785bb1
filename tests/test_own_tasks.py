"""Own tasks that import modules and read data: each edit shows in the key, and only in that."""

from pathlib import Path

import numpy as np
import pytest
from helpers import ADD, edit, shrink

from lengthgen.errors import LengthgenError
from lengthgen.study import load_study

TASK = """
from pathlib import Path
from helper import mark
WORD = Path(__file__).with_name("word.txt").read_text()
def own(rng, length):
    from parts.deep import END
    return WORD * length + mark(), END
"""
FILES = {
    "mine/own.py": TASK,
    "mine/helper.py": "import second\ndef mark():\n    return second.MARK\n",
    "mine/second.py": "MARK = '='",
    "mine/parts/deep.py": "from .end import END",
    "mine/parts/end.py": "END = '.'",
    "mine/word.txt": "ab",
    "mine/unused.py": "X = '='",
}
TASKS = "tasks: {own: {file: mine/own.py, data: [mine/word.txt]}}\n"


@pytest.fixture(autouse=True)
def files(study_folder):
    shrink(study_folder, TASKS + ADD.replace("reverse_add", "own"))
    Path("mine/parts").mkdir(parents=True)
    for name, text in FILES.items():
        Path(name).write_text(text)


def example(trial):
    return next(trial.run.group[0].task.generate(np.random.default_rng(0), 1, range(1, 2)).texts())


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("mine/second.py", "'='", "'?'", ("ab?", ".")),
        ("mine/parts/end.py", "'.'", "'!'", ("ab=", "!")),
        ("mine/word.txt", "ab", "xyz", ("xyz=", ".")),
        ("mine/unused.py", "'='", "'?'", None),
        ("mine/helper.py", "def", "# A comment.\ndef", None),
    ],
)
def test_an_edit_retrains_if_the_task_uses_it(file, old, new, expected):
    before = load_study().trial("add")
    assert example(before) == ("ab=", ".")
    edit(file, old, new)
    after = load_study().trial("add")
    assert (after.key != before.key) == bool(expected)
    assert example(after) == (expected or ("ab=", "."))


def test_a_run_keeps_its_modules_and_stops_if_its_data_change():
    trial = load_study().trial("add")
    edit("mine/parts/end.py", "'.'", "'!'")
    assert example(load_study().trial("add"))[1] == "!" and example(trial)[1] == "."
    edit("mine/word.txt", "ab", "xyz")
    with pytest.raises(LengthgenError, match=r"word\.txt, which changed while it ran"):
        example(trial)


def test_a_module_on_pythonpath_is_part_of_the_key(monkeypatch):
    Path("elsewhere").mkdir()
    Path("mine/second.py").rename("elsewhere/second.py")
    monkeypatch.setenv("PYTHONPATH", "elsewhere")
    before = load_study().trial("add").key
    edit("elsewhere/second.py", "'='", "'?'")
    assert load_study().trial("add").key != before


def test_data_that_are_not_declared_are_named():
    edit("config/experiments.yaml", ", data: [mine/word.txt]", "")
    for _ in range(2):
        with pytest.raises(
            LengthgenError, match=r"reads mine/word\.txt; list that under its `data`"
        ):
            load_study()
