"""Accuracy by task, length and checkpoint, for one run."""

from typing import Any

from lengthgen.evaluation.exam import Exam
from lengthgen.evaluation.scoring import greedy_answers
from lengthgen.model.llama import Llama
from lengthgen.tasks.examples import Examples
from lengthgen.tasks.vocabulary import EOS, decode

COLUMNS = ["step", "task", "length", "n", "correct", "first_outcomes"]
OUTCOMES_KEPT = 8  # a length, one by one, for an audit to decode again
MISTAKES_KEPT = 3


def evaluate_accuracy(exam: Exam) -> dict[str, Any]:
    experiment, rows = exam.trial.experiment, []
    past = [o for o in exam.last if o.place == 0 and o.length > experiment.group[0].limit]
    mistakes = [
        {"length": outcome.length} | _mistake(exam.models.at(exam.last_step), outcome.first_wrong)
        for outcome in [outcome for outcome in past if not outcome.right.all()][:MISTAKES_KEPT]
    ]
    zero_shot = [0] if experiment.pretrained else []
    for step in reversed(zero_shot + experiment.training.checkpoint_steps):
        for place, length, right, *_ in exam.at(step):
            first, task = "".join(map(str, right[:OUTCOMES_KEPT] * 1)), experiment.group[place].task
            rows.append([step, task.name, length, len(right), int(right.sum()), first])
    return {"mistakes": mistakes, "columns": COLUMNS, "rows": rows}


def _mistake(model: Llama, example: Examples) -> dict[str, Any]:
    ((prompt, answer),) = example.texts()
    (decoded,) = greedy_answers(model, example, 0)
    return {"prompt": prompt, "answer": answer, "decoded": decode(decoded[decoded != EOS])}
