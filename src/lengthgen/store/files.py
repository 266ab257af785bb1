"""Files that are whole or absent, and records that say which format they are in."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lengthgen.errors import LengthgenError

FORMATS = (1, 2)  # a record's format also covers the files that it describes


class Damaged(LengthgenError):
    """A file that is missing, cut short or edited."""


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{secrets.token_hex(4)}-{path.name}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomically(path) as draft:
        draft.write_bytes(text.encode())


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_record(path: Path, record: dict[str, Any], indent: int | None = 1) -> None:
    """In format 1 unless the record says otherwise, and with a checksum that shows any edit."""
    record = json.loads(json.dumps({"format": 1} | record, allow_nan=False))
    write_text(path, json.dumps(record | {"checksum": _checksum(record)}, indent=indent) + "\n")


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        found = record["format"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise Damaged(f"{path}: can't be read: {error}") from error
    if found not in FORMATS:
        raise LengthgenError(f"{path}: is in format {found}, which needs a later release")
    if "checksum" in record and record.pop("checksum") != _checksum(record):
        raise Damaged(f"{path}: was changed after it was written")
    return record


def _checksum(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record).encode()).hexdigest()[:16]
