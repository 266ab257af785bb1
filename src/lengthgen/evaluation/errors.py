"""Why answers fail: how many tokens are right, where the first wrong one is, and of what kind."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from lengthgen.model.packing import Sequences
from lengthgen.tasks import Task
from lengthgen.tasks.vocabulary import EOS, Tokens

COLUMNS = [
    *("task", "length", "token_accuracy", "test_loss", "first_error"),
    *("early_stop", "late_stop", "wrong_symbol", "floor"),
]


def error_measures(
    task: Task, sequences: Sequences, choices: Tokens, losses: NDArray
) -> list[float | None]:
    """Given each scored token's choice and loss. Greedy decoding makes the same first error."""
    targets, sizes = sequences.tokens[sequences.scored], sequences.scored.sum(axis=1)
    starts, wrong = sizes.cumsum() - sizes, np.flatnonzero(choices != targets)
    failed, places = np.unique(np.searchsorted(starts, wrong, "right") - 1, return_index=True)
    first = wrong[places]
    early, late = choices[first] == EOS, targets[first] == EOS
    measures = [
        1 - len(wrong) / len(targets),
        losses.mean(dtype=float),
        (first - starts[failed] + 1).mean() if len(first) else None,
        *(kind.sum() / len(sequences) for kind in (early, late, ~(early | late))),
        _floor(task, np.split(targets, starts[1:])),
    ]
    return [None if value is None else round(float(value), 6) for value in measures]


def _floor(task: Task, answers: list[Tokens]) -> float:
    """The score of the commonest answer, or for a path that of its start and goal alone."""
    if task.name == "shortest_path":
        return float(np.mean([len(answer) == 3 for answer in answers]))  # with EOS
    return max(Counter(answer.tobytes() for answer in answers).values()) / len(answers)
