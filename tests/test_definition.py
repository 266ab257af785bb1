"""`model/` is what runs: with no accelerator, after an edit, and under hooks."""

import copy
import sys

import pytest
import torch
import torch.nn.functional as F
from helpers import edit, group, own_code, run, tiny_llama
from torch.testing import assert_close

from lengthgen.fast.originals import MATHEMATICS, ORIGINALS, functions_hash
from lengthgen.fast.stand_ins import STAND_INS
from lengthgen.model import attention, llama
from lengthgen.model.precision import autocast
from lengthgen.store.ledger import mathematics
from lengthgen.training.batches import batches
from lengthgen.training.start import accelerated

GROUP = group(reverse_add=9, mqar=12)
BATCH = next(batches(GROUP, 12, 0)).pack()
ON_A_CPU = {kind.operation for kind in STAND_INS if "cpu" in kind.devices}
WITHOUT_NUMBA = """
import sys
sys.modules["numba"] = sys.modules["triton"] = None
from lengthgen.cli import main
sys.exit(main(["train", "4a"]))
"""


def replaced(model):
    classes = {kind for module in model.modules() for kind in type(module).__mro__}
    return {kind.operation for kind in classes if kind in STAND_INS}


def with_gradients(model, dtype=torch.float32):
    device = model.embedding.device
    with autocast(device, dtype):
        loss = model.losses(BATCH.to(device)).sum()
    return [loss, *torch.autograd.grad(loss, list(model.parameters()))]


def test_every_stand_in_serves_an_unedited_model(capsys):
    model = accelerated(tiny_llama(), GROUP)
    assert replaced(model) == ON_A_CPU
    assert capsys.readouterr().err == ""


def test_a_run_needs_no_numba_triton_or_compiler(study_folder):
    output = run(sys.executable, "-c", WITHOUT_NUMBA, PATH="").stdout
    assert "attention runs as `model/` defines it" in output and "finished" in output


def test_a_shape_that_no_kernel_takes_runs_as_defined():
    model = tiny_llama(width=60, heads=5, mlp_width=50)
    assert_close(
        with_gradients(accelerated(copy.deepcopy(model), GROUP)),
        with_gradients(model),
        atol=1e-3,
        rtol=1e-3,
    )


def sharper(query, *rest, plain=F.scaled_dot_product_attention, **options):
    return plain(1.1 * query, *rest, **options)


def windowed(query, key, value, _mask, plain=F.scaled_dot_product_attention, **_):
    """Differs only on the longest examples."""
    visible = torch.ones(query.shape[2], query.shape[2], dtype=torch.bool).tril().triu(-30)
    return plain(query, key, value, visible)


def clamped(self, gate_up):
    """Differs only on inputs larger than an untrained model's."""
    gate, up = gate_up.chunk(2, -1)
    return F.silu(gate) * up.clamp(-7, 7)


def with_a_clamp(self, x, heads):
    x = x + self.output(heads)
    return x + self.down(self.activation(self.gate_up(self.mlp_norm(x)).clamp(-7, 7)))


def with_positions(self, x, layout, plain=llama.Block.project):
    return plain(self, x + layout.positions[:, None].sin(), layout)


@pytest.mark.parametrize(
    ("owner", "name", "edited", "lost"),
    [
        (F, "scaled_dot_product_attention", sharper, {"attention"}),
        (F, "scaled_dot_product_attention", windowed, {"attention"}),
        (attention, "rotate", lambda x, _: x, {"attention"}),
        (llama.SwiGLU, "forward", clamped, {"SwiGLU", "the MLP"}),
        (
            llama.RMSNorm,
            "forward",
            lambda self, x: F.layer_norm(x, (64,), self.weight),
            {"RMSNorm", "the projection", "the MLP"},
        ),
        (llama.Block, "project", with_positions, {"the projection", "the first projection"}),
        (llama.Block, "finish", with_a_clamp, {"the MLP"}),
    ],
)
def test_an_edit_takes_effect_and_costs_only_its_stand_ins(
    monkeypatch, capsys, owner, name, edited, lost
):
    monkeypatch.setattr(owner, name, edited)
    definition = tiny_llama()
    fast = accelerated(copy.deepcopy(definition), GROUP)
    assert replaced(fast) == ON_A_CPU - lost
    assert capsys.readouterr().err.partition(" runs as `model/` defines it")[0] in lost
    assert_close(with_gradients(fast), with_gradients(definition), atol=1e-3, rtol=1e-3)


def test_the_stand_ins_name_todays_source():
    assert mathematics("training") == MATHEMATICS
    for kind in STAND_INS:
        file, names, original = ORIGINALS[kind.operation]
        assert functions_hash(file, names) == original, "update fast/originals.py"


def test_an_edit_that_no_sample_shows_takes_effect_too(study_folder):
    own_code()
    edit(
        "code/src/lengthgen/model/llama.py", "F.silu(gate) * up", "F.silu(gate) * up.clamp(max=1e3)"
    )
    output = run(sys.executable, "-m", "lengthgen", "train", "4a", PYTHONPATH="code/src").stdout
    assert "SwiGLU runs as `model/` defines it" in output and "attention runs" not in output


def test_hooks_fire_on_every_module_and_can_change_the_result():
    model, fired = accelerated(tiny_llama(), GROUP), set()
    intact = model(BATCH)
    modules = {module for module in model.modules() if module is not model.blocks}
    for module in modules:
        module.register_forward_hook(lambda module, *_: fired.add(module))
    model.blocks[1].attention.register_forward_hook(lambda _, __, heads: 0 * heads)
    assert not torch.allclose(model(BATCH), intact, atol=0.01) and fired == modules


def test_the_model_compiles_with_its_attention_kernel_as_on_a_gpu(monkeypatch):
    for kind in STAND_INS:
        monkeypatch.setattr(kind, "devices", ("cpu",) * ("cuda" in kind.devices))
    model = accelerated(tiny_llama(), GROUP)
    compiled = torch.compile(model.losses, backend="aot_eager", fullgraph=True)(BATCH).sum()
    found = [compiled, *torch.autograd.grad(compiled, list(model.parameters()))]
    assert_close(found, with_gradients(model), atol=1e-3, rtol=1e-3)


def test_stand_ins_agree_in_bf16_at_the_papers_width(device):
    """They lie no further from float32 than the definition's own rounding does."""
    definition = tiny_llama(width=384, layers=2, heads=6, mlp_width=1536, init_std=0.02).to(device)
    fast = accelerated(copy.deepcopy(definition), GROUP)
    assert "attention" in replaced(fast)
    exact = with_gradients(definition)
    rounded = [with_gradients(model, torch.bfloat16) for model in (fast, definition)]
    for truth, ours, theirs in zip(exact, *rounded, strict=True):
        assert (ours - truth).norm() <= 1.5 * (theirs - truth).norm() + 2e-3 * truth.norm()
