"""For notebooks: open a run's model and a scale's tables, and ask the model something."""

import re
from pathlib import Path

import numpy as np

from lengthgen.analysis.schemas import Tables
from lengthgen.analysis.tables import parts_in, read_tables
from lengthgen.errors import LengthgenError
from lengthgen.evaluation.scoring import greedy_answers
from lengthgen.model.llama import Llama
from lengthgen.runs.store import load_weights
from lengthgen.spec.study import load_study
from lengthgen.spec.trials import RUN_RECORD, RUNS
from lengthgen.tasks.examples import Examples
from lengthgen.tasks.vocabulary import EOS, FIRST_NODE, decode, symbol


def load_model(
    run: str | Path,
    seed: int | str | None = None,
    scale: str | None = None,
    step: int | None = None,
) -> Llama:
    """`run` is an experiment's name, a run's key or a run's folder. `step` picks a checkpoint."""
    for folder in (Path(run), RUNS / run):
        if (folder / RUN_RECORD).exists():
            return load_weights(folder, step)
    trial = load_study({"scale": scale} if scale else {}).trial(str(run), seed)
    return load_weights(trial.folder, step)


def load_tables(folder: str | Path) -> Tables:
    """Every validated table of a scale's folder, by name."""
    if not (parts := parts_in(Path(folder))):
        raise LengthgenError(f"{folder} holds no tables")
    repeated = {"headline"} if "scratch" in parts else set()
    return read_tables(Path(folder), *(part for part in parts if part not in repeated))


def answer(model: Llama, prompt: str, task: int = 0, max_tokens: int = 256) -> str:
    """Decode greedily. `task` is the task's place in its group, with the main task at 0."""
    tokens = {symbol(token): token for token in range(len(model.symbols))}
    pieces = re.findall(r"\[\d+\]|." if len(tokens) > FIRST_NODE else ".", prompt, re.DOTALL)
    for piece in set(pieces) - set(tokens):
        raise LengthgenError(f"this model has no symbol {piece!r}")
    encoded = np.array([[tokens[piece] for piece in pieces]], np.int16)
    (decoded,) = greedy_answers(model, Examples(encoded, np.zeros((1, max_tokens), np.int16)), task)
    return decode(decoded[decoded != EOS])
