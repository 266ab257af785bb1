"""Write a model as a folder that `AutoModelForCausalLM` and `AutoTokenizer` load."""

import json
from pathlib import Path

from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from lengthgen.model.llama import Llama
from lengthgen.pretrained.convert import config_of, weights_of
from lengthgen.tasks.vocabulary import BOS, EOS, FIRST_NODE, HOLE, symbol


def save_pretrained(model: Llama, folder: Path) -> None:
    """The tokenizer reads our symbols, one token each, as `lengthgen sample` writes them."""
    rows = model.symbols.tolist()
    special = {"bos_token": BOS, "eos_token": EOS, "pad_token": HOLE}
    config = config_of(model) | {f"{name}_id": rows[token] for name, token in special.items()}
    tokenizer = Tokenizer(models.WordLevel({symbol(token): row for token, row in enumerate(rows)}))
    one_symbol = Regex(
        r"<(bos|eos|tag\d)>|\[\d+\]|." if len(rows) > FIRST_NODE else r"<(bos|eos|tag\d)>|."
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Split(one_symbol, "isolated")
    tokenizer.decoder = decoders.Fuse()
    tokenizer_config = {name: symbol(token) for name, token in special.items()} | {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
    }

    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights_of(model), folder / "model.safetensors", {"format": "pt"})
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps(config, indent=1))
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config, indent=1))
