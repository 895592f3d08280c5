"""From whatever names a model to a GGUF file on disk, downloading and converting only once."""

import os
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from lab.errors import ModelError, ParameterError, shorten
from lab.files import expanded
from lab.model.sources import generation_config, gguf_files, hub_address, hub_cache, ollama
from lab.model.sources.convert import NotConvertible
from lab.model.sources.converted_cache import converted_path, fingerprint, hub_label, made_once
from lab.model.sources.hub_address import Address

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DTYPES = ("q8_0", "f16", "f32")

ModelSource = str | os.PathLike[str]


class ModelFile(NamedTuple):
    path: Path
    name: str


def obtain(source: ModelSource, dtype: str | None = None) -> ModelFile:
    if not isinstance(source, str | os.PathLike) or not str(source).strip():
        raise ModelError(f"Name a model by a path or a hub id; got {shorten(repr(source))}.")
    if dtype is not None and (dtype := str(dtype).lower()) not in DTYPES:
        raise ParameterError(
            f"dtype must be one of {', '.join(DTYPES)}; got {dtype!r}. "
            "For another quantisation, name a GGUF release: owner/repo:Q4_K_M."
        )
    path = expanded(source)
    if os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
        if path.is_dir():
            return _from_folder(path, dtype)
        _refuse_dtype(dtype)
        return _ready_made(path)
    text = source.strip() if isinstance(source, str) else ""
    if ollama.is_named(text):
        _refuse_dtype(dtype)
        pulled = ollama.find(text)
        return ModelFile(gguf_files.checked(pulled.weights()), pulled.name)
    if not (address := hub_address.parse(text)):
        raise ModelError(
            f"There is no file or folder {shorten(str(source), 200)}. Check the path, "
            "or give a hub id such as openai-community/gpt2."
        )
    return _from_hub(address, dtype)


def needs_the_hub(source: str, dtype: str | None) -> bool:
    """Whether `obtain` would ask the network for anything."""
    text = source.strip()
    is_local = os.path.exists(expanded(source)) or ollama.is_named(text)  # noqa: PTH110
    if is_local or not (address := hub_address.parse(text)):
        return False
    if dtype not in (None, *DTYPES):
        return True
    if not address.names_gguf and converted_path(hub_label(address), dtype or DTYPES[0]).is_file():
        return False
    return dtype is not None or not _settled_without_asking(address, hub_cache.files(address))


def _refuse_dtype(dtype: str | None) -> None:
    if dtype is not None:
        raise ParameterError("dtype applies to conversion, but this model is a GGUF file. Leave dtype out.")


def _ready_made(path: Path) -> ModelFile:
    first = gguf_files.checked(path)
    return ModelFile(first, gguf_files.model_name(first.name))


def _converted(label: str, title: str, dtype: str) -> ModelFile:
    return ModelFile(converted_path(label, dtype), f"{title} {dtype}")


def _needs_conversion(names: Collection[str]) -> bool:
    return not gguf_files.models_among(names) or any(name.endswith(".safetensors") for name in names)


def _from_folder(folder: Path, dtype: str | None) -> ModelFile:
    files = [file for file in folder.iterdir() if file.is_file()]
    names = [file.name for file in files]
    if not _needs_conversion(names):
        _refuse_dtype(dtype)
        if len(models := gguf_files.models_among(names)) > 1:
            raise ModelError(f"{folder} holds several models. Give the path of one: {', '.join(models)}.")
        return _ready_made(folder / models[0])
    title, dtype = folder.resolve().name, dtype or DTYPES[0]
    inputs = [file for file in files if file.suffix in (".json", ".jinja", ".safetensors")]
    converted = _converted(f"{title}-{fingerprint(inputs)}", title, dtype)
    if not converted.path.is_file():
        from lab.model.sources.convert.checkpoint import Checkpoint, description_files
        from lab.model.sources.convert.writer import convert

        description_files(names, str(folder))
        made_once(converted.path, lambda target: convert(Checkpoint(folder, title), target, dtype))
    generation_config.keep(folder, converted.path)
    return converted


def _from_hub(address: Address, dtype: str | None) -> ModelFile:
    converted = _converted(hub_label(address), address.title, dtype or DTYPES[0])
    if not address.names_gguf and converted.path.is_file():
        return converted
    cached = hub_cache.files(address)
    if dtype is None and (names := _settled_without_asking(address, cached)):
        return _ready_made(cached[_choose(address, names)])

    from lab.model.sources import hub  # it takes half a second to import

    try:
        names = hub.list_files(address)
    except ModelError:
        if not address.names_gguf and any(name.endswith(".safetensors") for name in cached):
            return _convert_from_hub(address, list(cached), converted, dtype or DTYPES[0])
        if not _fitting(address, hub_cache.whole_models(cached)):
            raise
        _refuse_dtype(dtype)
        return _best_cached(address, cached)

    if not address.names_gguf and _needs_conversion(names):
        try:
            _convert_from_hub(address, names, converted, dtype or DTYPES[0])
            generation_config.fetch(address, names, converted.path)
            return converted
        except NotConvertible:
            if dtype or not gguf_files.models_among(names):
                raise
            names = [name for name in names if gguf_files.is_gguf(name)]
    if not any(map(gguf_files.is_gguf, names)):
        raise ModelError(
            f"{address.repository} has no GGUF files. Give its name alone to convert it, "
            "or name its GGUF release."
        )
    _refuse_dtype(dtype)
    first = _choose(address, names)
    folder = hub.download(address, gguf_files.parts_of(first))
    hub_cache.remember_listing(address, names)
    return _ready_made(folder / first)


def _best_cached(address: Address, cached: dict[str, Path]) -> ModelFile:
    first = _choose(address, hub_cache.whole_models(cached))
    warnings.warn(
        f"The hub can't say which files {address.repository} has, so the cached {first} is taken.",
        stacklevel=2,
    )
    return _ready_made(cached[first])


def _fitting(address: Address, names: Collection[str]) -> list[str]:
    return gguf_files.matching(address.within(names), address.tag)


def _choose(address: Address, names: Collection[str]) -> str:
    return gguf_files.choose(address.within(names), address.tag, str(address))


def _settled_without_asking(address: Address, cached: Collection[str]) -> list[str]:
    """The names to choose among, if the choice is a cached model that the hub's list would not change."""
    whole = hub_cache.whole_models(cached)
    if address.tag in whole:
        return whole
    if listed := hub_cache.listing(address):
        best = _fitting(address, listed)[:1]
        is_gguf = address.names_gguf or not _needs_conversion(listed)
        return listed if is_gguf and best and best[0] in whole else []
    # Another program fetched the files. The very quantisation that is wanted needs no second opinion.
    tag = address.tag or gguf_files.USUAL_QUANTISATIONS[0]
    return whole if not gguf_files.is_gguf(tag) and _fitting(address._replace(tag=tag), whole) else []


def _convert_from_hub(address: Address, names: list[str], converted: ModelFile, dtype: str) -> ModelFile:
    from lab.model.sources import hub
    from lab.model.sources.convert.checkpoint import Checkpoint, description_files
    from lab.model.sources.convert.writer import convert

    # The small files come first, so that an unsupported model is refused before its weights are fetched.
    folder = hub.download(address, description_files(names, address.repository))
    checkpoint = Checkpoint(folder, address.repository.rpartition("/")[2])
    hub.download(address, checkpoint.weight_files)
    made_once(converted.path, lambda target: convert(checkpoint, target, dtype))
    return converted
