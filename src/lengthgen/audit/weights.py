"""Whether a run's stored evaluations are what its weights give."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from lengthgen.config.settings import Member
from lengthgen.errors import LengthgenError
from lengthgen.evaluation.circuits import evaluate_circuits
from lengthgen.evaluation.scoring import exact_matches, greedy_matches
from lengthgen.evaluation.test_sets import draw_test_examples
from lengthgen.model.packing import Sequences
from lengthgen.model.precision import precision_name
from lengthgen.training.devices import best_device, device_name
from lengthgen.training.start import accelerated
from lengthgen.training.weights import Models

FLOPS = {"cpu": 4e11, "cuda": 4e14}  # for one run: seconds
ROUNDING_SHARE = 0.1  # of outcomes, which near ties may turn in another precision
UNLIKELY = 1e-7


class Recount:
    """Every count where that is cheap, and otherwise a sample of each of the last checkpoint's."""

    def __init__(self, folder: Any, group: tuple[Member, ...], row: dict[Any, Any]) -> None:
        device, self.group, self.row = best_device(), group, row
        self.models, self.flops = Models(folder, device), FLOPS[device.type]
        model = accelerated(self.models.model, group, row["test_to"])
        here = device_name(device), precision_name(device, model.shape.width)
        self.exact = here == (row["device"], row["precision"]) == ("cpu", "float32")
        self.places = {member.task.name: place for place, member in enumerate(group)}

    def accuracy(self, rows: list[list], source: object) -> int:
        """Returns how many examples were scored again."""
        rows, last = [row for row in rows if row[0]], self.row["steps"]
        drawn = {
            (task, length): draw_test_examples(self.group[self.places[task]].task, length, count)
            for step, task, length, count, *_ in rows
            if step == last
        }
        tokens = {
            cell: np.count_nonzero(e.prompt[0]) + e.answer.shape[1] for cell, e in drawn.items()
        }
        needed = (
            2 * self.row["parameters"] * sum(n * tokens[t, length] for _, t, length, n, *_ in rows)
        )
        self.affordable = needed <= self.flops
        scored, loaded = 0, None
        for step, task, length, count, correct, _ in sorted(rows):
            if not (self.affordable or step == last):
                continue
            if step != loaded:
                model, loaded = self.models.at(step), step
            size = max(1, min(count, int(count * self.flops / needed)))
            examples, place = drawn[task, length][:size], self.places[task]
            right = exact_matches(model, Sequences.of(examples, place))
            if not self._is_likely(int(right.sum()), size, correct, count):
                raise LengthgenError(
                    f"{source}: it counts {correct} of {count} for {task} at length {length} and "
                    f"step {step}, and the weights give {right.sum()} of {size}"
                )
            scored += size
        self._decode(rows, drawn, source)
        return scored

    def _is_likely(self, found: int, size: int, correct: int, count: int) -> bool:
        slack = size // 64 if self.exact else 1 + ROUNDING_SHARE * size  # CPUs too round apart
        if size == count:
            return abs(found - correct) <= slack
        sample = hypergeom(count, correct, size)
        return min(sample.cdf(found + slack), sample.sf(found - slack - 1)) > UNLIKELY

    def _decode(self, rows: list[list], drawn: dict, source: object) -> None:
        """Token by token, which shares no shortcut with the counts: at and past the limit."""
        model, limit = self.models.at(self.row["steps"]), self.group[0].limit
        stored, decoded = "", ""
        for step, task, length, _, _, outcomes in rows:
            lengths = (limit,) if self.places[task] else (limit, limit + 1, self.row["horizon"])
            if step == self.row["steps"] and length in lengths:
                examples = drawn[task, length][: len(outcomes)]
                stored += outcomes
                decoded += "".join(map(str, greedy_matches(model, examples, self.places[task]) * 1))
        differing = sum(one != other for one, other in zip(stored, decoded, strict=True))
        if differing > (0 if self.exact else ROUNDING_SHARE * len(stored)):
            raise LengthgenError(
                f"{source}: greedy decoding gives another outcome "
                f"for {differing} of {len(stored)} examples"
            )

    def circuits(self, stored: dict[str, Any], source: object) -> None:
        """Of a small model. Format 1 doesn't say on how many examples they were measured."""
        if not (self.affordable and self.exact and "examples" in stored):
            return
        found = evaluate_circuits(self.models, self.group, stored["examples"])
        for name, tolerance in (("ablation", 1.5 / stored["examples"]), ("attention", 1e-2)):
            ours, theirs = (pd.DataFrame(side[name]).iloc[:, -1] for side in (found, stored))
            if len(ours) != len(theirs) or (ours - theirs).abs().max() > tolerance:
                raise LengthgenError(f"{source}: its {name} values are not what the weights give")
