import shutil

import pytest
import torch
from helpers import ROOT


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
    shutil.copytree(ROOT / "config", tmp_path / "config")
    (tmp_path / "params.yaml").write_text("scale: smoke\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path
