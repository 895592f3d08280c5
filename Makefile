PYTHON ?= python3
VERSION := 0.3.38
LLAMA := llama-cpp-python==$(VERSION)
BIN := .venv/bin
# Many tests start a process, and each would compile the lab again if its bytecode could not be kept.
unexport PYTHONDONTWRITEBYTECODE
PYTEST := $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup
GPU_TESTS := tests/model/test_devices.py tests/model/test_architectures.py

# An install keeps its back end until BACKEND names another: a cluster's login node shows no card.
BACKENDS := cpu cuda vulkan
INSTALLED := $(firstword $(foreach name,$(BACKENDS),$(if $(wildcard .venv/llama-$(name)),$(name))))
# CUDA needs both a card and its compiler.
DETECTED = $(shell nvidia-smi -L 2>/dev/null | grep -q GPU && command -v nvcc >/dev/null && echo cuda || echo cpu)
override BACKEND := $(or $(strip $(BACKEND)),$(INSTALLED),$(DETECTED))

ifneq ($(filter-out quick lint,$(or $(MAKECMDGOALS),lab)),)
ifneq ($(filter $(BACKENDS),$(firstword $(BACKEND))),$(BACKEND))
$(error There is no back end "$(BACKEND)". BACKEND is one of: $(BACKENDS). On a Mac, cpu includes Metal)
endif
endif

# The multimodal library is a third of the build, and the lab doesn't use it.
CMAKE_cpu := -DLLAVA_BUILD=OFF
CMAKE_cuda := -DLLAVA_BUILD=OFF -DGGML_CUDA=on
CMAKE_vulkan := -DLLAVA_BUILD=OFF -DGGML_VULKAN=on
# pip's cache doesn't know about CMake flags, so it may hold and hand back only the plain build.
PIP_CACHE := $(if $(filter-out cpu,$(BACKEND))$(CMAKE_ARGS),--no-cache-dir)
TIME_cpu := about 6 minutes on 2 cores, or seconds if pip has built it before
TIME_cuda := about 8 minutes on 16 cores, and far longer on a few
TIME_vulkan := 10 minutes or more on 2 cores
CHECK_cpu := true
CHECK_cuda := command -v "$${CUDACXX:-nvcc}" >/dev/null || \
  { echo "A CUDA build needs the CUDA toolkit, with nvcc on PATH (see docs/install.md)."; exit 1; }
CHECK_vulkan := command -v glslc >/dev/null || test -x "$$VULKAN_SDK/bin/glslc" || \
  { echo "A Vulkan build needs glslc and Vulkan's headers, or VULKAN_SDK (see docs/install.md)."; exit 1; }

.PHONY: lab site install test test-gpu quick lint bench outdated

lab: install
	$(BIN)/sampling-lab open $(JUPYTER)

site: install
	$(BIN)/sampling-lab site site

install: .venv/installed
	$(BIN)/sampling-lab download

test: install .venv/colab
	$(PYTEST)

test-gpu: install
	$(BIN)/python .ci/with_gpu.py $(PYTEST) $(GPU_TESTS)

quick: .venv/packages
	$(PYTEST) --quick

# `make bench MODEL=model.gguf` measures another model. SCHEMAS=FOLDER adds masks against llguidance's.
bench: install
	$(BIN)/python -m benchmarks.speed $(MODEL) $(if $(SCHEMAS),--schemas "$(SCHEMAS)")

lint: .venv/packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	  { echo "Sampling Lab needs Python 3.11 or later. Name one: make lab PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv
	@touch $@

# A new version is built here too, since pip alone would build it for the CPU.
CURRENT := $(wildcard .venv/lib/*/site-packages/llama_cpp_python-$(VERSION).dist-info)

# pip replaces the old build only once the new one has compiled, so the old mark stays until then.
$(BACKENDS:%=.venv/llama-%): .venv/created $(if $(CURRENT),,outdated)
	@command -v $(CXX) >/dev/null || command -v c++ >/dev/null || \
	  { echo "llama.cpp needs a C++ compiler. Install one, or use environment.yml (see docs/install.md)."; exit 1; }
	@$(CHECK_$(BACKEND))
	@echo "Compiling llama.cpp ($(BACKEND)). This happens once, and takes $(TIME_$(BACKEND))."
	CMAKE_ARGS="$(CMAKE_$(BACKEND)) $$CMAKE_ARGS" \
	  $(BIN)/python -m pip install --quiet --force-reinstall --no-deps $(PIP_CACHE) $(LLAMA)
	@rm -f .venv/llama-*
	@touch $@

# Everything but llama-cpp-python, which pip would compile. pip has no flag to leave one requirement out.
.venv/packages: .venv/created pyproject.toml
	@echo "Installing JupyterLab and the other packages."
	$(BIN)/python .ci/requirements.py > .venv/requirements.txt
	$(BIN)/python -m pip install --quiet --requirement .venv/requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	@touch $@

# The older packages of Colab's kernel, which one test puts before the others on a kernel's path.
.venv/colab: .venv/created $(wildcard .ci/colab-kernel.txt)
	@rm -rf $@
	$(BIN)/python -m pip install --quiet --no-deps --target $@ --requirement .ci/colab-kernel.txt

# This adds what llama-cpp-python itself needs.
.venv/installed: .venv/llama-$(BACKEND) .venv/packages
	$(BIN)/python -m pip install --quiet $(LLAMA)
	@touch $@
