"""`set` and `sweep`: any setting of a recipe or a group, named by a path such as `model.width`."""

from collections.abc import Iterator
from itertools import permutations, product
from math import prod
from typing import Any, NamedTuple

from lengthgen.config.entries import ROLES, Changes, Entry, Recipe, Tests, check_label
from lengthgen.config.reading import validate
from lengthgen.config.scales import merged
from lengthgen.config.settings import Architecture, Optimizer, Pretrained, Settings
from lengthgen.errors import LengthgenError, unknown

MAX_POINTS = 1000  # of one sweep
OF_A_GROUP = (*ROLES, "horizon", "match_examples")


class Point(NamedTuple):
    """One experiment of an entry."""

    label: str
    changes: Changes
    swept: tuple[tuple[str, str], ...] = ()  # each swept path, and its value's label


def points(entry: Entry, recipe: Recipe) -> Iterator[Point]:
    if entry.matrix:
        for main, aux in permutations(entry.matrix, 2):
            changes = {"main": {main: "short"}, "aux": {aux: "long"}}
            yield Point(f"{main}+{aux}", changes, (("main", main), ("aux", aux)))
        return
    axes = {path: _labelled(path, values, recipe) for path, values in entry.sweep.items()}
    if (count := prod(map(len, axes.values()))) > MAX_POINTS:
        raise LengthgenError(f"sweep: it has {count:,} points; allowed: {MAX_POINTS:,}")
    for labels in product(*axes.values()):
        swept = tuple(zip(axes, labels, strict=True))
        joint = "x" if all(label[0].isdigit() for label in labels) else "_"
        yield Point(joint.join(labels), {path: axes[path][label] for path, label in swept}, swept)


def _labelled(path: str, values: Any, recipe: Recipe) -> dict[str, Any]:
    """A list, a mapping from labels, or the name of either in the recipe."""
    if values in ("grid_lengths", "pretraining"):
        values = recipe.model_dump(mode="json")[values]
    if not (values and isinstance(values, list | dict)):
        raise LengthgenError(f"sweep: {path} needs a list of values, here or in the recipe")
    try:
        pairs = values.items() if isinstance(values, dict) else [(_label(v), v) for v in values]
        labelled = {check_label(label): value for label, value in pairs}
    except ValueError as error:
        raise LengthgenError(
            f"sweep: {path}: {error}; name each, as in {{a: ..., b: ...}}"
        ) from None
    if len(labelled) < len(values):
        raise LengthgenError(f"sweep: {path} lists a value twice")
    return labelled


def _label(value: Any) -> str:
    if isinstance(value, list):
        return "-".join(map(_label, value))
    return "none" if value is None else str(value)


def paths_of(entry: Entry, *models: type[Architecture | Pretrained]) -> list[str]:
    sections: list[tuple[str, type[Settings]]] = [("optimizer", Optimizer), ("test", Tests)]
    sections += [("model", kind) for kind in models]
    tasks = [f"{role}.{task}" for role in ROLES for task in getattr(entry, role) or ()]
    return [
        *Recipe.model_fields,
        *(f"{section}.{key}" for section, kind in sections for key in kind.model_fields),
        *OF_A_GROUP,
        *(task + key for task in tasks for key in ("", ".lengths", ".weight")),
    ]


def changed(entry: Entry, recipe: Recipe, changes: Changes, source: str) -> tuple[Entry, Recipe]:
    if not changes:
        return entry, recipe
    group, settings = entry.model_dump(include=set(OF_A_GROUP)), dict[str, Any]()
    for path, value in changes.items():
        if path not in (allowed := paths_of(entry, Architecture, Pretrained)):
            raise LengthgenError(f"{source}: {unknown('setting', path, allowed)}")
        first, *_ = parts = path.split(".")
        if first in ROLES and len(parts) == 2 and not isinstance(value, dict):
            parts.append("lengths")
        target = group if first in OF_A_GROUP else settings
        for part in parts[:-1]:
            if not isinstance(target := target.setdefault(part, {}), dict):
                raise LengthgenError(f"{source}: {path} clashes with a change to all of {first}")
        target[parts[-1]] = dict(value) if isinstance(value, dict) else value
    rest = {"recipe": entry.recipe, "matrix": () if group["main"] else entry.matrix}
    new = validate(Entry, group | rest, source)
    return (
        entry.model_copy(update={key: getattr(new, key) for key in OF_A_GROUP}),
        validate(Recipe, merged(recipe.model_dump(), settings), source),
    )
