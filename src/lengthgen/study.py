"""A study: the config files of the working folder, at one scale, checked against each other."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lengthgen.config import entries
from lengthgen.config.entries import ClaimEntry, Experiments, FigureSpec, Options, Scale
from lengthgen.config.experiments import Experiment, named, resolve
from lengthgen.config.figures import read_figures_and_claims
from lengthgen.config.reading import read_yaml, validate
from lengthgen.config.scales import read_scales
from lengthgen.errors import LengthgenError, unknown
from lengthgen.store.trials import RESULTS, Trial
from lengthgen.tasks import custom


@dataclass(frozen=True)
class Study:
    options: Options
    scale: Scale
    paper: Scale | None  # what the report lists differences from
    experiments: dict[str, Experiment]  # all of them, whatever the options leave out
    trials: list[Trial]  # what the options ask for, a seed at a time
    figures: dict[str, FigureSpec]
    claims: dict[str, ClaimEntry]

    @property
    def folder(self) -> Path:
        """Of its tables and figures."""
        return RESULTS / self.options.scale

    @property
    def needs_gpu(self) -> bool:
        if self.options.device != "auto":
            return self.options.device == "cuda"
        return self.scale.needs_gpu and not self.options.allow_cpu

    def trial(self, name: str, seed: int | str | None = None) -> Trial:
        if name not in self.experiments:
            raise LengthgenError(unknown("experiment", name, self.experiments))
        experiment = self.experiments[name]
        seed = experiment.seeds[0] if seed is None else seed
        return Trial(experiment, validate(entries.Seeds, [seed], "--seed")[0])


def load_study(overrides: dict[str, Any] | None = None) -> Study:
    """Read and check everything, so that a mistake stops the workflow before its first job."""
    options, scales = entries.read_options(overrides or {}), read_scales()
    if options.scale not in scales:
        raise LengthgenError(unknown("scale", options.scale, scales))
    scale = scales[options.scale]
    experiments = resolve(read_experiments(), scale, options.seeds or scale.seeds)
    _check_own_tasks(experiments.values())
    figures, claims = read_figures_and_claims(experiments)

    chosen = list(experiments.values())
    if options.only:
        names = named(experiments, options.only, "--config: only")
        baselines = [experiments[name].alone for name in names]
        chosen = [experiment for experiment in chosen if experiment.name in (*names, *baselines)]
    elif not (scale.pretrained if options.pretrained is None else options.pretrained):
        chosen = [experiment for experiment in chosen if not experiment.pretrained]
    trials = [Trial(experiment, seed) for experiment in chosen for seed in experiment.seeds]
    trials.sort(key=lambda trial: trial.seed)
    return Study(options, scale, scales.get("paper"), experiments, trials, figures, claims)


def read_experiments() -> Experiments:
    return validate(Experiments, read_yaml(entries.EXPERIMENTS), entries.EXPERIMENTS)


def _check_own_tasks(experiments: Iterable[Experiment]) -> None:
    wanted = {(m.task, e.test_to): None for e in experiments for m in e.group if m.task.file}
    for task, longest in wanted:
        custom.check(task, range(task.lengths.start, longest + 1))
