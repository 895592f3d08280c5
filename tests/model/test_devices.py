"""Where a model runs, and what it says about that."""

import os
import sys

import numpy as np
import pytest
from scipy.special import rel_entr, softmax

import lab
from lab.model.llamacpp import doctor
from lab.model.llamacpp.context import LlamaContext
from lab.model.llamacpp.native import gpus

on_gpu = pytest.mark.skipif(not gpus(), reason="llama.cpp sees no GPU")
on_cpu = pytest.mark.skipif(
    bool(gpus()) or sys.platform == "win32", reason="needs a CPU build and a POSIX shell"
)


def test_the_cpu_can_always_be_chosen(tiny_gguf):
    model = lab.load(tiny_gguf, gpu_layers=0, threads=1)
    assert (model.device, model.gpu_layers, model.layers) == ("CPU, 1 thread", 0, 2)


@on_cpu
def test_a_cpu_build_beside_a_card_says_so_and_gives_the_fix(tiny_gguf, tmp_path, monkeypatch):
    driver = tmp_path / "nvidia-smi"
    driver.write_text("#!/bin/sh\necho 'NVIDIA Test Card'\n")
    driver.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}/usr/bin{os.pathsep}/bin")
    with pytest.warns(UserWarning, match="NVIDIA Test Card.*sampling-lab doctor"):
        model = lab.load(tiny_gguf, gpu_layers=99)
    assert (model.device.split(",")[0], model.gpu_layers) == ("CPU", 0)
    assert "built without CUDA" in doctor.report()
    assert "-DGGML_CUDA=on" in doctor.report()
    driver.write_text("#!/bin/sh\necho 'No devices were found'; exit 6\n")
    assert "No GPU was found" in doctor.report()


@on_gpu
def test_layers_go_to_the_gpu_and_are_reported(model):
    assert model.gpu_layers == model.layers
    assert gpus()[0].description in model.device
    assert "Models run on the GPU" in doctor.report()
    some = lab.load(model.path, gpu_layers=2, devices=[0])
    assert f"2 of {model.layers} layers; the rest on the CPU" in some.device


@on_gpu
def test_the_gpu_agrees_with_the_cpu(model):
    cpu = lab.load(model.path, gpu_layers=0)
    tokens = model.tokenize(
        "The ferry leaves every morning, and in winter it carries little more than the post."
    )
    prefixes = [tokens[:end] for end in range(1, len(tokens) + 1)]
    ours, theirs = (softmax(np.array([*map(side.logits, prefixes)], float), axis=1) for side in (model, cpu))
    assert rel_entr(theirs, ours).sum(axis=1).mean() < 0.02


@on_gpu
def test_running_out_of_gpu_memory_is_a_clear_error(model):
    tokens = 2 * sum(gpu.memory for gpu in gpus()) // model._weights.cache_bytes_per_token
    with pytest.raises(lab.ModelError, match="doesn't fit in memory"):
        LlamaContext(model._weights, 1, tokens, 1)
    assert lab.generate(model, "Once", max_tokens=1).tokens
