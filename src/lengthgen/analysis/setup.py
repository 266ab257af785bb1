"""Tables that describe the study rather than its results: models, settings and examples."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from lengthgen.analysis.schemas import Tables, from_rows
from lengthgen.config.entries import Recipe
from lengthgen.config.experiments import Experiment
from lengthgen.config.settings import Architecture, Run
from lengthgen.tasks import FAMILIES, Task
from lengthgen.tasks.vocabulary import decode, symbol

EXAMPLE_LENGTH, STRING_EXAMPLE_LENGTH = 4, 6
CANDIDATES = 16
MAZES = ((9, 4), (16, 8), (32, 8), (64, 8))  # (nodes, grid); the first is small enough to spell out


def describe(
    experiments: dict[str, Experiment], recipes: dict[str, Recipe], with_mazes: bool
) -> Tables:
    models, hyperparameters, described = {}, {}, dict[str, list]()
    for experiment in experiments.values():
        training, earlier = experiment.training, described.setdefault(experiment.recipe, [])
        if training in earlier:
            continue
        # An experiment that changes its recipe's settings gets rows of its own.
        name = experiment.recipe
        if any(value != getattr(recipes[name], setting) for setting, value in training):
            name += f" ({experiment.name})"
        earlier.append(training)
        models[name] = training.model.model_dump(exclude_none=True)
        if isinstance(training.model, Architecture):
            symbols = Run(group=experiment.group, training=training, seed=0).symbols
            models[name]["parameters"] = training.model.parameters(symbols)
        hyperparameters[name] = training.model_dump(exclude={"model", "optimizer"})
        hyperparameters[name] |= training.optimizer.model_dump(exclude_none=True)
    return {
        "models": from_rows("models", _tall(models)),
        "hyperparameters": from_rows("hyperparameters", _tall(hyperparameters)),
        "examples": from_rows("examples", list(_examples(experiments))),
        "mazes": from_rows("mazes", [row for maze in MAZES * with_mazes for row in _maze(*maze)]),
    }


def _tall(settings: dict[str, dict[str, Any]]) -> list[list[str]]:
    return [[recipe, k, str(v)] for recipe, values in settings.items() for k, v in values.items()]


def _examples(experiments: dict[str, Experiment]) -> Iterator[list]:
    """A group's tasks draw the same inputs. Those with the most varied answers are shown."""
    for name, experiment in experiments.items():
        if experiment.label:
            continue
        drawn = [_candidates(member.task) for member in experiment.group]
        variety = [[len(set(answer)) for _, answer in texts] for texts in drawn]
        best = np.argmax(np.sum(variety, axis=0))
        for place, member in enumerate(experiment.group):
            role = "aux" if place else "main"
            yield [name, member.task.name, role, member.limit, *drawn[place][best]]


def _candidates(task: Task) -> list[tuple[str, str]]:
    length = STRING_EXAMPLE_LENGTH if FAMILIES.get(task.name) == "strings" else EXAMPLE_LENGTH
    examples = task.generate(np.random.default_rng(0), CANDIDATES, range(length, length + 1))
    return list(examples.texts())


def _maze(nodes: int, grid: int) -> Iterator[list]:
    """Of a few mazes, the one with the most dead ends to show."""
    from lengthgen.tasks.mazes import grow_mazes  # imports Numba

    mazes = grow_mazes(np.random.default_rng(0), CANDIDATES, range(nodes, nodes + 1), grid)
    best = np.argmax([decode(trace).count(";") for trace in mazes.trace])
    prompt, path, trace, labels = (part[best] for part in mazes)
    cells = {symbol(int(label)): divmod(cell, grid) for cell, label in enumerate(labels)}
    for node, neighbours in re.findall(r"(\[\d+\]):([][\d]+)", decode(prompt)):
        yield [nodes, grid, node, *cells[node], neighbours, *map(decode, (prompt, path, trace))]
