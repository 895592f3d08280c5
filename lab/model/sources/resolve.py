"""From whatever names a model to a GGUF file on disk, downloading and converting only once."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from lab.errors import ModelError, ParameterError, shorten
from lab.files import expanded
from lab.model.sources import gguf_files
from lab.model.sources.converted_cache import cache_folder, fingerprint, made_once

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DTYPES = ("q8_0", "f16", "f32")
CONVERTER_VERSION = 1
"""Part of a converted file's name. Raise it when the converter's output changes."""

ModelSource = str | os.PathLike[str]
_HUB_ID = re.compile(
    r"(?:https://)?(?:huggingface\.co/|hf\.co/)?((?:\w[\w.-]{0,95}/)?\w[\w.-]{1,95})(?::([^:\\]+))?"
)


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
    hub_id = _HUB_ID.fullmatch(source.strip()) if isinstance(source, str) else None
    if not hub_id or hub_id[1].lower().endswith(".gguf"):
        raise ModelError(
            f"There is no file or folder {shorten(str(source), 200)}. Check the path, "
            "or give a hub id such as openai-community/gpt2."
        )
    return _from_hub(hub_id[1], hub_id[2], dtype)


def _refuse_dtype(dtype: str | None) -> None:
    if dtype is not None:
        raise ParameterError("dtype applies to conversion, but this model is a GGUF file. Leave dtype out.")


def _ready_made(path: Path) -> ModelFile:
    first = gguf_files.checked(path)
    return ModelFile(first, gguf_files.model_name(first.name))


def _converted(label: str, title: str, dtype: str) -> ModelFile:
    return ModelFile(
        cache_folder() / "models" / f"{label}.v{CONVERTER_VERSION}.{dtype}.gguf", f"{title} {dtype}"
    )


def _needs_conversion(names: list[str]) -> bool:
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
    return converted


def _from_hub(repository: str, tag: str | None, dtype: str | None) -> ModelFile:
    title, precision = repository.rpartition("/")[2], dtype or DTYPES[0]
    converted = _converted(repository.replace("/", "--"), title, precision)
    if tag is None and converted.path.is_file():
        return converted

    # These take half a second to import, and a converted model needs none of them.
    from lab.model.sources import hub
    from lab.model.sources.convert.checkpoint import Checkpoint, description_files
    from lab.model.sources.convert.writer import convert

    cached = hub.cached_files(repository)
    if dtype is None and (first := _whole_gguf(list(cached), tag)):
        return _ready_made(cached[first])
    names = hub.list_files(repository, cached)
    if tag is None and _needs_conversion(names):
        # The small files come first, so that an unsupported model is refused before its weights are fetched.
        checkpoint = Checkpoint(hub.download(repository, description_files(names, repository)), title)
        hub.download(repository, checkpoint.weight_files)
        made_once(converted.path, lambda target: convert(checkpoint, target, precision))
        return converted
    if not (models := gguf_files.models_among(names)):
        raise ModelError(f"{repository} has no GGUF files. Leave out :{tag}, or name its GGUF release.")
    _refuse_dtype(dtype)
    first = gguf_files.choose(models, tag, repository)
    return _ready_made(hub.download(repository, gguf_files.parts_of(first)) / first)


def _whole_gguf(names: list[str], tag: str | None) -> str | None:
    """The first part of the model asked for, if all of its parts are among these files."""
    try:
        first = gguf_files.choose(gguf_files.models_among(names), tag, "")
    except ModelError:
        return None
    return first if set(gguf_files.parts_of(first)) <= set(names) else None
