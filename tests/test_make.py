"""The Makefile's choices, and the way to a GPU for its tests, with stand-ins for pip and the compilers."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(sys.platform == "win32" or not shutil.which("make"), reason="needs make")
PYTHON = """
arguments="$*"
case "$*" in *--force-reinstall*)
  echo "$CMAKE_ARGS $*" >> builds
  test ! -e broken || exit 1
  mkdir -p ".venv/lib/python3/site-packages/llama_cpp_python-${arguments##*==}.dist-info"
esac
"""


class Clone:
    def __init__(self, folder):
        self.folder = folder
        shutil.copy(ROOT / "Makefile", folder)
        (folder / "pyproject.toml").touch()
        self.program(".venv/bin/python", PYTHON)
        for name in ("sampling-lab", "ruff", "mypy", "lint-imports"):
            self.program(f".venv/bin/{name}")
        (folder / ".venv/created").touch()
        self.program("path/c++")
        for name in ("make", "grep", "rm", "touch", "mkdir", "true"):
            (folder / "path" / name).symlink_to(shutil.which(name))

    def program(self, name, text=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    def add_cuda(self):
        self.program("path/nvidia-smi", "echo 'GPU 0: Test Card'")
        self.program("path/nvcc")

    def make(self, *arguments, fails=False, **variables):
        """The builds that it started."""
        (self.folder / "builds").write_text("")
        environment = {"PATH": str(self.folder / "path"), **variables}
        done = subprocess.run(
            ["make", *arguments], cwd=self.folder, env=environment, capture_output=True, text=True
        )
        self.output = done.stdout + done.stderr
        assert bool(done.returncode) == fails, self.output
        return (self.folder / "builds").read_text()


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


def test_only_the_plain_build_uses_pips_cache(clone):
    build = clone.make("install")
    assert "-DLLAVA_BUILD=OFF" in build
    assert "GGML" not in build
    assert "--no-cache-dir" not in build
    clone.program("path/glslc")
    build = clone.make("install", "BACKEND=vulkan")
    assert "-DGGML_VULKAN=on" in build
    assert "--no-cache-dir" in build
    build = clone.make("install", "BACKEND=cpu", CMAKE_ARGS="-DGGML_HIP=on")
    assert "-DGGML_HIP=on" in build
    assert "--no-cache-dir" in build


@pytest.mark.parametrize("target", ["lab", "install", "test", "test-gpu", "bench"])
def test_a_login_node_keeps_a_cuda_build(clone, target):
    clone.add_cuda()
    assert "-DGGML_CUDA=on" in clone.make("install")
    clone.program("path/nvidia-smi", "exit 9")
    os.utime(clone.folder / ".venv/packages", (0, 0))  # as after a pull that changes pyproject.toml
    assert not clone.make(target)


def test_a_chosen_back_end_outlasts_what_is_detected(clone):
    clone.add_cuda()
    assert "GGML" not in clone.make("install", BACKEND="cpu")
    assert not clone.make("lab")
    assert "-DGGML_CUDA=on" in clone.make("install", "BACKEND=cuda")
    assert clone.make("install", "BACKEND=cpu")
    assert not clone.make("lab")


def test_a_failed_build_loses_nothing(clone):
    clone.add_cuda()
    clone.make("install")
    clone.program("path/nvidia-smi", "exit 9")
    (clone.folder / "broken").touch()
    assert clone.make("install", "BACKEND=cpu", fails=True)
    assert not clone.make("lab")


def test_a_new_version_is_built_for_the_same_back_end(clone):
    clone.program("sdk/bin/glslc")
    sdk = str(clone.folder / "sdk")
    clone.make("install", "BACKEND=vulkan", VULKAN_SDK=sdk)
    assert "-DGGML_VULKAN=on" in clone.make("lab", "VERSION=0.3.99", VULKAN_SDK=sdk)
    assert not clone.make("lab", "VERSION=0.3.99")


@pytest.mark.parametrize(
    ("back_end", "message"),
    [
        ("rocm", "one of: cpu cuda vulkan"),
        ("cpu cuda", "one of: cpu cuda vulkan"),
        ("cuda", "nvcc"),
        ("vulkan", "glslc"),
    ],
)
def test_a_build_that_cannot_work_is_refused_at_once(clone, back_end, message):
    assert not clone.make("install", f"BACKEND={back_end}", fails=True)
    assert message in clone.output


def test_quick_and_lint_need_no_compiler_or_back_end(clone):
    (clone.folder / "path/c++").unlink()
    assert not clone.make("quick", "lint", BACKEND="another program's")


@pytest.fixture
def with_gpu(tmp_path, monkeypatch):
    """The script's globals."""
    monkeypatch.setenv("SAMPLING_LAB_BUILDS", str(tmp_path / "builds"))
    return runpy.run_path(str(ROOT / ".ci/with_gpu.py"))["main"].__globals__


def test_with_no_gpu_the_tests_fail_and_do_not_skip(with_gpu):
    with_gpu.update(environments=lambda: [("a build", dict(os.environ))], PROBE="print()")
    with pytest.raises(SystemExit, match="sees no GPU"):
        with_gpu["main"]([sys.executable, "-c", "pass"])


def test_a_gpu_that_the_install_sees_is_used_and_nothing_is_built(with_gpu, tmp_path):
    with_gpu["PROBE"] = "print('Test Card')"
    assert with_gpu["main"]([sys.executable, "-c", "raise SystemExit(3)"]) == 3
    assert not (tmp_path / "builds").exists()


def test_missing_build_tools_are_named(with_gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match="install: micromamba, mamba or conda; cmake; c"):
        with_gpu["cached_build"]("0.3.38")


def test_builds_are_kept_by_version_and_flags(with_gpu):
    built = []
    with_gpu["build"] = lambda folder, version: ((folder / "lib").mkdir(parents=True), built.append(version))
    for version in ("1", "1", "2"):
        with_gpu["cached_build"](version)
    with_gpu["FLAGS"] += ("-DOTHER=on",)
    with_gpu["cached_build"]("1")
    assert built == ["1", "2", "1"]
