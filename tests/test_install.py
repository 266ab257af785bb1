"""A wheel, installed outside the checkout, and the tutorial as a new user would try it."""

import re
import shutil
import site
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, edit, jobs_in, run


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("uv"), reason="builds the wheel with uv")
def test_the_tutorial_from_an_installed_wheel(tmp_path):
    home, study = tmp_path / "an environment", tmp_path / "my study"
    python = home / "bin/python"
    run("uv", "build", "--wheel", "--out-dir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", home)
    run("uv", "pip", "install", "--no-deps", "--python", python, *tmp_path.glob("*.whl"))
    # Borrow the dependencies. A path in a .pth file does not activate the checkout's own .pth.
    packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert str(home) in run(python, "-c", "import lengthgen; print(lengthgen)", cwd=tmp_path).stdout

    lengthgen, snakemake = home / "bin/lengthgen", (python, "-m", "snakemake", "--cores", "all")
    run(lengthgen, "init", tmp_path / "paper", cwd=tmp_path)
    assert jobs_in(run(*snakemake, "--dry-run", cwd=tmp_path / "paper"))["train"] > 30

    run(lengthgen, "init", "--blank", study, cwd=tmp_path)
    page = (ROOT / "docs/own-tasks.md").read_text()
    tasks, pair, sweep, claim = re.findall(r"```(?:python|yaml)\n(.*?)```", page, re.S)
    (study / "ciphers.py").write_text(tasks)
    (study / "config/experiments.yaml").write_text(pair + sweep)
    with (study / "config/claims.yaml").open("a") as claims:
        claims.write(claim)
    figures = (*snakemake, "figures", "--config", "seeds=1", "set={steps: 20}")
    assert jobs_in(run(*figures, cwd=study))["train"] == 6
    for name in re.findall(r"`(\w+\.png)`", page):
        assert (study / "results/small/figures" / name).exists()
    claims = pd.read_csv(study / "results/small/claims.csv")["claim"]
    assert {"transfer/cipher", "transfer/positions_none", "beats/rope"} <= set(claims)

    edit(study / "ciphers.py", "LETTERS[3:] + LETTERS[:3]", "LETTERS[::-1]")
    assert jobs_in(run(*figures, "--dry-run", cwd=study))["train"] == 6
