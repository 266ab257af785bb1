"""config/figures.yaml and config/claims.yaml, checked against the experiments."""

from collections.abc import Callable

from lengthgen.config.entries import (
    CLAIMS,
    EXPERIMENTS,
    FIGURES,
    ClaimEntry,
    FigureEntry,
    FigureSpec,
    Name,
)
from lengthgen.config.experiments import Experiment, named
from lengthgen.config.reading import read_yaml, validate
from lengthgen.errors import LengthgenError, unknown

Experiments = dict[str, Experiment]
MAZE_FIGURES = ("mazes", "maze_example")
SETUP_FIGURES = ("groups", *MAZE_FIGURES)  # they show the tasks, and need no runs
# What a kind of figure needs of each of its experiments.
NEEDS: dict[str, tuple[str, Callable[[Experiment], object]]] = {
    **dict.fromkeys(
        ("patterns", "ablation_maps", "circuits"),
        ("`circuits: true` and an auxiliary task", lambda e: e.circuits),
    ),
    **dict.fromkeys(("gaps", "length_grid"), ("an auxiliary task", lambda e: e.group[1:])),
    "pretraining": ("a pretrained model", lambda e: e.pretrained),
    "groups": ("no sweep", lambda e: not e.label),
}


def read_figures_and_claims(
    experiments: Experiments,
) -> tuple[dict[str, FigureSpec], dict[str, ClaimEntry]]:
    entries = validate(dict[Name, FigureEntry], read_yaml(FIGURES) or {}, FIGURES)
    claims = validate(dict[str, ClaimEntry], read_yaml(CLAIMS) or {}, CLAIMS)
    for kind, claim in claims.items():
        for case, names in claim.cases.items():
            claim.cases[case] = named(experiments, names, f"{CLAIMS}: {kind}")
    figures = {name: _figure(experiments, name, entry) for name, entry in entries.items()}
    _add_unshown(experiments, figures, claims)
    return figures, claims


def _figure(experiments: Experiments, name: str, entry: FigureEntry) -> FigureSpec:
    source = f"{FIGURES}: {name}"
    names = named(experiments, entry.experiments, source)
    if not names and entry.kind not in MAZE_FIGURES:
        raise LengthgenError(f"{source}: a figure of kind {entry.kind} needs `experiments`")
    need, is_met = NEEDS.get(entry.kind, ("", lambda _: True))
    for lacking in (name for name in names if not is_met(experiments[name])):
        raise LengthgenError(f"{source}: kind {entry.kind} needs {lacking} to have {need}")
    for panel, other in entry.against.items():
        for wanted, allowed in ((panel, names), (other, experiments)):
            if wanted not in allowed:
                raise LengthgenError(f"{source}: against: {unknown('experiment', wanted, allowed)}")

    compared = names if entry.kind in ("idea", "curves") else ()
    baselines = {name: experiments[name].alone for name in compared if experiments[name].alone}
    spec = FigureSpec.model_validate(dict(entry) | {"experiments": names, "baselines": baselines})
    shown = [experiments[name] for name in spec.shown]
    caveats = tuple(dict.fromkeys(e.caveat for e in shown if e.caveat))
    return spec.model_copy(
        update={"subjects": {e.name: e.in_words for e in shown}, "caveats": caveats}
    )


def _add_unshown(
    experiments: Experiments, figures: dict[str, FigureSpec], claims: dict[str, ClaimEntry]
) -> None:
    """Give each experiment that no figure shows a figure, and a verdict if it has a baseline."""
    shown = {experiment.alone for experiment in experiments.values()}
    shown |= {name for figure in figures.values() for name in figure.shown}
    for name, experiment in experiments.items():
        if name in shown:
            continue
        if name in figures:
            raise LengthgenError(f"{EXPERIMENTS}: {name} already names a figure")
        entry = FigureEntry(kind="curves", title=name, experiments=(name,))
        figures[name] = _figure(experiments, name, entry)
        if experiment.alone and "transfer" in claims:
            claims["transfer"].cases[name] = (name,)
