"""What a study's outputs are, how each is made, and what the Snakemake rules ask about them."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries a study's files inside the package; in a checkout they lie at its root.
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").exists() else _PACKAGE.parents[1]
RULES = str(TEMPLATE / "workflow/main.smk")
WORKERS = "LENGTHGEN_WORKERS"  # the variable that tells a local job where the warm processes are


def __getattr__(name: str) -> None:
    if name == "HEADLINE_PRIORITY":  # the first thing that a Snakefile of 0.1.0 imports
        raise SystemExit(f"lengthgen: this Snakefile is 0.1.0's; copy {TEMPLATE}/Snakefile over it")
    raise AttributeError(name)
