"""Choosing among GGUF files by name, and the parts of a split one."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from lab.errors import ModelError

_PART = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
_QUANTISATION = re.compile(r"(?<![a-z0-9])(?:[it]?q\d\w*|b?fp?(?:16|32)|mxfp4\w*)$", re.IGNORECASE)
USUAL_QUANTISATION = "Q4_K_M"  # llama.cpp's choice when none is named


def parts_of(name: str) -> list[str]:
    """The names of all the files that this one belongs with, in order."""
    if not (part := _PART.search(name)):
        return [name]
    return [_PART.sub(f"-{number:05}-of-{part[2]}", name) for number in range(1, max(int(part[2]), 1) + 1)]


def models_among(names: Iterable[str]) -> list[str]:
    """The first file of each model. An mmproj file is an image encoder, not a model."""
    files = [name for name in names if name.lower().endswith(".gguf") and "mmproj" not in name.lower()]
    return sorted({parts_of(name)[0] for name in files})


def choose(models: list[str], tag: str | None, where: str) -> str:
    """The one model that a quantisation's name, or a file's, points to."""
    if tag is None and len(models) == 1:
        return models[0]
    wanted = (tag or USUAL_QUANTISATION).lower()
    by_file = [name for name in models if wanted in (name.lower(), PurePosixPath(name).name.lower())]
    tagged = re.compile(rf"(^|[-._/]){re.escape(wanted)}$")
    matching = by_file or [name for name in models if tagged.search(model_name(name).lower())]
    if len(matching) == 1:
        return matching[0]
    if matching:
        raise ModelError(f"Several files in {where} match {wanted.upper()}. Name one: {', '.join(matching)}.")
    offered = [found[0] if (found := _QUANTISATION.search(model_name(name))) else name for name in models]
    raise ModelError(f"{where} has no {tag or USUAL_QUANTISATION} file. It has: {', '.join(offered)}.")


def model_name(name: str) -> str:
    return re.sub(r"(?i)\.gguf$", "", _PART.sub("", name))


def checked(path: Path) -> Path:
    """The first part of a GGUF model whose parts are all there.

    Links are left unresolved: llama.cpp finds the other parts by name, and a hub cache holds links.
    """
    parts = [path.absolute().with_name(name) for name in parts_of(path.name)]
    for part in parts:
        try:
            with part.open("rb") as file:
                magic = file.read(4)
        except OSError as error:
            message = f"Can't read {part}: {error.strerror}."
            if len(parts) > 1:
                message += f" The model is split into {len(parts)} files, which belong in one folder."
            raise ModelError(message) from None
        if magic != b"GGUF":
            raise ModelError(
                f"{part} is not a GGUF file. If it should be, download it again. "
                "For safetensors weights, give their folder."
            )
    return parts[0]
