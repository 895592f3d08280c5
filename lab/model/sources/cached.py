"""The models on this machine that load with no network."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from lab.errors import ModelError
from lab.model.sources import gguf_files, hub_cache, ollama
from lab.model.sources.converted_cache import cache_folder, conversion_of


class CachedModel(NamedTuple):
    name: str
    place: str
    """Whose cache it is in."""
    source: str
    dtype: str | None
    """With `source`, what `lab.load` takes."""
    path: Path
    bytes: int


class Cache(NamedTuple):
    models: list[CachedModel]
    problems: list[str]
    """Why something that is there is not among the models."""


def scan() -> Cache:
    cache = Cache([], ollama.unreadable())
    for model in (*_converted(), *_from_hub(), *_from_ollama(cache.problems)):
        parts = [model.path.with_name(name) for name in gguf_files.parts_of(model.path.name)]
        try:
            cache.models.append(model._replace(bytes=sum(part.stat().st_size for part in parts)))
        except OSError as error:
            cache.problems.append(f"Can't read the file of {model.name}, {model.path}: {error.strerror}.")
    return cache


def file_size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"


def _converted() -> Iterator[CachedModel]:
    with suppress(OSError):
        for path in sorted((cache_folder() / "models").glob("*.gguf")):
            if found := conversion_of(path):
                source, dtype = (str(found.address), found.dtype) if found.address else (str(path), None)
                yield CachedModel(f"{found.title} {found.dtype}", "Converted", source, dtype, path, 0)


def _from_hub() -> Iterator[CachedModel]:
    seen = set()  # a file that two commits share is one link's target
    with suppress(OSError):
        for address in hub_cache.revisions():
            files = hub_cache.files(address)
            for file in gguf_files.models_among(hub_cache.whole_models(files)):
                if (target := files[file].resolve()) in seen:
                    continue
                seen.add(target)
                owner = address.repository.partition("/")[0]
                name, source = f"{owner}/{gguf_files.model_name(file)}", f"{address.repository}:{file}"
                if address.revision:
                    name += f"@{address.revision[:7]}"
                    source = f"hf.co/{address.repository}/blob/{address.revision}/{quote(file)}"
                yield CachedModel(name, "Hugging Face", source, None, files[file], 0)


def _from_ollama(problems: list[str]) -> Iterator[CachedModel]:
    for pulled in ollama.pulled():
        try:
            yield CachedModel(pulled.name, "Ollama", ollama.PREFIX + pulled.name, None, pulled.weights(), 0)
        except ModelError as error:
            problems.append(str(error))
