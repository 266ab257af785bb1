"""The traces of each unit of code: small computations that any change of mathematics would move.

Examples are hashed. Floats never are, since they differ in their last bits between machines.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning.pytorch import Callback
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook

from lengthgen.config.entries import Tests
from lengthgen.config.experiments import Experiment
from lengthgen.config.settings import TINY_CHECKPOINT, Member, Optimizer, Run, TestSet, Training
from lengthgen.evaluation.accuracy import evaluate_accuracy
from lengthgen.evaluation.circuits import evaluate_circuits
from lengthgen.evaluation.exam import Exam
from lengthgen.evaluation.test_sets import read_test_examples, write_test_set
from lengthgen.model.packing import Sequences
from lengthgen.model.positions import ENCODINGS
from lengthgen.store.files import sha256, write_record
from lengthgen.store.keys import run_settings
from lengthgen.store.trials import RUN_RECORD, Trial, test_set_path, weights_path
from lengthgen.tasks import FAMILIES, Task
from lengthgen.tasks.examples import Examples
from lengthgen.tasks.sources import own_task
from lengthgen.tasks.vocabulary import HOLE
from lengthgen.training.batches import batches
from lengthgen.training.fitting import fit
from lengthgen.training.learner import Learner
from lengthgen.training.optimizers import rate_factor
from lengthgen.training.start import accelerated
from lengthgen.training.weights import Models

CPU = torch.device("cpu")
HALF_TRAINED = Path(__file__).with_name("half_trained.safetensors")  # of EVALUATED, below
# Shares of a trace's norm. Rounding moves the first by 1e-5, and a near tie may move the second.
ROUNDING, NEAR_TIE = 3e-4, 0.02
TINY = {"width": 32, "layers": 2, "heads": 2, "mlp_width": 48, "init_std": 0.1}
UNUSUAL: dict[str, Any] = {
    "betas": (0.8, 0.9),
    "eps": 1e-5,
    "clip": 2.5,
    "warmup": 0.3,
    "decay": 0.5,
}
UNUSUAL |= {"final_rate": 0.2, "weight_decay": 0.5}
OWN_TASK = "def own(rng, length):\n    return f'{rng.integers(10**length)} =', '~' * length\n"


class Trace(NamedTuple):
    name: str
    values: NDArray
    tolerance: float = 0


def _run(limits: dict[str, int], model: dict, batch: int = 12, **optimizer: Any) -> Run:
    group = tuple(Member(task=Task.named(name, 4), limit=n) for name, n in limits.items())
    settings: Any = {"model": model, "optimizer": {"rate": 2e-3} | optimizer, "batch": batch}
    training = Training(**settings, steps=16, checkpoints=3, data_seed=len(limits))
    return Run(group=group, training=training, seed=7)


FROM_SCRATCH = {
    "arithmetic, Muon, RoPE": _run(
        {"reverse_add": 4, "no_carry": 9, "cot_multiply": 3}, TINY, muon_rate=5e-3, weight_decay=0.2
    ),
    "strings, AdamW, no positions": _run(
        {"copy": 5, "mqar": 12}, TINY | {"positions": "none", "norm_eps": 1e-3}, **UNUSUAL
    ),
    "mazes, Muon, no positions": _run(
        {"dfs_trace": 4, "shortest_path": 9},
        TINY | {"positions": "none"},
        muon_rate=5e-3,
        **UNUSUAL,
    ),
    "a split batch, AdamW, RoPE, shared keys": _run(
        {"reverse": 200}, TINY | {"layers": 3, "key_heads": 1, "tied": True, "rope_base": 300}, 24
    ),
}
FINE_TUNED = {
    "released weights": _run(
        {"reverse_add": 3, "dfs_trace": 4}, {"name": TINY_CHECKPOINT}, **UNUSUAL
    ),
    "untrained weights": _run({"copy": 4}, {"name": TINY_CHECKPOINT, "untrained": True}, **UNUSUAL),
}
EVALUATED = _run({"copy": 3, "mqar": 5, "reverse": 4}, TINY)


def family(name: str) -> Iterator[Trace]:
    for task in (task for task, family in FAMILIES.items() if family == name):
        for grid in (3, 8) if name == "mazes" else (8,):
            yield _task(Task.named(task, grid))


def own_tasks() -> Iterator[Trace]:
    with _elsewhere():
        Path("own.py").write_text(OWN_TASK)
        yield _task(own_task("own", "own.py"), longest=12)


def _task(task: Task, longest: int = 300) -> Trace:
    first, rng = task.lengths[0], np.random.default_rng(0)
    drawn = [
        _listed(task.generate(rng, 200, range(first, min(last, longest, task.lengths[-1]) + 1)))
        for last in (first, 5, 32, longest)
    ]
    name = f"examples of {task.name}{f' on a grid of {task.grid}' if task.grid else ''}"
    return _hashed(name, [first, task.lengths[-1], drawn])


def test_sets() -> Iterator[Trace]:
    with _elsewhere():
        for name in ("reverse_add", "mqar", "dfs_trace"):
            test_set = TestSet(task=Task.named(name), longest=40, examples=20)
            write_test_set(test_set, path := Path("set.npz"))
            read = {n: _listed(read_test_examples(path, n)) for n in test_set.lengths}
            yield _hashed(f"the test set of {name}", read)


def training() -> Iterator[Trace]:
    for name, run in FROM_SCRATCH.items():
        yield from _training(name, run)
    for encoding in (name for name in ENCODINGS if name not in ("rope", "none")):
        run = _run({"reverse": 6}, TINY | {"layers": 1, "positions": encoding})
        yield from _training(f"{encoding} positions", run)
    mixture = [m.model_copy(update={"shortest": 3, "weight": m.limit}) for m in EVALUATED.group]
    yield _hashed("a weighted mixture", _listed(next(batches(mixture, 256, 0))))
    for steps in (1, 2000, 20000):
        factors = [rate_factor(step, steps, Optimizer(rate=1)) for step in range(steps)]
        shown = np.log(factors[:: max(1, steps // 400)]) + 1
        yield Trace(f"the schedule of {steps} steps", shown, 1e-6)


def finetuning() -> Iterator[Trace]:
    for name, run in FINE_TUNED.items():
        yield from _training(name, run)


def _training(name: str, run: Run) -> Iterator[Trace]:
    settings = run.training
    for size, start in ((settings.batch, 0), (256, 1999), (3000, 5)):
        stream = islice(batches(run.group, size, settings.data_seed, start), 2)
        yield _hashed(f"{name}: batches of {size}", list(map(_listed, stream)))
    yield _hashed(f"{name}: checkpoints", settings.checkpoint_steps)

    learner = Learner(run)
    watcher = Watcher(dict(learner.model.named_parameters()))
    for weight, values in watcher.weights.items():
        yield Trace(f"{name}: initial {weight}", _sketch(values, 8), ROUNDING)
    with _elsewhere(), register_optimizer_step_pre_hook(watcher.before_update):
        fit(learner, CPU, Path(), [watcher])
    yield Trace(f"{name}: losses", learner.losses.numpy(), ROUNDING / 10)
    for what, sketches in watcher.sketches.items():
        yield Trace(f"{name}: {what}", np.array(sketches), ROUNDING)


class Watcher(Callback):
    """Sketches every weight's update at every step, and the direction of its gradient."""

    def __init__(self, weights: dict[str, Any]) -> None:
        self.weights, self.before = weights, dict[str, Tensor]()
        self.sketches: dict[str, list] = defaultdict(list)

    def before_update(self, *_: Any) -> None:
        if not self.before:
            size = torch.cat([weight.grad.flatten() for weight in self.weights.values()]).norm()
            for name, weight in self.weights.items():
                self.sketches[f"gradients of {name}"].append(_sketch(weight.grad / size))
                self.before[name] = weight.detach().clone()

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        for name, weight in self.weights.items():
            self.sketches[f"updates of {name}"].append(_sketch(weight - self.before.pop(name)))


