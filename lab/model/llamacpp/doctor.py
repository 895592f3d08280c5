"""What is installed, where models run, and how to get the GPU working."""

import os
import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata, util
from pathlib import Path

from lab.errors import ModelError
from lab.model.llamacpp import gpu_advice
from lab.model.llamacpp.gpu_advice import Card, Machine
from lab.model.sources.converted_cache import cache_folder

_PACKAGES = ("sampling-lab", "llama-cpp-python", "jupyterlab", "anywidget", "plotly", "numpy", "pandas")
_MAKERS = {"0x10de": "NVIDIA", "0x1002": "AMD", "0x8086": "Intel"}  # by PCI vendor id
_ROOT = Path("/")


def _output(*command: str) -> list[str]:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=10, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.strip() for line in done.stdout.splitlines() if line.strip()]


def nvidia_cards() -> list[str]:
    """The cards that the driver sees, whatever llama.cpp was built for."""
    return _output("nvidia-smi", "--query-gpu=name", "--format=csv,noheader")


@cache  # every load asks, and PowerShell is slow to start
def cards() -> tuple[Card, ...]:
    """The machine's GPUs, whatever llama.cpp was built for. The likeliest to be fast comes first."""
    if names := nvidia_cards():
        return tuple(Card("NVIDIA", name) for name in names)
    match platform.system():
        case "Darwin":
            chips = _output("sysctl", "-n", "machdep.cpu.brand_string")
            return tuple(Card("Apple", chip) for chip in chips if "Apple" in chip)
        case "Windows":
            query = "(Get-CimInstance Win32_VideoController).Name"
            names = _output("powershell", "-NoProfile", "-NonInteractive", "-Command", query)
        case _:
            names = _linux_cards()
    return tuple(Card(maker, name) for maker in _MAKERS.values() for name in names if maker in name)


def _linux_cards() -> list[str]:
    """From /dev, because in a container /sys also lists the cards that it was not given."""
    names = []
    for node in sorted(_ROOT.glob("dev/dri/renderD*")):
        with suppress(OSError, KeyError):
            vendor = (_ROOT / "sys/class/drm" / node.name / "device/vendor").read_text().strip()
            names.append(f"{_MAKERS[vendor]} graphics")
    return names


def this_machine() -> Machine:
    tools = ("nvidia-smi", "nvcc", "glslc", "conda", "mamba", "micromamba")
    return Machine(
        system=platform.system(),
        processor=platform.machine(),
        cards=cards(),
        installer=_installer(),
        python=sys.executable,
        prefix=sys.prefix,
        version=_version("llama-cpp-python"),
        built_for=_built_for(),
        tools=frozenset(filter(shutil.which, tools)),
        variables=os.environ,
    )


def _installer() -> str:
    """What put llama-cpp-python here, or failing that the lab."""
    prefix = Path(sys.prefix)
    if (prefix / "created").is_file() and (prefix.parent / "Makefile").is_file():
        return "make"
    for package in ("llama-cpp-python", "sampling-lab"):
        with suppress(metadata.PackageNotFoundError):
            name = (metadata.distribution(package).read_text("INSTALLER") or "").strip()
            return name if name in ("uv", "conda") else "pip"
    return "pip"


def _built_for() -> frozenset[str]:
    """By the libraries' names, since llama.cpp forgets a back end that finds no driver."""
    folders = [Path(sys.prefix, "lib"), Path(sys.prefix, "Library", "bin")] if _installer() == "conda" else []
    with suppress(ValueError):
        if (spec := util.find_spec("llama_cpp")) and spec.origin:
            folders.append(Path(spec.origin).with_name("lib"))
    return frozenset(
        name for name in gpu_advice.BACK_ENDS for folder in folders if any(folder.glob(f"*ggml-{name}.*"))
    )


def idle_gpu_advice() -> str | None:
    from lab.model.llamacpp.native import gpus

    if gpus() or not cards():
        return None
    return (
        f"This machine has a GPU ({cards()[0].name}), but the model runs on the CPU. "
        f"{gpu_advice.for_an_idle_gpu(this_machine())[0]} "
        "Run `sampling-lab doctor` for the fix, or pass gpu_layers=0 to choose the CPU."
    )


def report() -> str:
    lines = [f"Python {platform.python_version()} on {platform.platform()}"]
    lines += [f"{package} {_version(package) or 'is not installed'}" for package in _PACKAGES]
    try:
        lines += ["", *_back_end()]
    except ModelError as error:
        lines += ["", str(error), *gpu_advice.for_a_broken_install(this_machine(), str(error))]
    models = sorted((cache_folder() / "models").glob("*.gguf"))
    lines += ["", f"Cache: {cache_folder()} (set SAMPLING_LAB_CACHE to move it)"]
    lines += [f"  {path.name}, {path.stat().st_size / 1e6:,.0f} MB" for path in models] or ["  no models yet"]
    return "\n".join(lines)


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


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
    if not cards():
        return [*lines, "No GPU was found. Models run on the CPU."]
    names = ", ".join(card.name for card in cards())
    lines.append(f"Models run on the CPU, although this machine has {names}.")
    return [*lines, *gpu_advice.for_an_idle_gpu(this_machine())]
