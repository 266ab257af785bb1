"""The optimisation step against Transformers' Llama under PyTorch's own optimisers."""

from itertools import islice

import pytest
import torch
from helpers import group, tiny_llama
from lengthgen.training.step import Step
from test_model import unpacked
from torch.testing import assert_close

from lengthgen.bench.usual import transformers_twin
from lengthgen.config.settings import Optimizer
from lengthgen.model import device as devices
from lengthgen.pretrained.convert import weights_of
from lengthgen.study import load_study
from lengthgen.training.batches import batches
from lengthgen.training.optimizers import Muon, rate_factor
from lengthgen.training.start import initial_model


@pytest.mark.parametrize("token_budget", [4096, 90])
def test_steps_equal_the_plain_recipe_however_the_batch_is_split(device, token_budget, monkeypatch):
    monkeypatch.setattr(devices, "precision", lambda *_: torch.float32)
    model = tiny_llama().to(device)
    twin = transformers_twin(model)
    step = Step(model, Optimizer(rate=1e-3, eps=1e-6, weight_decay=0.1))
    step.token_budget = token_budget
    by_rank = [[weight for weight in twin.parameters() if weight.ndim == rank] for rank in (1, 2)]
    groups = [{"params": by_rank[0], "weight_decay": 0}, {"params": by_rank[1]}]
    adamw = torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-6, weight_decay=0.1)
    for index, sequences in enumerate(islice(batches(group(copy=5, reverse_add=9), 12, 0), 5)):
        loss = torch.nn.functional.cross_entropy(*unpacked(twin, sequences))
        adamw.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 1)
        for settings in adamw.param_groups:
            settings["lr"] = 1e-3 / (index + 1)
        adamw.step()
        assert_close(step(sequences, 1 / (index + 1)), loss.detach(), atol=1e-4, rtol=0)
    assert_close(weights_of(model), dict(twin.state_dict()), atol=3e-5, rtol=0)


def test_muon_equals_pytorchs_up_to_its_bf16_rounding():
    shapes = [(32, 32), (32, 32), (64, 32), (32, 48)]
    ours, theirs = ([torch.zeros(shape) for shape in shapes] for _ in range(2))
    batched = Muon([{"params": ours, "lr": torch.tensor(0.1), "weight_decay": 0.5}])
    plain = torch.optim.Muon(theirs, lr=0.1, weight_decay=0.5)
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        batched.step()
        plain.step()
    for one, other in zip(ours, theirs, strict=True):
        assert (one - other).norm() < 0.03 * other.norm()


def test_schedule_warms_up_holds_and_decays():
    factors = [rate_factor(step, 1000, Optimizer(rate=1)) for step in range(1000)]
    assert factors[0] == pytest.approx(0.01) and factors[49] == pytest.approx(0.5)
    assert set(factors[99:750]) == {1}
    assert factors[874] == pytest.approx(0.505) and factors[-1] == pytest.approx(0.01)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_length_256_at_batch_1024_fits_a_24_gb_card(study_folder):
    run = load_study({"scale": "paper"}).trial("10_256x256").run
    step = Step(initial_model(run).cuda(), run.training.optimizer)
    for sequences in islice(batches(run.group, 1024, 0), 12):
        loss = step(sequences, 0.1)
    assert loss < 4 and torch.cuda.max_memory_reserved() < 22e9
