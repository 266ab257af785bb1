"""Find a checkpoint, and turn it into our Llama with one token for each of our symbols."""

import json
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer

from lengthgen.errors import LengthgenError
from lengthgen.model.llama import Llama
from lengthgen.pretrained.convert import architecture_from, weights_from
from lengthgen.pretrained.stand_in import stand_in_folder
from lengthgen.spec.settings import STAND_IN, Pretrained
from lengthgen.tasks.vocabulary import BOS, CHARACTERS, EOS

FILES = ["config.json", "tokenizer.json", "model*.safetensors"]  # never a pickle


def fetch(source: Pretrained) -> Path:
    """The checkpoint's folder, downloaded if need be."""
    if source.name == STAND_IN:
        return stand_in_folder()
    if Path(source.name).is_dir():
        return Path(source.name)
    try:
        return Path(snapshot_download(source.name, revision=source.revision, allow_patterns=FILES))
    except Exception as error:  # the Hub's client raises many unrelated kinds
        raise LengthgenError(
            f"can't fetch {source.name} at revision {source.revision} ({type(error).__name__}); "
            "name a folder that holds it, or leave it out with `--config pretrained=false`"
        ) from error


def load_pretrained(source: Pretrained, symbol_count: int, seed: int) -> Llama:
    """Symbols that the tokenizer lacks, such as tags and maze nodes, become new tokens."""
    folder = fetch(source)
    for pattern in FILES:
        if not any(folder.glob(pattern)):
            raise LengthgenError(f"{source.name} has no {pattern}")
    config = json.loads((folder / "config.json").read_bytes())
    try:
        shape = architecture_from(config)
    except ValidationError as error:
        raise LengthgenError(f"{source.name}: {error.errors()[0]['msg']}") from None
    known, size = _known_symbols(folder, config), config["vocab_size"]
    new = [symbol for symbol in range(symbol_count) if symbol not in known]
    rows = known | {symbol: size + index for index, symbol in enumerate(new)}
    symbols = torch.tensor([rows[symbol] for symbol in range(symbol_count)])
    model = Llama(shape, symbols, size + len(new))
    if source.untrained:
        return model.initialise(seed)

    try:
        shards = [load_file(path) for path in folder.glob(FILES[-1])]
        weights = weights_from({name: w for shard in shards for name, w in shard.items()}, shape)
    except (KeyError, SafetensorError) as error:
        raise LengthgenError(f"{source.name} has incomplete weights: {error}") from None
    generator = torch.Generator().manual_seed(seed)
    for name in ("embedding", "head")[: 1 if shape.tied else 2]:
        spread, mean = torch.std_mean(old := weights[name].float(), dim=0)
        noise = torch.randn(len(new), shape.width, generator=generator)
        weights[name] = torch.cat([old, mean + spread * noise])
    model.load_state_dict(weights | {"symbols": symbols})
    return model


def _known_symbols(folder: Path, config: dict) -> dict[int, int]:
    """Symbols are looked up one by one, since a tokenizer would merge digits or letters."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    known = {}
    for symbol in CHARACTERS:
        if (row := tokenizer.token_to_id(chr(symbol))) is not None:
            known[symbol] = row
    # EOS goes first: where the two are one token, BOS is left to become a new one.
    for symbol, name in ((EOS, "eos_token_id"), (BOS, "bos_token_id")):
        if isinstance(row := config.get(name), int) and row not in known.values():
            known[symbol] = row
    return known
