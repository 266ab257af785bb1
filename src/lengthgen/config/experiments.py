"""Config entries and a scale's recipes, resolved into experiments with every size known."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from lengthgen.config.entries import EXPERIMENTS, Entry, Experiments, Recipe, Scale, Tests
from lengthgen.config.settings import Architecture, Member, Pretrained, Training
from lengthgen.errors import LengthgenError, unknown
from lengthgen.tasks import FAMILIES, Task
from lengthgen.tasks.wording import group_in_words, in_words


@dataclass(frozen=True)
class Experiment:
    name: str
    entry: str  # the config entry that it comes from; a sweep gives several experiments
    recipe: str
    group: tuple[Member, ...]
    training: Training
    seeds: tuple[int, ...]
    horizon: int  # the longest training length, of this group or of the one it is the baseline of
    test_to: int
    tests: Tests
    alone: str = ""  # the name of its baseline
    label: str = ""  # its place in a sweep
    circuits: bool = False
    caveat: str = ""

    @property
    def in_words(self) -> str:
        return group_in_words([member.task.name for member in self.group])

    @property
    def main_in_words(self) -> str:
        return in_words([self.group[0].task.name])

    @property
    def aux_in_words(self) -> str:
        return in_words([member.task.name for member in self.group[1:]] or ["no other task"])

    @property
    def pretrained(self) -> Pretrained | None:
        return self.training.model if isinstance(self.training.model, Pretrained) else None


def resolve(config: Experiments, scale: Scale, seeds: tuple[int, ...]) -> dict[str, Experiment]:
    for name, file in config.tasks.items():
        if name in FAMILIES:
            raise LengthgenError(f"{EXPERIMENTS}: tasks.{name}: a built-in task has this name")
        if not Path(file).is_file():
            raise LengthgenError(f"{EXPERIMENTS}: tasks.{name}: there is no file {file}")
    entries: dict[str, Entry] = {}
    experiments: dict[str, Experiment] = {}
    for name, entry in config.experiments.items():
        try:
            if "length" in (name, entry.alone):
                raise LengthgenError("`length` names a column of curves.csv, so no experiment")
            entries[name] = entry = _inherit(entry, entries)
            for experiment in _expand(name, entry, scale, seeds, config.tasks):
                if experiments.setdefault(experiment.name, experiment) != experiment:
                    raise LengthgenError(f"{experiment.name} already names another experiment")
        except LengthgenError as error:
            raise LengthgenError(f"{EXPERIMENTS}: experiments.{name}: {error}") from None
    return _share_runs(experiments)


def _inherit(entry: Entry, earlier: dict[str, Entry]) -> Entry:
    if not entry.like:
        return entry
    if entry.like not in earlier:
        raise LengthgenError(unknown("earlier experiment", entry.like, earlier))
    inherited = {"recipe", "main", "aux"} - entry.model_fields_set
    return entry.model_copy(update={key: getattr(earlier[entry.like], key) for key in inherited})


def _expand(
    name: str, entry: Entry, scale: Scale, seeds: tuple[int, ...], files: dict[str, str]
) -> Iterator[Experiment]:
    if entry.recipe not in scale.recipes:
        raise LengthgenError(unknown("recipe", entry.recipe, scale.recipes))
    for label, recipe in _sweep(entry, scale.recipes[entry.recipe]).items():
        group = _group(entry, recipe, files)
        horizon = max(member.limit for member in group)
        # A lone task is tested as far as it would be with a partner.
        reach = math.ceil(recipe.reach * (horizon if entry.aux else max(horizon, recipe.long)))
        experiment = Experiment(
            name=f"{name}_{label}" if label else name,
            entry=name,
            recipe=entry.recipe,
            group=group,
            training=_training(entry, recipe),
            seeds=seeds[: recipe.most_seeds],
            horizon=horizon,
            test_to=min(reach, *(member.task.lengths[-1] for member in group)),
            tests=recipe.test or scale.test,
            label=label,
            circuits=entry.circuits and len(group) > 1,
            caveat=recipe.caveat,
        )
        # A variation of another entry is compared with that entry, and needs no baseline.
        default = "" if entry.like else f"{name}_alone"
        alone = default if entry.alone is None else entry.alone
        if not (alone and entry.aux) or entry.sweep:
            yield experiment
            continue
        yield replace(experiment, alone=alone)
        yield replace(experiment, name=alone, entry=alone, group=group[:1], circuits=False)


def _sweep(entry: Entry, recipe: Recipe) -> dict[str, Recipe]:
    changes: dict[str, dict] = {"": {}}
    if entry.sweep == "lengths":
        pairs = product(recipe.grid_lengths, repeat=2)
        changes = {f"{short}x{long}": {"short": short, "long": long} for short, long in pairs}
    elif entry.sweep == "pretraining":
        changes = {label: {"model": model} for label, model in recipe.pretraining.items()}
    if not changes:
        raise LengthgenError(f"recipe {entry.recipe} lists nothing for `sweep: {entry.sweep}`")
    return {label: recipe.model_copy(update=change) for label, change in changes.items()}


def _group(entry: Entry, recipe: Recipe, files: dict[str, str]) -> tuple[Member, ...]:
    main = entry.main or {}
    if twice := main.keys() & entry.aux.keys():
        raise LengthgenError(f"{twice.pop()} can't be both the main and an auxiliary task")
    group = []
    for name, length in (main | entry.aux).items():
        task = Task.named(name, recipe.grid, files)
        limit = getattr(recipe, length) if isinstance(length, str) else length
        task.check_length(limit)
        group.append(Member(task=task, limit=limit))
    for member in group:  # every task is tested up to the longest training length
        member.task.check_length(max(member.limit for member in group))
    return tuple(group)


def _training(entry: Entry, recipe: Recipe) -> Training:
    fields = {field: getattr(recipe, field) for field in Training.model_fields}
    if entry.positions:
        if not isinstance(recipe.model, Architecture):
            raise LengthgenError("`positions` can't be changed in a pretrained model")
        fields["model"] = recipe.model.model_copy(update={"positions": entry.positions})
    return Training(**fields)


def _share_runs(experiments: dict[str, Experiment]) -> dict[str, Experiment]:
    """An experiment that keeps only its last checkpoint can use a run that keeps more."""

    def bare(experiment: Experiment) -> tuple:
        return experiment.group, experiment.training.model_copy(update={"checkpoints": 1})

    richer = {bare(e): e.training for e in experiments.values() if e.training.checkpoints > 1}
    return {
        name: replace(e, training=richer.get((e.group, e.training), e.training))
        for name, e in experiments.items()
    }


def named(all_: dict[str, Experiment], names: Iterable[str], source: object) -> tuple[str, ...]:
    """Check the names of experiments. A sweep's name stands for all of its experiments."""
    found: dict[str, Experiment] = {}
    for name in names:
        if not (matches := {e.name: e for e in all_.values() if name in (e.name, e.entry)}):
            entries = dict.fromkeys(experiment.entry for experiment in all_.values())
            raise LengthgenError(f"{source}: {unknown('experiment', name, entries)}")
        found |= matches
    return tuple(found)
