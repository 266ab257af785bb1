"""For notebooks: open a run's model and a scale's tables, and ask the model something."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lengthgen.analysis.schemas import Tables
from lengthgen.analysis.tables import read_results, read_setup
from lengthgen.errors import LengthgenError
from lengthgen.evaluation.scoring import greedy_answers
from lengthgen.model.llama import Llama
from lengthgen.store import keeping
from lengthgen.store.trials import RUN_RECORD, RUNS, Trial
from lengthgen.study import load_study
from lengthgen.tasks.examples import Examples
from lengthgen.tasks.vocabulary import EOS, FIRST_NODE, decode, symbol
from lengthgen.training.weights import load_weights

if TYPE_CHECKING:
    from lengthgen.training.learner import Learner


def load_model(
    run: str | Path,
    seed: int | str | None = None,
    scale: str | None = None,
    step: int | None = None,
) -> Llama:
    """`run` is an experiment's name, a run's key or a run's folder. `step` picks a checkpoint."""
    keeping.keep_and_restore()
    for folder in (Path(run), RUNS / run):
        if (folder / RUN_RECORD).exists():
            return load_weights(folder, step)
    return load_weights(_trial(str(run), seed, scale).folder, step)


def new_learner(experiment: str, seed: int | None = None, scale: str | None = None) -> "Learner":
    """An experiment's Lightning module, untrained, for a `Trainer` of your own."""
    from lengthgen.training.learner import Learner  # Lightning is slow to import

    return Learner(_trial(experiment, seed, scale).run)


def _trial(experiment: str, seed: Any, scale: str | None) -> Trial:
    return load_study({"scale": scale} if scale else {}).trial(experiment, seed)


def load_tables(folder: str | Path) -> Tables:
    """Every validated table of a scale's folder, by name."""
    return read_results(Path(folder)) | read_setup(Path(folder))


def answer(model: Llama, prompt: str, task: int = 0, max_tokens: int = 256) -> str:
    """Decode greedily. `task` is the task's place in its group, with the main task at 0."""
    tokens = {symbol(token): token for token in range(len(model.symbols))}
    pieces = re.findall(r"\[\d+\]|." if len(tokens) > FIRST_NODE else ".", prompt, re.DOTALL)
    for piece in set(pieces) - set(tokens):
        raise LengthgenError(f"this model has no symbol {piece!r}")
    encoded = np.array([[tokens[piece] for piece in pieces]], np.int16)
    (decoded,) = greedy_answers(model, Examples(encoded, np.zeros((1, max_tokens), np.int16)), task)
    return decode(decoded[decoded != EOS])
