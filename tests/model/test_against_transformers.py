"""Freshly converted models against values recorded from transformers by reference/record.py."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import log_softmax, rel_entr

import lab

pytestmark = pytest.mark.llama
REFERENCE = Path(__file__).with_name("reference")


def with_the_rest(leading_probs):
    return np.column_stack([leading_probs, np.maximum(1 - leading_probs.sum(axis=1), 1e-9)])


@pytest.mark.parametrize(
    ("name", "dtype", "most_divergence", "perplexity_tolerance"),
    [
        ("gpt2", "f32", 2e-6, 5e-4),
        ("gpt2", "q8_0", 5e-3, 1e-2),
        ("SmolLM2-135M-Instruct", "f16", 2e-6, 5e-4),
        ("SmolLM2-135M-Instruct", "q8_0", 6e-3, 2e-2),  # quantisation noise differs between CPUs
    ],
)
def test_conversion_agrees_with_transformers(cache, name, dtype, most_divergence, perplexity_tolerance):
    recorded = json.loads((REFERENCE / f"{name}.json").read_text())
    model = lab.load(recorded["model"], dtype=dtype, gpu_layers=0)
    tokens = model.tokenize((REFERENCE / "text.txt").read_text(encoding="utf-8"))
    assert tokens == recorded["tokens"]
    assert model.start_token is None
    assert (model.chat_template and model.render(lab.Chat("Name a colour."))) == recorded["chat"]

    log_probs = log_softmax(
        np.array([model.logits(tokens[:end]) for end in range(1, len(tokens))], float), axis=1
    )
    model.path.unlink()
    ours = with_the_rest(np.exp(np.take_along_axis(log_probs, np.array(recorded["leading_tokens"]), axis=1)))
    theirs = with_the_rest(np.exp(recorded["leading_log_probs"]))
    assert rel_entr(theirs, ours).sum(axis=1).mean() < most_divergence
    perplexity = np.exp(-log_probs[np.arange(len(log_probs)), tokens[1:]].mean())
    assert perplexity == pytest.approx(recorded["perplexity"], rel=perplexity_tolerance)