def accuracy() -> Iterator[Trace]:
    with _half_trained() as trial:
        result = evaluate_accuracy(Exam(_models(trial), trial))
    rows = sorted(result["rows"])
    yield _hashed("what is tested", [result["columns"], [row[:4] for row in rows]])
    yield Trace("correct answers", np.array([row[4] for row in rows], float), NEAR_TIE / 4)
    yield _hashed("first outcomes and mistakes", [[row[5] for row in rows], result["mistakes"]])


def errors() -> Iterator[Trace]:
    with _half_trained() as trial:
        result = Exam(_models(trial), trial).errors()
    for place, name in list(enumerate(result["columns"]))[2:]:
        yield Trace(name, np.array([row[place] or 0.0 for row in result["rows"]]), NEAR_TIE)


def circuits() -> Iterator[Trace]:
    with _half_trained() as trial:
        result = evaluate_circuits(_models(trial), EVALUATED.group, 100)
    for name, tolerance in (("ablation", NEAR_TIE), ("attention", ROUNDING)):
        yield _hashed(f"the cells of {name}", [row[:-1] for row in result[name]])
        yield Trace(name, np.array([row[-1] for row in result[name]]), tolerance)
    weights = [np.ravel(pattern.pop("weights")) for pattern in result["patterns"]]
    yield _hashed("the heads of the patterns", result["patterns"])
    yield Trace("patterns", np.concatenate(weights), 10 * ROUNDING)  # they have three decimals


