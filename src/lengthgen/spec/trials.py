"""One seed of one experiment, and where its results live."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lengthgen.spec import keys
from lengthgen.spec.experiments import Experiment
from lengthgen.spec.settings import Pretrained, Run, TestSet

RESULTS = Path("results")
RUNS = RESULTS / "runs"
TEST_SETS = RESULTS / "test_sets"
UNFINISHED = RESULTS / "unfinished"  # what resumes a run; outside what DVC and Snakemake manage
DOWNLOADS = RESULTS / "downloads"  # a mark for each pretrained model that could be fetched
RUN_RECORD = "run.json"
# Snakemake may delete a job's declared output, so it is given only this empty file to declare.
TRAINED_MARK = "trained"


def test_set_path(test_set: TestSet) -> Path:
    return TEST_SETS / f"{test_set.task.name}-{keys.test_set_key(test_set)}.npz"


def download_mark(model: Pretrained) -> Path:
    return DOWNLOADS / keys.key(model.name, model.revision)


def weights_path(folder: Path, step: int) -> Path:
    return folder / "weights" / f"step-{step}.safetensors"


@dataclass(frozen=True)
class Trial:
    experiment: Experiment
    seed: int

    def __str__(self) -> str:
        return f"{self.experiment.name} seed {self.seed}"

    @cached_property
    def run(self) -> Run:
        return Run(group=self.experiment.group, training=self.experiment.training, seed=self.seed)

    @cached_property
    def key(self) -> str:
        return keys.run_key(self.run)

    @property
    def settings_key(self) -> str:
        """What must be equal for two seeds' results to stand in one table."""
        experiment, settings = self.experiment, keys.run_settings(self.run) | {"seed": None}
        return keys.key(settings, experiment.test_to, experiment.tests.model_dump())

    @property
    def folder(self) -> Path:
        return RUNS / self.key

    @cached_property
    def test_sets(self) -> list[TestSet]:
        longest, examples = self.experiment.test_to, self.experiment.tests.examples
        return [TestSet(task=m.task, longest=longest, examples=examples) for m in self.run.group]

    @cached_property
    def accuracy_path(self) -> Path:
        tests = [keys.test_set_key(test_set) for test_set in self.test_sets]
        early = self.experiment.tests.checkpoint_examples
        key = keys.key(tests, early, keys.code_key(*keys.ACCURACY_CODE))
        return self.folder / f"accuracy-{key}.json"

    @cached_property
    def circuits_path(self) -> Path:
        key = keys.key(self.experiment.tests.circuit_examples, keys.code_key(*keys.CIRCUIT_CODE))
        return self.folder / f"circuits-{key}.json"

    @staticmethod
    def handover(evaluation: Path) -> Path:
        """Where training leaves an evaluation: Snakemake deletes one that precedes its rule."""
        return UNFINISHED / f"{evaluation.parent.name}-{evaluation.name}"

    @property
    def evaluations(self) -> list[Path]:
        return [self.accuracy_path, *([self.circuits_path] if self.experiment.circuits else [])]
