"""A GGUF file, loaded into llama.cpp."""

import ctypes
import os
import re
import threading
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lab.errors import ModelError, ParameterError
from lab.model.llamacpp.decoding_thread import fork_error, is_forked
from lab.model.llamacpp.mapped_file import MappedFile
from lab.model.llamacpp.native import Gpu, Log, gpus, listening, llama_cpp

_ALL_LAYERS = 9999  # older llama.cpp doesn't read -1 as "all"
HOST = "CPU"
_BUFFER = re.compile(r": +(\S+) +[\w ]+ buffer size = +([\d.]+) MiB")
_PLACEMENT = re.compile(r"layer +(\d+) assigned to device ([^,]+),")
_LOADED: "weakref.WeakSet[Weights]" = weakref.WeakSet()


class Weights:
    """Owns the native model, which is freed when the last user of it goes."""

    def __init__(
        self, path: Path, gpu_layers: int | None, devices: Sequence[int] | None, vocabulary_only: bool = False
    ) -> None:
        chosen = [] if gpu_layers == 0 else choose_gpus(devices)
        self.gpus = chosen
        """Those that hold some of its layers."""
        self._check_fork()
        self.file = MappedFile(path)
        options = llama_cpp.llama_model_default_params()
        options.vocab_only = vocabulary_only
        options.n_gpu_layers = _ALL_LAYERS if gpu_layers is None else min(gpu_layers, _ALL_LAYERS)
        self._devices = (ctypes.c_void_p * (len(chosen) + 1))(*(gpu.handle for gpu in chosen))
        options.devices = ctypes.cast(self._devices, ctypes.c_void_p)
        with listening() as log:
            self.handle = llama_cpp.llama_model_load_from_file(os.fsencode(path), options)
        if not self.handle:
            raise ModelError(f"Can't load {path}. {log.explanation}")
        self._lock = threading.RLock()
        _LOADED.add(self)
        # Also at exit, after its contexts: Metal asserts that everything was freed.
        self._free = weakref.finalize(self, _free, self.handle, self._lock, os.getpid())
        self.mapped_bytes = sum(size for buffer, size in _buffers(log) if buffer == "CPU_Mapped")
        """Of the weights that are read from the file as they are needed."""
        self._read_placement(log, chosen)

    def _read_placement(self, log: Log, chosen: list[Gpu]) -> None:
        """Where the layers went is read from llama.cpp's log, not from what was asked for."""
        placed = Counter(dict(_PLACEMENT.findall("\n".join(log.lines))).values())
        blocks = int(llama_cpp.llama_model_n_layer(self.handle))
        self.layers = max(placed.total(), blocks + 1)
        on_gpus = sum(placed[gpu.name] for gpu in chosen)
        self.gpu_layers: int | None = on_gpus
        """None if the log doesn't say. `gpus` then has all that were chosen."""
        if chosen and on_gpus + placed[HOST] < self.layers:
            self.gpu_layers = None
        else:
            self.gpus = [gpu for gpu in chosen if placed[gpu.name]]

    def check_usable(self) -> None:
        """Raise if running these weights now could kill the process."""
        self._check_fork()
        self.file.check_unchanged()

    def _check_fork(self) -> None:
        if self.gpus and is_forked():
            raise fork_error("from one that had started llama.cpp, so it can't use the GPU")

    @contextmanager
    def alive(self) -> Iterator[None]:
        """For a call to llama.cpp from a thread that may still be running when Python exits."""
        with self._lock:
            if not self._free.alive:
                raise ModelError("Python is exiting, and has freed the model.")
            yield

    def allocated(self, log: Log) -> Counter[str]:
        """The bytes of the buffers that a log reports, by GPU or `HOST`."""
        names = {gpu.name for gpu in self.gpus}
        totals: Counter[str] = Counter()
        for buffer, size in _buffers(log):
            device = buffer.partition("_")[0]  # of CUDA0, MTL0_Private, or CUDA_Host, which is the host's
            totals[device if device in names else HOST] += size
        return totals

    @property
    def trained_context(self) -> int:
        return int(llama_cpp.llama_model_n_ctx_train(self.handle))

    @property
    def is_recurrent(self) -> bool:
        """Whether any layer has a recurrent state. Older llama-cpp-python can't be asked about hybrids."""
        is_hybrid = getattr(llama_cpp, "llama_model_is_hybrid", None)
        return bool(llama_cpp.llama_model_is_recurrent(self.handle) or (is_hybrid and is_hybrid(self.handle)))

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
        with self.alive():
            llama_cpp.llama_model_meta_val_str(self.handle, key.encode(), value, len(value))
        return value.value.decode(errors="replace")


def _buffers(log: Log) -> list[tuple[str, int]]:
    """The kind and the size in bytes of each buffer."""
    return [(kind, int(float(size) * 2**20)) for kind, size in _BUFFER.findall("\n".join(log.lines))]


def _free(handle: object, lock: "threading.RLock", process: int) -> None:
    if os.getpid() == process:  # a fork must leave its parent's GPU alone
        with lock:
            llama_cpp.llama_model_free(handle)


def _after_fork() -> None:
    """A lock that another thread held is never released in the child. That thread was only reading."""
    for weights in _LOADED:
        weights._lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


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
