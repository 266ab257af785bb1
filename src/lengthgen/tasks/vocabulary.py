"""Token ids. A printable ASCII character is its own code, and maze nodes follow from 128."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int16]

HOLE = 0  # no token here: lets a ragged batch sit in one matrix, and never reaches a model
BOS = 1
EOS = 2
TAGS = range(3, 11)  # a task's tag is its place in its group
CHARACTERS = range(32, 127)
FIRST_NODE = 128


def encode(text: str) -> Tokens:
    """One token a character."""
    return np.frombuffer(text.encode("ascii"), np.uint8).astype(np.int16)


@cache
def symbol(token: int) -> str:
    """How a token is written: `7`, `[12]` for a maze node, `<eos>` for a special token."""
    if token in CHARACTERS:
        return chr(token)
    if token >= FIRST_NODE:
        return f"[{token - FIRST_NODE}]"
    if token in TAGS:
        return f"<tag{TAGS.index(token)}>"
    return {BOS: "<bos>", EOS: "<eos>"}.get(token, f"<unused{token}>")


def decode(tokens: Tokens) -> str:
    """The text of a row of tokens, without its holes."""
    return "".join(map(symbol, tokens[tokens != HOLE].tolist()))
