"""Files that are whole or absent, and records that say which format they are in."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lengthgen.errors import LengthgenError

FORMAT = 1  # of every record, and of the files that records describe


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{os.getpid()}-{path.name}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_record(path: Path, record: dict[str, Any], indent: int | None = 1) -> None:
    with atomically(path) as draft:
        text = json.dumps({"format": FORMAT} | record, indent=indent, allow_nan=False)
        draft.write_text(text + "\n", newline="\n")


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise LengthgenError(f"{path}: can't be read: {error}") from error
    if (found := record.get("format")) != FORMAT:
        raise LengthgenError(f"{path}: is in format {found}; this release reads format {FORMAT}")
    return record
