"""What the Snakemake rules need to know about a study, so that they hold no logic themselves."""

import math
import os
import shlex
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

from snakemake.io import ancient

from lengthgen.analysis.claims import claims_of
from lengthgen.errors import LengthgenError
from lengthgen.spec.cost import cost_of, time_left
from lengthgen.spec.steps import Step, claims_step, parts_of, remove_outdated_parts, steps_of
from lengthgen.spec.study import load_study
from lengthgen.spec.trials import RUN_RECORD, TRAINED_MARK, Trial, download_mark, test_set_path

NOW = Path(".snakemake/now")  # a file that is newer than every result
HEADLINE_PRIORITY = 10**7
SLOW_GPU = 8  # times an H100's seconds, which a time request allows for
MAX_MINUTES = 12 * 60  # a longer run stops at the limit, and its retries resume it
# Snakemake's report centres its description, which would put a long page's top out of reach.
SCROLLING = "<div style='height: 96vh; overflow: auto'>{}</div>"
Wildcards = Any


class Workflow:
    def __init__(self, config: dict[str, Any]) -> None:
        try:
            self.study = study = load_study(config)
            claims_of(study)
            self.parts = parts_of(study)
            self.steps = steps_of(study, self.parts)
            self.stale = _stale(self.steps)
        except LengthgenError as error:
            _stop(str(error))
        # Experiments that share a run, or an evaluation, are served by the first of them.
        self.runs = {trial.key: trial for trial in reversed(study.trials)}
        self.evaluations = {path: t for t in reversed(study.trials) for path in t.evaluations}
        headline = self.parts.get("headline")
        self.headline = {trial.key: trial for trial in (headline.trials if headline else ())}
        self.scale = study.options.scale
        self.command = shlex.join([sys.executable, "-P", "-m", "lengthgen"])
        given = study.options.model_dump(exclude_none=True, exclude={"allow_cpu"})
        self.options = shlex.join(f"--{name}={_text(value)}" for name, value in given.items())

    def trial(self, wildcards: Wildcards) -> Trial:
        trial = self.runs[wildcards.key]
        if evaluation := wildcards.get("evaluation"):
            return self.evaluations[trial.folder / f"{evaluation}.json"]
        return trial

    def arguments(self, wildcards: Wildcards) -> str:
        trial = self.trial(wildcards)
        expected = f"--scale {self.scale} --seed {trial.seed} --key {'/'.join(wildcards)}"
        return f"{trial.experiment.name} {expected}"

    def training_inputs(self, wildcards: Wildcards) -> list[str]:
        trial = self.trial(wildcards)
        if (trial.folder / RUN_RECORD).exists():
            return []  # or a new test set would start the job again
        download = [download_mark(model)] if (model := trial.experiment.pretrained) else []
        return _ancient([*map(test_set_path, trial.test_sets), *download])

    def evaluation_inputs(self, wildcards: Wildcards) -> list[str]:
        trial = self.trial(wildcards)
        return _ancient([trial.folder / TRAINED_MARK, *map(test_set_path, trial.test_sets)])

    def priority(self, wildcards: Wildcards) -> int:
        """Figure 1 first, then a seed at a time, and the longest runs first to keep cores busy."""
        trial = self.trial(wildcards)
        if trial.key in self.headline:
            return HEADLINE_PRIORITY - 1 - trial.experiment.seeds.index(trial.seed)
        size = round(100 * math.log2(cost_of(trial.experiment).seconds("cpu")))
        return (100 - trial.experiment.seeds.index(trial.seed)) * 10**4 + size

    def test_set_priority(self, wildcards: Wildcards) -> int:
        first = {test_set_path(t).stem for trial in self.headline.values() for t in trial.test_sets}
        return HEADLINE_PRIORITY if wildcards.name in first else HEADLINE_PRIORITY // 2

    def minutes(self, wildcards: Wildcards) -> int:
        cost = cost_of(self.trial(wildcards).experiment)
        on_gpu = self.study.scale.needs_gpu
        seconds = SLOW_GPU * cost.seconds("gpu") if on_gpu else 3 * cost.seconds("cpu")
        return min(MAX_MINUTES, 5 + round(seconds / 60))

    def gpus(self, wildcards: Wildcards) -> int:
        """None for an evaluation that training hands over, which only has to be moved."""
        trial = self.runs[wildcards.key]
        for path in trial.evaluations:
            handed_over = trial.handover(path).exists() or not (trial.folder / RUN_RECORD).exists()
            if path.stem == wildcards.get("evaluation") and handed_over:
                return 0
        return int(self.study.scale.needs_gpu and not self.study.options.allow_cpu)

    def megabytes(self, wildcards: Wildcards) -> int:
        """Torch's own needs, then weights, gradients, moments and a checkpoint being written."""
        parameters = cost_of(self.trial(wildcards).experiment).parameters
        return (6000 if self.study.scale.needs_gpu else 2000) + round(40 * parameters / 1e6)

    def inputs(self, step: Step) -> list[str]:
        """A current step's inputs are all ancient. A stale one also gets a file that is new."""
        needed = [*step.evaluations, *(step.folder / path for path in step.reads)]
        if step.name not in self.stale:
            return _ancient(needed)
        NOW.parent.mkdir(exist_ok=True)
        NOW.write_text(str(time.time_ns()))  # Snakemake ignores a new time on old content
        for path in step.outputs:
            if path.exists() and path.stat().st_mtime >= NOW.stat().st_mtime:
                os.utime(path, (1, 1))  # it came from a machine whose clock runs ahead
        return [*map(str, needed), str(NOW)]

    def report_description(self) -> str:
        """What `snakemake --report` opens with: our own page, as Snakemake's kind of template."""
        page, template = self.study.folder / "report.html", NOW.with_name(f"{self.scale}.rst")
        if "--report" in " ".join(sys.argv):
            if self.stale:
                _stop("the results are not up to date: make `figures` before the report")
            body = page.read_text("utf-8").partition("<body>")[2].partition("</body>")[0]
            template.parent.mkdir(exist_ok=True)
            (fragment := template.with_suffix(".html")).write_text(SCROLLING.format(body), "utf-8")
            template.write_text(f".. raw:: html\n   :file: {fragment}\n   :encoding: utf-8\n")
        return str(template)

    def targets(self, part: str = "") -> list[Path]:
        """The tables and figures of one part, or everything."""
        return [path for step in self.steps if step.name.endswith(part) for path in step.outputs]

    def refuse_without_gpu(self, local: bool) -> None:
        study = self.study
        untrained = [t for t in self.runs.values() if not (t.folder / RUN_RECORD).exists()]
        if local and study.scale.needs_gpu and untrained and not study.options.allow_cpu:
            import torch

            if not torch.cuda.is_available():
                _stop(
                    f"scale {self.scale} needs a GPU, and this machine has none: "
                    f"{time_left(untrained)}. To go on anyway, add `allow_cpu=true` to --config"
                )

    def finish(self) -> None:
        remove_outdated_parts(self.study)
        folder, parts = self.study.folder, parts_of(self.study)
        if claims_step(self.study, parts).is_current():
            print(f"\n{(folder / 'verdicts.txt').read_text('utf-8')}")
            print(f"Everything on one page: {folder / 'report.html'}")
        print(f"Figures are in {folder / 'figures'}, and their tables in {folder / 'tables'}.")
        if "pretrained" not in parts and not self.study.options.only:
            print("Figures 9 and 15 fine-tune a downloaded model: add `--config pretrained=true`.")


def _stale(steps: list[Step]) -> set[str]:
    """The steps that are not current, and those that read what these write."""
    names, rewritten = set(), set[Path]()
    for step in steps:
        if rewritten.intersection(step.reads) or not step.is_current():
            names.add(step.name)
            rewritten.update(step.writes)
    return names


def _ancient(paths: Iterable[Path]) -> list[str]:
    """Their names hold their keys, so their times mean nothing."""
    return [ancient(str(path)) for path in paths]


def _text(value: object) -> str:
    return "".join(f"{item}," for item in value) if isinstance(value, tuple) else str(value)


def _stop(message: str) -> NoReturn:
    """Snakemake would wrap an exception in a traceback."""
    print(f"lengthgen: {message}", file=sys.stderr, flush=True)
    os._exit(1)
