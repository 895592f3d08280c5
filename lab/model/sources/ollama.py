"""The models that Ollama has pulled, read from its folders. Its server is never asked.

A manifest, at host/namespace/model/tag, lists a model's layers. Each layer is a file in blobs/.
"""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab import files
from lab.errors import ModelError, did_you_mean, shorten

PREFIX = "ollama:"
SERVICE_FOLDERS = (Path("/usr/share/ollama/.ollama/models"), Path("/var/lib/ollama"))
"""Where the Linux service keeps its models: from Ollama's installer, and from distributions' packages."""

_TREES = ("manifests-v2", "manifests")  # a newer Ollama looks in this order
_DEFAULT_HOSTS = ("registry.ollama.ai", "ollama.com")
_NAME = re.compile(r"(?:https?://)?(?:(?:(\w[\w.:-]*)/)?(\w[\w.-]*)/)?(\w[\w.-]*)(?::(\w[\w.-]*))?", re.ASCII)
_DIGEST = re.compile(r"sha256[:-]([0-9a-fA-F]{64})")
_MOST_JSON_BYTES = 10_000_000


@dataclass(frozen=True)
class Pulled:
    name: str
    """As `ollama list` shows it."""
    folder: Path
    manifest: Path

    def weights(self) -> Path:
        """The GGUF file. A model that is more than that one file is refused."""
        found = self._layers("model")
        if not found:
            raise ModelError(
                f"Ollama's {self.name} has no GGUF file: it is a cloud model, or stored for another engine."
            )
        if len(found) > 1:
            raise ModelError(f"Ollama's {self.name} is split into parts. Load its GGUF release instead.")
        if self._layers("adapter"):
            raise ModelError(
                f"Ollama's {self.name} has a LoRA adapter, which the lab can't apply. "
                f"For the base model alone, load {found[0]}."
            )
        return found[0]

    def parameters(self) -> dict[str, Any]:
        """Its Modelfile's PARAMETER lines."""
        return {key: value for layer in self._layers("params") for key, value in _json(layer).items()}

    def _layers(self, kind: str) -> list[Path]:
        try:
            manifest = _json(self.manifest)
            if variants := manifest.get("manifests"):  # one for each of Ollama's engines
                manifest = self._variant(variants)
            wanted = f"application/vnd.ollama.image.{kind}"
            return [
                self._blob(layer) for layer in manifest.get("layers") or [] if layer["mediaType"] == wanted
            ]
        except (KeyError, TypeError, AttributeError):
            raise ModelError(f"{self.manifest} is damaged. Run `ollama pull {self.name}` again.") from None

    def _variant(self, variants: list[Any]) -> dict[str, Any]:
        """The pulled one that llama.cpp is likeliest to run."""
        runnable = [variant for variant in variants if variant.get("format") == "gguf"]
        for variant in sorted(runnable, key=lambda variant: variant.get("runner") != "llamacpp"):
            if variant.get("layers"):
                return dict(variant)
            if os.path.isfile(self._blob(variant)):  # noqa: PTH113
                return _json(self._blob(variant))
        return {}

    def _blob(self, layer: dict[str, Any]) -> Path:
        if not (digest := _DIGEST.fullmatch(layer["digest"])):
            raise KeyError("digest")
        return self.folder / "blobs" / f"sha256-{digest[1]}"


def is_named(source: str) -> bool:
    return source.strip().lower().startswith(PREFIX)


def folders() -> list[Path]:
    """OLLAMA_MODELS is often set for the server alone, or for the shell alone, so the others count too."""
    chosen = os.environ.get("OLLAMA_MODELS", "").strip().strip("\"'")
    own = [files.expanded(folder) for folder in (chosen, "~/.ollama/models") if folder]
    return list(dict.fromkeys([*own, *SERVICE_FOLDERS]))


def pulled() -> list[Pulled]:
    """Where two folders have the same name, the first counts. Names are not case-sensitive."""
    found: dict[str, Pulled] = {}
    for folder in folders():
        for tree in _TREES:
            with suppress(OSError):
                for path in sorted((folder / tree).glob("*/*/*/*")):
                    name = _shortest(*path.parts[-4:])
                    if os.path.isfile(path) and _NAME.fullmatch(name):  # noqa: PTH113
                        found.setdefault(name.lower(), Pulled(name, folder, path))
    return list(found.values())


def find(source: str) -> Pulled:
    """The model that a source such as ollama:qwen3:8b names."""
    given = source.strip()[len(PREFIX) :].strip().removeprefix("//")
    if not (parts := _NAME.fullmatch(given)):
        raise ModelError(f"{shorten(repr(given))} is no name of Ollama's. One looks like ollama:qwen3:8b.")
    host, namespace, model, tag = parts.groups()
    name = _shortest(host or _DEFAULT_HOSTS[0], namespace or "library", model, tag or "latest")
    known = {entry.name.lower(): entry for entry in pulled()}
    # The hub has two hosts, and Ollama keeps whichever was typed.
    for spelling in (
        name,
        name.replace("hf.co/", "huggingface.co/"),
        name.replace("huggingface.co/", "hf.co/"),
    ):
        if spelling.lower() in known:
            return known[spelling.lower()]
    raise ModelError(_not_pulled(name, [entry.name for entry in known.values()]))


def _shortest(host: str, namespace: str, model: str, tag: str) -> str:
    if host.lower() not in _DEFAULT_HOSTS:
        return f"{host}/{namespace}/{model}:{tag}"
    return f"{model}:{tag}" if namespace.lower() == "library" else f"{namespace}/{model}:{tag}"


def _not_pulled(name: str, known: list[str]) -> str:
    model = name.lower().rpartition(":")[0]
    tags = [other for other in known if other.lower().rpartition(":")[0] == model]
    nearest = f" It has {', '.join(tags)}." if tags else did_you_mean(shorten(name), known)
    message = (
        f"Ollama has not pulled {shorten(name, 200)}.{nearest} Run `ollama pull`, or set OLLAMA_MODELS if "
        f"its models are not in {' or '.join(map(str, folders()))}."
    )
    return " ".join([message, *unreadable()])


def unreadable() -> list[str]:
    """A sentence for each folder that this user may not read, as is common for the service's."""
    sentences = []
    for folder in folders():
        try:
            next(folder.iterdir(), None)
        except PermissionError:
            sentences.append(f"You may not read {folder}; joining the group ollama usually allows it.")
        except OSError:
            pass
    return sentences


def _json(path: Path) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(content := json.loads(files.read_text(path, _MOST_JSON_BYTES, ModelError)), dict):
            return content
    raise ModelError(f"{path} is damaged. Pull the model again with Ollama.")
