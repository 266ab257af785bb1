"""config/figures.yaml and config/claims.yaml, checked against the experiments."""

from collections.abc import Callable, Iterator

from lengthgen.config.entries import (
    CLAIMS,
    EXPERIMENTS,
    FIGURES,
    ClaimEntry,
    FigureEntry,
    FigureSpec,
    Name,
)
from lengthgen.config.experiments import Catalogue, Experiment
from lengthgen.config.reading import read_yaml, validate
from lengthgen.errors import LengthgenError, unknown

MAZE_FIGURES = ("mazes", "maze_example")
SETUP_FIGURES = ("groups", *MAZE_FIGURES)  # they show the tasks, and need no runs
TRANSFER_FIGURES = ("idea", "curves", "sweep", "matrix", "length_grid", "pretraining")
WITH_BASELINES = ("idea", "curves", "sweep", "matrix", "loss", "errors")
MOST_PANELS = 12  # experiments in a figure of losses or errors that nobody asked for
# What a kind of figure needs of each of its experiments.
NEEDS: dict[str, tuple[str, Callable[[Experiment], object]]] = {
    **dict.fromkeys(
        ("patterns", "ablation_maps", "circuits"),
        ("`circuits: true` and an auxiliary task", lambda e: e.circuits),
    ),
    **dict.fromkeys(("gaps", "length_grid"), ("an auxiliary task", lambda e: e.group[1:])),
    "pretraining": ("a pretrained model", lambda e: e.pretrained),
    "groups": ("no sweep", lambda e: not e.label),
    "sweep": ("a sweep", lambda e: e.label),
    "matrix": ("a baseline and one auxiliary task", lambda e: e.alone and len(e.group) == 2),
}
# The measures that a kind can draw. The first is its default.
BY_LENGTH = ("accuracy", "token_accuracy", "test_loss", "first_error")
SCORES = ("transfer", "trained", "beyond", "gap", "weakest", *BY_LENGTH[1:])
MEASURES = {"overlay": BY_LENGTH, "sweep": SCORES}


def read_claims(catalogue: Catalogue) -> dict[str, ClaimEntry]:
    """Without the cases that need another scale's recipe."""
    claims = validate(dict[str, ClaimEntry], read_yaml(CLAIMS) or {}, CLAIMS)
    for kind, claim in claims.items():
        for name, case in list(claim.cases.items()):
            found = catalogue.named(case.experiments, f"{CLAIMS}: {kind}")
            claim.cases[name] = case.model_copy(update={"experiments": found})
            if any(map(catalogue.missing_recipe, case.experiments)):
                del claim.cases[name]
    return claims


def read_figures(catalogue: Catalogue) -> dict[str, FigureSpec]:
    entries = validate(dict[Name, FigureEntry], read_yaml(FIGURES) or {}, FIGURES)
    figures = {
        name: _figure(catalogue, name, entry)
        for name, entry in entries.items()
        if not (entry.experiments and all(map(catalogue.missing_recipe, entry.experiments)))
    }
    for name, entry in list(_figures_of_their_own(catalogue, figures)):
        if name not in figures:
            figures[name] = _figure(catalogue, name, entry)
        elif entry.kind in TRANSFER_FIGURES and figures[name].experiments != entry.experiments:
            raise LengthgenError(f"{EXPERIMENTS}: {name} already names a figure")
    return figures


def _figure(catalogue: Catalogue, name: str, entry: FigureEntry) -> FigureSpec:
    source, experiments = f"{FIGURES}: {name}", catalogue.experiments
    names = catalogue.named(entry.experiments, source)
    if not names and entry.kind not in MAZE_FIGURES:
        raise LengthgenError(f"{source}: a figure of kind {entry.kind} needs `experiments`")
    need, is_met = NEEDS.get(entry.kind, ("", lambda _: True))
    for lacking in (name for name in names if not is_met(experiments[name])):
        raise LengthgenError(f"{source}: kind {entry.kind} needs {lacking} to have {need}")
    measures = MEASURES.get(entry.kind, ("",))
    if entry.measure and entry.measure not in measures:
        raise LengthgenError(
            f"{source}: kind {entry.kind}: {unknown('measure', entry.measure, measures)}"
        )
    against = {
        panel: other
        for panel, other in entry.against.items()
        if not (catalogue.missing_recipe(panel) or catalogue.missing_recipe(other))
    }
    for panel, other in against.items():
        for wanted, allowed in ((panel, names), (other, experiments)):
            if wanted not in allowed:
                raise LengthgenError(f"{source}: against: {unknown('experiment', wanted, allowed)}")

    compared = names if entry.kind in WITH_BASELINES else ()
    spec = FigureSpec.model_validate(
        dict(entry)
        | {"experiments": names, "against": against, "measure": entry.measure or measures[0]}
        | {"baselines": {name: alone for name in compared if (alone := experiments[name].alone)}}
    )
    shown = [experiments[name] for name in spec.shown]
    return spec.model_copy(
        update={
            "subjects": {e.name: e.in_words for e in shown},
            "swept": {e.name: dict(e.swept) for e in shown if e.swept},
            "entries": {e.name: e.entry for e in shown if e.swept},
            "caveats": tuple(dict.fromkeys(e.caveat for e in shown if e.caveat)),
        }
    )


def _figures_of_their_own(
    catalogue: Catalogue, figures: dict[str, FigureSpec]
) -> Iterator[tuple[str, FigureEntry]]:
    """For each entry whose transfer no figure shows: that, its losses and its errors."""
    shown = {experiment.alone for experiment in catalogue.experiments.values()}
    shown |= {name for f in figures.values() if f.kind in TRANSFER_FIGURES for name in f.shown}
    entries: dict[str, list[Experiment]] = {}
    for experiment in catalogue.experiments.values():
        entries.setdefault(experiment.entry, []).append(experiment)
    for name, experiments in entries.items():
        if shown.issuperset(names := tuple(e.name for e in experiments)):
            continue
        first, measure = experiments[0], ""
        kind = (
            "matrix" if first.is_of_matrix and first.alone else "sweep" if first.label else "curves"
        )
        if kind == "sweep" and any(e.horizon <= e.group[0].limit for e in experiments):
            measure = "beyond"
        titles = {name: (kind, name, measure)}
        if len(names) <= MOST_PANELS and not first.optional:
            titles[f"{name}_loss"] = "loss", f"{name}: training loss", ""
            titles[f"{name}_errors"] = "errors", f"{name}: why the main task fails", ""
        for figure, (kind, title, measure) in titles.items():
            written = {"kind": kind, "title": title, "experiments": names, "measure": measure}
            yield figure, FigureEntry.model_validate(written)
