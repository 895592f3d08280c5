"""`lab.load`: from the name of a model to a model that is ready to decode."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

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
    import joblib

    from lab.model.llamacpp import crash_probe, doctor
    from lab.model.llamacpp.model import Model
    from lab.model.llamacpp.weights import choose_gpus
    from lab.model.sources import resolve
    from lab.model.sources.converted_cache import fingerprint

    if gpu_layers is not None and (gpu_layers := whole_number("gpu_layers", gpu_layers, -1)) == -1:
        gpu_layers = None
    if devices is not None:
        listed = devices if isinstance(devices, Sequence) else [devices]
        devices = [whole_number("devices", index, 0) for index in listed]
        choose_gpus(devices)
    if context is not None:
        context = whole_number("context", context, 2)
    if threads is None:
        threads = min(joblib.cpu_count(only_physical_cores=True), 16)
    threads = whole_number("threads", threads, 1, MAX_THREADS)

    source = resolve.DEFAULT_MODEL if source is None else source
    path, name = resolve.obtain(source, dtype)
    key = fingerprint([path], name, gpu_layers, devices, context, threads)
    if (model := _LOADED.get(key)) is None:
        crash_probe.check_once(path, gpu_layers, devices, threads)
        model = Model(
            path,
            name=name,
            gpu_layers=gpu_layers,
            devices=devices,
            context=context,
            threads=threads,
            origin=(str(source), dtype),
        )
        model.load_options = {
            "gpu_layers": gpu_layers,
            "devices": devices,
            "context": context,
            "threads": threads,
        }
        _LOADED[key] = model
    if gpu_layers != 0 and devices != [] and (advice := doctor.idle_gpu_advice()):
        warnings.warn(advice, stacklevel=2)
    return model
