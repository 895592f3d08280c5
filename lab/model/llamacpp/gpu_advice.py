"""How to get a GPU working: from a description of a machine, to sentences and commands for its shell."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

BACK_ENDS = {"cuda": "CUDA", "vulkan": "Vulkan", "metal": "Metal", "hip": "HIP", "sycl": "SYCL"}
# Each maker's back ends. The first is the one to build.
_SUITED = {
    "NVIDIA": ("cuda", "vulkan"),
    "AMD": ("vulkan", "hip"),
    "Intel": ("vulkan", "sycl"),
    "Apple": ("metal",),
}
_CHOOSES_DEVICES = {
    "cuda": "CUDA_VISIBLE_DEVICES",
    "vulkan": "GGML_VK_VISIBLE_DEVICES",
    "hip": "HIP_VISIBLE_DEVICES",
}
_VULKAN_PACKAGES = "shaderc libvulkan-headers libvulkan-loader spirv-headers"


@dataclass(frozen=True)
class Card:
    maker: str
    name: str


@dataclass(frozen=True)
class Machine:
    system: str
    """Linux, Darwin or Windows."""
    processor: str
    """The one that Python was built for."""
    cards: tuple[Card, ...]
    installer: str
    """make, pip, uv or conda."""
    python: str
    prefix: str
    version: str | None
    """llama-cpp-python's, if it is installed."""
    built_for: frozenset[str]
    tools: frozenset[str]
    """The programs on PATH that matter here."""
    variables: Mapping[str, str]

    def quote(self, word: str) -> str:
        if self.system == "Windows":
            return "'" + word.replace("'", "''") + "'"
        return shlex.quote(word)


def for_an_idle_gpu(machine: Machine) -> list[str]:
    """The cause in one sentence, then the cure."""
    suited = _SUITED[machine.cards[0].maker]
    if machine.cards[0].maker == "Apple" and machine.processor != "arm64":
        return [
            "This Python is for Intel Macs, and runs under Rosetta.",
            "Install an arm64 Python or conda, and install the lab again with it.",
        ]
    if built := next((name for name in suited if name in machine.built_for), None):
        return [f"llama.cpp was built with {BACK_ENDS[built]}, but finds no device.", _driver(machine, built)]
    return [f"llama-cpp-python was built without {BACK_ENDS[suited[0]]}.", *_rebuild(machine, suited[0])]


def for_a_broken_install(machine: Machine, error: str) -> list[str]:
    if "libcuda.so" in error or "nvcuda" in error:
        return [
            "This build is for CUDA, and loads only on a machine with NVIDIA's driver.",
            "On a cluster, use a GPU node. Replace it only if this install has no more need of CUDA.",
            *_rebuild(machine, "cpu"),
        ]
    return _rebuild(machine, _SUITED[machine.cards[0].maker][0] if machine.cards else "cpu")


def _driver(machine: Machine, back_end: str) -> str:
    if (variable := _CHOOSES_DEVICES.get(back_end, "")) in machine.variables:
        return f"{variable} is {machine.variables[variable]!r}, which may hide it. Try without."
    maker = machine.cards[0].maker
    if maker == "Apple":
        return "Update macOS. A virtual machine may have no Metal device."
    if back_end == "vulkan" and machine.system == "Linux" and maker != "NVIDIA":
        return (
            "Install Mesa's Vulkan driver (mesa-vulkan-drivers on Debian, Ubuntu and Fedora), "
            "and check that you may open /dev/dri/renderD*, which often takes the group `render`."
        )
    return f"Install or update {maker}'s driver."


def _rebuild(machine: Machine, back_end: str) -> list[str]:
    shell = " in PowerShell" if machine.system == "Windows" else ""
    steps = [*_prerequisites(machine, back_end), f"Run{shell}:"]
    commands = _commands(machine, back_end)
    return [
        f"To build it for {BACK_ENDS.get(back_end, 'the CPU')}:",
        *(f"  {step}" for step in steps),
        *(f"    {command}" for command in commands),
    ]


def _prerequisites(machine: Machine, back_end: str) -> list[str]:
    steps = []
    if back_end == "cuda" and "nvidia-smi" not in machine.tools:
        steps.append("Install NVIDIA's driver.")
    if _is_prebuilt(machine, back_end):
        return steps
    if machine.system == "Windows":
        steps.append("Install Visual Studio's C++ build tools, if you haven't.")
    elif machine.system == "Darwin":
        steps.append("Install Apple's compiler, if you haven't: xcode-select --install")
    elif machine.installer == "conda":
        steps.append("Install a C++ compiler, if you haven't.")
    if back_end == "cuda" and "nvcc" not in machine.tools:
        where = " (it is often in /usr/local/cuda/bin)" if machine.system == "Linux" else ""
        steps.append(f"Install the CUDA toolkit and put nvcc on PATH{where}.")
    if back_end == "vulkan" and "glslc" not in machine.tools and "VULKAN_SDK" not in machine.variables:
        steps.append("Install LunarG's Vulkan SDK, and check that VULKAN_SDK names its folder.")
        if machine.system == "Linux":
            steps.append(f"A folder with conda-forge's {_VULKAN_PACKAGES} will do instead.")
    return steps


def _is_prebuilt(machine: Machine, back_end: str) -> bool:
    return machine.installer == "conda" and back_end in ("cpu", "cuda")


def _commands(machine: Machine, back_end: str) -> list[str]:
    quote = machine.quote
    if machine.installer == "make":
        choice = "cpu" if back_end == "metal" else back_end  # a Mac's plain build has Metal
        make = f"make -C {quote(str(Path(machine.prefix).parent))} install BACKEND={choice}"
        mark = Path(machine.prefix, f"llama-{choice}")  # with which make would do nothing
        return [f"rm {quote(str(mark))}", make] if mark.exists() else [make]

    conda = next((name for name in ("conda", "mamba", "micromamba") if name in machine.tools), "conda")
    prefix = f"--prefix {quote(machine.prefix)}"
    if _is_prebuilt(machine, back_end):
        return [f"{conda} install {prefix} -c conda-forge {quote(f'llama.cpp=*={back_end}*')}"]
    commands = []
    if machine.installer == "conda":
        commands.append(f"{conda} remove {prefix} --force llama-cpp-python llama.cpp")

    # Neither pip's cache nor uv's knows about CMake's flags.
    python = quote(machine.python)
    if machine.installer == "uv":
        install = f"uv pip install --python {python} --no-cache"
    else:
        install = f"{'& ' if machine.system == 'Windows' else ''}{python} -m pip install --no-cache-dir"
    if machine.version:
        install += f" --force-reinstall --no-deps llama-cpp-python=={machine.version}"
    else:
        install += f" {quote('llama-cpp-python<0.4')}"
    flags = quote("-DLLAVA_BUILD=OFF" + ("" if back_end == "cpu" else f" -DGGML_{back_end.upper()}=on"))
    if machine.system == "Windows":
        return [*commands, f"$env:CMAKE_ARGS = {flags}", install]
    return [*commands, f"CMAKE_ARGS={flags} {install}"]
