"""A study: the config files of the working folder, at one scale, checked against each other."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lengthgen.config import entries
from lengthgen.config.changes import paths_of
from lengthgen.config.cost import most_tokens
from lengthgen.config.entries import ClaimEntry, Experiments, FigureSpec, Options, Scale
from lengthgen.config.experiments import Catalogue, Experiment, resolve
from lengthgen.config.figures import read_claims, read_figures
from lengthgen.config.reading import read_yaml, validate
from lengthgen.config.scales import read_scales
from lengthgen.config.settings import Architecture, Pretrained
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
    scale, config = scales[options.scale], read_experiments()
    recipes = {recipe for other in scales.values() for recipe in other.recipes}
    catalogue = resolve(config, scale, options.seeds or scale.seeds, options.set, recipes)
    experiments, chosen = catalogue.experiments, _chosen(catalogue, options, scale)
    _check_tasks(experiments.values())
    for path in options.set.keys() - {path for e in chosen for path in e.by_option}:
        paths = [
            p for e in config.experiments.values() for p in paths_of(e, Architecture, Pretrained)
        ]
        problem = f"{path} would change nothing: the experiments lack it, or set it themselves"
        problem = problem if path in paths else unknown("setting", path, dict.fromkeys(paths))
        raise LengthgenError(f"the option `set`: {problem}")
    trials = [Trial(experiment, seed) for experiment in chosen for seed in experiment.seeds]
    trials.sort(key=lambda trial: trial.seed)
    figures, claims = read_figures(catalogue), read_claims(catalogue)
    return Study(options, scale, scales.get("paper"), experiments, trials, figures, claims)


def read_experiments() -> Experiments:
    return validate(Experiments, read_yaml(entries.EXPERIMENTS), entries.EXPERIMENTS)


def _chosen(catalogue: Catalogue, options: Options, scale: Scale) -> list[Experiment]:
    """What the options ask for, with its baselines."""
    experiments = catalogue.experiments
    if options.only:
        for name in options.only:
            if recipe := catalogue.missing_recipe(name):
                raise LengthgenError(
                    f"only: {name} needs the recipe {recipe}, which scale {options.scale} lacks"
                )
        names = set(catalogue.named(options.only, "only"))
    else:
        pretrained = scale.pretrained if options.pretrained is None else options.pretrained
        names = {
            e.name
            for e in experiments.values()
            if not e.optional and (pretrained or not e.pretrained)
        }
    names |= {experiments[name].alone for name in names}
    return [experiment for experiment in experiments.values() if experiment.name in names]


def _check_tasks(experiments: Collection[Experiment]) -> None:
    wanted = {(m.task, e.test_to): None for e in experiments for m in e.group if m.task.file}
    for task, longest in wanted:
        custom.check(task, range(task.lengths.start, longest + 1))
    for e in experiments:
        if isinstance(model := e.training.model, Architecture) and model.positions == "learned":
            needed = max(most_tokens(member.task, e.test_to) for member in e.group)
            if needed > model.max_positions:
                raise LengthgenError(
                    f"{entries.EXPERIMENTS}: {e.name}: its tests have {needed} tokens, and "
                    f"model.max_positions is {model.max_positions}"
                )