def _models(trial: Trial) -> Models:
    models = Models(trial.folder)
    accelerated(models.model, EVALUATED.group)
    return models


@contextmanager
def _half_trained() -> Iterator[Trial]:
    """A finished run, whose stored weights answer some examples and not others."""
    tests = Tests(examples=100, checkpoint_examples=20, circuit_examples=100)
    group, settings = EVALUATED.group, EVALUATED.training
    trial = Trial(Experiment("", "", "", group, settings, (7,), 5, 7, tests, circuits=True), 7)
    with _elsewhere():
        for step in settings.checkpoint_steps:
            (path := weights_path(trial.folder, step)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(HALF_TRAINED.read_bytes())
        weights = dict.fromkeys(settings.checkpoint_steps, sha256(HALF_TRAINED))
        record = {"shape": settings.model.model_dump(), "weights": weights}
        record["settings"] = run_settings(EVALUATED)
        write_record(trial.folder / RUN_RECORD, record)
        for test_set in trial.test_sets:
            write_test_set(test_set, test_set_path(test_set))
        yield trial


@contextmanager
def _elsewhere() -> Iterator[None]:
    with TemporaryDirectory() as folder, chdir(folder):
        yield


def _listed(examples: Examples | Sequences) -> list:
    """Without the holes, whose places mean nothing."""
    if isinstance(examples, Examples):
        answers = examples.answer != HOLE
        scored = [] if examples.scored is None else examples.scored[answers].tolist()
        return [list(examples.texts()), scored]
    present = examples.tokens != HOLE
    return [examples.tokens[present].tolist(), examples.scored[present].tolist()]


def _hashed(name: str, data: Any) -> Trace:
    return Trace(name, np.frombuffer(hashlib.sha256(json.dumps(data).encode()).digest(), np.uint8))


def _sketch(values: Tensor, size: int = 2) -> NDArray:
    """A few random projections, which differ by about as much as the whole tensors do."""
    directions = np.random.default_rng(0).standard_normal((size, values.numel()))
    return directions @ values.detach().flatten().double().numpy()


TRACES: dict[str, Callable[[], Iterator[Trace]]] = {
    **{name: partial(family, name) for name in dict.fromkeys(FAMILIES.values())},
    **{unit.__name__: unit for unit in (own_tasks, test_sets, training, finetuning)},
    **{unit.__name__: unit for unit in (accuracy, errors, circuits)},
}
