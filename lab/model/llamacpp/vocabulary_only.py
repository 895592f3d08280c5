"""A GGUF file's vocabulary without its weights."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path
from weakref import WeakValueDictionary

from lab.errors import LabError, ModelError
from lab.model.llamacpp.native import llama_cpp
from lab.model.llamacpp.tokenizer import Tokenizer
from lab.model.llamacpp.weights import Weights
from lab.model.sources import gguf_files
from lab.model.sources.converted_cache import cache_folder, fingerprint

_LOADED: WeakValueDictionary[str, Tokenizer] = WeakValueDictionary()


def load_vocabulary(path: Path) -> Tokenizer:
    path = gguf_files.checked(path)
    key = fingerprint([path], "vocabulary", llama_cpp.__version__)
    if (tokenizer := _LOADED.get(key)) is None:
        _probe_once(path, passed=cache_folder() / "tried" / key)
        tokenizer = _LOADED[key] = _load(path)
    return tokenizer


def _load(path: Path) -> Tokenizer:
    return Tokenizer(Weights(path, 0, None, vocabulary_only=True))


def _probe_once(path: Path, passed: Path) -> None:
    """A damaged vocabulary can make llama.cpp abort, so another process tries it first."""
    if passed.exists():
        return
    result = subprocess.run(
        [sys.executable, "-P", "-m", __name__, path],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "GGML_NO_BACKTRACE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode:
        last_lines = " ".join(result.stderr.strip().splitlines()[-2:]) or f"exit status {result.returncode}"
        raise ModelError(
            f"The vocabulary of {path} crashes llama.cpp, so it was not loaded ({last_lines}). "
            "The file is damaged, or too new for this llama-cpp-python."
        )
    with contextlib.suppress(OSError):  # a shared cache may be read-only
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()


if __name__ == "__main__":
    with contextlib.suppress(LabError):  # the real load will say why
        _tokenizer = _load(Path(sys.argv[1]))
        _tokenizer.detokenize(_tokenizer.tokenize("A trial\n"))
