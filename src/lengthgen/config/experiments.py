"""Config entries and a scale's recipes, resolved into experiments with every size known."""

import math
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from lengthgen.config.changes import Point, changed, paths_of, points
from lengthgen.config.entries import (
    EXPERIMENTS,
    ROLES,
    Changes,
    Entry,
    Experiments,
    Recipe,
    Scale,
    TaskEntry,
    Tests,
)
from lengthgen.config.settings import Member, Pretrained, Training, shares
from lengthgen.errors import LengthgenError, unknown
from lengthgen.tasks import FAMILIES, Task
from lengthgen.tasks.sources import own_task
from lengthgen.tasks.wording import group_in_words, in_words


@dataclass(frozen=True)
class Experiment:
    name: str
    entry: str  # the config entry that it comes from; a sweep gives several experiments
    recipe: str
    group: tuple[Member, ...]
    training: Training
    seeds: tuple[int, ...]
    horizon: int  # where T ends: by default the longest training length, its own or its partner's
    test_to: int
    tests: Tests
    alone: str = ""  # the name of its baseline
    label: str = ""  # its place in a sweep
    swept: tuple[tuple[str, str], ...] = ()  # the same, setting by setting
    circuits: bool = False
    caveat: str = ""
    # Partners that share a baseline may differ in these.
    optional: bool = field(default=False, compare=False)
    settings: Recipe | None = field(default=None, compare=False)  # after `set` and `sweep`
    by_option: tuple[str, ...] = field(default=(), compare=False)  # what the option `set` changed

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
    def is_of_matrix(self) -> bool:
        return self.swept == tuple(zip(ROLES, (m.task.name for m in self.group), strict=False))

    @property
    def pretrained(self) -> Pretrained | None:
        return self.training.model if isinstance(self.training.model, Pretrained) else None


@dataclass(frozen=True)
class Catalogue:
    """A scale's experiments, and the entries whose recipes only other scales have."""

    experiments: dict[str, Experiment]
    absent: dict[str, str]  # an entry or its baseline, and the recipe

    def named(self, names: Iterable[str], source: object) -> tuple[str, ...]:
        """Those that this scale has. A sweep's name stands for all of its experiments."""
        found = []
        for name in names:
            matches = [e.name for e in self.experiments.values() if name in (e.name, e.entry)]
            if not (matches or self.missing_recipe(name)):
                entries = dict.fromkeys(e.entry for e in self.experiments.values())
                near = [other for other in self.experiments if name.rpartition("_")[0] in other]
                allowed = near if name.rpartition("_")[0] in entries else entries
                raise LengthgenError(f"{source}: {unknown('experiment', name, allowed)}")
            found += matches
        return tuple(dict.fromkeys(found))

    def missing_recipe(self, name: str) -> str:
        entries = (entry for entry in self.absent if f"{name}_".startswith(f"{entry}_"))
        known = any(name in (e.name, e.entry) for e in self.experiments.values())
        return "" if known else next(map(self.absent.__getitem__, entries), "")


def own_tasks(config: Experiments) -> dict[str, Task]:
    tasks = {}
    for name, entry in config.tasks.items():
        try:
            if name in FAMILIES:
                raise LengthgenError("a built-in task has this name")
            tasks[name] = own_task(name, entry.file, entry.data)
        except LengthgenError as error:
            raise LengthgenError(f"{EXPERIMENTS}: tasks.{name}: {error}") from None
    return tasks


def resolve(
    config: Experiments,
    scale: Scale,
    seeds: tuple[int, ...],
    option: Changes,
    other_recipes: Container[str],
) -> Catalogue:
    """`option` is the study's own `set`, which an entry's `set` and `sweep` override."""
    own, entries = own_tasks(config), dict[str, Entry]()
    experiments, absent = dict[str, Experiment](), dict[str, str]()
    for name, entry in config.experiments.items():
        try:
            if "length" in (name, entry.alone):
                raise LengthgenError("`length` names a column of curves.csv, so no experiment")
            entries[name] = entry = _inherit(entry, entries)
            if entry.recipe not in scale.recipes:
                if entry.recipe not in other_recipes:
                    raise LengthgenError(unknown("recipe", entry.recipe, scale.recipes))
                absent |= dict.fromkeys(filter(None, (name, entry.alone)), str(entry.recipe))
                continue
            for experiment in _expand(name, entry, scale, seeds, own, option):
                if experiments.setdefault(experiment.name, experiment) != experiment:
                    raise LengthgenError(f"{experiment.name} already names another experiment")
        except LengthgenError as error:
            raise LengthgenError(f"{EXPERIMENTS}: experiments.{name}: {error}") from None
    return Catalogue(_share_runs(experiments), absent)


def _inherit(entry: Entry, earlier: dict[str, Entry]) -> Entry:
    if not entry.like:
        return entry
    if entry.like not in earlier:
        raise LengthgenError(unknown("earlier experiment", entry.like, earlier))
    parent = earlier[entry.like]
    keys = {"recipe", "main", "aux", "horizon", "match_examples"} - entry.model_fields_set
    inherited = {key: getattr(parent, key) for key in keys}
    return entry.model_copy(update=inherited | {"set": parent.set | entry.set})


def _expand(
    name: str,
    entry: Entry,
    scale: Scale,
    seeds: tuple[int, ...],
    own: dict[str, Task],
    option: Changes,
) -> Iterator[Experiment]:
    changes = entry.set | ({"model.positions": entry.positions} if entry.positions else {})

    @cache
    def start(recipe_name: str) -> tuple[Entry, Recipe, Changes]:
        """Before the sweep: the entry and this recipe, and what the option changed of them."""
        if recipe_name not in scale.recipes:
            raise LengthgenError(f"sweep: {unknown('recipe', recipe_name, scale.recipes)}")
        recipe = scale.recipes[recipe_name]
        recipe = recipe.model_copy(update={"test": recipe.test or scale.test})
        paths = paths_of(entry, type(recipe.model))
        applied = {path: value for path, value in option.items() if path in paths}
        own_entry = entry.model_copy(update={"recipe": recipe_name})
        with_option = changed(own_entry, recipe, applied, "the option `set`")
        return *changed(*with_option, changes, "set"), applied

    # A variation of another entry is compared with that entry, and needs no baseline.
    varies = entry.like and not (entry.sweep or entry.matrix)
    alone = ("" if varies else f"{name}_alone") if entry.alone is None else entry.alone
    for point in points(*start(str(entry.recipe))[:2]):
        swept = dict(point.changes)
        before, recipe, applied = start(str(swept.pop("recipe", entry.recipe)))
        at_point, settings = changed(before, recipe, swept, "sweep")
        overridden = {*changes, *swept}
        experiment = replace(
            _experiment(name, at_point, settings, point, own),
            seeds=seeds[: settings.most_seeds],
            by_option=tuple(p for p in applied if overridden.isdisjoint((p, p.split(".")[0]))),
        )
        if alone and at_point.aux:
            baseline = _baseline(experiment, alone, at_point)
            yield from (replace(experiment, alone=baseline.name), baseline)
        else:
            yield experiment


def _experiment(
    name: str, entry: Entry, recipe: Recipe, point: Point, own: dict[str, Task]
) -> Experiment:
    main = entry.main or {}
    if twice := main.keys() & entry.aux.keys():
        raise LengthgenError(f"{twice.pop()} can't be both the main and an auxiliary task")
    group = tuple(
        _member(Task.named(task, recipe.grid, own), written, recipe)
        for task, written in (main | entry.aux).items()
    )
    horizon = max(member.limit for member in group)
    if entry.horizon is not None:
        horizon = _length(entry.horizon, recipe)
        if horizon <= group[0].limit:
            raise LengthgenError(f"horizon {horizon} must be above the main task's longest length")
    longest = max(horizon, *(member.limit for member in group))
    for member in group:  # every task is tested that far
        member.task.check_length(longest)
    # A lone task is tested as far as it would be with a partner.
    reach = math.ceil(recipe.reach * (longest if entry.aux else max(longest, recipe.long)))
    if not recipe.test:
        raise LengthgenError("`test` can't be empty")
    return Experiment(
        name=f"{name}_{point.label}" if point.label else name,
        entry=name,
        recipe=str(entry.recipe),
        group=group,
        training=Training(**{key: getattr(recipe, key) for key in Training.model_fields}),
        seeds=(),
        horizon=horizon,
        test_to=min(reach, *(member.task.lengths[-1] for member in group)),
        tests=recipe.test,
        label=point.label,
        swept=point.swept,
        circuits=entry.circuits and len(group) > 1,
        caveat=recipe.caveat,
        optional=entry.optional,
        settings=recipe,
    )


def _member(task: Task, written: TaskEntry, recipe: Recipe) -> Member:
    *first, limit = (_length(length, recipe) for length in written.lengths)
    for length in (*first, limit):
        task.check_length(length)
    if first and first[0] > limit:
        raise LengthgenError(f"{task.name}: its shortest length, {first[0]}, is above its longest")
    shortest = first[0] if first and first[0] > task.lengths[0] else None
    return Member(task=task, limit=limit, shortest=shortest, weight=written.weight)


def _length(length: int | str, recipe: Recipe) -> int:
    return getattr(recipe, length) if isinstance(length, str) else length


def _baseline(partner: Experiment, alone: str, entry: Entry) -> Experiment:
    training, swept, label = partner.training, partner.swept, partner.label
    if entry.match_examples:
        batch = max(1, round(training.batch * shares(partner.group)[0]))
        training = training.model_copy(update={"batch": batch})
    if entry.matrix:  # one for each main task
        swept, label = swept[:1], swept[0][1]
    return replace(
        partner,
        name=f"{alone}_{label}" if label else alone,
        entry=alone,
        group=(partner.group[0].model_copy(update={"weight": 1.0}),),
        training=training,
        label=label,
        swept=swept,
        circuits=False,
    )


def _share_runs(experiments: dict[str, Experiment]) -> dict[str, Experiment]:
    """An experiment that keeps only its last checkpoint can use a run that keeps more."""

    def bare(experiment: Experiment) -> tuple:
        return experiment.group, experiment.training.model_copy(update={"checkpoints": 1})

    richer = {bare(e): e.training for e in experiments.values() if e.training.checkpoints > 1}
    return {
        name: replace(e, training=richer.get((e.group, e.training), e.training))
        for name, e in experiments.items()
    }
