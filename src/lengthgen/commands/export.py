"""`lengthgen export`."""

from pathlib import Path
from typing import Any

from lengthgen.api import load_model
from lengthgen.errors import LengthgenError
from lengthgen.pretrained.saving import save_pretrained


def export(run: str, folder: Path, seed: str | None, step: int | None, **options: Any) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise LengthgenError(f"{folder} is not empty, so nothing was written")
    save_pretrained(load_model(run, seed, step=step, **options), folder)
    print(f"{folder} loads with AutoModelForCausalLM and AutoTokenizer.")
