"""The steps past evaluation: which tables and figures a study has, and whether they are current.

Their file names are fixed, so each step leaves a record: its key, and the hashes of the files that
it read and wrote. A step is current while that record holds; file times play no part.
"""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lengthgen.files import read_record, sha256, write_record
from lengthgen.provenance import provenance
from lengthgen.spec import keys
from lengthgen.spec.config import FigureSpec
from lengthgen.spec.study import Study
from lengthgen.spec.trials import RUN_RECORD, Trial
from lengthgen.tasks import FAMILIES, Task

# Parts are made apart, so that Figure 1 comes early and a failed download costs no other figure.
RESULT_TABLES = ("runs", "accuracy", "scores", "mistakes")
TABLES = {
    "headline": RESULT_TABLES,
    "scratch": (*RESULT_TABLES, "ablation", "attention", "patterns", "paper_gaps"),
    "pretrained": RESULT_TABLES,
    "setup": ("models", "examples", "hyperparameters", "mazes"),
}
RUN_PARTS = ("scratch", "pretrained")  # between them they hold every run once
SETUP_FIGURES = ("groups", "mazes", "maze_example")
FIGURE_SUFFIXES = ("pdf", "png", "csv")
PAPER_GAPS = Path("config/paper_fig10_gap.csv")
TABLE_CODE = (
    "analysis/schemas.py",
    "analysis/tables.py",
    "analysis/measures.py",
    "analysis/setup.py",
)
CLAIM_CODE = ("analysis/*.py", "figures/*.py", "outputs.py")
FIGURE_CODE = ("figures/*.py",)


def table_path(part: str, name: str) -> Path:
    """Within a scale's folder."""
    return Path("tables", "" if part == "scratch" else part, f"{name}.csv")


def published_record(folder: Path, digest: str) -> Path:
    """A run's record among published results, by its hash: two machines may train one run."""
    return folder / "runs" / f"{digest[:16]}.json"


def figure_paths(name: str) -> list[Path]:
    return [Path("figures", f"{name}.{suffix}") for suffix in FIGURE_SUFFIXES]


@dataclass(frozen=True)
class Step:
    folder: Path  # the scale's; the paths below are within it
    name: str
    key: str
    reads: list[Path]
    writes: list[Path]
    evaluations: Sequence[Path] = ()  # what it reads from the runs' folders

    @property
    def record_path(self) -> Path:
        return self.folder / "provenance" / f"{self.name}.json"

    @property
    def outputs(self) -> list[Path]:
        return [self.folder / path for path in self.writes]

    def is_current(self) -> bool:
        return self.is_intact() and read_record(self.record_path)["key"] == self.key

    def is_intact(self) -> bool:
        """Whether its files are still the ones that it wrote."""
        if not all(path.exists() for path in (*self.outputs, self.record_path)):
            return False
        return read_record(self.record_path)["wrote"] == self._hashes(self.writes)

    def record(self, *libraries: str, **notes: Any) -> None:
        self.remove(keeping=self.writes)  # files that it no longer makes would look current
        record = {
            "key": self.key,
            "made_by": provenance(*libraries),
            "read": self._hashes(self.reads),
            "wrote": self._hashes(self.writes),
        }
        write_record(self.record_path, record | notes)

    def remove(self, keeping: Sequence[Path] = ()) -> None:
        """Delete the record, and the files that it lists."""
        if self.record_path.exists():
            for path in set(map(Path, read_record(self.record_path)["wrote"])) - set(keeping):
                if (self.folder / path).resolve().is_relative_to(self.folder.resolve()):
                    (self.folder / path).unlink(missing_ok=True)
            self.record_path.unlink()

    def _hashes(self, paths: list[Path]) -> dict[str, str]:
        return {path.as_posix(): sha256(self.folder / path) for path in paths}


