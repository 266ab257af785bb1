"""One-pass scores against real decoding, and circuits against forward hooks."""

import copy
import re
from collections import Counter

import numpy as np
import pytest
import torch
from helpers import group, plain_loop, rows_of, tiny_llama
from test_model import unpacked

from lengthgen.bench import usual
from lengthgen.config.settings import Optimizer, TestSet
from lengthgen.evaluation import circuits
from lengthgen.evaluation.errors import error_measures
from lengthgen.evaluation.scoring import (
    choices_and_losses,
    exact_matches,
    greedy_answers,
    greedy_matches,
)
from lengthgen.evaluation.test_sets import draw_test_examples, read_test_examples, write_test_set
from lengthgen.model.packing import Sequences
from lengthgen.tasks.vocabulary import EOS, decode

GROUP = group(copy=5, mqar=6, shortest_path=4)
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def half_trained():
    model = tiny_llama(layers=2, heads=2)
    factors = [min(1, index / 20, (300 - index) / 100) for index in range(300)]
    list(plain_loop(model, GROUP, Optimizer(rate=0.01, muon_rate=0.02), 48, factors))
    return model


@pytest.mark.parametrize(
    ("place", "lengths"), [(0, range(3, 8)), (1, range(3, 9)), (2, range(2, 6))]
)
def test_one_pass_equals_greedy_decoding(half_trained, place, lengths):
    examples = GROUP[place].task.generate(np.random.default_rng(0), 200, lengths)
    right = exact_matches(half_trained, Sequences.of(examples, place))
    assert 0.1 < right.mean() < 0.9
    assert right.tolist() == greedy_matches(half_trained, examples, place).tolist()


@pytest.mark.parametrize(("place", "length"), [(0, 6), (2, 5)])
def test_errors_are_those_of_decoded_answers(half_trained, place, length):
    examples = draw_test_examples(task := GROUP[place].task, length, 200)
    sequences, kinds, places = Sequences.of(examples, place), Counter(), []
    answers = [(*answer[answer != 0], EOS) for answer in examples.answer]
    for decoded, answer in zip(greedy_answers(half_trained, examples, place), answers, strict=True):
        for at, (ours, right) in enumerate(zip(decoded, answer, strict=False)):
            if ours != right:
                kinds["early" if ours == EOS else "late" if right == EOS else "symbol"] += 1
                places.append(at + 1)
                break
    logits, targets = unpacked(usual.transformers_twin(half_trained), sequences)
    floor = sum(len(a) == 3 for a in answers) if task.grid else max(Counter(answers).values())
    expected = [
        (logits.argmax(-1) == targets).double().mean().item(),
        torch.nn.functional.cross_entropy(logits, targets).item(),
        np.mean(places),
        *(count / 200 for count in (kinds["early"], kinds["late"], kinds["symbol"], floor)),
    ]
    found = error_measures(task, sequences, *choices_and_losses(half_trained, sequences))
    assert kinds and found == pytest.approx(expected, abs=1e-5)


def test_each_kind_of_first_error_by_hand():
    sequences = Sequences.of(draw_test_examples(task := GROUP[0].task, 3, 8), 0)
    choices = sequences.tokens[sequences.scored].reshape(8, 4)
    choices[0, 1] = EOS  # too soon
    choices[1:3, 3] = choices[1:3, 0]  # no stop
    choices[3:6, 0], choices[3, 2] = 0, EOS  # a wrong symbol, whatever follows
    found = error_measures(task, sequences, choices.flatten(), np.full(32, 0.5))
    assert found == pytest.approx([25 / 32, 0.5, (2 + 8 + 3) / 6, 1 / 8, 2 / 8, 3 / 8, 1 / 8])


