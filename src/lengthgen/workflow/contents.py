"""What a scale's folder holds: which trials, and which tables, figures and verdicts of them."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lengthgen.analysis.claims import Claim, claims_of
from lengthgen.config.entries import FIRST_SEED, PAPER_GAPS, FigureSpec
from lengthgen.config.figures import MAZE_FIGURES, SETUP_FIGURES
from lengthgen.store import keys
from lengthgen.store.files import Damaged, read_record
from lengthgen.store.ledger import source_hash
from lengthgen.store.outputs import (
    SETUP_TABLES,
    VERDICT_FILES,
    Output,
    figure_paths,
    stored_tables,
    table_path,
)
from lengthgen.store.trials import PUBLISHED, RUN_RECORD, RUNS, Trial
from lengthgen.study import Study
from lengthgen.tasks import FAMILIES, Task

TABLE_CODE = ("analysis/*.py", "tasks/wording.py", "workflow/making.py")
FIGURE_CODE = (*TABLE_CODE, "figures/*.py")


@dataclass(frozen=True)
class Contents:
    study: Study
    folder: Path
    trials: list[Trial]
    from_runs: bool = True  # otherwise from the folder's own tables, as published results are
    without_errors: frozenset[str] = frozenset()  # the experiments that those tables have none of

    @classmethod
    def of(cls, study: Study) -> "Contents":
        """What the options ask for, and whatever is finished of what they leave out."""
        trials = [*study.trials, *_finished_beside(study)]
        order = list(study.experiments)
        trials.sort(key=lambda trial: (trial.seed, order.index(trial.experiment.name)))
        return cls(study, study.folder, trials)

    @cached_property
    def outputs(self) -> list[Output]:
        """Each comes after those that it reads."""
        last = [self.verdicts, self.report] if self.from_runs else [self.verdicts]
        return [self.setup, self.tables, *self.figures.values(), *last]

    @cached_property
    def claims(self) -> list[Claim]:
        """Of an optional experiment, only once it has runs."""
        present = {trial.experiment.name for trial in self.trials}
        hidden = {name for name, e in self.study.experiments.items() if e.optional} - present
        return [claim for claim in claims_of(self.study) if hidden.isdisjoint(claim.experiments)]

    @cached_property
    def beside(self) -> dict[str, Path]:
        """The published results that its verdicts may be shown beside, by scale."""
        found = sorted(PUBLISHED.glob("*/effects.csv")) if self.from_runs else []
        return {path.parent.name: path.parent for path in found}

    def shown_in(self, figure: FigureSpec) -> list[Trial]:
        shown = () if figure.kind in SETUP_FIGURES else set(figure.shown)
        return [trial for trial in self.trials if trial.experiment.name in shown]

    def trials_of(self, output: Output) -> list[Trial]:
        """Those that it rests on."""
        if output.name.startswith("figure-"):
            return self.shown_in(self.study.figures[output.name.removeprefix("figure-")])
        return [] if output is self.setup else self.trials

    @property
    def with_patterns(self) -> list[str]:
        """Attention patterns are large, so only these experiments' go into a table."""
        figures = self.study.figures.values()
        return [name for f in figures if f.kind == "patterns" for name in f.experiments]

    @property
    def with_mazes(self) -> bool:
        return any(figure.kind in MAZE_FIGURES for figure in self.study.figures.values())

    @cached_property
    def setup(self) -> Output:
        experiments = list(self.study.experiments.values())
        tasks = [*map(Task.named, FAMILIES), *(m.task for e in experiments for m in e.group)]
        described = [repr((e.name, e.recipe, e.label, e.group, e.training)) for e in experiments]
        settings = (
            described,
            list(map(keys.task_key, tasks)),
            self.with_mazes,
            source_hash(*TABLE_CODE),
        )
        return Output(self.folder, "setup", settings, list(map(table_path, SETUP_TABLES)))

    @cached_property
    def tables(self) -> Output:
        settings = _described(self.trials), self.with_patterns, source_hash(*TABLE_CODE)
        writes = list(map(table_path, stored_tables(self.folder)))
        return Output(self.folder, "tables", settings, writes, sources=self._sources(self.trials))

    @cached_property
    def figures(self) -> dict[str, Output]:
        """Those with something to show."""
        present, figures = {trial.experiment.name for trial in self.trials}, {}
        for name, spec in self.study.figures.items():
            trials = self.shown_in(spec)
            if spec.kind in SETUP_FIGURES:  # it is published only where all its tasks have run
                wanted = self.from_runs or present >= set(spec.experiments)
                reads = self.setup.writes
            else:
                lacking = self.without_errors if spec.kind == "errors" else frozenset()
                wanted = bool(present & set(spec.experiments) - lacking)
                reads = [] if self.from_runs else self.tables.writes
            if wanted:
                settings = [spec.model_dump(), self.study.scale.evidence, _described(trials)]
                figures[name] = Output(
                    self.folder,
                    f"figure-{name}",
                    [*settings, source_hash(*FIGURE_CODE)],
                    figure_paths(name),
                    reads,
                    self._sources(trials, with_paper=spec.kind == "length_grid"),
                )
        return figures

    @cached_property
    def verdicts(self) -> Output:
        claims = [claim.model_dump() for claim in self.claims]
        settings = claims, list(self.beside), self.study.scale.evidence, source_hash(*FIGURE_CODE)
        beside = [f / name for f in self.beside.values() for name in ("claims.csv", "effects.csv")]
        writes = list(map(Path, VERDICT_FILES))
        return Output(self.folder, "claims", settings, writes, self.tables.writes, beside)

    @cached_property
    def report(self) -> Output:
        shown = [self.tables, self.verdicts, *self.figures.values()]
        study = repr([self.study.scale, self.study.paper, self.study.figures])
        settings = study, source_hash(*TABLE_CODE, "report/*.py")
        reads = [path for output in shown for path in output.writes]
        return Output(self.folder, "report", settings, [Path("report.html")], reads)

    def _sources(self, trials: list[Trial], with_paper: bool = True) -> list[Path]:
        if not self.from_runs:
            return []
        files = [path for t in trials for path in (t.folder / RUN_RECORD, *t.evaluations)]
        return [*dict.fromkeys(files), *[PAPER_GAPS] * (with_paper and PAPER_GAPS.exists())]


def _described(trials: Iterable[Trial]) -> list:
    """What tables say of a trial, besides its evaluations."""
    return [
        (*t.name, t.experiment.alone, t.experiment.swept, t.settings_key, t.experiment.horizon)
        for t in trials
    ]


def _finished_beside(study: Study) -> list[Trial]:
    """With `only`, that includes further seeds. Tuning seeds and reported ones never mix by it."""
    asked = {trial.name for trial in study.trials}
    seeds = {trial.seed for trial in study.trials}
    if study.options.only:
        kinds = {seed < FIRST_SEED for seed in seeds}
        seeds |= {seed for seed in _seeds_on_disk() if (seed < FIRST_SEED) in kinds}
    coming = {path for trial in study.trials for path in trial.evaluations}
    others = (
        Trial(experiment, seed)
        for experiment in study.experiments.values()
        for seed in (seeds if study.options.only else experiment.seeds)
        if (experiment.name, seed) not in asked
    )
    return [t for t in others if coming.issuperset(t.evaluations) or t.is_finished()]


def _seeds_on_disk() -> set[int]:
    seeds = set()
    for path in RUNS.glob(f"*/{RUN_RECORD}"):
        with suppress(Damaged):
            seeds.add(read_record(path)["settings"]["seed"])
    return seeds
