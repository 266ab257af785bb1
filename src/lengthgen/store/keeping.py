"""A second link to each file of a run, so that no DVC checkout can cost it.

DVC deletes whatever its lock file doesn't list from results/runs. Hard links take no space.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from lengthgen.store.trials import KEPT, RUN_RECORD, RUNS

DVC_HAS_RUN = Path(".dvc/tmp")


def keep(folder: Path) -> None:
    _link(folder, KEPT / folder.name, replace=True)


def keep_and_restore() -> None:
    """Where DVC has never run, a missing run was deleted on purpose, and stays so."""
    restored = 0
    for kept in sorted(path.parent for path in KEPT.glob(f"*/{RUN_RECORD}")):
        record = RUNS / kept.name / RUN_RECORD
        if not DVC_HAS_RUN.exists():
            if not record.exists():
                shutil.rmtree(kept, ignore_errors=True)
        elif not record.exists() or record.read_bytes() == (kept / RUN_RECORD).read_bytes():
            restored += not record.exists()
            _link(kept, record.parent)
    for record in RUNS.glob(f"*/{RUN_RECORD}"):
        kept = KEPT / record.parent.name / RUN_RECORD
        if not kept.exists() or kept.read_bytes() == record.read_bytes():
            with suppress(PermissionError):  # a study that is only being read
                _link(record.parent, kept.parent)
    if restored:
        print(f"Restored {restored} runs from {KEPT}. `lengthgen prune` deletes runs for good.")


def forget(key: str) -> None:
    shutil.rmtree(KEPT / key, ignore_errors=True)


def _link(source: Path, target: Path, replace: bool = False) -> None:
    """The record goes last, since it says that the folder is whole."""
    for path in sorted(source.rglob("[!.]*"), key=lambda path: path.name == RUN_RECORD):
        copy = target / path.relative_to(source)
        if not path.is_file() or (copy.exists() and (not replace or copy.samefile(path))):
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        draft = copy.with_name(f".draft-{os.getpid()}-{copy.name}")
        try:
            draft.hardlink_to(path.resolve())
        except OSError:  # a file system without hard links
            shutil.copyfile(path, draft)
        draft.replace(copy)
