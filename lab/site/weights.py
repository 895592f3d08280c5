"""The model's file in parts, which a static host accepts and a browser can check and keep one by one."""

import base64
import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypedDict

from lab.errors import ModelError

PART_BYTES = 8 * 2**20
MAX_BYTES = 1_500_000_000
"""WebAssembly addresses 4 GiB, and the weights are in memory twice while they load."""


class Part(TypedDict):
    path: str
    bytes: int
    integrity: str


def check_size(name: str, files: Sequence[Path]) -> None:
    if (size := sum(file.stat().st_size for file in files)) > MAX_BYTES:
        raise ModelError(
            f"{name} has {size / 1e9:.1f} GB, and a browser can load {MAX_BYTES / 1e9:.1f} GB. "
            "Choose a smaller model, or a smaller quantisation."
        )


def write_parts(file: Path, folder: Path) -> list[Part]:
    """Each is named by its hash, so a browser's copy stays good when the site is built again."""
    folder.mkdir(exist_ok=True)
    parts: list[Part] = []
    with file.open("rb") as weights:
        for data in iter(partial(weights.read, PART_BYTES), b""):
            digest = hashlib.sha256(data).digest()
            name = f"{digest.hex()[:24]}.bin"
            (folder / name).write_bytes(data)
            integrity = f"sha256-{base64.b64encode(digest).decode()}"
            parts.append({"path": f"{folder.name}/{name}", "bytes": len(data), "integrity": integrity})
    return parts
