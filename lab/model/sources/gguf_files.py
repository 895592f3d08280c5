"""Choosing among GGUF files by name, and the parts of a split one."""

import re
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from lab.errors import ModelError

_PART = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
_QUANTISATION = re.compile(r"(?<![a-z0-9])(?:[it]?q\d\w*|b?fp?(?:16|32)|mxfp4\w*)$", re.IGNORECASE)
# These two follow llama.cpp's common/download.cpp.
USUAL_QUANTISATIONS = ("Q4_K_M", "Q8_0")
_COMPANIONS = re.compile(r"(?i:mmproj)|mtp-|dflash-|eagle3-|dspark-")  # image encoders and draft heads


def parts_of(name: str) -> list[str]:
    """The names of all the files that this one belongs with, in order."""
    if not (part := _PART.search(name)):
        return [name]
    return [_PART.sub(f"-{number:05}-of-{part[2]}", name) for number in range(1, max(int(part[2]), 1) + 1)]


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def paths_of_parts(path: Path) -> list[Path]:
    return [path.with_name(name) for name in parts_of(path.name)]


def models_among(names: Iterable[str]) -> list[str]:
    """The first file of each model, in the hub's order. Companions and importance matrices are left out."""
    firsts = sorted({parts_of(name)[0] for name in names if is_gguf(name)})
    files = [name for name in firsts if not _COMPANIONS.search(PurePosixPath(name).name)]
    models = [name for name in files if "imatrix" not in PurePosixPath(name).name]
    # Some releases put the word in every model's name. The matrix itself has no quantisation.
    return models or [name for name in files if _QUANTISATION.search(model_name(name))]


def named(names: Collection[str], file: str) -> list[str]:
    """The GGUF files with this path, or else with this name in any folder. Only first parts count."""
    firsts = sorted({parts_of(name)[0] for name in names if is_gguf(name)})
    wanted = parts_of(file)[0]
    if wanted in firsts:
        return [wanted]
    return [name for name in firsts if f"/{name.lower()}".endswith(f"/{wanted.lower()}")]


def matching(names: Collection[str], tag: str | None) -> list[str]:
    """The models that a quantisation's name, or a file's, points to. llama.cpp would take the first."""
    if tag and is_gguf(tag):
        return named(names, tag)
    models = models_among(names)
    tags = [re.escape(wanted) for wanted in ([tag] if tag else USUAL_QUANTISATIONS)]
    patterns = [rf"(^|[-./]){wanted}[-.]" for wanted in tags]
    patterns += [rf"_{wanted}(-\d+-of-\d+)?\.gguf$" for wanted in tags]  # which llama.cpp passes over
    for pattern in patterns:
        if found := [name for name in models if re.search(pattern, name, re.IGNORECASE)]:
            return found
    return [] if tag else models


def choose(names: Collection[str], tag: str | None, where: str) -> str:
    """The model that llama.cpp would choose, with a warning if others fit as well."""
    if not (found := matching(names, tag)):
        models = models_among(names)
        offered = [end[0] if (end := _QUANTISATION.search(model_name(name))) else name for name in models]
        offered = offered or [name for name in names if is_gguf(name)] or ["no GGUF files"]
        raise ModelError(f"{where} has no {tag or 'model'} file. It has: {', '.join(offered)}.")
    if len(found) > 1:
        warnings.warn(
            f"Several files in {where} fit, and the first is taken, as in llama.cpp: {', '.join(found)}. "
            "To choose, put the file's name after a colon.",
            stacklevel=2,
        )
    return found[0]


def model_name(name: str) -> str:
    return re.sub(r"(?i)\.gguf$", "", _PART.sub("", name))


def checked(path: Path) -> Path:
    """The first part of a GGUF model whose parts are all there.

    Links are left unresolved: llama.cpp finds the other parts by name, and a hub cache holds links.
    """
    parts = paths_of_parts(path.absolute())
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
