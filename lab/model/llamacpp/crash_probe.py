"""The crash probe: a first load in another process, since a damaged file can make llama.cpp abort."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from lab.errors import LabError, ModelError
from lab.model.llamacpp.model import Model
from lab.model.llamacpp.native import gpus, llama_cpp
from lab.model.sources.converted_cache import cache_folder, fingerprint
from lab.model.sources.gguf_files import parts_of

_REFUSED = 42


def check_once(path: Path, gpu_layers: int | None, devices: Sequence[int] | None, threads: int) -> None:
    """Raise if loading and running this file kills a process. A pass is remembered."""
    build = (llama_cpp.__version__, llama_cpp.llama_print_system_info(), [gpu.description for gpu in gpus()])
    passed = (
        cache_folder()
        / "tried"
        / fingerprint(map(path.with_name, parts_of(path.name)), build, gpu_layers, devices)
    )
    if passed.exists():
        return
    result = subprocess.run(
        [sys.executable, "-P", "-m", __name__, json.dumps([str(path), gpu_layers, devices, threads])],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "GGML_NO_BACKTRACE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode == _REFUSED:
        return  # the real load will say why
    if result.returncode:
        last_lines = " ".join(result.stderr.strip().splitlines()[-2:]) or f"exit status {result.returncode}"
        raise ModelError(
            f"{path} crashes llama.cpp, so it was not loaded ({last_lines}). "
            "The file is damaged, too large for this machine's memory, or too new for this llama-cpp-python."
        )
    with contextlib.suppress(OSError):  # a shared cache may be read-only
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()


def _run(path: str, gpu_layers: int | None, devices: list[int] | None, threads: int) -> None:
    model = Model(Path(path), name="", gpu_layers=gpu_layers, devices=devices, context=2, threads=threads)
    model.detokenize(model.tokenize("A trial\n"))
    model.logits([0, model.vocabulary_size - 1])


if __name__ == "__main__":
    try:
        _run(*json.loads(sys.argv[1]))
    except LabError:
        sys.exit(_REFUSED)
