"""The optimisation step against Transformers' Llama under PyTorch's own optimisers."""

from collections import defaultdict

import pytest
import torch
from helpers import group, plain_loop, tiny_llama
from test_model import unpacked
from torch.testing import assert_close

from lengthgen.bench.usual import transformers_twin
from lengthgen.config.settings import Optimizer
from lengthgen.errors import LengthgenError
from lengthgen.pretrained.convert import weights_of
from lengthgen.study import load_study
from lengthgen.training import gradients
from lengthgen.training.batches import batches
from lengthgen.training.optimizers import AdamWMuon, muon, orthogonalised, rate_factor
from lengthgen.training.start import accelerated, initial_model


@pytest.mark.parametrize("token_budget", [4096, 90])
def test_steps_equal_the_plain_recipe_however_the_batch_is_split(device, token_budget, monkeypatch):
    monkeypatch.setattr(gradients, "precision", lambda *_: torch.float32)
    monkeypatch.setattr(gradients, "token_budget", lambda _: token_budget)
    model, members = tiny_llama().to(device), group(copy=5, reverse_add=9)
    twin, factors = transformers_twin(model), [1 / step for step in range(1, 6)]
    ours = plain_loop(model, members, Optimizer(rate=1e-3, eps=1e-6, weight_decay=0.1), 12, factors)
    by_rank = [[weight for weight in twin.parameters() if weight.ndim == rank] for rank in (1, 2)]
    groups = [{"params": by_rank[0], "weight_decay": 0}, {"params": by_rank[1]}]
    adamw = torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-6, weight_decay=0.1)
    for factor, sequences in zip(factors, batches(members, 12, 0), strict=False):
        loss = torch.nn.functional.cross_entropy(*unpacked(twin, sequences))
        adamw.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 1)
        for settings in adamw.param_groups:
            settings["lr"] = 1e-3 * factor
        adamw.step()
        assert_close(next(ours), loss.detach(), atol=1e-4, rtol=0)
    assert_close(weights_of(model), dict(twin.state_dict()), atol=3e-5, rtol=0)


def test_the_code_around_cuda_graphs_takes_the_same_steps(monkeypatch):
    """Filled batches and gradients that stay in place, with the recording itself left out."""
    weights, settings = [], Optimizer(rate=1e-3, muon_rate=1e-3, eps=1e-6)
    monkeypatch.setattr(gradients, "token_budget", lambda _: 90)
    for graphed in (False, True):
        for module in ("gradients", "optimizers"):
            monkeypatch.setattr(f"lengthgen.training.{module}.can_graph", lambda _, g=graphed: g)
            monkeypatch.setattr(f"lengthgen.training.{module}.Graphed", lambda function: function)
        torch.manual_seed(0)
        losses = list(
            plain_loop(model := tiny_llama(), group(copy=5, mqar=6), settings, 12, [1] * 4)
        )
        weights.append((losses, model.state_dict()))
    assert_close(*weights, atol=3e-5, rtol=0)


def test_each_tasks_loss_is_that_of_its_own_examples(device, monkeypatch):
    monkeypatch.setattr(gradients, "precision", lambda *_: torch.float32)
    model, members = tiny_llama().to(device), group(copy=5, mqar=6, reverse_add=9)
    twin, sequences = transformers_twin(model), next(batches(members, 30, 0))
    passes = gradients.Gradients(accelerated(model, members), AdamWMuon(model, Optimizer(rate=1)))
    passes(sequences)
    for place in range(3):
        own = sequences[sequences.tokens[:, 1] == 3 + place]
        expected = torch.nn.functional.cross_entropy(*unpacked(twin, own))
        assert_close(passes.totals[0, place] / passes.totals[1, place], expected.detach())


def test_muon_equals_pytorchs_up_to_its_bf16_rounding():
    shapes = [(32, 32), (32, 32), (64, 32), (32, 48)]
    ours, theirs = ([torch.zeros(shape) for shape in shapes] for _ in range(2))
    plain, states = torch.optim.Muon(theirs, lr=0.1, weight_decay=0.5), defaultdict(dict)
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        muon(ours, states, torch.tensor(0.1), 0.5, torch.tensor(1.0), orthogonalised)
        plain.step()
    for one, other in zip(ours, theirs, strict=True):
        assert (one - other).norm() < 0.03 * other.norm()


def test_an_edit_to_muons_iterations_takes_effect(monkeypatch):
    settings = Optimizer(rate=1, muon_rate=1)
    assert AdamWMuon(tiny_llama(), settings).orthogonalise is not orthogonalised
    monkeypatch.setattr("lengthgen.training.optimizers.orthogonalised", torch.sign)
    assert AdamWMuon(tiny_llama(), settings).orthogonalise is torch.sign


def test_a_parameter_that_no_optimiser_holds_is_an_error():
    model = tiny_llama()
    model.blocks[1].temperature = torch.nn.Parameter(torch.ones(()))
    with pytest.raises(LengthgenError, match=r"no optimiser holds the parameter blocks\.1\.temper"):
        AdamWMuon(model, Optimizer(rate=1))


def test_schedule_warms_up_holds_and_decays():
    factors = [rate_factor(step, 1000, Optimizer(rate=1)) for step in range(1000)]
    assert factors[0] == pytest.approx(0.01) and factors[49] == pytest.approx(0.5)
    assert set(factors[99:750]) == {1}
    assert factors[874] == pytest.approx(0.505) and factors[-1] == pytest.approx(0.01)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_length_256_at_batch_1024_fits_a_24_gb_card(study_folder):
    run = load_study({"scale": "paper"}).trial("10_256x256").run
    model, settings = initial_model(run).cuda(), run.training.optimizer
    *_, loss = plain_loop(model, run.group, settings, 1024, [0.1] * 12)
    assert loss < 4 and torch.cuda.max_memory_reserved() < 22e9
