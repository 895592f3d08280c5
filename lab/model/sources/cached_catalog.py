"""The models on this machine, as a menu offers them."""

import os
from typing import Any

from lab.errors import ModelError, ParameterError
from lab.model import loading
from lab.model.catalog import Listing
from lab.model.protocol import LanguageModel
from lab.model.sources import cached, ollama


class CachedModels:
    """Each is loaded with the options that the first model had."""

    def __init__(self, first: LanguageModel) -> None:
        self._options: dict[str, Any] = getattr(first, "load_options", {})
        self._entries: dict[str, cached.CachedModel] = {}
        self.scan()

    def scan(self) -> None:
        self._entries = {f"{entry.source} {entry.dtype}": entry for entry in cached.scan().models}

    def listed(self) -> dict[str, Listing]:
        return {
            key: Listing(entry.name, cached.file_size(entry.bytes), entry.place)
            for key, entry in self._entries.items()
        }

    def key_of(self, model: LanguageModel) -> str | None:
        return next((key for key, entry in self._entries.items() if _is(entry, model)), None)

    def offers(self, key: str) -> bool:
        return key in self._entries

    def load(self, key: str, notes: list[str]) -> LanguageModel:
        entry = self._entries[key]
        if not os.path.isfile(entry.path):  # noqa: PTH113 - and `load` would download it again
            self.scan()
            raise ModelError(f"Its file, {entry.path}, is gone.")
        try:
            return loading.load(entry.source, dtype=entry.dtype, **self._options)
        except ParameterError:
            if not (context := self._options.get("context")):
                raise
        model = loading.load(entry.source, dtype=entry.dtype, **self._options | {"context": None})
        notes.append(f"{model.name} can't take a context of {context:,} tokens, and has {model.context:,}.")
        return model


def _is(entry: cached.CachedModel, model: Any) -> bool:
    """Two of Ollama's models can share a file, and differ in their parameters."""
    if ollama.is_named(entry.source) and entry.name != model.name:
        return False
    return entry.path == getattr(model, "path", None)
