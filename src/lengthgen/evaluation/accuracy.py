"""Accuracy by task, length and checkpoint, for one run."""

from typing import Any

import numpy as np

from lengthgen.evaluation.scoring import exact_matches, greedy_answers
from lengthgen.evaluation.test_sets import read_test_examples
from lengthgen.model.llama import Llama
from lengthgen.model.packing import Sequences
from lengthgen.store.trials import Trial, test_set_path
from lengthgen.tasks.examples import Examples
from lengthgen.tasks.vocabulary import EOS, decode
from lengthgen.training.start import initial_model
from lengthgen.training.weights import Models

COLUMNS = ["step", "task", "length", "n", "correct", "first_outcomes"]
OUTCOMES_KEPT = 8  # a length, one by one, for an audit to decode again
MISTAKES_KEPT = 3


def evaluate_accuracy(models: Models, trial: Trial) -> dict[str, Any]:
    experiment, final = trial.experiment, trial.run.training.steps
    paths = [test_set_path(test_set) for test_set in trial.test_sets]
    early: dict[tuple[int, int], Examples] = {}
    rows: list[list] = []
    mistakes: list[dict] = []
    zero_shot = [0] if experiment.pretrained else []
    for step in reversed(zero_shot + trial.run.training.checkpoint_steps):
        model = models.at(step) if step else models.holding(initial_model(trial.run).state_dict())
        for place, test_set in enumerate(trial.test_sets):
            for length in test_set.lengths:
                if step == final:
                    examples = read_test_examples(paths[place], length)
                    few = np.arange(len(examples)) < experiment.tests.checkpoint_examples
                    early[place, length] = examples[few]
                else:
                    examples = early[place, length]
                right = exact_matches(model, Sequences.of(examples, place))
                first = "".join(map(str, right[:OUTCOMES_KEPT].astype(int)))
                rows.append([step, test_set.task.name, length, len(right), int(right.sum()), first])
                past_limit = step == final and place == 0 and length > experiment.group[0].limit
                if past_limit and not right.all() and len(mistakes) < MISTAKES_KEPT:
                    mistakes.append({"length": length} | _mistake(model, examples[~right][:1]))
    return {"mistakes": mistakes, "columns": COLUMNS, "rows": rows}


def _mistake(model: Llama, example: Examples) -> dict[str, Any]:
    ((prompt, answer),) = example.texts()
    (decoded,) = greedy_answers(model, example, 0)
    return {"prompt": prompt, "answer": answer, "decoded": decode(decoded[decoded != EOS])}
