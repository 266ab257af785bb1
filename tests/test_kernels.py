"""The fused kernels against the plain PyTorch that they stand in for."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from lengthgen.fast.kernels import pointwise_cpu
from lengthgen.fast.stand_ins import FusedAttention, lookup
from lengthgen.model.attention import Attention, Layout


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
        lambda x, gain: pointwise_cpu.RMSNorm.apply(x, gain, 1e-6),
        lambda x, gain: x * (x.square().mean(1, keepdim=True) + 1e-6).rsqrt() * gain,
        [torch.randn(37, 48), torch.randn(48)],
    )


@pytest.mark.parametrize("spread", [1, 100])
def test_swiglu(spread):
    gate_up = torch.cat([spread * torch.randn(37, 48), torch.randn(37, 48)], 1)
    assert_same_with_gradients(
        pointwise_cpu.SwiGLU.apply, lambda x: F.silu(x[:, :48]) * x[:, 48:], [gate_up]
    )


def test_lookup(device):
    tokens = torch.randint(7, (50,), device=device)
    table = torch.randn(9, 16, device=device)
    assert_same_with_gradients(lambda t: lookup(t, tokens), lambda t: t[tokens], [table])
