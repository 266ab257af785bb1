"""The usual recipe: `LlamaForCausalLM` with SDPA, padded batches, fused AdamW, and `generate`.

It is given every advantage that a careful user would: batches are ready on the device, training
pads on the right and so needs no mask, and it may be compiled.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import LlamaConfig, LlamaForCausalLM

from lengthgen.config.settings import Optimizer
from lengthgen.model.llama import Llama
from lengthgen.model.packing import Sequences
from lengthgen.model.precision import autocast, precision
from lengthgen.pretrained.convert import config_of, weights_of
from lengthgen.tasks.vocabulary import HOLE

IGNORED = -100


def transformers_twin(model: Llama, attention: str = "sdpa") -> Any:
    """The same weights in Transformers' Llama."""
    twin: Any = LlamaForCausalLM(LlamaConfig.from_dict(config_of(model)))
    twin.set_attn_implementation(attention)
    twin.load_state_dict(weights_of(model), strict=not model.shape.tied)
    return twin.to(model.embedding.device)


def padded(sequences: Sequences, device: torch.device) -> tuple[Tensor, Tensor]:
    """Tokens and labels, padded to the batch's longest example."""
    holes = sequences.tokens == HOLE
    order = np.argsort(holes, axis=1, kind="stable")[:, : (~holes).sum(axis=1).max()]
    tokens = np.take_along_axis(sequences.tokens, order, axis=1).astype(np.int64)
    labels = np.where(np.take_along_axis(sequences.scored, order, axis=1), tokens, IGNORED)
    return torch.from_numpy(tokens).to(device), torch.from_numpy(labels).to(device)


def adamw(weights: list[Tensor], settings: Optimizer) -> torch.optim.Optimizer:
    gains, matrices = ([w for w in weights if w.ndim == rank] for rank in (1, 2))
    groups: Any = [{"params": gains, "weight_decay": 0}, {"params": matrices}]
    return torch.optim.AdamW(
        groups, settings.rate, settings.betas, settings.eps, settings.weight_decay, fused=True
    )


def training_step(
    twin: Any, settings: Optimizer, compiled: bool, optimizers: Sequence[Any] = ()
) -> Callable[..., None]:
    """By default AdamW trains every weight."""
    optimizers = optimizers or [adamw(list(twin.parameters()), settings)]

    def loss_of(tokens: Tensor, labels: Tensor) -> Tensor:
        return twin(input_ids=tokens, labels=labels, use_cache=False).loss

    forward = torch.compile(loss_of) if compiled else loss_of

    def step(tokens: Tensor, labels: Tensor) -> None:
        with autocast(twin.device, precision(twin.device, twin.config.hidden_size)):
            loss = forward(tokens, labels)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), settings.clip)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()

    return step


@torch.inference_mode()
def exact_matches(twin: Any, tokens: Tensor, labels: Tensor) -> Tensor:
    """Greedy decoding with the cache, for as long as the longest right answer and no longer."""
    start = int((labels[0] != IGNORED).nonzero()[0])  # prompts of one length are equally long
    prompts, answers = tokens[:, :start], labels[:, start:]
    with autocast(twin.device, precision(twin.device, twin.config.hidden_size)):
        decoded = twin.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            do_sample=False,
            max_new_tokens=answers.shape[1],
            eos_token_id=None,  # an untrained model's early EOS would shorten the work
            pad_token_id=HOLE,
        )
    return ((decoded[:, start:] == answers) | (answers == IGNORED)).all(dim=1).cpu()
