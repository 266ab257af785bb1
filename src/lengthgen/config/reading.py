"""YAML in, a validated object or a one-line error out."""

import re
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.resolver import VersionedResolver

from lengthgen.errors import LengthgenError

MAX_BYTES, MAX_VALUES = 1_000_000, 200_000  # of a file, and of its values with aliases written out


class AsTyped(VersionedResolver):
    """Every value stays text until its key's type is known, so `007` and `1_2` can be names."""

    @property
    def versioned_resolver(self) -> Any:
        null = "tag:yaml.org,2002:null", re.compile(r"^(~|null|Null|NULL|)$")
        merge = "tag:yaml.org,2002:merge", re.compile("^<<$")
        return {first: [null] for first in ("~", "n", "N", "")} | {"<": [merge]}


def read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise LengthgenError(f"{path} is too large; allowed: {MAX_BYTES:,} bytes")
        return parse_yaml(path.read_bytes(), path)
    except FileNotFoundError:
        raise LengthgenError(
            f"{path} is missing: work in a study's folder, or make one with `lengthgen init DIR`"
        ) from None


def parse_yaml(text: str | bytes, source: object) -> Any:
    """A repeated key is an error."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver = AsTyped
    try:
        if (document := yaml.compose(text)) is None:
            return None
        if _count(document, {}) > MAX_VALUES:
            raise LengthgenError(
                f"{source}: its aliases give too many values; allowed: {MAX_VALUES:,}"
            )
        return yaml.constructor.construct_document(document)
    except RecursionError:
        raise LengthgenError(f"{source}: is nested too deeply, or an alias holds itself") from None
    except MarkedYAMLError as error:
        problem = error.problem.split(" with value")[0]
        raise LengthgenError(f"{source}, line {error.problem_mark.line + 1}: {problem}") from None
    except (YAMLError, ValueError) as error:
        raise LengthgenError(f"{source}: {' '.join(str(error).split())}") from None


def _count(node: Node, counted: dict[int, int]) -> int:
    if isinstance(node, ScalarNode):
        return 1
    if id(node) not in counted:
        parts = chain(*node.value) if isinstance(node, MappingNode) else node.value
        counted[id(node)] = 1 + sum(_count(part, counted) for part in parts)
    return counted[id(node)]


def validate(kind: Any, data: Any, source: object) -> Any:
    try:
        return _adapter(kind).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"] if not str(part).startswith(("[", "<")))
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] not in ("value_error", "missing"):
            problem += f", not {first['input']!r:.80}"
        raise LengthgenError(f"{source}: {key}{': ' if key else ''}{problem}") from None


_adapter = cache(TypeAdapter)
