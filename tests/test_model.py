"""Our packed Llama against Transformers', which sees one example at a time."""

import pytest
import torch
import torch.nn.functional as F
from helpers import group, rows_of, tiny_llama
from torch.testing import assert_close

from lengthgen.bench.usual import transformers_twin
from lengthgen.model.packing import with_filler
from lengthgen.pretrained.convert import architecture_from, weights_from
from lengthgen.training.batches import batches
from lengthgen.training.start import accelerated

MIXED = group(reverse_add=9, mqar=12, dfs_trace=10)


def unpacked(twin, sequences):
    logits, targets = [], []
    for tokens, scored in rows_of(sequences):
        tokens = tokens.to(twin.device)
        logits.append(twin(tokens[None, :-1]).logits[0, scored[1:]])
        targets.append(tokens[scored])
    return torch.cat(logits), torch.cat(targets)


@pytest.mark.parametrize(
    "changes", [{}, {"layers": 1}, {"key_heads": 2, "tied": True}, {"heads": 1, "rope_base": 100}]
)
@pytest.mark.parametrize("fast", [False, True])
def test_logits_loss_and_gradients_equal_transformers(device, changes, fast):
    model = tiny_llama(**changes).to(device)
    model = accelerated(model, MIXED) if fast else model
    twin, sequences = transformers_twin(model), next(batches(MIXED, 12, 0))
    logits, targets = unpacked(twin, sequences)
    batch = sequences.pack().to(device)
    assert_close(model(batch), logits, atol=3e-5, rtol=1e-4)

    ours, theirs = model.losses(batch).mean(), F.cross_entropy(logits, targets)
    assert_close(ours, theirs)
    (ours + theirs).backward()
    expected = weights_from({name: w.grad for name, w in twin.named_parameters()}, model.shape)
    found = {name: weight.grad for name, weight in model.named_parameters()}
    assert_close(found, expected, atol=1e-5, rtol=1e-4)


def test_filler_changes_neither_loss_nor_gradients(device):
    model, batch = tiny_llama().to(device), next(batches(MIXED, 12, 0)).pack()
    losses = [model.losses(b.to(device)).sum() for b in (batch, with_filler(batch, 1024, 512))]
    assert_close(*losses)
    gradients = [torch.autograd.grad(loss, list(model.parameters())) for loss in losses]
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_architecture_survives_the_round_trip():
    model = tiny_llama(key_heads=2, tied=True, rope_base=500)
    assert architecture_from(transformers_twin(model).config.to_dict()) == model.shape
