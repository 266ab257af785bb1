"""YAML in, a validated object or a one-line error out."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from lengthgen.errors import LengthgenError


def read_yaml(path: Path) -> Any:
    """YAML 1.2, in which `1e-3` is a number and a repeated key is an error."""
    try:
        return YAML(typ="safe", pure=True).load(path.read_bytes())
    except FileNotFoundError:
        raise LengthgenError(
            f"{path} is missing: work in a study's folder, or make one with `lengthgen init DIR`"
        ) from None
    except MarkedYAMLError as error:
        problem = error.problem.split(" with value")[0]
        raise LengthgenError(f"{path}, line {error.problem_mark.line + 1}: {problem}") from None
    except YAMLError as error:
        raise LengthgenError(f"{path}: {' '.join(str(error).split())}") from None


def validate(kind: Any, data: Any, source: object) -> Any:
    try:
        return TypeAdapter(kind).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"] if not str(part).startswith(("[", "<")))
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] not in ("value_error", "missing"):
            problem += f", not {first['input']!r}"
        raise LengthgenError(f"{source}: {key}{': ' if key else ''}{problem}") from None
