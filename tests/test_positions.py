"""Each position encoding, against Transformers' Llama with another model's statement of it."""

import re
import sys

import pytest
import torch
from helpers import ROOT, edit, group, own_code, rows_of, run, tiny_llama
from torch.testing import assert_close
from transformers import GPTNeoXConfig
from transformers.models.bloom.modeling_bloom import build_alibi_tensor
from transformers.models.gpt_neox import modeling_gpt_neox as neox
from transformers.models.llama import modeling_llama

from lengthgen.bench.usual import transformers_twin
from lengthgen.config.settings import POSITIONS
from lengthgen.errors import LengthgenError
from lengthgen.model.positions import ENCODINGS
from lengthgen.pretrained.convert import config_of
from lengthgen.training.batches import batches
from lengthgen.training.start import accelerated

GROUP = group(reverse_add=9, mqar=12)
SEQUENCES = next(batches(GROUP, 6, 0))


@pytest.fixture(params=["definition", "with stand-ins"])
def check(request):
    """Compares a model with its weights in Transformers' Llama, called by `inputs(tokens)`."""

    def check(model, inputs):
        plain = tiny_llama(**model.shape.model_dump() | {"positions": "rope"})
        plain.load_state_dict(model.state_dict(), strict=False)
        twin = transformers_twin(plain, "eager")
        expected = [
            twin(**inputs(tokens[None, :-1])).logits[0, scored[1:]]
            for tokens, scored in rows_of(SEQUENCES)
        ]
        model = model if request.param == "definition" else accelerated(model, GROUP)
        assert_close(model(SEQUENCES.pack()), torch.cat(expected), atol=5e-5, rtol=1e-4)

    return check


def unturned(tokens):
    return {"position_ids": torch.zeros_like(tokens), "attention_mask": torch.ones_like(tokens)}


def test_the_config_names_every_encoding():
    assert list(POSITIONS) == list(ENCODINGS)


def test_none_is_rope_with_every_position_zero(check):
    check(tiny_llama(positions="none"), lambda tokens: unturned(tokens) | {"input_ids": tokens})


@pytest.mark.parametrize("heads", [4, 6])
def test_alibi_is_blooms(check, heads):
    def inputs(tokens):
        size = tokens.shape[1]
        bias = build_alibi_tensor(torch.ones_like(tokens), heads, torch.float32)[None]
        mask = bias + torch.full((size, size), -torch.inf).triu(1)
        return unturned(tokens) | {"input_ids": tokens, "attention_mask": mask}

    check(tiny_llama(positions="alibi", heads=heads, width=16 * heads), inputs)


def test_learned_adds_a_row_to_each_embedding(check):
    model = tiny_llama(positions="learned")

    def inputs(tokens):
        embedded = model.embedding[tokens] + model.positions.table[: tokens.shape[1]]
        return unturned(tokens) | {"inputs_embeds": embedded}

    check(model, inputs)


def test_partial_rope_is_gpt_neoxs(check, monkeypatch):
    rope = {"rope_type": "default", "rope_theta": 100.0, "partial_rotary_factor": 0.25}
    config = GPTNeoXConfig(hidden_size=64, num_attention_heads=2, rope_parameters=rope)
    order = torch.arange(32).view(2, 16)  # our first four pairs, as Transformers stores a head
    order = torch.cat([order[:, :4].flatten(), order[:, 4:].flatten()])

    def turn(query, key, *_):
        turns = neox.GPTNeoXRotaryEmbedding(config)(query, torch.arange(query.shape[2])[None])
        return neox.apply_rotary_pos_emb(query[..., order], key[..., order], *turns)

    monkeypatch.setattr(modeling_llama, "apply_rotary_pos_emb", turn)
    model = tiny_llama(positions="partial_rope", rope_share=0.25, rope_base=100, heads=2)
    check(model, lambda tokens: {"input_ids": tokens})


@pytest.mark.parametrize("name", [name for name in POSITIONS if name != "rope"])
def test_export_refuses_what_llama_cannot_express(name):
    with pytest.raises(LengthgenError, match=f"no {POSITIONS[name]} form"):
        config_of(tiny_llama(positions=name))


@pytest.mark.slow
def test_the_manuals_new_encoding_trains_and_costs_no_run(study_folder):
    code, page = own_code(), (ROOT / "docs/editing.md").read_text()
    encoding = re.search(r"```python\n(class Sinusoidal.*?)```", page, re.S)[1]
    positions, settings = (
        "code/src/lengthgen/model/positions.py",
        "code/src/lengthgen/config/settings.py",
    )
    edit(positions, "ENCODINGS = {", encoding + 'ENCODINGS = {\n    "sinusoidal": Sinusoidal,')
    edit(settings, "POSITIONS = {", 'POSITIONS = {\n    "sinusoidal": "sinusoidal positions",')
    key = "from lengthgen.study import load_study; print(load_study().trial('4a').key)"
    run("lengthgen", "certify", **code)
    assert run(sys.executable, "-c", key, **code).stdout == run(sys.executable, "-c", key).stdout
    run("lengthgen", "train", "4a", "--set", "model.positions=sinusoidal", **code)
    edit(positions, "10_000 **", "1_000 **")
    assert "`sinusoidal positions: " in run("lengthgen", "certify", check=False, **code).stdout
