"""Exact match in one forward pass, and the greedy decoder that it is equal to.

Greedy decoding yields the answer exactly when, given the right prefix, the arg max at every
answer position is right. So scoring needs no decoding.
"""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from lengthgen.model.llama import Llama
from lengthgen.model.packing import Sequences
from lengthgen.model.precision import autocast, precision
from lengthgen.tasks.examples import Examples
from lengthgen.tasks.vocabulary import EOS, HOLE, Tokens
from lengthgen.training.devices import token_budget

OVERRUN = 4  # tokens that a decoded answer may run past the longest right one


def exact_matches(model: Llama, sequences: Sequences) -> NDArray[np.bool_]:
    """Whether each example is answered exactly."""
    return all_right(predictions(model, sequences), sequences)


def all_right(predicted: Tokens, sequences: Sequences) -> NDArray[np.bool_]:
    wrong = np.zeros_like(sequences.scored)
    wrong[sequences.scored] = predicted != sequences.tokens[sequences.scored]
    return ~wrong.any(axis=1)  # type: ignore[return-value, unused-ignore]


def predictions(model: Llama, sequences: Sequences) -> Tokens:
    """The model's choice for every scored token, given the tokens before it."""
    return choices_and_losses(model, sequences)[0]


@torch.inference_mode()
def choices_and_losses(model: Llama, sequences: Sequences) -> tuple[Tokens, NDArray[np.float32]]:
    device, choices, losses = model.embedding.device, [], []
    with autocast(device, precision(device, model.shape.width)):
        for chunk in sequences.chunks(token_budget(model)):
            logits = model(batch := chunk.pack().to(device))
            choices.append(choose(model, logits))
            losses.append(F.cross_entropy(logits, model.symbols[batch.targets], reduction="none"))
    return torch.cat(choices).cpu().numpy(), torch.cat(losses).cpu().numpy()


def choose(model: Llama, logits: Tensor) -> Tensor:
    """The arg max as one of our tokens, or HOLE where a pretrained model picks another word."""
    ours = torch.full((len(model.embedding),), HOLE, dtype=torch.int16, device=logits.device)
    ours[model.symbols] = torch.arange(len(model.symbols), dtype=ours.dtype, device=ours.device)
    return ours[logits.argmax(-1)]


def greedy_answers(model: Llama, examples: Examples, place_in_group: int) -> Tokens:
    """Decode token by token, feeding the model its own choices. Rows end in EOS or run over.

    Where a task gives part of the answer, as `mqar` gives its queries, that part is filled in.
    """
    right = Sequences.of(examples, place_in_group)
    start, given = right.tokens.shape[1] - examples.answer.shape[1] - 1, examples.scored is not None
    tokens, wanted = right.tokens.copy(), right.scored
    if not given:
        tokens = np.pad(tokens[:, :start], ((0, 0), (0, examples.answer.shape[1] + 1 + OVERRUN)))
        wanted = np.ones_like(tokens, bool)
    running = np.ones(len(tokens), bool)
    for column in range(start, tokens.shape[1]):
        if len(rows := np.flatnonzero(running & wanted[:, column])):
            prefix = tokens[rows, : column + 1]
            prefix[:, -1] = EOS  # holds the place of the token to choose, and is never read
            last = np.broadcast_to(np.arange(column + 1) == column, prefix.shape)
            tokens[rows, column] = chosen = predictions(model, Sequences(prefix, last))
            running[rows] = given | ~np.isin(chosen, (EOS, HOLE))
    return tokens[:, start:]


def greedy_matches(model: Llama, examples: Examples, place_in_group: int) -> NDArray[np.bool_]:
    """`exact_matches` the slow way, to check it by."""
    decoded = greedy_answers(model, examples, place_in_group)
    pairs = zip(decoded, examples.answer, strict=True)
    return np.array(
        [[*ours[ours != HOLE]] == [*right[right != HOLE], EOS] for ours, right in pairs]
    )
