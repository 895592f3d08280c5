"""Where a model runs, and what it says about that. `make test-gpu` runs these where there is a GPU."""

import re
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import log_softmax, rel_entr, softmax

import lab
from lab.model.llamacpp import doctor
from lab.model.llamacpp.batch_size import measure_costs
from lab.model.llamacpp.context import LlamaContext
from lab.model.llamacpp.native import gpus
from tests.support.architectures import WINDOW, write_architecture

pytestmark = pytest.mark.llama
GREEDY = lab.IgnoreEos() | lab.Greedy()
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
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(doctor, "cards", doctor.cards.__wrapped__)
    monkeypatch.setattr(doctor, "_ROOT", tmp_path)
    monkeypatch.setattr(doctor, "_built_for", frozenset)
    with pytest.warns(UserWarning, match="NVIDIA Test Card.*built without CUDA.*sampling-lab doctor"):
        model = lab.load(tiny_gguf, gpu_layers=99)
    assert (model.device.split(",")[0], model.gpu_layers) == ("CPU", 0)
    assert re.search("built without CUDA.*(-DGGML_CUDA=on|=cuda|=\\*=cuda)", doctor.report(), re.DOTALL)
    driver.write_text("#!/bin/sh\necho 'No devices were found'; exit 6\n")
    assert "No GPU was found" in doctor.report()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Six layers: enough to split, and few enough for a software driver."""
    return write_architecture("gemma3", tmp_path_factory.mktemp("devices"))


@pytest.fixture(params=[None, 3], ids=["whole", "part"])
def gpu(path, request):
    model = lab.load(path, gpu_layers=request.param, context=256)
    assert model.gpu_layers == (request.param or model.layers)
    return model


@pytest.fixture
def cpu(path):
    return lab.load(path, gpu_layers=0, context=256)


@on_gpu
def test_layers_go_to_the_gpu_and_are_reported(path):
    model = lab.load(path)
    assert model.gpu_layers == model.layers
    assert gpus()[0].description in model.device
    assert "Models run on the GPU" in doctor.report()
    some = lab.load(path, gpu_layers=2, devices=[0])
    assert f"2 of {model.layers} layers; the rest on the CPU" in some.device


def assert_likely_on(cpu, prompt, tokens, surprises):
    """A near tie may go either way, so the CPU scores the GPU's text, and doesn't make its own."""
    for position, (token, surprise) in enumerate(zip(tokens, surprises, strict=True)):
        bits = -log_softmax(cpu.logits([*prompt, *tokens[:position]])) / np.log(2)
        assert surprise == pytest.approx(bits[token], abs=0.2)
        assert bits[token] < bits[list({*range(len(bits))} - cpu.end_tokens)].min() + 0.2


@on_gpu
def test_generation_agrees_with_the_cpu(gpu, cpu):
    run = lab.generate(gpu, "Once upon a time", GREEDY, max_tokens=WINDOW)
    bits = [
        -log_softmax(step.logits)[token] / np.log(2)
        for step, token in zip(run.steps, run.tokens, strict=True)
    ]
    assert len(bits) == WINDOW
    assert_likely_on(cpu, run.prompt_tokens, run.tokens, bits)


@on_gpu
@pytest.mark.parametrize("parallel", [None, 2])
def test_evaluation_agrees_with_the_cpu(gpu, cpu, parallel):
    prompts = ["A", "Once", "Once upon a time"]
    result = lab.evaluate(gpu, GREEDY, prompts, samples=2, max_tokens=6, parallel=parallel, progress=False)
    assert len(result.samples) == 6
    for row, surprises in zip(result.samples.itertuples(), result.surprises, strict=True):
        assert_likely_on(cpu, result.prompt_tokens[row.prompt_index], list(row.tokens), surprises)


@on_gpu
def test_a_real_quantised_model_agrees_with_the_cpu(model):
    assert model.gpu_layers == model.layers
    cpu = lab.load(model.path, gpu_layers=0)
    tokens = model.tokenize("The ferry leaves every morning, and in winter it carries the post.")
    prefixes = [tokens[:end] for end in range(9, len(tokens) + 1)]  # a batch, then single tokens
    ours, theirs = (softmax(np.array([*map(side.logits, prefixes)], float), axis=1) for side in (model, cpu))
    assert rel_entr(theirs, ours).sum(axis=1).mean() < 0.02


@on_gpu
def test_a_script_that_ends_with_a_model_on_the_gpu_exits_cleanly(path):
    script = f"import lab; model = lab.load({str(path)!r}); run = lab.generate(model, 'Once', max_tokens=2)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@on_gpu
@pytest.mark.skipif(
    any("llvmpipe" in gpu.description for gpu in gpus()), reason="a software driver doesn't limit its memory"
)
def test_running_out_of_gpu_memory_is_a_clear_error(model):
    costs = measure_costs(model._weights)
    per_token = sum(costs[gpu.name].per_token for gpu in model._weights.gpus)
    tokens = int(2 * sum(gpu.memory for gpu in gpus()) / per_token)
    with pytest.raises(lab.ModelError, match="doesn't fit in memory"):
        LlamaContext(model._weights, 1, tokens, 1)
    assert lab.generate(model, "Once", max_tokens=1).tokens
