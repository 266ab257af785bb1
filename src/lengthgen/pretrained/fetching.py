"""Find a checkpoint, download it if need be, and refuse it if we can't read it exactly."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from lengthgen.config.settings import TINY_CHECKPOINT, Architecture, Pretrained
from lengthgen.errors import LengthgenError
from lengthgen.pretrained.convert import architecture_from, expected_shapes
from lengthgen.pretrained.tiny import tiny_checkpoint
from lengthgen.store.pins import pin, pinned_commit

FILES = ["config.json", "tokenizer.json", "model*.safetensors", "model*.index.json"]  # no pickle


class Checkpoint:
    """A folder in the Hugging Face layout, checked against its own config."""

    def __init__(self, source: Pretrained) -> None:
        self.name, self.folder = source.name, fetch(source)
        for name in FILES[:2]:
            if not (self.folder / name).exists():
                raise self._refused(f"has no {name}")
        try:
            self.config: dict[str, Any] = json.loads((self.folder / "config.json").read_bytes())
            self.vocabulary = int(self.config["vocab_size"])
            self.shape: Architecture = architecture_from(self.config)
        except ValidationError as error:
            first = error.errors()[0]
            raise self._refused(
                f"config.json: {' '.join(map(str, first['loc']))} {first['msg']}"
            ) from None
        except (ValueError, KeyError, TypeError, LengthgenError) as error:
            raise self._refused(f"config.json can't be used: {error}") from None
        try:
            self.tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        except Exception as error:  # the library raises nothing narrower
            raise self._refused(f"tokenizer.json can't be read: {error}") from None
        if max(self.tokenizer.get_vocab().values()) >= self.vocabulary:
            raise self._refused("has more tokens in tokenizer.json than config.json's vocab_size")
        self.shards = [] if source.untrained else self._checked_shards()

    def _checked_shards(self) -> list[Path]:
        """As Transformers chooses: the single file, or else those that the index lists."""
        single, index = (
            self.folder / "model.safetensors",
            self.folder / "model.safetensors.index.json",
        )
        if not (single.exists() or index.exists()):
            raise self._refused(
                "has no model.safetensors; we never unpickle .bin weights, so convert them first"
            )
        found: dict[str, list[int]] = {}
        try:
            listed = (
                [single.name]
                if single.exists()
                else json.loads(index.read_bytes())["weight_map"].values()
            )
            shards = [self.folder / name for name in sorted(set(listed))]
            for path in shards:
                with safe_open(path, "pt") as file:
                    for name in file.keys():  # noqa: SIM118 (it is no mapping)
                        found[name] = file.get_slice(name).get_shape()
                        if not file.get_slice(name).get_dtype().endswith(("F16", "F32", "F64")):
                            raise self._refused(f"has quantized weights: {name}")
                    self._check_tied(file)
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise self._refused(f"has incomplete weights: {error}") from None
        expected = expected_shapes(self.shape, self.vocabulary)
        for name in sorted(expected.keys() | found.keys()):
            if name not in found:
                raise self._refused(f"has incomplete weights: {name} is missing")
            spare = name.endswith("rotary_emb.inv_freq") or name == "lm_head.weight"
            if found[name] != expected.get(name, found[name] if spare else None):
                described = expected.get(name, "no such weight")
                raise self._refused(
                    f"has {name} as {found[name]}, and config.json gives {described}"
                )
        return shards

    def _check_tied(self, file: Any) -> None:
        head, table, held = "lm_head.weight", "model.embed_tokens.weight", file.keys()
        if not self.shape.tied or head not in held:
            return
        if table not in held or not file.get_tensor(head).equal(file.get_tensor(table)):
            raise self._refused("has an output head of its own, and config.json says it is tied")

    def _refused(self, problem: str) -> LengthgenError:
        return LengthgenError(f"{self.name} {problem}")


def fetch(source: Pretrained) -> Path:
    """The checkpoint's folder. A Hub model comes at the study's one commit of it."""
    if source.name == TINY_CHECKPOINT:
        return tiny_checkpoint()
    if Path(source.name).is_dir():
        return Path(source.name)
    if not (commit := pinned_commit(source)):
        commit = pin(source, _download(source, source.revision).name)
    return _download(source, commit)


def _download(source: Pretrained, revision: str) -> Path:
    try:
        return Path(snapshot_download(source.name, revision=revision, allow_patterns=FILES))
    except GatedRepoError:
        cause = "it is gated: accept its terms on the Hub, and run `hf auth login`"
    except RevisionNotFoundError:
        cause = "the Hub has no such revision"
    except (RepositoryNotFoundError, ValueError):
        cause = "there is no such folder, and no such public model on the Hub"
    except Exception as error:  # the Hub's client raises many unrelated kinds
        cause = f"there is no such folder, and the Hub gave {type(error).__name__}"
    raise LengthgenError(
        f"can't fetch {source.name} at revision {revision}: {cause}. "
        "Name a folder that holds it, or leave it out with `--config pretrained=false`"
    )
