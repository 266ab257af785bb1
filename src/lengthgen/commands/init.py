"""`lengthgen init`."""

import shutil
from pathlib import Path

from lengthgen.errors import LengthgenError
from lengthgen.workflow import TEMPLATE

SHARED = (
    *("Snakefile", "dvc.yaml", ".gitignore", ".dvc/config", ".dvc/.gitignore"),
    *("config/dvc_curves.json", "profiles/*/config.yaml"),
)
THE_PAPER = ("params.yaml", "config/*.*", "examples/*.py")
BLANK = ("params.yaml", "config/*.yaml", "*.py")


def init(folder: Path, blank: bool = False) -> None:
    copy_template(folder, blank)
    print(f"A study is ready in {folder}. Run `snakemake --cores all figures` there.")


def copy_template(folder: Path, blank: bool = False) -> None:
    own = (TEMPLATE / "examples/blank", BLANK) if blank else (TEMPLATE, THE_PAPER)
    sources = {
        folder / path.relative_to(root): path
        for root, patterns in ((TEMPLATE, SHARED), own)
        for pattern in patterns
        for path in sorted(root.glob(pattern))
    }
    if taken := [str(target) for target in sources if target.exists() or target.is_symlink()]:
        raise LengthgenError(f"{taken[0]} exists already, so nothing was written")
    for target, source in sources.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
