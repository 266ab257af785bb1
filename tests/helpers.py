"""Small models and groups that several test files share."""

import os
import re
import shutil
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import torch

from lengthgen.config.settings import Architecture, Member
from lengthgen.model.llama import Llama
from lengthgen.tasks import Task
from lengthgen.training.batches import batches
from lengthgen.training.gradients import Gradients
from lengthgen.training.optimizers import AdamWMuon
from lengthgen.training.start import accelerated

ROOT = Path(__file__).parents[1]


# Commands come from the environment that runs the tests, whether or not it is activated.
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}
ENVIRONMENT["CUDA_VISIBLE_DEVICES"] = ""
FIGURES = ("snakemake", "--cores", "all", "figures")
ADD = "experiments:\n  add: {recipe: arithmetic, main: {reverse_add: 2}}\n"
PAIR = "experiments:\n  pair: {recipe: strings, main: {copy: 2}, aux: {reverse: 4}}\n"


def run(*command, cwd=None, check=True, **variables):
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=ENVIRONMENT | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert not (check and result.returncode), result.stdout
    return result


def jobs_in(result):
    """How many jobs of each rule Snakemake said that it would run."""
    table = result.stdout.partition("Job stats:")[2].partition("total")[0]
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", table, re.M)}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def shrink(folder, experiments):
    """Cut a new study down to these experiments, at the smoke scale."""
    (folder / "config/experiments.yaml").write_text(experiments)
    (folder / "config/figures.yaml").write_text("{}")
    (folder / "config/claims.yaml").write_text("transfer: {margin: 0.15, cases: {}}")
    (folder / "params.yaml").write_text("scale: smoke\nseeds: null\npretrained: null\n")


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def own_code(folder=Path()):
    """A copy of the package and its rules to edit. Returns the variable that selects it."""
    shutil.copytree(ROOT / "src", folder / "code/src")
    shutil.copytree(ROOT / "workflow", folder / "code/workflow")
    return {"PYTHONPATH": str((folder / "code/src").absolute())}


def plain_loop(model, members, settings, size, factors, data_seed=0):
    """Training without Lightning. Yields each step's loss."""
    optimizer = AdamWMuon(accelerated(model, members), settings)
    gradients, peaks = Gradients(model, optimizer), [g["lr"] for g in optimizer.param_groups]
    stream = islice(batches(members, size, data_seed), len(factors))
    for sequences, factor in zip(stream, factors, strict=True):
        for weights, peak in zip(optimizer.param_groups, peaks, strict=True):
            weights["lr"] = peak * factor
        loss = gradients(sequences)
        optimizer.step()
        yield loss


def group(**limits):
    return tuple(Member(task=Task.named(name, 4), limit=limit) for name, limit in limits.items())


def tiny_llama(**changes):
    shape = {"width": 64, "layers": 3, "heads": 4, "mlp_width": 96, "init_std": 0.1} | changes
    model = Llama(Architecture(**shape), torch.arange(144), 144).initialise(0)
    for weight in model.parameters():
        if weight.ndim == 1:
            weight.data.uniform_(0.5, 1.5)
    return model


def rows_of(sequences):
    """Each example's tokens, and which of them are scored."""
    for tokens, scored in zip(sequences.tokens, sequences.scored, strict=True):
        yield torch.tensor(tokens[tokens != 0]).long(), torch.tensor(scored[tokens != 0])
