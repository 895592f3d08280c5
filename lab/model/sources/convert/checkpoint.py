"""A model as transformers saves it."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 - teaches NumPy bfloat16, which safetensors then reads
import numpy as np
from safetensors import SafetensorError, safe_open

from lab.errors import ModelError
from lab.model.sources.convert import NotConvertible
from lab.model.sources.convert.architectures import Tensor, Unsupported, Weight, layout_of
from lab.model.sources.convert.vocabulary import read_tokens

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja", _INDEX)


def description_files(names: Collection[str], where: str) -> list[str]:
    """The small files that say what a checkpoint is."""
    if "config.json" not in names:
        raise ModelError(f"{where} holds no model: it has no GGUF file and no config.json.")
    if _WEIGHTS not in names and _INDEX not in names:
        raise _refusal(where, f"it has no {_WEIGHTS}")
    return [name for name in _DESCRIPTIONS if name in names]


def _refusal(title: str, reason: object) -> NotConvertible:
    return NotConvertible(
        f"Can't convert {title}: {reason}. Load its GGUF release instead: search huggingface.co for "
        f'"{Path(title).name} GGUF", then call lab.load("owner/repo:Q4_K_M").'
    )


class Checkpoint:
    """Reading the description needs only the small files, so weights can be fetched after it."""

    def __init__(self, folder: Path, title: str) -> None:
        self.folder = folder
        self.title = title
        with self._reading("config.json"):
            config = self._json("config.json")
            self.layout = layout_of(config)
        with self._reading("tokenizer.json"):
            if not (folder / "tokenizer.json").is_file():
                raise Unsupported("it has no tokenizer.json")
            self.tokens = read_tokens(self._json("tokenizer.json"), config["vocab_size"])
        self.weight_files = [_WEIGHTS]
        if (folder / _INDEX).is_file():
            with self._reading(_INDEX):
                self.weight_files = sorted(
                    {Path(name).name for name in self._json(_INDEX)["weight_map"].values()}
                )

    def weights(self) -> Iterator[tuple[Tensor, Weight]]:
        """The layout's tensors in order, one in memory at a time."""
        stored = self._stored_names()
        for tensor in self.layout.tensors:
            file, key = stored[tensor.source]
            with self._reading(file), safe_open(self.folder / file, "np") as opened:
                weight = tensor.arrange(opened.get_tensor(key).astype(np.float32))
                if weight.shape != tensor.shape:
                    raise ValueError(
                        f"{key} has shape {weight.shape}, but config.json implies {tensor.shape}"
                    )
            yield tensor, weight

    def _stored_names(self) -> dict[str, tuple[str, str]]:
        stored = {}
        for file in self.weight_files:
            with self._reading(file), safe_open(self.folder / file, "np") as opened:
                for key in opened.keys():  # noqa: SIM118 - it is no dict
                    stored[key.removeprefix("model.").removeprefix("transformer.")] = file, key
        wanted = {tensor.source for tensor in self.layout.tensors}
        if missing := sorted(wanted - stored.keys()):
            raise _refusal(self.title, f"it lacks the tensor {missing[0]}")
        if extra := sorted(
            name for name in stored.keys() - wanted if not self.layout.ignored.fullmatch(name)
        ):
            raise _refusal(self.title, f"it has a tensor that the lab doesn't know, {extra[0]}")
        return stored

    def _json(self, name: str) -> Any:
        return json.loads((self.folder / name).read_bytes())

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except Unsupported as reason:
            raise _refusal(self.title, reason) from None
        except (OSError, SafetensorError, ValueError, TypeError, KeyError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ModelError(
                f"Can't read {self.folder / name} ({cause}). "
                "It is missing, cut off or damaged; download it again."
            ) from error
