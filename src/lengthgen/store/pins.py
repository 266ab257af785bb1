"""models.lock: the commit that each Hub model's revision stood for at its first fetch."""

import json
from pathlib import Path

from lengthgen.config.settings import Pretrained
from lengthgen.errors import LengthgenError
from lengthgen.store.files import write_text
from lengthgen.store.locks import locked
from lengthgen.store.trials import UNFINISHED

PINS = Path("models.lock")


def pinned_commit(model: Pretrained) -> str | None:
    return _read().get(f"{model.name}@{model.revision}")


def pin(model: Pretrained, commit: str) -> str:
    """Returns the commit that holds, which is another if a process got there first."""
    with locked(UNFINISHED / "models.lock", str(PINS)):
        pins = _read()
        commit = pins.setdefault(f"{model.name}@{model.revision}", commit)
        write_text(PINS, json.dumps(pins, indent=1, sort_keys=True) + "\n")
    return commit


def _read() -> dict[str, str]:
    try:
        return dict(json.loads(PINS.read_bytes())) if PINS.exists() else {}
    except (ValueError, TypeError) as error:
        raise LengthgenError(f"{PINS}: can't be read ({error}); restore it from git") from None
