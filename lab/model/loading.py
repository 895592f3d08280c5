"""`lab.load`: from the name of a model to a model that is ready to decode."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from lab.errors import ModelError
from lab.sampling.declaration.validation import whole_number

if TYPE_CHECKING:
    from lab.model.llamacpp.model import Model
    from lab.model.sources.resolve import ModelSource

MAX_THREADS = 256
# A notebook keeps old outputs alive, so running its first cell again must not load a second copy.
_LOADED: "WeakValueDictionary[str, Model]" = WeakValueDictionary()


def load(
    source: "ModelSource | None" = None,
    *,
    dtype: str | None = None,
    gpu_layers: int | None = None,
    devices: int | Sequence[int] | None = None,
    context: int | None = None,
    threads: int | None = None,
) -> "Model":
    """Load a model, downloading and converting it the first time.

    source: a GGUF file, a model folder, a hub id or address, "owner/repo:Q4_K_M" or "ollama:qwen3:8b".
        By default SmolLM2-135M-Instruct.
    dtype: what a conversion writes: "q8_0" (the default), "f16" or "f32".
    gpu_layers: how many layers go to the GPU. By default, or at -1, all of them.
    devices: which GPUs, counted from 0. By default all of them.
    context: the most tokens of prompt and text together. By default 4,096, or the model's own if less.
    threads: by default the physical cores that this process may use, up to 16.
    """
    from lab.model.llamacpp import doctor
    from lab.model.llamacpp.weights import choose_gpus
    from lab.model.sources import resolve

    if gpu_layers is not None and (gpu_layers := whole_number("gpu_layers", gpu_layers, -1)) == -1:
        gpu_layers = None
    if devices is not None:
        listed = devices if isinstance(devices, Sequence) else [devices]
        devices = [whole_number("devices", index, 0) for index in listed]
        choose_gpus(devices)
    if context is not None:
        context = whole_number("context", context, 2)
    threads = usual_threads() if threads is None else whole_number("threads", threads, 1, MAX_THREADS)

    source = resolve.DEFAULT_MODEL if source is None else source
    path, name = resolve.obtain(source, dtype)
    model = _from_file(path, name, (str(source), dtype), gpu_layers, devices, context, threads)
    if gpu_layers != 0 and devices != [] and (advice := doctor.idle_gpu_advice()):
        warnings.warn(advice, stacklevel=2)
    return model


def usual_threads(processes: int = 1) -> int:
    """The physical cores that this process may use, shared among that many, and at most 16."""
    import joblib

    return min(max(int(joblib.cpu_count(only_physical_cores=True)) // processes, 1), 16)


def _from_file(
    path: Path,
    name: str,
    origin: tuple[str, str | None],
    gpu_layers: int | None,
    devices: Sequence[int] | None,
    context: int | None,
    threads: int,
) -> "Model":
    from lab.model.llamacpp import crash_probe
    from lab.model.llamacpp.model import Model
    from lab.model.sources.converted_cache import fingerprint
    from lab.model.sources.gguf_files import paths_of_parts

    key = fingerprint(paths_of_parts(path), name, gpu_layers, devices, context, threads)
    if (model := _LOADED.get(key)) is None:
        crash_probe.check_model(path, gpu_layers, devices, threads)
        model = _LOADED[key] = Model(
            path,
            name=name,
            gpu_layers=gpu_layers,
            devices=devices,
            context=context,
            threads=threads,
            origin=origin,
        )
    return model


@dataclass(frozen=True)
class ModelSpec:
    """A loaded model as plain values, from which another process or machine loads the same one."""

    path: str
    origin: tuple[str, str | None]
    """The source and dtype that were given to `load`, for a machine that lacks the path."""
    name: str
    identity: str
    context: int | None
    threads: int
    gpu_layers: int | None
    devices: tuple[int, ...] | None

    def load(self) -> "Model":
        from lab.model.sources import resolve

        found = resolve.obtain(self.path) if Path(self.path).is_file() else resolve.obtain(*self.origin)
        devices = None if self.devices is None else list(self.devices)
        threads = min(self.threads, usual_threads())  # llama.cpp crawls with more threads than cores
        model = _from_file(
            found.path, self.name, self.origin, self.gpu_layers, devices, self.context, threads
        )
        if model.identity != self.identity:
            raise ModelError(
                f"{found.path} is not the same file as the one that {self.name} was loaded from. "
                f"Share or copy {self.path} as it was."
            )
        return model
