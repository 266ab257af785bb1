import shutil

import pytest
import torch
from helpers import FIGURES, PAIR, edit, run, shrink

from lengthgen.commands.init import init


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return torch.device(request.param)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def study_folder(tmp_path, monkeypatch):
    """An empty study with the project's own config, as the working folder."""
    init(tmp_path)
    edit(tmp_path / "params.yaml", "scale: laptop", "scale: smoke")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def smoke_study(tmp_path_factory):
    """A study in which the real workflow has run at the smoke scale. Leave it unchanged."""
    folder = tmp_path_factory.mktemp("smoke") / "a study"
    init(folder)
    run(*FIGURES, "--config", "scale=smoke", cwd=folder, HF_HUB_OFFLINE="1")
    return folder


@pytest.fixture(scope="session")
def pair_study(tmp_path_factory):
    """The same with one pair of tasks, for tests that run the workflow again."""
    init(folder := tmp_path_factory.mktemp("pair"))
    shrink(folder, PAIR)
    run(*FIGURES, cwd=folder)
    return folder


@pytest.fixture
def pair_copy(pair_study, tmp_path, monkeypatch):
    shutil.copytree(pair_study, tmp_path / "copy", ignore=shutil.ignore_patterns(".snakemake"))
    monkeypatch.chdir(tmp_path / "copy")
    return tmp_path / "copy"


@pytest.fixture
def smoke_copy(smoke_study, tmp_path, monkeypatch):
    """A copy of it to change, as the working folder."""
    shutil.copytree(smoke_study, tmp_path / "copy", ignore=shutil.ignore_patterns(".snakemake"))
    monkeypatch.chdir(tmp_path / "copy")
    edit("params.yaml", "scale: laptop", "scale: smoke")
    return tmp_path / "copy"
