"""Imports go one way, in the order of the table in docs/architecture.md."""

import ast
import re

from helpers import ROOT

PACKAGE = ROOT / "src/lengthgen"


def documented_layers():
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    rows = text.partition("| in `src/lengthgen/` |")[2].partition("\n\n")[0].splitlines()[2:]
    return [name for row in rows for name in re.findall(r"`(\w+)", row.split("|")[1])]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_a_module_imports_only_the_layers_before_it():
    layers = ["__init__", "__version__", *documented_layers()]
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).with_suffix("").parts[0]
        used = {name.split(".")[1] for name in imports_of(path) if name.startswith("lengthgen.")}
        assert used <= set(layers[: layers.index(own) + 1]), path
