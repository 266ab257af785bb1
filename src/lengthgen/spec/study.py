"""A study: the config files of the working folder, at one scale, checked against each other."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lengthgen.errors import LengthgenError, unknown
from lengthgen.spec import config
from lengthgen.spec.config import ClaimEntry, Experiments, FigureEntry, FigureSpec, Name, Scale
from lengthgen.spec.experiments import Experiment, resolve
from lengthgen.spec.reading import read_yaml, validate
from lengthgen.spec.trials import DOWNLOADS, RESULTS, RUNS, TEST_SETS, UNFINISHED, Trial
from lengthgen.tasks import custom

PUBLISHED = RESULTS / "published"


@dataclass(frozen=True)
class Study:
    options: config.Options
    folder: Path  # of its tables and figures
    scale: Scale
    paper: Scale | None  # what the report lists differences from
    experiments: dict[str, Experiment]  # all of them, whatever the options leave out
    trials: list[Trial]  # what the options ask for, a seed at a time
    figures: dict[str, FigureSpec]
    claims: dict[str, ClaimEntry]
    live: bool = True  # the tables follow from the runs on this machine

    @property
    def others(self) -> dict[str, Path]:
        """The published results that a study's verdicts are shown beside, by scale."""
        found = sorted(PUBLISHED.glob("*/effects.csv")) if self.live else []
        return {path.parent.name: path.parent for path in found}

    def of_tables(self, folder: Path, listed: Iterable[tuple[str, int]]) -> "Study":
        """The study that a folder's tables hold, given their (experiment, seed) pairs."""
        trials = [self.trial(name, seed) for name, seed in listed]
        return replace(self, folder=folder, trials=trials, live=False)

    def trial(self, name: str, seed: int | str | None = None) -> Trial:
        if name not in self.experiments:
            raise LengthgenError(unknown("experiment", name, self.experiments))
        experiment = self.experiments[name]
        seed = experiment.seeds[0] if seed is None else seed
        return Trial(experiment, validate(config.Seeds, [seed], "--seed")[0])


def load_study(overrides: dict[str, Any] | None = None) -> Study:
    """Read and check everything, so that a mistake stops the workflow before its first job."""
    options = config.read_options(overrides or {})
    scales = read_scales()
    if options.scale not in scales:
        raise LengthgenError(unknown("scale", options.scale, scales))
    scale = scales[options.scale]
    experiments = resolve(read_experiments(), scale, options.seeds or scale.seeds)
    _check_own_tasks(experiments.values())

    entries = validate(dict[Name, FigureEntry], read_yaml(config.FIGURES), config.FIGURES)
    claims = validate(dict[str, ClaimEntry], read_yaml(config.CLAIMS), config.CLAIMS)
    for kind, claim in claims.items():
        for case, names in claim.cases.items():
            claim.cases[case] = _named(experiments, names, f"{config.CLAIMS}: {kind}")
    figures = {name: _figure(experiments, name, entry) for name, entry in entries.items()}
    _add_unshown(experiments, figures, claims)

    chosen = list(experiments.values())
    if options.only:
        names = _named(experiments, options.only, "--config: only")
        baselines = [experiments[name].alone for name in names]
        chosen = [experiment for experiment in chosen if experiment.name in (*names, *baselines)]
    elif not (scale.pretrained if options.pretrained is None else options.pretrained):
        chosen = [experiment for experiment in chosen if not experiment.pretrained]
    trials = [Trial(experiment, seed) for experiment in chosen for seed in experiment.seeds]
    trials.sort(key=lambda trial: trial.seed)
    return Study(
        options,
        RESULTS / options.scale,
        scale,
        scales.get("paper"),
        experiments,
        trials,
        figures,
        claims,
    )


def read_scales() -> dict[str, Scale]:
    scales = validate(dict[Name, Scale], read_yaml(config.SCALES), config.SCALES)
    for folder in (DOWNLOADS, RUNS, TEST_SETS, UNFINISHED, PUBLISHED):
        if folder.name in scales:
            raise LengthgenError(f"{config.SCALES}: {folder.name} can't name a scale")
    return scales


def read_experiments() -> Experiments:
    return validate(Experiments, read_yaml(config.EXPERIMENTS), config.EXPERIMENTS)


def _named(all_: dict[str, Experiment], names: Iterable[str], source: object) -> tuple[str, ...]:
    """Check the names of experiments. A sweep's name stands for all of its experiments."""
    found: dict[str, Experiment] = {}
    for name in names:
        if not (matches := {e.name: e for e in all_.values() if name in (e.name, e.entry)}):
            entries = dict.fromkeys(experiment.entry for experiment in all_.values())
            raise LengthgenError(f"{source}: {unknown('experiment', name, entries)}")
        found |= matches
    return tuple(found)


def _figure(all_: dict[str, Experiment], name: str, entry: FigureEntry) -> FigureSpec:
    source = f"{config.FIGURES}: {name}"
    names = _named(all_, entry.experiments, source)
    for panel, other in entry.against.items():
        for wanted, allowed in ((panel, names), (other, all_)):
            if wanted not in allowed:
                raise LengthgenError(f"{source}: against: {unknown('experiment', wanted, allowed)}")
    compared = names if entry.kind in ("idea", "curves") else ()
    baselines = {name: all_[name].alone for name in compared if all_[name].alone}
    spec = FigureSpec(**entry.model_dump() | {"experiments": names, "baselines": baselines})
    shown = [all_[name] for name in spec.shown]
    caveats = tuple(dict.fromkeys(e.caveat for e in shown if e.caveat))
    return spec.model_copy(
        update={"subjects": {e.name: e.in_words for e in shown}, "caveats": caveats}
    )


def _check_own_tasks(experiments: Iterable[Experiment]) -> None:
    wanted = {(m.task, e.test_to): None for e in experiments for m in e.group if m.task.file}
    for task, longest in wanted:
        custom.check(task, range(task.lengths.start, longest + 1))


def _add_unshown(
    experiments: dict[str, Experiment],
    figures: dict[str, FigureSpec],
    claims: dict[str, ClaimEntry],
) -> None:
    """Give each experiment that no figure shows a figure, and a verdict if it has a baseline."""
    shown = {experiment.alone for experiment in experiments.values()}
    shown |= {name for figure in figures.values() for name in figure.shown}
    for name, experiment in experiments.items():
        if name in shown:
            continue
        if name in figures:
            raise LengthgenError(f"{config.EXPERIMENTS}: {name} already names a figure")
        entry = FigureEntry(kind="curves", title=name, experiments=(name,))
        figures[name] = _figure(experiments, name, entry)
        if experiment.alone and "transfer" in claims:
            claims["transfer"].cases[name] = (name,)
