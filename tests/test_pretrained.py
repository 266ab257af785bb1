"""Checkpoints in the Hugging Face layout, read and written, against Transformers."""

import json

import pytest
import torch
from helpers import edit, group, rows_of, tiny_llama
from huggingface_hub.errors import GatedRepoError
from torch.testing import assert_close
from transformers import AutoModelForCausalLM, AutoTokenizer

from lengthgen.analysis.tables import collect
from lengthgen.cli import main
from lengthgen.config.settings import Pretrained
from lengthgen.errors import LengthgenError
from lengthgen.model.packing import Batch
from lengthgen.pretrained import fetching
from lengthgen.pretrained.fetching import Checkpoint
from lengthgen.pretrained.loading import load_pretrained
from lengthgen.pretrained.saving import save_pretrained
from lengthgen.store.files import read_record
from lengthgen.study import load_study
from lengthgen.tasks.vocabulary import FIRST_NODE, TAGS, decode, encode
from lengthgen.training.batches import batches

SMOL = "HuggingFaceTB/SmolLM2-135M"


def every_position(tokens):
    index = torch.arange(len(tokens))
    return Batch(tokens, index, index, tokens)


@pytest.mark.download
def test_the_real_smollm2_has_transformers_logits():
    model = load_pretrained(Pretrained(name=SMOL), FIRST_NODE + 64, seed=0)
    theirs = AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    text = "5874+693=18150;fVoBaR"
    tokens = torch.from_numpy(encode(text)).long()
    rows = model.symbols[tokens]
    assert AutoTokenizer.from_pretrained(SMOL).convert_ids_to_tokens(rows) == list(text)
    with torch.no_grad():
        expected = theirs(rows[None]).logits[0]
        assert_close(model(every_position(tokens))[:, :49152], expected, atol=1e-3, rtol=1e-4)
    assert len(set(model.symbols.tolist())) == FIRST_NODE + 64
    assert (model.symbols[FIRST_NODE:] >= 49152).all() and model.symbols[TAGS[0]] >= 49152


@pytest.mark.parametrize("changes", [{}, {"key_heads": 2, "tied": True}])
def test_an_exported_folder_gives_the_same_tokens_and_logits(tmp_path, changes):
    model = tiny_llama(**changes)
    save_pretrained(model, tmp_path)
    theirs = AutoModelForCausalLM.from_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    for tokens, _ in rows_of(next(batches(group(cot_multiply=4, mqar=5, dfs_trace=9), 9, 0))):
        text = decode(tokens.numpy())
        encoded = tokenizer(text, return_tensors="pt")
        assert encoded.input_ids[0].tolist() == tokens.tolist()
        assert tokenizer.decode(tokens) == text
        assert_close(
            theirs(**encoded).logits[0], model(every_position(tokens)), atol=3e-5, rtol=1e-4
        )


def test_a_folder_that_transformers_saved_in_shards_loads(tmp_path):
    model, tokens = tiny_llama(), torch.from_numpy(encode("12+34=")).long()
    save_pretrained(model, tmp_path / "whole")
    AutoModelForCausalLM.from_pretrained(tmp_path / "whole").save_pretrained(
        tmp_path, max_shard_size="200KB"
    )
    AutoTokenizer.from_pretrained(tmp_path / "whole").save_pretrained(tmp_path)
    assert len(list(tmp_path.glob("model-*.safetensors"))) > 1
    batch = every_position(tokens)
    assert_close(
        load_pretrained(Pretrained(name=str(tmp_path)), 144, 0)(batch)[:, :144], model(batch)
    )
    untrained = load_pretrained(Pretrained(name=str(tmp_path), untrained=True), 144, 1)
    assert untrained.shape.model_dump() | {"key_heads": None} == model.shape.model_dump()
    assert not torch.allclose(untrained(batch)[:, :144], model(batch), atol=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "gpt2"}, "model_type is 'gpt2'"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "rope_type is 'llama3'"),
        ({"attention_bias": True}, "attention_bias"),
        ({"num_hidden_layers": 4}, "incomplete weights"),
        ({"num_hidden_layers": 2}, "model.layers.2.* no such weight"),
        ({"intermediate_size": 48}, r"as \[64, 96\], and config.json gives \[64, 48\]"),
        ({"tie_word_embeddings": True}, "output head of its own"),
        ({"head_dim": 32}, "head_dim is 32"),
        ({"vocab_size": 100}, "more tokens in tokenizer.json"),
    ],
)
def test_what_we_would_compute_differently_is_refused(tmp_path, change, message):
    save_pretrained(tiny_llama(), tmp_path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(LengthgenError, match=message):
        load_pretrained(Pretrained(name=str(tmp_path)), 128, 0)


def test_a_model_that_cannot_be_fetched_is_named(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(LengthgenError, match="can't fetch nobody/nothing at revision step-1"):
        load_pretrained(Pretrained(name="nobody/nothing", revision="step-1"), 128, 0)


def test_a_folder_that_we_cannot_use_is_named_as_such(tmp_path):
    with pytest.raises(LengthgenError, match="there is no such folder"):
        Checkpoint(Pretrained(name=str(tmp_path / "mistyped")))
    save_pretrained(tiny_llama(), tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(LengthgenError, match=r"never unpickle \.bin"):
        Checkpoint(Pretrained(name=str(tmp_path)))


def test_a_gated_model_is_named_as_such(study_folder, monkeypatch):
    def gated(*_, **__):
        raise GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr(fetching, "snapshot_download", gated)
    with pytest.raises(LengthgenError, match="it is gated"):
        Checkpoint(Pretrained(name="maker/model"))


def test_a_study_keeps_one_commit_of_a_branch_that_moves(study_folder, monkeypatch):
    branch = {"main": "aaa"}
    for commit, layers in (("aaa", 1), ("bbb", 2)):
        save_pretrained(tiny_llama(layers=layers), study_folder / "hub" / commit)
    monkeypatch.setattr(
        fetching,
        "snapshot_download",
        lambda _, revision, **__: f"hub/{branch.get(revision, revision)}",
    )
    edit("config/scales.yaml", "model: {name: stand-in}", "model: {name: maker/model-1M}")
    for seed in (43, 44):
        assert main(["train", "15_alone", "--seed", str(seed)]) == 0
        record = read_record(load_study().trial("15_alone", seed).folder / "run.json")
        assert (record["hub_commit"], record["shape"]["layers"]) == ("aaa", 1)
        branch["main"] = "bbb"

    (study_folder / "models.lock").unlink()
    assert main(["train", "15_alone", "--seed", "45"]) == 0
    with pytest.raises(LengthgenError, match="started from commit bbb"):
        collect([load_study().trial("15_alone", seed) for seed in (43, 45)], ())
