"""The fused kernels against the plain PyTorch that they stand in for."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from lengthgen.fast.kernels import block_cpu, pointwise_cpu, products_cpu
from lengthgen.fast.stand_ins import FusedAttention, lookup
from lengthgen.model.attention import Attention, Layout
from lengthgen.training import optimizers


def assert_same_with_gradients(fast, plain, inputs, tolerance=2e-5):
    inputs = [tensor.requires_grad_() for tensor in inputs]
    results = fast(*inputs), plain(*inputs)
    direction = torch.randn_like(results[0])
    ours, theirs = ([result, *torch.autograd.grad(result, inputs, direction)] for result in results)
    assert_close(ours, theirs, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("share_asking", [1, 0.3])
@pytest.mark.parametrize(
    ("sizes", "heads", "key_heads", "size", "dtype"),
    [
        ([1], 1, 1, 16, torch.float32),
        ([5, 1, 1, 30, 17, 2, 64, 9], 4, 4, 16, torch.float32),
        ([150, 3, 41], 6, 2, 32, torch.float32),
        ([33, 70, 12, 101], 3, 1, 64, torch.bfloat16),
        ([20, 45], 2, 2, 128, torch.bfloat16),
    ],
)
def test_attention(device, sizes, heads, key_heads, size, dtype, share_asking):
    positions = torch.cat([torch.arange(count) for count in sizes]).to(device)
    asking = torch.randperm(len(positions))[: max(1, int(share_asking * len(positions)))].sort()[0]
    angles = positions[:, None] * torch.rand(size // 2, device=device)
    rotation = torch.stack([angles.cos(), angles.sin()], -1)
    layout = Layout(positions, positions, rotation, wanted=asking.to(device))
    query = torch.randn(len(positions), heads, size).to(device, dtype)
    key_value = torch.randn(len(positions), 2, key_heads, size).to(device, dtype)
    assert_same_with_gradients(
        lambda *x: FusedAttention()(*x, layout),
        lambda *x: Attention()(*(part.float() for part in x), layout).to(dtype),
        [query, key_value],
        2e-5 if dtype == torch.float32 else 4e-2,
    )


def test_rms_norm():
    assert_same_with_gradients(
        lambda x, gain: pointwise_cpu.RMSNorm.apply(x, gain, 1e-6, torch.float32),
        lambda x, gain: x * (x.square().mean(1, keepdim=True) + 1e-6).rsqrt() * gain,
        [torch.randn(37, 48), torch.randn(48)],
    )


@pytest.mark.parametrize("spread", [1, 100])
def test_swiglu(spread):
    gate_up = torch.cat([spread * torch.randn(37, 48), torch.randn(37, 48)], 1)
    assert_same_with_gradients(
        pointwise_cpu.SwiGLU.apply, lambda x: F.silu(x[:, :48]) * x[:, 48:], [gate_up]
    )


def test_bf16_is_rounded_as_torch_rounds_it():
    x, gain, gate_up = torch.randn(99, 48), torch.randn(48), torch.randn(99, 96).bfloat16()
    normed = [
        pointwise_cpu.RMSNorm.apply(x, gain, 1e-6, d) for d in (torch.float32, torch.bfloat16)
    ]
    assert normed[0].bfloat16().equal(normed[1])
    swiglu = pointwise_cpu.SwiGLU.apply
    assert swiglu(gate_up.float()).bfloat16().equal(swiglu(gate_up))


@pytest.mark.parametrize("tokens", [1, 3, 64, 131])
@pytest.mark.parametrize(("width", "hidden"), [(16, 48), (80, 32)])
def test_the_halves_of_a_block(tokens, width, hidden):
    def project(x, gain, query, key_value):
        return F.rms_norm(x, [width], gain, 1e-3) @ torch.cat([query, key_value]).T

    def finish(x, heads, output, gain, gate_up, down):
        x = x + heads @ output.T
        gate, up = (F.rms_norm(x, [width], gain, 1e-3) @ gate_up.T).chunk(2, 1)
        return x + (F.silu(gate) * up) @ down.T

    rows, square = (tokens, width), (width, width)
    inputs = [torch.randn(shape) / 4 for shape in (rows, width, square, (32, width))]
    assert_same_with_gradients(
        lambda *x: torch.cat(block_cpu.Project.apply(1e-3, *x), 1), project, inputs, 1e-4
    )
    shapes = rows, rows, square, width, (2 * hidden, width), (width, hidden)
    inputs = [torch.randn(shape) / 4 for shape in shapes]
    assert_same_with_gradients(lambda *x: block_cpu.Finish.apply(1e-3, *x), finish, inputs, 1e-4)


@pytest.mark.parametrize("shape", [(3, 48, 48), (2, 96, 16)])
def test_newton_schulz(shape):
    x = torch.randn(shape) / 60
    found = products_cpu.newton_schulz(x, optimizers.ITERATIONS, *optimizers.COEFFICIENTS)
    assert_close(found, optimizers.orthogonalised(x), atol=1e-4, rtol=1e-3)


def test_lookup(device):
    tokens = torch.randint(7, (50,), device=device)
    table = torch.randn(9, 16, device=device)
    assert_same_with_gradients(lambda t: lookup(t, tokens), lambda t: t[tokens], [table])
