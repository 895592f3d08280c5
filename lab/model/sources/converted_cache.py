"""The folder of converted models."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import filelock
import platformdirs

from lab import files
from lab.errors import ModelError


def cache_folder() -> Path:
    return files.expanded(os.environ.get("SAMPLING_LAB_CACHE") or platformdirs.user_cache_dir("sampling-lab"))


def fingerprint(paths: Iterable[Path], *details: object) -> str:
    """Changes when one of the files does, without reading gigabytes to find out."""
    facts = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(paths)]
    return hashlib.sha256(ascii((facts, details)).encode()).hexdigest()[:16]


def made_once(target: Path, write: Callable[[Path], None]) -> Path:
    """The file, written now if it isn't there. It appears whole or not at all."""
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