def test_one_pass_equals_transformers_generate(half_trained):
    sequences = Sequences.of(draw_test_examples(GROUP[2].task, 4, 200), 2)
    twin = usual.transformers_twin(half_trained)
    right = usual.exact_matches(twin, *usual.padded(sequences, CPU))
    assert 0 < right.sum() < 200
    assert exact_matches(half_trained, sequences).tolist() == right.tolist()


@pytest.mark.parametrize("member", GROUP)
def test_a_test_set_reads_back_as_drawn(tmp_path, member):
    write_test_set(TestSet(task=member.task, longest=7, examples=5), tmp_path / "set.npz")
    for length in (2, 7):
        read = read_test_examples(tmp_path / "set.npz", length)
        np.testing.assert_equal(vars(read), vars(draw_test_examples(member.task, length, 5)))


def test_ablation_map_equals_forward_hooks(half_trained, device, monkeypatch):
    monkeypatch.setattr(circuits, "precision", lambda *_: torch.float32)
    sequences = Sequences.of(draw_test_examples(GROUP[0].task, 5, 100), 0)
    twin, (tokens, labels) = usual.transformers_twin(half_trained), usual.padded(sequences, CPU)

    def accuracy():
        chosen = twin(tokens[:, :-1]).logits.argmax(-1)
        return ((chosen == labels[:, 1:]) | (labels[:, 1:] < 0)).all(1).double().mean().item()

    expected = np.zeros((2, 2))
    for layer, head in np.ndindex(2, 2):

        def ablate(_, inputs, channels=slice(32 * head, 32 * head + 32)):
            inputs[0][..., channels] = inputs[0][..., channels].mean(0)

        output = twin.model.layers[layer].self_attn.o_proj
        with torch.no_grad():
            intact = accuracy()
            with output.register_forward_pre_hook(ablate):
                expected[layer, head] = intact - accuracy()
    assert expected.max() > 0.3
    found = circuits.ablation_map(copy.deepcopy(half_trained).to(device), sequences)
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize(("layer", "head"), [(0, 1), (1, 0)])
def test_ablation_finds_the_only_head_that_is_wired_in(layer, head):
    """All other heads are cut off from the residual stream, and stay so in training."""
    model, members = tiny_llama(layers=2, heads=2), group(copy=1)
    wired = torch.zeros(2, 2, 32)
    wired[layer, head] = 1
    for _ in plain_loop(model, members, Optimizer(rate=0.005), 64, [1] * 150):
        for block, mask in zip(model.blocks, wired.flatten(1), strict=True):
            block.output.weight.data *= mask
    drops = circuits.ablation_map(
        model, Sequences.of(draw_test_examples(members[0].task, 1, 99), 0)
    )
    assert drops[layer, head] > 0.8 and np.count_nonzero(drops) == 1


def test_attention_patterns_and_their_difference_equal_transformers(half_trained):
    twin, ours, theirs = usual.transformers_twin(half_trained, "eager"), [], []
    for sequences in circuits.aligned_examples(group(reverse_add=3, reverse_subtract=6), 4):
        ours.append(circuits.attention_patterns(half_trained, sequences))
        outputs = [twin(row[None, :-1], output_attentions=True) for row, _ in rows_of(sequences)]
        theirs.append(np.stack([torch.cat(out.attentions).detach() for out in outputs]))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    expected = np.abs(theirs[0] - theirs[1]).sum((3, 4)).mean(0)
    np.testing.assert_allclose(circuits.attention_difference(*ours), expected, rtol=1e-4)


@pytest.mark.parametrize(
    "tasks", [("reverse_add", "reverse_subtract"), ("copy", "mqar"), ("dfs_trace", "shortest_path")]
)
def test_aligned_examples_share_their_operands(tasks):
    one, other = circuits.aligned_examples(group(**dict.fromkeys(tasks, 6)), 8)
    for left, right in zip(one.tokens, other.tokens, strict=True):
        left, right = (re.search(r"<tag\d>(.*?)<", decode(row))[1] for row in (left, right))
        assert left == right.replace("-", "+")
