"""Between our Llama and the config and weight names of Transformers' `LlamaForCausalLM`."""

from typing import Any

import torch
from torch import Tensor

from lengthgen.config.settings import POSITIONS, Architecture
from lengthgen.errors import LengthgenError
from lengthgen.model.llama import Llama

CONFIG_NAMES = {
    "width": "hidden_size",
    "layers": "num_hidden_layers",
    "heads": "num_attention_heads",
    "key_heads": "num_key_value_heads",
    "mlp_width": "intermediate_size",
    "norm_eps": "rms_norm_eps",
    "init_std": "initializer_range",
    "tied": "tie_word_embeddings",
}
# Each of a block's weights is these of theirs, stacked.
BLOCK_NAMES = {
    "attention_norm": ["input_layernorm"],
    "query": ["self_attn.q_proj"],
    "key_value": ["self_attn.k_proj", "self_attn.v_proj"],
    "output": ["self_attn.o_proj"],
    "mlp_norm": ["post_attention_layernorm"],
    "gate_up": ["mlp.gate_proj", "mlp.up_proj"],
    "down": ["mlp.down_proj"],
}


def architecture_from(config: dict[str, Any]) -> Architecture:
    """Read a `config.json`, and refuse what our model would compute differently."""
    rope = (config.get("rope_parameters") or {}) | (config.get("rope_scaling") or {})
    plain = {
        "model_type": "llama",
        "hidden_act": "silu",
        "attention_bias": False,
        "mlp_bias": False,
        "rope_type": "default",
        "type": "default",
        "partial_rotary_factor": 1,
        "quantization_config": None,
        "sliding_window": None,
        "head_dim": config.get("hidden_size", 0) // (config.get("num_attention_heads") or 1),
    }
    for name, allowed in plain.items():
        if (found := (config | rope).get(name)) not in (None, allowed):
            raise LengthgenError(f"not a plain Llama: {name} is {found!r}; allowed: {allowed!r}")
    fields = {ours: config[theirs] for ours, theirs in CONFIG_NAMES.items() if theirs in config}
    return Architecture(**fields, rope_base=(config | rope).get("rope_theta", 1e4))


def config_of(model: Llama) -> dict[str, Any]:
    """The `config.json` of the same model."""
    if model.shape.positions != "rope":
        name = POSITIONS[model.shape.positions]
        raise LengthgenError(f"Transformers' Llama always applies RoPE, so it has no {name} form")
    return {theirs: getattr(model.shape, ours) for ours, theirs in CONFIG_NAMES.items()} | {
        "model_type": "llama",
        "architectures": ["LlamaForCausalLM"],
        "vocab_size": len(model.embedding),
        "rope_theta": model.shape.rope_base,
    }


def expected_shapes(shape: Architecture, vocabulary: int) -> dict[str, list[int]]:
    """Of their weights, by name."""
    with torch.device("meta"):
        model = Llama(shape, torch.arange(1), vocabulary)
    return {name: list(weight.shape) for name, weight in _theirs(model).items()}


def weights_from(theirs: dict[str, Tensor], shape: Architecture) -> dict[str, Tensor]:
    return {
        ours: torch.cat([_reorder(name, theirs[name], 2, shape.head_size // 2) for name in names])
        for ours, names in _names(shape).items()
    }


def weights_of(model: Llama) -> dict[str, Tensor]:
    if extra := model.state_dict().keys() - {"symbols", *_names(model.shape)}:
        raise LengthgenError(f"Transformers' Llama has no place for {min(extra)}")
    return {
        name: _reorder(name, part, model.shape.head_size // 2, 2).clone()
        for name, part in _theirs(model).items()
    }


def _theirs(model: Llama) -> dict[str, Tensor]:
    state = model.state_dict()
    return {
        name: part
        for ours, names in _names(model.shape).items()
        for name, part in zip(names, state[ours].chunk(len(names)), strict=True)
    }


def _names(shape: Architecture) -> dict[str, list[str]]:
    names = {"embedding": ["model.embed_tokens.weight"], "norm.weight": ["model.norm.weight"]}
    if not shape.tied:
        names["head"] = ["lm_head.weight"]
    for layer in range(shape.layers):
        for ours, theirs in BLOCK_NAMES.items():
            stacked = [f"model.layers.{layer}.{name}.weight" for name in theirs]
            names[f"blocks.{layer}.{ours}.weight"] = stacked
    return names


def _reorder(name: str, weight: Tensor, outer: int, inner: int) -> Tensor:
    """Their RoPE pairs a head's two halves, and ours neighbouring channels."""
    if not name.endswith(("q_proj.weight", "k_proj.weight")):
        return weight
    return weight.unflatten(0, (-1, outer, inner)).transpose(1, 2).flatten(0, 2)
