"""Beam search and guidance, to and from transformers. The recorded texts are in tests/generation."""

import warnings

import numpy as np
import pytest

import lab
from lab import Beam, Guidance

pytestmark = pytest.mark.filterwarnings("error::lab.EngineWarning")


@pytest.mark.parametrize(
    ("settings", "chain"),
    [
        ("model.generate(ids, num_beams=4)", Beam(4)),
        ({"num_beams": 2, "length_penalty": 0, "early_stopping": False}, Beam(2, length_penalty=0)),
        ("num_beams=3, no_repeat_ngram_size=2, renormalize_logits=True", Beam(3, chain=lab.NoRepeatNgram(2))),
        ("num_beams=1, length_penalty=2, early_stopping=True", lab.Chain(lab.Greedy())),
        ("guidance_scale=1.5, do_sample=True", Guidance(1.5) | lab.TopK(50)),
        (
            {"guidance_scale": 2, "negative_prompt_ids": np.array([[4, 5]]), "repetition_penalty": 1.2},
            Guidance(2, negative=[4, 5]) | lab.Penalties(1.2, last_n=-1) | lab.Greedy(),
        ),
    ],
)
def test_they_carry_over_both_ways(settings, chain):
    assert lab.from_engine("transformers", settings) == chain
    assert lab.from_engine("transformers", lab.to_engine(chain, "transformers")) == chain


def test_one_beam_is_greedy_and_a_negative_text_needs_the_model(toy):
    assert lab.to_engine(Beam(1), "transformers") == lab.to_engine(lab.Greedy(), "transformers")
    settings = lab.to_engine(Guidance(2, negative="xy"), "transformers", model=toy)
    assert settings["negative_prompt_ids"] == [toy.tokenize("xy")]


def notes_of(call, *arguments):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*arguments)
    return " ".join(str(one.message) for one in caught)


@pytest.mark.parametrize(
    ("settings", "note"),
    [
        ("num_beams=2, no_repeat_ngram_size=2", "doesn't renormalise"),
        ("num_beams=2, do_sample=True", "do_sample is left out"),
        ("num_beams=2, early_stopping='never'", "early_stopping='never' is left out"),
        ("num_beams=4, num_beam_groups=2", "num_beam_groups=2 is left out"),
        ("num_beams=2, temperature=0.5", "temperature is left out"),
        ("num_beams=2, guidance_scale=2", "doesn't follow its beams"),
        ("negative_prompt_ids=[[1]]", "without a guidance_scale"),
        ("guidance_scale=2, negative_prompt_ids=[[1], [2]]", "All but the first row"),
        ("guidance_scale=2, negative_prompt_ids=negative.input_ids", "not a plain value"),
    ],
)
def test_what_a_chain_cannot_hold_is_named(settings, note):
    assert note in notes_of(lab.from_engine, "transformers", settings)


@pytest.mark.parametrize(
    ("chain", "engine", "note"),
    [
        (Beam(2, chain=lab.Penalties(1.2, last_n=-1)), "transformers", "to log-probabilities"),
        (Beam(2, chain=lab.TopK(5)), "transformers", "TopK(5) is left out"),
        (Guidance(2, negative="x"), "transformers", "Pass model="),
        (lab.TopK(5) | Guidance(2), "transformers", "would run Guidance(2) before TopK(5)"),
        (lab.BestOf(4, chain=lab.TopK(5)), "transformers", "BestOf is left out"),
        (lab.Contrast("a/b"), "transformers", "Contrast('a/b') is left out"),
        *((Beam(2), engine, "Beam is left out") for engine in ("llama.cpp", "vllm", "ollama")),
        (Guidance(2), "llama-server", "Guidance(2.0) is left out"),
    ],
)
def test_what_an_engine_cannot_run_is_named(chain, engine, note):
    assert note in notes_of(lab.to_engine, chain, engine)


def test_a_decoder_is_no_logits_processor(toy):
    with pytest.raises(lab.ChainError, match="Beam chooses among whole texts"):
        lab.as_logits_processor("Beam(2)", toy)
