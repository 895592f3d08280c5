"""What is installed, where models run, and how to get the GPU working."""

import platform
import shutil
import subprocess
from importlib import metadata

from lab.errors import ModelError
from lab.model.sources.converted_cache import cache_folder

_PACKAGES = ("sampling-lab", "llama-cpp-python", "jupyterlab", "anywidget", "plotly", "numpy", "pandas")
_REBUILD = (
    'CMAKE_ARGS="-DGGML_CUDA=on -DLLAVA_BUILD=OFF" '
    "pip install --force-reinstall --no-deps --no-cache-dir llama-cpp-python"
)


def nvidia_cards() -> list[str]:
    """The cards that the driver sees, whatever llama.cpp was built for."""
    try:
        command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=10, check=True
        ).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return []


def idle_gpu_advice() -> str | None:
    from lab.model.llamacpp.native import gpus

    if gpus() or not (cards := nvidia_cards()):
        return None
    return (
        f"This machine has a GPU ({cards[0]}), but llama.cpp can't use it, so the model runs on the CPU. "
        "Run `sampling-lab doctor` for the fix, or pass gpu_layers=0 to choose the CPU."
    )


def report() -> str:
    lines = [f"Python {platform.python_version()} on {platform.platform()}"]
    lines += [f"{package} {_version(package)}" for package in _PACKAGES]
    try:
        lines += ["", *_back_end()]
    except ModelError as error:
        lines += ["", str(error)]
    models = sorted((cache_folder() / "models").glob("*.gguf"))
    lines += ["", f"Cache: {cache_folder()} (set SAMPLING_LAB_CACHE to move it)"]
    lines += [f"  {path.name}, {path.stat().st_size / 1e6:,.0f} MB" for path in models] or ["  no models yet"]
    return "\n".join(lines)


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "is not installed"


def _back_end() -> list[str]:
    from lab.model.llamacpp.native import gpus, llama_cpp

    build = llama_cpp.llama_print_system_info().decode().replace(" = 1", "").strip(" |")
    lines = [f"Back end: {build}"]
    if found := gpus():
        lines += [
            f"GPU {index}: {gpu.description} ({gpu.name}), {gpu.memory / 2**30:.0f} GiB"
            for index, gpu in enumerate(found)
        ]
        return [*lines, "Models run on the GPU."]
    if not (cards := nvidia_cards()):
        return [*lines, "No GPU was found. Models run on the CPU."]
    lines.append(f"Models run on the CPU, although the driver sees {', '.join(cards)}.")
    if "CUDA" in build:
        return [
            *lines,
            "The build has CUDA but finds no device. Check CUDA_VISIBLE_DEVICES, and update the driver.",
        ]
    lines.append("llama-cpp-python was built without CUDA. To fix that:")
    if not shutil.which("nvcc"):
        lines.append("  Install the CUDA toolkit and put nvcc on PATH (it is often in /usr/local/cuda/bin).")
    return [*lines, "  In a clone, run `make install`. Anywhere else, run:", f"    {_REBUILD}"]
