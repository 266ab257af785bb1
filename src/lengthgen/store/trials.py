"""A trial is one seed of one experiment. Where its results live, and whether they are whole."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lengthgen.config.experiments import Experiment
from lengthgen.config.settings import Pretrained, Run, TestSet
from lengthgen.store import keys
from lengthgen.store.files import Damaged, read_record, sha256
from lengthgen.store.ledger import key, mathematics

RESULTS = Path("results")
RUNS = RESULTS / "runs"
KEPT = RESULTS / "kept"  # links to the runs' files, out of DVC's reach
TEST_SETS = RESULTS / "test_sets"
UNFINISHED = RESULTS / "unfinished"  # what resumes a run; outside what DVC and Snakemake manage
DOWNLOADS = RESULTS / "downloads"  # a mark for each pretrained model that could be fetched
PUBLISHED = RESULTS / "published"
RUN_RECORD = "run.json"
# Snakemake may delete a job's declared output, so it is given only this empty file to declare.
TRAINED_MARK = "trained"


def test_set_path(test_set: TestSet) -> Path:
    return TEST_SETS / f"{test_set.task.name}-{keys.test_set_key(test_set)}.npz"


def download_mark(model: Pretrained) -> Path:
    return DOWNLOADS / key(model.name, model.revision)


def weights_path(folder: Path, step: int) -> Path:
    return folder / "weights" / f"step-{step}.safetensors"


def loss_steps(steps: int) -> list[int]:
    """The last step of each window that a run's record gives a mean loss for."""
    size, longer = divmod(steps, count := min(100, steps))
    return [size * window + min(window, longer) for window in range(1, count + 1)]


def circuits_name(examples: int) -> str:
    return f"circuits-{key(examples, mathematics('circuits'))}.json"


def errors_name(accuracy_name: str) -> str:
    return f"errors-{key(accuracy_name, mathematics('errors'))}.json"


def read_evaluation(path: Path) -> dict[str, Any]:
    evaluation = read_record(path)
    if evaluation["run"] != sha256(path.with_name(RUN_RECORD)):
        raise Damaged(f"{path}: was made from other weights")
    return evaluation


@dataclass(frozen=True)
class Trial:
    experiment: Experiment
    seed: int

    def __str__(self) -> str:
        return f"{self.experiment.name} seed {self.seed}"

    @property
    def name(self) -> tuple[str, int]:
        return self.experiment.name, self.seed

    @cached_property
    def run(self) -> Run:
        return Run(group=self.experiment.group, training=self.experiment.training, seed=self.seed)

    @cached_property
    def key(self) -> str:
        return keys.run_key(self.run)

    @property
    def settings_key(self) -> str:
        """Equal for two trials that differ at most in their seeds and their code."""
        experiment, settings = self.experiment, keys.run_settings(self.run) | {"seed": None}
        return key(settings, experiment.test_to, experiment.tests.model_dump())

    @cached_property
    def folder(self) -> Path:
        return RUNS / self.key

    @property
    def work(self) -> Path:
        """Where it is trained."""
        return UNFINISHED / self.key

    @property
    def retraining_mark(self) -> Path:
        """While it exists, the finished run is to be replaced."""
        return self.work / "retrain"

    @cached_property
    def test_sets(self) -> list[TestSet]:
        longest, examples = self.experiment.test_to, self.experiment.tests.examples
        return [TestSet(task=m.task, longest=longest, examples=examples) for m in self.run.group]

    @cached_property
    def accuracy_path(self) -> Path:
        tests = [keys.test_set_key(test_set) for test_set in self.test_sets]
        early = self.experiment.tests.checkpoint_examples
        return self.folder / f"accuracy-{key(tests, early, mathematics('accuracy'))}.json"

    @cached_property
    def circuits_path(self) -> Path:
        return self.folder / circuits_name(self.experiment.tests.circuit_examples)

    @cached_property
    def errors_path(self) -> Path:
        return self.folder / errors_name(self.accuracy_path.name)

    @property
    def required(self) -> list[Path]:
        return [self.accuracy_path, *([self.circuits_path] if self.experiment.circuits else [])]

    @cached_property
    def evaluations(self) -> list[Path]:
        """With its errors, unless its weights went before those were measured."""
        weights = weights_path(self.folder, self.run.training.steps)
        possible = weights.exists() or not self.is_trained() or is_evaluated(self.errors_path)
        return [*self.required, *[self.errors_path] * possible]

    def is_trained(self) -> bool:
        try:
            read_record(self.folder / RUN_RECORD)
        except Damaged:
            return False
        return not self.retraining_mark.exists()

    def missing_evaluations(self) -> list[Path]:
        """A damaged one is as good as missing."""
        return [path for path in self.evaluations if not is_evaluated(path)]

    def is_finished(self) -> bool:
        return self.is_trained() and all(map(is_evaluated, self.required))


def is_evaluated(path: Path) -> bool:
    try:
        read_evaluation(path)
    except (Damaged, FileNotFoundError):
        return False
    return True
