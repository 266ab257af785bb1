"""config/scales.yaml, with each recipe's `like` resolved."""

from typing import Any

from lengthgen.config.entries import SCALES, Name, Scale
from lengthgen.config.reading import read_yaml, validate
from lengthgen.errors import LengthgenError, unknown

# These are folders of results/, as a scale is.
RESERVED = ("downloads", "kept", "published", "runs", "test_sets", "unfinished")
Written = dict[str, Any]


def read_scales() -> dict[str, Scale]:
    written = validate(dict[Name, Written], read_yaml(SCALES), SCALES)
    resolved: dict[str, Written] = {}  # by `scale.recipe`
    for scale, entry in written.items():
        if scale.lower() in RESERVED:
            raise LengthgenError(f"{SCALES}: {scale} can't name a scale")
        source = f"{SCALES}: {scale}.recipes"
        recipes = validate(dict[Name, Written], entry.get("recipes"), source)
        for name, recipe in recipes.items():
            if like := recipe.pop("like", None):
                parent = like if "." in str(like) else f"{scale}.{like}"
                if str(parent) not in resolved:
                    problem = unknown("earlier recipe", parent, resolved)
                    raise LengthgenError(f"{source}.{name}.like: {problem}")
                recipe = merged(resolved[parent], recipe)
            recipes[name] = resolved[f"{scale}.{name}"] = recipe
        entry["recipes"] = recipes
    return validate(dict[Name, Scale], written, SCALES)


def merged(parent: Written, changes: Written) -> Written:
    """`model`, `optimizer` and `test` change key by key, unless the model is of the other kind."""
    result = parent | changes
    for key in ("model", "optimizer", "test"):
        old, new = parent.get(key), changes.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            other_kind = "name" in new if "name" not in old else "width" in new
            result[key] = new if other_kind else old | new
    return result