@dataclass(frozen=True)
class Part:
    study: Study
    name: str

    @cached_property
    def figures(self) -> dict[str, FigureSpec]:
        """Those with something to show."""
        trained = {trial.experiment.name for trial in self.study.trials}
        return {
            name: figure
            for name, figure in self.study.figures.items()
            if part_of(self.study, figure) == self.name and self._has_runs(figure, trained)
        }

    def _has_runs(self, figure: FigureSpec, trained: set[str]) -> bool:
        """A figure of the tasks needs no runs, but is published only where all of them have run."""
        if self.name == "setup":
            return self.study.live or trained >= set(figure.experiments)
        return bool(trained & set(figure.experiments))

    @cached_property
    def trials(self) -> list[Trial]:
        shown = {name for figure in self.figures.values() for name in figure.shown}
        belongs = {
            "headline": lambda experiment: experiment.name in shown,
            "scratch": lambda experiment: not experiment.pretrained,
            "pretrained": lambda experiment: bool(experiment.pretrained),
            "setup": lambda experiment: False,
        }[self.name]
        return [trial for trial in self.study.trials if belongs(trial.experiment)]

    def evaluations(self, trial: Trial) -> list[Path]:
        return trial.evaluations if "ablation" in TABLES[self.name] else [trial.accuracy_path]

    @cached_property
    def inputs(self) -> list[Path]:
        return list({path: None for trial in self.trials for path in self.evaluations(trial)})

    @cached_property
    def tables(self) -> Step:
        study, sources = self.study, [*self.inputs, *(t.folder / RUN_RECORD for t in self.trials)]
        contents = [path.exists() and sha256(path) for path in sources]
        experiments = [(trial.seed, repr(trial.experiment)) for trial in self.trials]
        settings: list[Any] = [self.showing_patterns]
        if "paper_gaps" in TABLES[self.name]:
            settings.append(sha256(PAPER_GAPS))
        if self.name == "setup":
            tasks = [Task.named(name) for name in FAMILIES]
            tasks += [member.task for e in study.experiments.values() for member in e.group]
            settings = [repr(study.experiments), [keys.task_key(task) for task in tasks]]
        key = keys.key(experiments, contents, settings, study.live, keys.code_key(*TABLE_CODE))
        writes = [table_path(self.name, table) for table in TABLES[self.name]]
        return Step(study.folder, f"tables_{self.name}", key, [], writes, self.inputs)

    @cached_property
    def drawing(self) -> Step:
        figures = {name: figure.model_dump() for name, figure in self.figures.items()}
        code = keys.code_key(*FIGURE_CODE)
        key = keys.key(self.tables.key, figures, self.study.scale.evidence, code)
        writes = [path for name in self.figures for path in figure_paths(name)]
        return Step(self.study.folder, f"figures_{self.name}", key, self.tables.writes, writes)

    @property
    def showing_patterns(self) -> list[str]:
        """Attention patterns are large, so only these experiments' go into a table."""
        return [
            name for f in self.figures.values() if f.kind == "patterns" for name in f.experiments
        ]


def part_of(study: Study, figure: FigureSpec) -> str:
    if figure.kind in SETUP_FIGURES:
        return "setup"
    if any(study.experiments[name].pretrained for name in figure.shown):
        return "pretrained"
    return "headline" if figure.kind == "idea" else "scratch"


def parts_of(study: Study) -> dict[str, Part]:
    parts = (Part(study, name) for name in TABLES)
    return {part.name: part for part in parts if part.trials or part.name == "setup"}


def judged_parts(parts: dict[str, Part]) -> list[Part]:
    return [parts[name] for name in RUN_PARTS if name in parts]


def claims_step(study: Study, parts: dict[str, Part]) -> Step:
    tables = [part.tables for part in judged_parts(parts)]
    claims = repr([study.claims, study.figures, [e.caveat for e in study.experiments.values()]])
    others = [sha256(folder / "claims.csv") for folder in study.others.values()]
    key = keys.key([step.key for step in tables], claims, others, keys.code_key(*CLAIM_CODE))
    reads = [path for step in tables for path in step.writes]
    writes = [Path("claims.csv"), Path("metrics.json"), Path("curves.csv")]
    writes += [Path("effects.csv"), Path("verdicts.png"), Path("verdicts.txt")]
    return Step(study.folder, "claims", key, reads, writes)


def report_step(study: Study, parts: dict[str, Part]) -> Step:
    shown = [claims_step(study, parts), *(part.drawing for part in parts.values())]
    key = keys.key([step.key for step in shown], repr(study.paper), keys.code_key("report.py"))
    reads = [path for step in shown for path in step.writes]
    return Step(study.folder, "report", key, reads, [Path("report.html")])


def steps_of(study: Study, parts: dict[str, Part]) -> list[Step]:
    steps = [step for part in parts.values() for step in (part.tables, part.drawing)]
    return [*steps, claims_step(study, parts), report_step(study, parts)]


def remove_outdated_parts(study: Study) -> None:
    """A part that the options leave out may stay on disk, but only while its runs are current."""
    for name in set(TABLES) - set(parts_of(study)):
        if not (listing := study.folder / table_path(name, "runs")).exists():
            continue
        with listing.open(newline="") as file:
            current = all(_is_current(study, row) for row in csv.DictReader(file))
        for step in () if current else ("figures", "tables"):
            Step(study.folder, f"{step}_{name}", "", [], []).remove()


def _is_current(study: Study, row: dict[str, str]) -> bool:
    if row["experiment"] not in study.experiments:
        return False
    trial = study.trial(row["experiment"], row["seed"])
    return (trial.key, trial.accuracy_path.name) == (row["run"], row["evaluation"])
