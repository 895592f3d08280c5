"""Guidance and beam search on GPT-2, against values recorded by reference/record_transformers.py."""

import json
import warnings
from pathlib import Path

import pytest

import lab

pytestmark = pytest.mark.llama
HEADER, *RECORDS = map(
    json.loads, (Path(__file__).with_name("reference") / "transformers.jsonl").read_text().splitlines()
)
GUIDED = [record for record in RECORDS if "guidance_scale" in record["settings"]]
SEARCHED = [record for record in RECORDS if "num_beams" in record["settings"]]


@pytest.fixture(scope="module")
def gpt2():
    return lab.load(HEADER["model"], dtype="f32", gpu_layers=0)


def translated(record):
    with warnings.catch_warnings(action="error"):
        return lab.from_engine("transformers", record["settings"])


@pytest.mark.parametrize("record", GUIDED, ids=lambda record: record["prompt"][:12])
def test_guidance_gives_transformers_tokens(gpt2, record):
    chain = translated(record)
    if record["negative"]:
        chain = lab.Guidance(chain[0].scale, negative=record["negative"]) | chain[1:]
        assert record["settings"].items() <= lab.to_engine(chain, "transformers", model=gpt2).items()
    run = lab.generate(gpt2, record["prompt"], chain, max_tokens=record["max_tokens"])
    assert run.tokens == record["tokens"]
    before_greedy = [step.stages[-1].before.max() for step in run.steps]
    assert before_greedy == pytest.approx(record["probabilities"], abs=0.01)


def test_guidance_gives_them_in_a_batch_too(gpt2):
    records = [record for record in GUIDED if record["negative"] is None]
    chains = [translated(record) for record in records]
    prompts = [record["prompt"] for record in records]
    samples = lab.evaluate(gpt2, chains, prompts, max_tokens=20, progress=False).samples
    for record, chain in zip(records, chains, strict=True):
        (tokens,) = samples[(samples["chain"] == chain.label) & (samples["prompt"] == record["prompt"])]["tokens"]
        assert list(tokens) == record["tokens"]


def test_some_recorded_beams_end_and_some_do_not():
    assert {record["sequences"][0][-1] == 50256 for record in SEARCHED} == {True, False}


@pytest.mark.parametrize("record", SEARCHED, ids=lambda record: f"{record['prompt'][:6]} {record['settings']}")
def test_beam_search_gives_transformers_texts_and_scores(gpt2, record):
    run = lab.generate(gpt2, record["prompt"], translated(record), max_tokens=record["max_tokens"])
    assert run.tokens == record["sequences"][0]
    found = run.search.to_frame()
    assert found["text"].tolist() == record["texts"]
    assert found["score"].tolist() == pytest.approx(record["scores"], rel=3e-3, abs=3e-3)
