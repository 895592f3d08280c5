"""A model's file while llama.cpp has it mapped into memory."""

import hashlib
import os
import weakref
from pathlib import Path

from lab.errors import ModelError
from lab.model.sources.gguf_files import paths_of_parts


class MappedFile:
    """It holds each part open, so that it follows the bytes that are mapped, whatever takes their name."""

    def __init__(self, path: Path) -> None:
        self._parts: dict[Path, tuple[int, tuple[int, int]]] = {}
        for part in paths_of_parts(path):
            try:
                descriptor = os.open(part, os.O_RDONLY)
            except OSError as error:
                raise ModelError(f"Can't read {part}: {error.strerror}.") from None
            weakref.finalize(self, os.close, descriptor).atexit = False
            self._parts[part] = descriptor, _version(descriptor)

    def check_unchanged(self) -> None:
        """Reading weights that have been overwritten gives wrong logits, or kills the process with SIGBUS."""
        for part, (descriptor, loaded) in self._parts.items():
            if _version(descriptor) != loaded:
                raise ModelError(f"{part} was written to after it was loaded. Load it again with lab.load().")

    def sha256(self) -> str:
        """The hash of the bytes that were loaded: of a split file's parts, one after another."""
        hashed = hashlib.sha256()
        for part, (descriptor, _) in self._parts.items():
            try:
                with part.open("rb") as file:
                    if not os.path.sameopenfile(file.fileno(), descriptor):
                        raise ModelError(
                            f"{part} was replaced after it was loaded. Load it again with lab.load()."
                        )
                    hashlib.file_digest(file, lambda: hashed)
            except OSError as error:
                raise ModelError(f"Can't read {part} any more: {error.strerror}.") from None
        self.check_unchanged()
        return hashed.hexdigest()


def _version(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns
