"""The doctor's advice on each platform and installer, and how it finds out which it is on."""

import platform
import shlex
import sys
from dataclasses import replace

import pytest

from lab.model.llamacpp import doctor
from lab.model.llamacpp.gpu_advice import Card, Machine, for_a_broken_install, for_an_idle_gpu

PYTHON = "/my lab/.venv/bin/python"
LINUX = Machine("Linux", "x86_64", (), "pip", PYTHON, "/my lab/.venv", "0.3.38", frozenset(), frozenset(), {})
WINDOWS = replace(LINUX, system="Windows", python=r"C:\Jo's lab\python.exe", prefix=r"C:\Jo's lab")
MAC = replace(LINUX, system="Darwin", processor="arm64")


def advice(machine, maker, **changes):
    return for_an_idle_gpu(replace(machine, cards=(Card(maker, "a card"),), **changes))


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize(
    ("machine", "maker", "flag"),
    [
        (LINUX, "NVIDIA", "CUDA"),
        (LINUX, "AMD", "VULKAN"),
        (LINUX, "Intel", "VULKAN"),
        (MAC, "Apple", "METAL"),
    ],
)
def test_a_rebuild_is_for_the_card_and_this_python_and_skips_the_cache(machine, maker, flag, installer):
    words = shlex.split(advice(machine, maker, installer=installer)[-1])
    start = {
        "pip": [PYTHON, "-m", "pip", "install", "--no-cache-dir"],
        "uv": ["uv", "pip", "install", "--python", PYTHON, "--no-cache"],
    }
    assert words == [
        f"CMAKE_ARGS=-DLLAVA_BUILD=OFF -DGGML_{flag}=on",
        *start[installer],
        *("--force-reinstall", "--no-deps", "llama-cpp-python==0.3.38"),
    ]


def test_windows_gets_powershell():
    *steps, variable, command = map(str.strip, advice(WINDOWS, "AMD"))
    assert variable == "$env:CMAKE_ARGS = '-DLLAVA_BUILD=OFF -DGGML_VULKAN=on'"
    assert command.startswith(r"& 'C:\Jo''s lab\python.exe' -m pip install")
    assert all(part in " ".join(steps) for part in ("PowerShell", "Visual Studio", "Vulkan SDK"))
    assert "/usr" not in " ".join(advice(WINDOWS, "NVIDIA"))


@pytest.mark.skipif(sys.platform == "win32", reason="make is for POSIX")
@pytest.mark.parametrize(("maker", "back_end"), [("NVIDIA", "cuda"), ("AMD", "vulkan"), ("Apple", "cpu")])
def test_a_clone_gets_a_make_command_that_will_build(maker, back_end, tmp_path):
    machine = replace(MAC if maker == "Apple" else LINUX, installer="make", prefix=str(tmp_path / ".venv"))
    command = shlex.split(advice(machine, maker)[-1])
    assert command == ["make", "-C", str(tmp_path), "install", f"BACKEND={back_end}"]
    (tmp_path / ".venv").mkdir()
    (mark := tmp_path / ".venv" / f"llama-{back_end}").touch()
    assert shlex.split(advice(machine, maker)[-2]) == ["rm", str(mark)]


def test_conda_needs_no_compiler_for_cuda():
    lines = advice(LINUX, "NVIDIA", installer="conda", tools={"micromamba", "nvidia-smi"})
    assert (
        lines[-1].strip() == "micromamba install --prefix '/my lab/.venv' -c conda-forge 'llama.cpp=*=cuda*'"
    )
    assert "nvcc" not in " ".join(lines)
    *_, remove, build = advice(LINUX, "AMD", installer="conda")
    assert "conda remove" in remove
    assert "-DGGML_VULKAN=on" in build


@pytest.mark.parametrize(
    ("maker", "tool", "needed"), [("NVIDIA", "nvcc", "toolkit"), ("AMD", "glslc", "SDK")]
)
def test_only_what_is_missing_is_asked_for(maker, tool, needed):
    assert needed in " ".join(advice(LINUX, maker))
    assert needed not in " ".join(advice(LINUX, maker, tools={tool}))


@pytest.mark.parametrize(
    ("machine", "maker", "changes", "cure"),
    [
        (LINUX, "NVIDIA", {"built_for": {"cuda"}}, "NVIDIA's driver"),
        (
            LINUX,
            "NVIDIA",
            {"built_for": {"cuda"}, "variables": {"CUDA_VISIBLE_DEVICES": ""}},
            "DEVICES is ''",
        ),
        (LINUX, "Intel", {"built_for": {"vulkan"}}, "mesa-vulkan-drivers"),
        (WINDOWS, "AMD", {"built_for": {"vulkan"}}, "AMD's driver"),
        (MAC, "Apple", {"processor": "x86_64"}, "arm64 Python"),
    ],
)
def test_no_rebuild_is_advised_where_it_would_not_help(machine, maker, changes, cure):
    _, only_step = advice(machine, maker, **changes)
    assert cure in only_step


def test_an_install_that_does_not_load():
    assert "GPU node" in " ".join(for_a_broken_install(LINUX, "libcuda.so.1: cannot open shared object file"))
    command = for_a_broken_install(replace(LINUX, version=None), "No module named 'llama_cpp'")[-1]
    assert shlex.split(command)[-2:] == ["--no-cache-dir", "llama-cpp-python<0.4"]


@pytest.mark.parametrize(
    ("system", "outputs", "makers"),
    [
        ("Linux", {}, ["AMD", "Intel"]),
        ("Linux", {"nvidia-smi": ["Tesla T4"]}, ["NVIDIA"]),
        ("Darwin", {"sysctl": ["Apple M2"]}, ["Apple"]),
        ("Darwin", {"sysctl": ["Intel(R) Core(TM) i5"]}, []),
        ("Windows", {"powershell": ["Intel(R) UHD Graphics", "AMD Radeon RX 7600"]}, ["AMD", "Intel"]),
        ("Windows", {"powershell": ["Microsoft Basic Display Adapter"]}, []),
    ],
)
def test_cards_are_found(system, outputs, makers, tmp_path, monkeypatch):
    (tmp_path / "dev/dri").mkdir(parents=True)
    for number, vendor in enumerate(["0x8086", "0x1002", "0x1af4", "0x10de"], 128):
        (device := tmp_path / f"sys/class/drm/renderD{number}/device").mkdir(parents=True)
        (device / "vendor").write_text(f"{vendor}\n")
        if vendor != "0x10de":  # the host's, which this container was not given
            (tmp_path / f"dev/dri/renderD{number}").touch()
    monkeypatch.setattr(doctor, "_ROOT", tmp_path)
    monkeypatch.setattr(doctor, "_output", lambda program, *_: outputs.get(program, []))
    monkeypatch.setattr(platform, "system", lambda: system)
    assert [card.maker for card in doctor.cards.__wrapped__()] == makers


@pytest.mark.parametrize("installer", ["pip", "uv", "conda", "make"])
def test_the_installer_and_the_build_are_read_from_the_install(installer, tmp_path, monkeypatch):
    prefix = tmp_path / ".venv"
    files = {
        "site/llama_cpp_python-0.3.1.dist-info/METADATA": "Name: llama-cpp-python\nVersion: 0.3.1\n",
        "site/llama_cpp_python-0.3.1.dist-info/INSTALLER": "pip\n" if installer == "make" else installer,
        "site/llama_cpp/__init__.py": "",
        ("lib" if installer == "conda" else "site/llama_cpp/lib") + "/libggml-vulkan.so": "",
        "../Makefile": "",
    } | ({"created": ""} if installer == "make" else {})
    for name, text in files.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(text)
    monkeypatch.syspath_prepend(prefix / "site")
    monkeypatch.delitem(sys.modules, "llama_cpp", raising=False)
    monkeypatch.setattr(sys, "prefix", str(prefix))
    machine = doctor.this_machine()
    assert (machine.installer, machine.version, machine.built_for) == (installer, "0.3.1", {"vulkan"})
