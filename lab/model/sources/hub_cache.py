"""What has been downloaded from the hub, read from its cache's folders with no network."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from lab import files as lab_files
from lab.errors import LabError
from lab.model.sources.converted_cache import cache_folder, hub_label
from lab.model.sources.gguf_files import is_gguf, parts_of
from lab.model.sources.hub_address import Address


def _root() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def files(address: Address) -> dict[str, Path]:
    """The cached files of one revision, by name."""
    snapshot = _snapshot(address)
    found = {}
    with suppress(OSError):  # a name too long for the file system, say
        for path in snapshot.rglob("*"):
            if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a link that can't be followed
                found[path.relative_to(snapshot).as_posix()] = path
    return found


def _snapshot(address: Address) -> Path:
    folder = _root() / f"models--{address.repository.replace('/', '--')}"
    commit = address.revision or "main"
    with suppress(OSError, ValueError):  # a commit has no file in refs
        commit = (folder / "refs" / commit).read_text().strip() or commit
    return folder / "snapshots" / commit


def revisions() -> Iterator[Address]:
    """Each repository's main, then its other commits, where files stay when main moves on."""
    for folder in sorted(_root().glob("models--*")):
        main = Address(folder.name.removeprefix("models--").replace("--", "/"))
        yield main
        others = sorted(set(folder.glob("snapshots/*")) - {_snapshot(main)})
        yield from (main._replace(revision=snapshot.name) for snapshot in others)


def whole_models(names: Collection[str]) -> list[str]:
    """The GGUF files, less those of a split model that lacks a part."""
    return [name for name in names if is_gguf(name) and all(part in names for part in parts_of(name))]


# Which file a tag means depends on all of a repository's files, and the hub's cache knows only those fetched.


def remember_listing(address: Address, names: list[str]) -> None:
    with suppress(OSError, LabError):  # a shared cache may be read-only
        _listing_path(address).parent.mkdir(parents=True, exist_ok=True)
        lab_files.write_whole(_listing_path(address), json.dumps(names).encode())


def listing(address: Address) -> list[str]:
    """The repository's files when the lab last fetched a GGUF file from it, if it ever did."""
    try:
        return [str(name) for name in json.loads(_listing_path(address).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []


def _listing_path(address: Address) -> Path:
    return cache_folder() / "listings" / f"{hub_label(address)}.json"
