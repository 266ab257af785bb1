"""Turn a checkpoint into our Llama, with one token for each of our symbols."""

import torch
from safetensors.torch import load_file

from lengthgen.config.settings import Pretrained
from lengthgen.model.llama import Llama
from lengthgen.pretrained.convert import weights_from
from lengthgen.pretrained.fetching import Checkpoint
from lengthgen.store.ledger import check_unchanged
from lengthgen.tasks.vocabulary import BOS, CHARACTERS, EOS


def load_pretrained(source: Pretrained, symbol_count: int, seed: int) -> Llama:
    """Symbols that the tokenizer lacks, such as tags and maze nodes, become new tokens."""
    checkpoint = Checkpoint(source)
    shape, known, size = checkpoint.shape, _known_symbols(checkpoint), checkpoint.vocabulary
    new = [symbol for symbol in range(symbol_count) if symbol not in known]
    rows = known | {symbol: size + index for index, symbol in enumerate(new)}
    symbols = torch.tensor([rows[symbol] for symbol in range(symbol_count)])
    model = Llama(shape, symbols, size + len(new))
    if source.untrained:
        model.initialise(seed)
    else:
        theirs = {name: w for path in checkpoint.shards for name, w in load_file(path).items()}
        weights, generator = weights_from(theirs, shape), torch.Generator().manual_seed(seed)
        for name in ("embedding", "head")[: 1 if shape.tied else 2]:
            spread, mean = torch.std_mean(old := weights[name].float(), dim=0)
            noise = torch.randn(len(new), shape.width, generator=generator)
            weights[name] = torch.cat([old, mean + spread * noise])
        # Weights that an edit to the model has added stay as they were built.
        model.load_state_dict(model.state_dict() | weights)
    check_unchanged(checkpoint.folder.resolve().iterdir())
    return model


def _known_symbols(checkpoint: Checkpoint) -> dict[int, int]:
    """Symbols are looked up one by one, since a tokenizer would merge digits or letters."""
    known = {}
    for symbol in CHARACTERS:
        if (row := checkpoint.tokenizer.token_to_id(chr(symbol))) is not None:
            known[symbol] = row
    # EOS goes first: where the two are one token, BOS is left to become a new one.
    for symbol, name in ((EOS, "eos_token_id"), (BOS, "bos_token_id")):
        row = checkpoint.config.get(name)
        if (
            isinstance(row, int)
            and row in range(checkpoint.vocabulary)
            and row not in known.values()
        ):
            known[symbol] = row
    return known
