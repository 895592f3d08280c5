PYTHON ?= python3
LLAMA := llama-cpp-python==0.3.38
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup

# CUDA needs both a card and its compiler. `make install BACKEND=cpu` overrides the choice.
BACKEND ?= $(shell nvidia-smi -L 2>/dev/null | grep -q GPU && command -v nvcc >/dev/null && echo cuda || echo cpu)

# The multimodal library is a third of the build, and the lab doesn't use it.
CMAKE_cpu := -DLLAVA_BUILD=OFF
CMAKE_cuda := -DLLAVA_BUILD=OFF -DGGML_CUDA=on
# pip's cache doesn't know about CMake flags, and would hand back a CPU build.
PIP_cuda := --no-cache-dir
TIME_cpu := about 6 minutes on 2 cores, or seconds if pip has built it before
TIME_cuda := about 8 minutes on 16 cores, and far longer on a few

.PHONY: lab install test quick lint bench

lab: install
	$(BIN)/sampling-lab open $(JUPYTER)

install: .venv/installed
	$(BIN)/sampling-lab download

test: install
	$(PYTEST)

quick: .venv/packages
	$(PYTEST) --quick

# `make bench MODEL=model.gguf` measures another model.
bench: install
	$(BIN)/python -m benchmarks.speed $(MODEL)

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

.venv/llama-$(BACKEND): .venv/created
	@command -v $(CXX) >/dev/null || command -v c++ >/dev/null || \
	  { echo "llama.cpp needs a C++ compiler. Install one, or use environment.yml (see docs/install.md)."; exit 1; }
	@echo "Compiling llama.cpp ($(BACKEND)). This happens once, and takes $(TIME_$(BACKEND))."
	@rm -f .venv/llama-*
	CMAKE_ARGS="$(CMAKE_$(BACKEND)) $$CMAKE_ARGS" \
	  $(BIN)/python -m pip install --quiet --force-reinstall --no-deps $(PIP_$(BACKEND)) $(LLAMA)
	@touch $@

# Everything but llama-cpp-python, which pip would compile. pip has no flag to leave one requirement out.
.venv/packages: .venv/created pyproject.toml
	@echo "Installing JupyterLab and the other packages."
	$(BIN)/python .ci/requirements.py > .venv/requirements.txt
	$(BIN)/python -m pip install --quiet --requirement .venv/requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	@touch $@

# This adds what llama-cpp-python itself needs.
.venv/installed: .venv/llama-$(BACKEND) .venv/packages
	$(BIN)/python -m pip install --quiet $(LLAMA)
	@touch $@
