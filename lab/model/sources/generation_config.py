"""A checkpoint's generation_config.json. A copy is kept beside the converted file.

It is not written into that file, since a stored study's digest holds the file's hash.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from lab import files
from lab.errors import LabError, ModelError
from lab.model.sources.converted_cache import conversion_of
from lab.model.sources.hub_address import Address

FILE = "generation_config.json"
_FALLBACK = "config.json"  # where transformers looks for the same settings if that file is missing
_MOST_BYTES = 10_000_000


def keep(checkpoint: Path, converted: Path) -> None:
    """Copy a folder's settings. Failing to is no reason not to load the model: `read` says so, if asked."""
    source = checkpoint / (FILE if (checkpoint / FILE).is_file() else _FALLBACK)
    if not _copy_of(converted).exists():
        with suppress(OSError, LabError):
            files.write_whole(_copy_of(converted), source.read_bytes())


def fetch(address: Address, names: list[str], converted: Path) -> None:
    """The same for a repository that has these files."""
    with suppress(ModelError):
        keep(_download(address, names).parent, converted)


def read(model: Path, *, ask_hub: bool = True) -> dict[str, Any]:
    """The settings of the checkpoint that a GGUF file came from. A ModelError says why there are none."""
    conversion = conversion_of(model)
    path = _copy_of(model) if conversion else model.with_name(FILE)
    if not path.is_file() and conversion and conversion.address and ask_hub:
        from lab.model.sources import hub

        try:
            path = _download(conversion.address, hub.list_files(conversion.address))
        except ModelError as error:
            raise ModelError(f"Its {FILE} is not cached, and the hub did not give it.") from error
        keep(path.parent, model)
    if not path.is_file():
        raise ModelError(f"There is no {FILE} beside its GGUF file.")
    with suppress(ValueError, RecursionError):
        settings = json.loads(files.read_text(path, _MOST_BYTES, ModelError).removeprefix("\ufeff"))
        if isinstance(settings, dict):
            return settings
    raise ModelError(f"{path} is not a JSON object.")


def _download(address: Address, names: list[str]) -> Path:
    from lab.model.sources import hub

    name = FILE if FILE in names else _FALLBACK
    return hub.download(address, [name]) / name


def _copy_of(converted: Path) -> Path:
    return converted.with_suffix(f".{FILE}")
