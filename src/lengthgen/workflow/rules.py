"""The answers to the Snakemake rules' questions, so that the rules hold no logic themselves."""

import json
import math
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from lengthgen.config.cost import cost_of, time_left
from lengthgen.errors import CHANGED, LengthgenError, unknown
from lengthgen.store import keeping
from lengthgen.store.files import write_text
from lengthgen.store.locks import locked
from lengthgen.store.outputs import Output
from lengthgen.store.trials import (
    TRAINED_MARK,
    UNFINISHED,
    Trial,
    download_mark,
    is_evaluated,
    test_set_path,
)
from lengthgen.study import load_study
from lengthgen.workflow import failures
from lengthgen.workflow.contents import Contents
from lengthgen.workflow.resources import Resources
from lengthgen.workflow.warming import start_server

COMMAND = [sys.executable, "-P", "-m", "lengthgen"]
FIRST = 10**7  # the priority of Figure 1, and of jobs that take seconds
# Snakemake's report centres its description, which would put a long page's top out of reach.
SCROLLING = "<div style='height: 96vh; overflow: auto'>{}</div>"
Wildcards = Any


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Snakemake would wrap an exception in a traceback."""
    try:
        yield
    except (LengthgenError, OSError) as error:
        print(f"lengthgen: {error}", file=sys.stderr, flush=True)
        os._exit(1)


class Jobs:
    @one_line_errors()
    def __init__(self, workflow: Any) -> None:
        self.workflow, self.held = workflow, ExitStack()
        self.study = study = load_study(workflow.config)
        if workflow.is_main_process and not workflow.output_settings.dryrun:
            keeping.keep_and_restore()
        self.contents = contents = Contents.of(study)
        if not contents.trials:
            raise LengthgenError("nothing is left to run; add `pretrained=true`, or `only=NAME`")
        self.makers = {path: output for output in contents.outputs for path in output.paths}
        # Experiments that share a run, or an evaluation, are served by the first of them.
        self.runs = {trial.key: trial for trial in reversed(contents.trials)}
        self.evaluations = {path: t for t in reversed(contents.trials) for path in t.evaluations}
        self.resources = Resources(study, workflow, self.trial)
        self.scale = study.options.scale
        self.command = shlex.join(COMMAND)
        chosen = study.options.model_dump(include={"scale", "seeds", "only", "pretrained"})
        given = {name: value for name, value in chosen.items() if value is not None}
        changes = [f"{path}={json.dumps(value)}" for path, value in study.options.set.items()]
        self.changes = shlex.join(f"--set={change}" for change in changes or [""])
        words = (f"--{name}={_text(value)}" for name, value in given.items())
        self.options = f"{shlex.join(words)} {self.changes}"

    @one_line_errors()
    def trial(self, wildcards: Wildcards) -> Trial:
        trial = self.runs.get(wildcards.key)
        if trial and (evaluation := wildcards.get("evaluation")):
            trial = self.evaluations.get(trial.folder / f"{evaluation}.json")
        if not trial:
            raise LengthgenError(f"no experiment has the run {wildcards.key}: {CHANGED}")
        return trial

    def arguments(self, wildcards: Wildcards) -> str:
        trial, options = self.trial(wildcards), self.study.options
        device = "cuda" if self.study.needs_gpu else options.device
        if device == "auto" and not self.resources.is_local:
            device = "cpu"  # it has asked the cluster for no GPU
        return (
            f"{trial.experiment.name} --scale {self.scale} --seed {trial.seed} --device {device} "
            f"--fast {options.fast} {self.changes} --key {'/'.join(wildcards)}"
        )

    def training_inputs(self, wildcards: Wildcards) -> list[str]:
        """A trained run needs nothing, so that nothing else can start it again."""
        trial = self.trial(wildcards)
        if trial.key in self._trained:
            return []
        self._force_existing([trial.folder / TRAINED_MARK])
        return _test_inputs(trial)

    def evaluation_inputs(self, wildcards: Wildcards) -> list[str]:
        trial = self.trial(wildcards)
        if is_evaluated(path := trial.folder / f"{wildcards.evaluation}.json"):
            return []
        self._force_existing([path])
        return [ancient(str(trial.folder / TRAINED_MARK)), *_test_inputs(trial)]

    def inputs_of(self, name: str) -> Callable[[Wildcards], list[str]]:
        return lambda _: self._inputs(getattr(self.contents, name))

    @one_line_errors()
    def figure_inputs(self, wildcards: Wildcards) -> list[str]:
        if (name := wildcards.figure) not in self.study.figures:
            raise LengthgenError(unknown("figure", name, self.study.figures))
        if name not in self.contents.figures:
            raise LengthgenError(f"`only` or `pretrained` leaves out every experiment of {name}")
        return self._inputs(self.contents.figures[name])

    @one_line_errors()
    def _inputs(self, output: Output) -> list[str]:
        """Training evaluates its run too, so only a run that was trained before needs `evaluate`.

        Even what reads only tables lists the runs: after a kill, Snakemake overlooks a job that is
        not a direct consumer of the one that was killed.
        """
        needed = [output.folder / path for path in output.reads]
        for trial in self.contents.trials_of(output):
            needed.append(trial.folder / TRAINED_MARK)
            needed += trial.evaluations if self._is_kept(trial) else []
        if output in self._stale:
            self._force_existing([*output.paths, output.record_path])
        elif not self._is_forcing:
            return [ancient(str(path)) for path in dict.fromkeys(needed)]  # its record vouches
        return list(map(str, dict.fromkeys(needed)))

    def _force_existing(self, paths: list[Path]) -> None:
        """As `--forcerun` does. Snakemake's own triggers miss edited modules and fresh clones."""
        self.workflow.dag.forcefiles.update(str(path) for path in paths if path.exists())

    @cached_property
    def _trained(self) -> set[str]:
        return {key for key, trial in self.runs.items() if trial.is_trained()}

    def _is_kept(self, trial: Trial) -> bool:
        return trial.key in self._trained and not self._is_retrained(trial)

    def _is_retrained(self, trial: Trial) -> bool:
        """Whether the user forces its `train` job. Snakemake also forces one that was killed."""
        settings, mark = self.workflow.dag_settings, str(trial.folder / TRAINED_MARK)
        forced = {*settings.forcerun, *(settings.targets if settings.forcetargets else ())}
        return settings.forceall or not {"train", mark}.isdisjoint(map(os.path.normpath, forced))

    @property
    def _is_forcing(self) -> bool:
        settings = self.workflow.dag_settings
        return bool(settings.forceall or settings.forcerun or settings.forcetargets)

    @cached_property
    def _stale(self) -> set[Output]:
        stale = set[Output]()
        retraining = {key for key, trial in self.runs.items() if trial.retraining_mark.exists()}
        for output in self.contents.outputs:
            read = {self.makers[output.folder / path] for path in output.reads}
            runs = {trial.key for trial in self.contents.trials_of(output)}
            if read & stale or runs & retraining or not output.is_current():
                stale.add(output)
        return stale

    def targets(self, kind: str | None = None) -> list[Path]:
        """Everything, or the figures of one kind."""
        figures = self.contents.figures
        chosen = [figures[name] for name in figures if self.study.figures[name].kind == kind]
        return [
            path for output in (chosen if kind else self.contents.outputs) for path in output.paths
        ]

    def priority(self, wildcards: Wildcards) -> int:
        """Figure 1 first, then a seed at a time, and the longest runs first to keep cores busy."""
        trial = self.trial(wildcards)
        turn = (*trial.experiment.seeds, trial.seed).index(trial.seed)
        if trial.key in self._headline:
            return FIRST - 1 - turn
        return (101 - turn) * 10**4 + round(
            100 * math.log2(cost_of(trial.experiment).seconds("cpu"))
        )

    def test_set_priority(self, wildcards: Wildcards) -> int:
        first = {test_set_path(t).stem for key in self._headline for t in self.runs[key].test_sets}
        return FIRST if wildcards.name in first else FIRST // 2

    @cached_property
    def _headline(self) -> set[str]:
        ideas = [figure for figure in self.study.figures.values() if figure.kind == "idea"]
        return {trial.key for figure in ideas for trial in self.contents.shown_in(figure)}

    @one_line_errors()
    def report_description(self) -> str:
        """What `snakemake --report` opens with: our own page, as Snakemake's kind of template."""
        template = Path(f".snakemake/{self.scale}.rst").absolute()
        if any(argument.partition("=")[0] == "--report" for argument in sys.argv):
            if self._stale:
                raise LengthgenError("the results are not up to date: make `figures` first")
            page = (self.study.folder / "report.html").read_text("utf-8")
            body = page.partition("<body>")[2].partition("</body>")[0]
            write_text(fragment := template.with_suffix(".html"), SCROLLING.format(body))
            write_text(template, f".. raw:: html\n   :file: {fragment}\n   :encoding: utf-8\n")
        return str(template)

    @one_line_errors()
    def start(self) -> None:
        """Once the jobs are planned, and never in a dry run."""
        self.held.enter_context(locked(UNFINISHED / "study.lock", "this study", wait=False))
        failures.watch(self.workflow)
        jobs = [job for job in self.workflow.dag.needrun_jobs() if job.rule.name == "train"]
        trials = [self.trial(job.wildcards) for job in jobs]
        left = [trial.experiment for trial in trials if not self._is_kept(trial)]
        if left and self.study.needs_gpu and self.resources.is_local:
            from lengthgen.training.devices import gpu_obstacle  # imports torch

            if obstacle := gpu_obstacle():
                raise LengthgenError(
                    f"this needs a GPU, and {obstacle}: {time_left(left)}. "
                    "To go on anyway, add `device=cpu` to --config"
                )
        if self.resources.is_local:
            rules = [job.rule.name for job in self.workflow.dag.needrun_jobs()]
            self.server = start_server(COMMAND, rules)
        for trial in trials:
            if trial.key in self._trained and self._is_retrained(trial):
                write_text(trial.retraining_mark, "")

    @one_line_errors()
    def finish(self) -> None:
        """Success means that whatever was asked for is current, by the config as it is now."""
        asked = {self.makers.get(Path(f)) for job in self.workflow.dag.jobs for f in job.output}
        names = [output.name for output in self.contents.outputs if output in asked]
        failures.check_current(self.command, self.options, names)
        folder = self.study.folder
        if "report" in names:
            print(f"\n{(folder / 'verdicts.txt').read_text('utf-8')}")
            print(f"Everything on one page: {folder / 'report.html'}")
            if any(e.pretrained for e in self.study.experiments.values()) and not (
                self.study.options.only
                or any(t.experiment.pretrained for t in self.contents.trials)
            ):
                print("To fine-tune a downloaded model as well, add `--config pretrained=true`.")
        if names:
            print(f"Figures are in {folder / 'figures'}, each with a CSV of what it plots.")


def _test_inputs(trial: Trial) -> list[str]:
    """Their names hold their keys, so their times mean nothing."""
    paths = list(map(test_set_path, trial.test_sets))
    paths += [download_mark(model)] if (model := trial.experiment.pretrained) else []
    return [ancient(str(path)) for path in paths]


def _text(value: object) -> str:
    return "".join(f"{item}," for item in value) if isinstance(value, tuple) else str(value)
