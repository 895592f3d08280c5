"""The folder of converted models."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from lab import files
from lab.errors import ModelError
from lab.model.sources.hub_address import Address

CONVERTER_VERSION = 1
"""Part of a converted file's name. Raise it when the converter's output changes."""

_FILE_NAME = re.compile(
    r"(?P<label>.+?)(?P<fingerprint>-[0-9a-f]{16})?\.v(?P<version>\d+)\.(?P<dtype>\w+)\.gguf", re.DOTALL
)


class Conversion(NamedTuple):
    """What a converted file's name says of it."""

    title: str
    dtype: str
    address: Address | None
    """None for a folder's conversion, and for one that an older converter wrote."""


def cache_folder() -> Path:
    import platformdirs  # not at the top, like filelock: the site imports this module, and has neither

    return files.expanded(os.environ.get("SAMPLING_LAB_CACHE") or platformdirs.user_cache_dir("sampling-lab"))


def converted_path(label: str, dtype: str) -> Path:
    return cache_folder() / "models" / f"{label}.v{CONVERTER_VERSION}.{dtype}.gguf"


def hub_label(address: Address) -> str:
    """A repository's name can hold neither -- nor @, so `conversion_of` can read this back."""
    label = address.repository.replace("/", "--")
    return f"{label}@{quote(address.revision, safe='')}" if address.revision else label


def conversion_of(path: Path) -> Conversion | None:
    """None for a file that the lab did not convert."""
    found = _FILE_NAME.fullmatch(path.name)
    if not found or path.parent.resolve() != (cache_folder() / "models").resolve():
        return None
    if found["fingerprint"] or int(found["version"]) != CONVERTER_VERSION:
        return Conversion(found["label"], found["dtype"], None)
    repository, _, revision = found["label"].partition("@")
    address = Address(repository.replace("--", "/"), unquote(revision) or None)
    return Conversion(address.title, found["dtype"], address)


def fingerprint(paths: Iterable[Path], *details: object) -> str:
    """Changes when one of the files does, without reading gigabytes to find out."""
    facts = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(paths)]
    return hashlib.sha256(ascii((facts, details)).encode()).hexdigest()[:16]


def made_once(target: Path, write: Callable[[Path], None]) -> Path:
    """The file, written now if it isn't there. It appears whole or not at all."""
    import filelock

    if target.is_file():
        return target
    unfinished = target.with_suffix(".unfinished")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(target.with_suffix(".lock")):
            if not target.is_file():  # another process may have made it while we waited
                try:
                    write(unfinished)
                    with unfinished.open("ab") as file:
                        os.fsync(file.fileno())
                    unfinished.replace(target)
                finally:
                    unfinished.unlink(missing_ok=True)
    except OSError as error:
        raise ModelError(
            f"Can't write {target}: {error.strerror or error}. Free some space, "
            "or set SAMPLING_LAB_CACHE to another folder."
        ) from error
    return target
