"""A GGUF file, loaded into llama.cpp."""

import ctypes
import os
import re
import weakref
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from lab.errors import ModelError, ParameterError
from lab.model.llamacpp.native import Gpu, gpus, listening, llama_cpp

_ALL_LAYERS = 9999  # older llama.cpp doesn't read -1 as "all"
_PLACEMENT = re.compile(r"layer +(\d+) assigned to device ([^,]+),")


class Weights:
    """Owns the native model, which is freed when the last user of it goes."""

    def __init__(
        self, path: Path, gpu_layers: int | None, devices: Sequence[int] | None, vocabulary_only: bool = False
    ) -> None:
        chosen = [] if gpu_layers == 0 else choose_gpus(devices)
        options = llama_cpp.llama_model_default_params()
        options.vocab_only = vocabulary_only
        options.n_gpu_layers = _ALL_LAYERS if gpu_layers is None else min(gpu_layers, _ALL_LAYERS)
        self._devices = (ctypes.c_void_p * (len(chosen) + 1))(*(gpu.handle for gpu in chosen))
        options.devices = ctypes.cast(self._devices, ctypes.c_void_p)
        with listening() as log:
            self.handle = llama_cpp.llama_model_load_from_file(os.fsencode(path), options)
        if not self.handle:
            raise ModelError(f"Can't load {path}. {log.explanation}")
        # At exit the system frees it, and another thread may still be decoding.
        weakref.finalize(self, llama_cpp.llama_model_free, self.handle).atexit = False
        # Where the layers went is read from llama.cpp's own account, not from what was asked for.
        placed = Counter(dict(_PLACEMENT.findall("\n".join(log.lines))).values())
        self.layers = placed.total()
        self.gpus = [gpu for gpu in chosen if placed[gpu.name]]
        self.gpu_layers = sum(placed[gpu.name] for gpu in self.gpus)

    @property
    def trained_context(self) -> int:
        return int(llama_cpp.llama_model_n_ctx_train(self.handle))

    @property
    def cache_bytes_per_token(self) -> int:
        """Keys and values in 16 bits, for every layer. A sliding or recurrent layer needs less."""
        width, heads = llama_cpp.llama_model_n_embd(self.handle), llama_cpp.llama_model_n_head(self.handle)
        head = int(
            self.metadata(f"{self.metadata('general.architecture')}.attention.key_length")
            or width // max(heads, 1)
        )
        return int(
            4
            * llama_cpp.llama_model_n_layer(self.handle)
            * llama_cpp.llama_model_n_head_kv(self.handle)
            * head
        )

    def free_memory(self) -> int:
        """In bytes, on its GPUs if it has any."""
        import psutil

        names = {gpu.name for gpu in self.gpus}
        return sum(gpu.free for gpu in gpus() if gpu.name in names) or int(psutil.virtual_memory().available)

    @property
    def generates_text(self) -> bool:
        """Embedding, encoder-decoder and diffusion models don't give one token after another."""
        architecture = self.metadata("general.architecture")
        return not (
            llama_cpp.llama_model_has_encoder(self.handle)
            or llama_cpp.llama_model_is_diffusion(self.handle)
            or self.metadata(f"{architecture}.attention.causal") == "false"
            or self.metadata(f"{architecture}.pooling_type") not in ("", "0")
        )

    def metadata(self, key: str) -> str:
        value = ctypes.create_string_buffer(256)
        llama_cpp.llama_model_meta_val_str(self.handle, key.encode(), value, len(value))
        return value.value.decode(errors="replace")


def choose_gpus(devices: Sequence[int] | None) -> list[Gpu]:
    available = gpus()
    if devices is None:
        return available
    if missing := [index for index in devices if index >= len(available)]:
        listed = ", ".join(f"{index} ({gpu.description})" for index, gpu in enumerate(available))
        raise ParameterError(
            f"There is no GPU {missing[0]}: this build of llama.cpp sees {listed or 'none'}. "
            "`sampling-lab doctor` says why."
        )
    return [available[index] for index in dict.fromkeys(devices)]
