"""The llama.cpp library: starting it, its log and its devices."""

import ctypes
import re
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from lab.errors import ModelError

try:
    import llama_cpp
except (ImportError, OSError, RuntimeError) as error:
    raise ModelError(
        f"llama-cpp-python can't be loaded: {error}. Run `sampling-lab doctor` for the fix."
    ) from error

__all__ = ["Gpu", "Log", "gpus", "listening", "llama_cpp"]

_ERROR = 4  # ggml_log_level
_DISCRETE, _INTEGRATED = 1, 2  # ggml_backend_dev_type
_listeners = threading.local()
_CURES = {
    "not within the file bounds|failed to read": "The file is cut off or damaged. Download it again.",
    "unknown model architecture|unknown pre-tokenizer": (
        "This llama-cpp-python doesn't know the model. Upgrade it, or choose another model."
    ),
    "out of memory|unable to allocate|failed to allocate": (
        "It doesn't fit in memory. Lower gpu_layers= or context=, or choose a smaller quantisation."
    ),
}


class Log:
    """What llama.cpp logged during one call."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.errors: deque[str] = deque(maxlen=20)

    @property
    def explanation(self) -> str:
        """Advice, if there is any for this failure, then the first errors. Later ones add nothing."""
        reason = "; ".join(list(self.errors)[:2] or self.lines[-1:]) or "nothing"
        cure = next((f"{cure} " for pattern, cure in _CURES.items() if re.search(pattern, reason)), "")
        return f"{cure}llama.cpp says: {reason}"


@contextmanager
def listening() -> Iterator[Log]:
    _listeners.log = log = Log()
    try:
        yield log
    finally:
        _listeners.log = None


def _on_log(level: int, text: bytes, _: object) -> None:
    if log := getattr(_listeners, "log", None):
        line = text.decode(errors="replace").strip()
        log.lines.append(line)
        if level == _ERROR:
            log.errors.append(line)


_log_callback = llama_cpp.llama_log_callback(_on_log)
llama_cpp.llama_log_set(_log_callback, None)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_log_callback))  # llama.cpp may log after this module is gone
llama_cpp.llama_backend_init()


@dataclass(frozen=True)
class Gpu:
    handle: int
    name: str
    """llama.cpp's: CUDA0."""
    description: str
    shares_host_memory: bool

    @property
    def memory(self) -> int:
        """In bytes."""
        return self.free_and_total_memory()[1]

    def free_and_total_memory(self) -> tuple[int, int]:
        """Ask only a card that was chosen: CUDA makes a context on it, which can abort if it is full."""
        pointer, free, total = ctypes.c_void_p, ctypes.c_size_t(), ctypes.c_size_t()
        ask = _ggml("ggml-base", "memory", None, pointer, pointer, pointer)
        ask(self.handle, ctypes.byref(free), ctypes.byref(total))
        return free.value, total.value


def shared_library(name: str) -> Any:
    """A handle through which to call one of ggml's libraries.

    Outside Windows, llama-cpp-python's private handle on llama.cpp reaches them all.
    """
    if sys.platform == "win32":
        return ctypes.CDLL(f"{name}.dll", winmode=0)
    return llama_cpp.llama_cpp._lib


def _ggml(library: str, name: str, result: Any, *arguments: Any) -> Any:
    """A ggml function that llama-cpp-python doesn't bind."""
    return ctypes.CFUNCTYPE(result, *arguments)((f"ggml_backend_dev_{name}", shared_library(library)))


def gpus() -> list[Gpu]:
    """The GPUs that this build can use, in the order that `devices=` counts them. It touches none."""
    if not llama_cpp.llama_supports_gpu_offload():
        return []
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    handles = [_ggml("ggml", "get", pointer, size)(index) for index in range(_ggml("ggml", "count", size)())]
    kind = _ggml("ggml-base", "type", ctypes.c_int, pointer)
    wanted = _DISCRETE if _DISCRETE in map(kind, handles) else _INTEGRATED
    found = []
    for handle in handles:
        if kind(handle) == wanted:
            name = _ggml("ggml-base", "name", ctypes.c_char_p, pointer)(handle)
            description = _ggml("ggml-base", "description", ctypes.c_char_p, pointer)(handle)
            integrated = wanted == _INTEGRATED or sys.platform == "darwin"
            found.append(Gpu(handle, name.decode(), description.decode(), integrated))
    return found


def llama_grammar(source: str) -> Any:
    """GBNF as llama-cpp-python's `Llama` takes it."""
    return llama_cpp.LlamaGrammar.from_string(source, verbose=False)
