"""A wheel, installed outside the checkout, and the worked example as a new user would try it."""

import re
import shutil
import site
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, edit, jobs_in, run, shrink


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("uv"), reason="builds the wheel with uv")
def test_own_tasks_from_an_installed_wheel(tmp_path):
    home, study = tmp_path / "an environment", tmp_path / "my study"
    python = home / "bin/python"
    run("uv", "build", "--wheel", "--out-dir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", home)
    run("uv", "pip", "install", "--no-deps", "--python", python, *tmp_path.glob("*.whl"))
    # Borrow the dependencies. A path in a .pth file does not activate the checkout's own .pth.
    packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert str(home) in run(python, "-c", "import lengthgen; print(lengthgen)", cwd=tmp_path).stdout

    run(home / "bin/lengthgen", "init", study, cwd=tmp_path)
    documented = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/own-tasks.md").read_text(), re.S)[0]
    shrink(study, "experiments:\n  copy: {recipe: strings, main: {copy: 2}}\n" + documented)
    figures = (python, "-m", "snakemake", "--cores", "all", "figures")
    assert jobs_in(run(*figures, cwd=study))["train"] == 3
    assert (study / "results/smoke/figures/sorting.png").exists()
    assert pd.read_csv(study / "results/smoke/claims.csv")["claim"].tolist() == ["transfer/sorting"]

    edit(study / "examples/sorting.py", "integers(0, 10", "integers(0, 9")
    assert jobs_in(run(*figures, "--dry-run", cwd=study))["train"] == 2
