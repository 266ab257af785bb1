"""For notebooks: open a run's model and a scale's tables, and ask the model something."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch

from lengthgen.analysis.schemas import Tables
from lengthgen.analysis.tables import read_results, read_setup, read_swept
from lengthgen.errors import LengthgenError, unknown
from lengthgen.evaluation.circuits import attention_patterns
from lengthgen.evaluation.scoring import greedy_answers
from lengthgen.model.llama import Llama
from lengthgen.model.packing import Sequences
from lengthgen.store import keeping
from lengthgen.store.trials import RUN_RECORD, RUNS, Trial
from lengthgen.study import load_study
from lengthgen.tasks.examples import Examples
from lengthgen.tasks.vocabulary import EOS, FIRST_NODE, TAGS, Tokens, decode, symbol
from lengthgen.training.weights import load_weights

if TYPE_CHECKING:
    from lengthgen.training.learner import Learner

Texts = str | Sequence[str]  # one gives one result, and a list gives a list


def load_model(
    run: str | Path,
    seed: int | str | None = None,
    scale: str | None = None,
    step: int | None = None,
    set: Any = None,
) -> Llama:
    """`run` is an experiment's name, a run's key or a run's folder. `step` picks a checkpoint."""
    keeping.keep_and_restore()
    for folder in (Path(run), RUNS / run):
        if (folder / RUN_RECORD).exists():
            return load_weights(folder, step)
    return load_weights(_trial(str(run), seed, scale=scale, set=set).folder, step)


def new_learner(experiment: str, seed: int | None = None, scale: str | None = None) -> "Learner":
    """An experiment's Lightning module, untrained, for a `Trainer` of your own."""
    from lengthgen.training.learner import Learner  # Lightning is slow to import

    return Learner(_trial(experiment, seed, scale=scale).run)


def _trial(experiment: str, seed: Any, **options: Any) -> Trial:
    given = {name: value for name, value in options.items() if value is not None}
    return load_study(given).trial(experiment, seed)


def load_tables(folder: str | Path) -> Tables:
    """Every validated table of a scale's folder, by name. Swept numbers are numbers."""
    swept = read_swept(Path(folder)).replace("", None)
    for column in swept:
        with suppress(ValueError):
            swept[column] = pd.to_numeric(swept[column])
    return {
        name: table.join(swept, on="experiment") if "seed" in table else table
        for name, table in (read_results(Path(folder)) | read_setup(Path(folder))).items()
    }


def answer(model: Llama, prompt: Texts, task: int | str = 0, max_tokens: int = 256) -> Any:
    """Decode greedily. `task` is a name, or a place in the group, with the main task at 0."""
    prompts, place = _encoded(model, prompt), _place(model, task)
    room = np.zeros((len(prompts), max_tokens), np.int16)
    decoded = greedy_answers(model, Examples(prompts, room), place)
    return _like(prompt, [decode(row[row != EOS]) for row in decoded])


def tokens(model: Llama, prompt: Texts, answer: Texts = "", task: int | str = 0) -> Any:
    """The symbols that the model reads: BOS, the task's tag, the prompt, the tag, the answer."""
    return _each(model, prompt, answer, task, _symbols)


def logits(model: Llama, prompt: Texts, answer: Texts = "", task: int | str = 0) -> Any:
    """A DataFrame with a row for each token that is read, and a column for each next symbol."""

    @torch.inference_mode()
    def table(example: Sequences) -> pd.DataFrame:
        batch = example.pack()
        batch = batch._replace(scored=torch.arange(len(batch.tokens))).to(model.embedding.device)
        values = model(batch)[:, model.symbols].cpu().numpy()
        return pd.DataFrame(values, _symbols(example), list(map(symbol, range(values.shape[1]))))

    return _each(model, prompt, answer, task, table)


def attention(model: Llama, prompt: Texts, answer: Texts = "", task: int | str = 0) -> Any:
    """The attention weights: an array of (layers, heads, query token, key token)."""
    return _each(model, prompt, answer, task, lambda one: attention_patterns(model, one)[0])


def _each(model: Llama, prompt: Texts, answer: Texts, task: int | str, result: Callable) -> Any:
    prompts = _encoded(model, prompt)
    answers = _encoded(model, [answer] * len(prompts) if isinstance(answer, str) else answer)
    if len(answers) != len(prompts):
        raise LengthgenError(f"there are {len(prompts)} prompts and {len(answers)} answers")
    examples = Sequences.of(Examples(prompts, answers), _place(model, task))
    return _like(prompt, [result(examples[row : row + 1]) for row in range(len(examples))])


def _like(prompt: Texts, results: list) -> Any:
    return results[0] if isinstance(prompt, str) else results


def _symbols(example: Sequences) -> list[str]:
    return list(map(symbol, example.pack().tokens.tolist()))


def _place(model: Llama, task: int | str) -> int:
    if isinstance(task, str) and task in model.tasks:
        return model.tasks.index(task)
    if isinstance(task, int | np.integer) and 0 <= task < len(model.tasks or TAGS):
        return int(task)
    raise LengthgenError(f"{unknown('task', task, model.tasks)}, or their places from 0")


def _encoded(model: Llama, texts: Texts) -> Tokens:
    known = {symbol(token): token for token in range(len(model.symbols))}
    pattern = re.compile(r"\[\d+\]|." if len(known) > FIRST_NODE else ".", re.DOTALL)
    rows = [pattern.findall(text) for text in ([texts] if isinstance(texts, str) else texts)]
    encoded = np.zeros((len(rows), max(map(len, rows), default=0)), np.int16)
    for row, pieces in zip(encoded, rows, strict=True):
        for piece in set(pieces) - set(known):
            raise LengthgenError(f"this model has no symbol {piece!r}")
        row[: len(pieces)] = [known[piece] for piece in pieces]
    return encoded
