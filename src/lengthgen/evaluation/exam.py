"""A run's checkpoints on its test sets. Many lengths share a pass, so the device seldom waits."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lengthgen.evaluation.errors import COLUMNS, error_measures
from lengthgen.evaluation.scoring import all_right, choices_and_losses
from lengthgen.evaluation.test_sets import read_test_examples
from lengthgen.model.llama import Llama
from lengthgen.model.packing import Sequences
from lengthgen.store.trials import Trial, test_set_path
from lengthgen.tasks.examples import Examples
from lengthgen.training.start import initial_model
from lengthgen.training.weights import Models

TOKENS_AT_ONCE = 4_000_000  # of test examples in memory


class Cell(NamedTuple):
    """The test examples of one task at one length."""

    place: int
    length: int
    examples: Examples


class Outcome(NamedTuple):
    place: int
    length: int
    right: NDArray[np.bool_]
    first_wrong: Examples
    errors: list[float | None]  # of the last checkpoint alone


class Exam:
    def __init__(self, models: Models, trial: Trial) -> None:
        self.models, self.trial, self.last_step = models, trial, trial.run.training.steps

    def at(self, step: int) -> list[Outcome]:
        """Step 0 is the model before training."""
        if step == self.last_step:
            return self.last
        if step:
            return self._sit(self.models.at(step), self._few)
        return self._sit(self.models.holding(initial_model(self.trial.run).state_dict()), self._few)

    @cached_property
    def last(self) -> list[Outcome]:
        outcomes, waiting, size = [], [], 0
        model = self.models.at(self.last_step)
        for cell in self._cells():
            waiting.append(cell)
            size += cell.examples.prompt.size + cell.examples.answer.size
            if size > TOKENS_AT_ONCE:
                outcomes += self._sit(model, waiting, with_errors=True)
                waiting, size = [], 0
        return outcomes + (self._sit(model, waiting, with_errors=True) if waiting else [])

    def errors(self) -> dict[str, Any]:
        group = self.trial.run.group
        rows = [[group[o.place].task.name, o.length, *o.errors] for o in self.last]
        return {"columns": COLUMNS, "rows": rows}

    @cached_property
    def _few(self) -> list[Cell]:
        """What earlier checkpoints are tested on."""
        count = self.trial.experiment.tests.checkpoint_examples
        return [
            c._replace(examples=c.examples[np.arange(len(c.examples)) < count])
            for c in self._cells()
        ]

    def _cells(self) -> Iterator[Cell]:
        for place, test_set in enumerate(self.trial.test_sets):
            path = test_set_path(test_set)
            yield from (Cell(place, n, read_test_examples(path, n)) for n in test_set.lengths)

    def _sit(self, model: Llama, cells: list[Cell], with_errors: bool = False) -> list[Outcome]:
        parts = [Sequences.of(cell.examples, cell.place) for cell in cells]
        ends = np.cumsum([part.scored.sum() for part in parts])[:-1]
        results = (
            np.split(array, ends) for array in choices_and_losses(model, Sequences.stack(parts))
        )
        outcomes = []
        for (place, length, examples), part, *result in zip(cells, parts, *results, strict=True):
            right, task = all_right(result[0], part), self.trial.run.group[place].task
            first_wrong = examples[~right & ((~right).cumsum() == 1)]
            errors = error_measures(task, part, *result) if with_errors else []
            outcomes.append(Outcome(place, length, right, first_wrong, errors))
        return outcomes
