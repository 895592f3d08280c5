"""Run a command where llama.cpp sees a GPU, or fail: `python .ci/with_gpu.py COMMAND...`

If the installed build sees none, it gets a Vulkan back end: on the machine's card if that has a driver, or
else on Mesa's software driver. The install isn't changed. Two of its libraries are built again in a cache,
where only this command looks for them.
"""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import metadata, util
from pathlib import Path

import joblib
from filelock import FileLock
from platformdirs import user_cache_path

# Debian 12's Vulkan headers are too old for llama.cpp, and its driver is a third as fast.
PACKAGES = ("libvulkan-headers", "libvulkan-loader", "spirv-headers", "shaderc", "mesa-lavapipe")
# Nothing is optimised, because the time goes in the driver and the CPU's library is still the install's.
FLAGS = (
    "-DGGML_VULKAN=on",
    "-DBUILD_SHARED_LIBS=on",
    "-DGGML_NATIVE=off",
    "-DGGML_CCACHE=off",
    "-DLLAMA_BUILD_COMMON=off",
    "-DLLAMA_BUILD_APP=off",
    "-DCMAKE_SKIP_RPATH=on",
    "-DCMAKE_BUILD_TYPE=Release",
    "-DCMAKE_C_FLAGS_RELEASE=-O0 -DNDEBUG",
    "-DCMAKE_CXX_FLAGS_RELEASE=-O0 -DNDEBUG",
)
# Denying the optional extensions leaves out the shaders for matrix hardware, which are most of them.
GLSLC = """#!/bin/sh
for argument; do
  shift
  case $argument in
    */feature-tests/*) sed -n 's/^#extension \\(GL_[A-Za-z0-9_]*\\).*/extension not supported: \\1/p' "$argument" >&2; exit 1;;
    -O) ;;
    *) set -- "$@" "$argument";;
  esac
done
exec "$(dirname "$0")/tools/bin/glslc" "$@"
"""  # noqa: E501
CONDAS = ("micromamba", "mamba", "conda")
PROBE = "from lab.model.llamacpp.native import gpus; print(*(gpu.description for gpu in gpus()), sep=', ')"


def seen_gpus(environment: dict[str, str]) -> str:
    """In a process of its own, because llama.cpp looks for its libraries and devices only once."""
    probe = subprocess.run([sys.executable, "-c", PROBE], env=environment, stdout=subprocess.PIPE, text=True)
    return probe.stdout.strip()


def environments() -> Iterator[tuple[str, dict[str, str]]]:
    """The ways to a GPU, best first."""
    yield "the installed build", dict(os.environ)
    if sys.platform != "linux":
        sys.exit("llama.cpp sees no GPU, and the software driver needs Linux. Run `sampling-lab doctor`.")
    folder = cached_build(metadata.version("llama-cpp-python"))
    installed = Path(util.find_spec("llama_cpp").origin).with_name("lib")
    search = [folder / "lib", installed, *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    vulkan = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(map(str, search))}
    yield "a Vulkan build for tests", vulkan
    driver = str(next(folder.glob("tools/share/vulkan/icd.d/lvp_icd*.json")))
    # llama.cpp passes over a software device unless it is named.
    yield "Vulkan's software driver", vulkan | {"VK_DRIVER_FILES": driver, "GGML_VK_VISIBLE_DEVICES": "0"}


def cached_build(version: str) -> Path:
    folder = cache_folder(version)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "lib").is_dir():  # which a build makes last
            build(folder, version)
    return folder


def cache_folder(version: str) -> Path:
    recipe = hashlib.sha256(repr((PACKAGES, FLAGS, GLSLC)).encode()).hexdigest()[:8]
    root = Path(os.environ.get("SAMPLING_LAB_BUILDS") or user_cache_path("sampling-lab-builds"))
    return root.resolve() / f"vulkan-{version}-{platform.machine()}-{recipe}"


def build(folder: Path, version: str) -> None:
    conda = next(filter(shutil.which, CONDAS), "micromamba, mamba or conda")
    if missing := [tool for tool in (conda, "cmake", "c++") if not shutil.which(tool)]:
        sys.exit(f"llama.cpp sees no GPU. To build its Vulkan back end, install: {'; '.join(missing)}.")
    print(f"llama.cpp sees no GPU. Building its Vulkan back end, once, in {folder}.", flush=True)
    tools = folder / "tools"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    run(conda, "create", "--yes", "--prefix", tools, "--override-channels", "-c", "conda-forge", *PACKAGES)
    glslc = folder / "glslc"
    glslc.write_text(GLSLC)
    glslc.chmod(0o755)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        download = ("download", "--no-deps", "--no-binary=llama-cpp-python", "--dest", work)
        run(sys.executable, "-m", "pip", *download, f"llama-cpp-python=={version}")
        run("tar", "-xzf", *work.glob("*.tar.gz"), "--strip-components=1", "--no-same-owner", "-C", work)
        found = (f"-DCMAKE_PREFIX_PATH={tools}", f"-DVulkan_GLSLC_EXECUTABLE={glslc}")
        run("cmake", "-S", work / "vendor/llama.cpp", "-B", work / "build", *FLAGS, *found)
        run("cmake", "--build", work / "build", "--target", "ggml", "--parallel", str(joblib.cpu_count()))
        staged = folder / "staged"
        staged.mkdir()
        for pattern in ("libggml.so*", "libggml-vulkan.so*"):
            for library in (work / "build/bin").glob(pattern):
                shutil.copy(library, staged, follow_symlinks=False)
    # The driver needs a newer C++ library than the system may have.
    for library_name in ("libvulkan.so.1", "libstdc++.so.6", "libgcc_s.so.1"):
        (staged / library_name).symlink_to(tools / "lib" / library_name)
    staged.rename(folder / "lib")


def run(*command: str | Path) -> None:
    # make's own flags would tie the build to one job.
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        sys.exit(f"{done.stdout.decode(errors='replace')[-5000:]}\nFailed: {shlex.join(map(str, command))}")


def main(command: list[str]) -> int:
    for way, environment in environments():
        if names := seen_gpus(environment):
            print(f"Running on {names}, through {way}.", flush=True)
            return subprocess.run(command, env=environment).returncode
    sys.exit("llama.cpp sees no GPU, not even Vulkan's software driver. VK_LOADER_DEBUG=error may say why.")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
