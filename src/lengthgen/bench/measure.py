"""The benchmark's cases, and how one is timed."""

import statistics
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import torch

from lengthgen.bench import usual
from lengthgen.config.settings import Run
from lengthgen.evaluation.scoring import exact_matches
from lengthgen.evaluation.test_sets import draw_test_examples
from lengthgen.model.packing import Sequences
from lengthgen.model.precision import precision, precision_name
from lengthgen.training.batches import batches
from lengthgen.training.gradients import Gradients
from lengthgen.training.optimizers import AdamWMuon
from lengthgen.training.start import accelerated, initial_model

ROUNDS = 3
ROUND_SECONDS = 0.7  # at least; every round is whole passes over the same batches


@dataclass(frozen=True)
class Case:
    run: Run
    test_examples: int
    batches: int


def measure(case: Case, device: torch.device) -> dict[str, Any]:
    return _training(case, device) | _evaluation(case, device) | _data(case.run)


@cache
def matrix_product_rate(device: torch.device, dtype: torch.dtype) -> float:
    """FLOP a second, on large random matrices."""
    size = 8192 if device.type == "cuda" else 1536
    a, b = torch.randn(2, size, size, device=device).to(dtype)
    return 2 * size**3 / _race({"": lambda: a @ b}, device)[0][""]


def _training(case: Case, device: torch.device) -> dict[str, Any]:
    """Both sides take AdamW steps. Ours also packs and uploads its batches on the clock."""
    training, model = case.run.training, initial_model(case.run).to(device)
    settings = training.optimizer.model_copy(update={"muon_rate": None, "rate": 1e-4})
    work = list(islice(batches(case.run.group, training.batch, training.data_seed), case.batches))
    ready = [usual.padded(sequences, device) for sequences in work]
    optimizer = AdamWMuon(accelerated(model, case.run.group), settings)
    gradients = Gradients(model, optimizer)
    eager, compiled = (
        usual.training_step(usual.transformers_twin(model), settings, compiled)
        for compiled in (False, True)
    )
    seconds, first = _race(
        {
            "ours": lambda: [(gradients(sequences), optimizer.step()) for sequences in work],
            "eager": lambda: [eager(*batch) for batch in ready],
            "compiled": lambda: [compiled(*batch) for batch in ready],
        },
        device,
    )
    best = min(seconds["eager"], seconds.get("compiled", torch.inf))
    tokens = sum(len(sequences.pack().tokens) for sequences in work)
    matrices = sum(weight.numel() for weight in model.parameters()) - model.embedding.numel()
    dtype = precision(device, model.shape.width)
    peak = matrix_product_rate(device, dtype)
    return {
        "precision": precision_name(device, model.shape.width),
        "batch": training.batch,
        "train_speedup": best / seconds["ours"],
        "step_ms": {name: 1000 * taken / len(work) for name, taken in seconds.items()},
        "compile_seconds": {name: max(0, first[name] - taken) for name, taken in seconds.items()},
        "tokens_per_second": tokens / seconds["ours"],
        "matrix_gflops": peak / 1e9,
        "share_of_matrix_rate": 6 * matrices * tokens / seconds["ours"] / peak,
    }


def _evaluation(case: Case, device: torch.device) -> dict[str, Any]:
    """The main task, at the longest training length of its group."""
    model, group = initial_model(case.run).to(device), case.run.group
    longest = max(member.limit for member in group)
    accelerated(model.eval(), group, longest)
    sequences = Sequences.of(draw_test_examples(group[0].task, longest, case.test_examples), 0)
    twin, ready = usual.transformers_twin(model).eval(), usual.padded(sequences, device)
    contenders: dict[str, Callable[[], Any]] = {
        "ours": lambda: exact_matches(model, sequences),
        "generate": lambda: usual.exact_matches(twin, *ready),
    }
    seconds, _ = _race(contenders, device)
    return {
        "test_examples": case.test_examples,
        "eval_speedup": seconds["generate"] / seconds["ours"],
        "eval_ms": {name: 1000 * taken for name, taken in seconds.items()},
    }


def _data(run: Run, size: int = 1024, count: int = 8) -> dict[str, float]:
    stream = batches(run.group, size, 0)
    seconds, _ = _race(
        {"": lambda: [batch.pack() for batch in islice(stream, count)]}, torch.device("cpu")
    )
    return {"examples_per_second": size * count / seconds[""]}


def _race(
    contenders: dict[str, Callable[[], Any]], device: torch.device
) -> tuple[dict[str, float], dict[str, float]]:
    """Each one's median seconds over interleaved rounds, and the seconds of its first call."""

    def timed(work: Callable[[], Any], repeats: int) -> float:
        torch.get_device_module(device).synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        torch.get_device_module(device).synchronize()
        return (time.perf_counter() - start) / repeats

    first = {}
    for name, work in contenders.items():
        # Without a C++ compiler there is no compiled recipe on a CPU.
        with suppress(*([torch._dynamo.exc.BackendCompilerFailed] if name == "compiled" else [])):
            first[name] = timed(work, 1)
    rounds: dict[str, list[float]] = {name: [] for name in first}
    for _ in range(ROUNDS):
        for name, taken in rounds.items():
            repeats = max(1, int(ROUND_SECONDS / min([first[name], *taken])))
            taken.append(timed(contenders[name], repeats))
    return {name: statistics.median(taken) for name, taken in rounds.items()}, first
