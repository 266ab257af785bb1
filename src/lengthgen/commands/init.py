"""`lengthgen init`."""

import shutil
from pathlib import Path

from lengthgen.errors import LengthgenError
from lengthgen.workflow import TEMPLATE

PATTERNS = (
    *("Snakefile", "params.yaml", "dvc.yaml", ".gitignore", ".dvc/config", ".dvc/.gitignore"),
    *("config/*.*", "examples/*.py", "profiles/*/config.yaml"),
)


def init(folder: Path) -> None:
    sources = [path for pattern in PATTERNS for path in sorted(TEMPLATE.glob(pattern))]
    targets = [folder / source.relative_to(TEMPLATE) for source in sources]
    if taken := [str(target) for target in targets if target.exists() or target.is_symlink()]:
        raise LengthgenError(f"{taken[0]} exists already, so nothing was written")
    for source, target in zip(sources, targets, strict=True):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    print(f"A study is ready in {folder}. Run `snakemake --cores all figures` there.")
