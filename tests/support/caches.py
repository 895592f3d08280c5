"""Caches of models as the hub's client and Ollama lay them out, and GGUF files that hold only metadata."""

import hashlib
import json
from types import SimpleNamespace

import gguf
from huggingface_hub import constants

from lab.model.sources import ollama


def empty_caches(folder, monkeypatch):
    """Point the lab, and any process that it starts, at empty caches."""
    places = SimpleNamespace(lab=folder / "lab", hub=folder / "hub", ollama=folder / "ollama")
    places.service, places.home = folder / "service", folder / "home"
    monkeypatch.setenv("SAMPLING_LAB_CACHE", str(places.lab))
    monkeypatch.setenv("HF_HUB_CACHE", str(places.hub))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("OLLAMA_MODELS", str(places.ollama))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(places.home))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(places.hub))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(ollama, "SERVICE_FOLDERS", (places.service,))
    return places


def write(path, data=b"GGUF"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def hub_file(hub, repository, name, data=b"GGUF", commit="a" * 40):
    """The commit of the latest call is main."""
    folder = hub / f"models--{repository.replace('/', '--')}"
    write(folder / "refs" / "main", commit.encode())
    return write(folder / "snapshots" / commit / name, data)


def blob(folder, data):
    digest = hashlib.sha256(data).hexdigest()
    write(folder / "blobs" / f"sha256-{digest}", data)
    return f"sha256:{digest}"


def manifest(folder, **layers):
    listed = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": blob(folder, data), "size": len(data)}
        for kind, data in layers.items()
    ]
    return json.dumps({"schemaVersion": 2, "layers": listed}).encode()


def pull(folder, name, host="registry.ollama.ai", **layers):
    """`name` is namespace/model/tag."""
    return write(folder / "manifests" / host / name, manifest(folder, **layers))


def metadata_only(path, values):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list(["a", "b"])
    for key, value in values.items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path
