"""The crash probe: a first load in another process, since a damaged file can make llama.cpp abort."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lab.errors import LabError, ModelError
from lab.model.llamacpp.model import Model
from lab.model.llamacpp.native import gpus, llama_cpp
from lab.model.llamacpp.tokenizer import Tokenizer
from lab.model.llamacpp.weights import Weights
from lab.model.sources.converted_cache import cache_folder, fingerprint
from lab.model.sources.gguf_files import paths_of_parts

_REFUSED = 42


def check_model(path: Path, gpu_layers: int | None, devices: Sequence[int] | None, threads: int) -> None:
    """Raise if loading and running this file kills a process."""
    placement = {"gpu_layers": gpu_layers, "devices": devices}
    if output := _crash(path, placement, {**placement, "threads": threads}):
        raise ModelError(
            f"{path} crashes llama.cpp, so it was not loaded ({output}). "
            "The file is damaged, too large for this machine's memory, or too new for this llama-cpp-python."
        )


def check_vocabulary(path: Path) -> None:
    """Raise if loading and using this file's vocabulary alone kills a process."""
    if output := _crash(path, "vocabulary", None):
        raise ModelError(
            f"The vocabulary of {path} crashes llama.cpp, so it was not loaded ({output}). "
            "The file is damaged, or too new for this llama-cpp-python."
        )


def _crash(path: Path, case: object, options: dict[str, Any] | None) -> str | None:
    """The last output of a process that died of the file. A pass is remembered, for each case and build."""
    build = (llama_cpp.__version__, llama_cpp.llama_print_system_info(), [gpu.description for gpu in gpus()])
    passed = cache_folder() / "tried" / fingerprint(paths_of_parts(path), build, case)
    if passed.exists():
        return None
    result = subprocess.run(
        [sys.executable, "-P", "-m", __name__, path, json.dumps(options)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "GGML_NO_BACKTRACE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode == _REFUSED:
        return None  # the real load will say why
    if result.returncode:
        return " ".join(result.stderr.strip().splitlines()[-2:]) or f"exit status {result.returncode}"
    with contextlib.suppress(OSError):  # a shared cache may be read-only
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()
    return None


def _use(path: Path, options: dict[str, Any] | None) -> None:
    """With no options, only the vocabulary."""
    if options is None:
        tokenizer = Tokenizer(Weights(path, 0, None, vocabulary_only=True))
    else:
        tokenizer = model = Model(path, name="", context=2, **options)
        model.logits([0, model.vocabulary_size - 1])
    tokenizer.detokenize(tokenizer.tokenize("A probe\n"))


if __name__ == "__main__":
    try:
        _use(Path(sys.argv[1]), json.loads(sys.argv[2]))
    except LabError:
        sys.exit(_REFUSED)
