import math
import threading

import numpy as np
import pandas as pd
import pytest

import lab
from lab import Chain, Grammar, Greedy, LogitBias, Mirostat2, Penalties, TopK, TopP
from lab.model.protocol import Schedule
from tests.support.toy import ToyModel, ToySequences

PROMPTS = ["a", "b c", "xy012"]


@pytest.mark.parametrize("parallel", [1, 4, 100])
@pytest.mark.parametrize("schedule", [Schedule(1), Schedule(4), Schedule(4, overlap=True)], ids=str)
def test_each_text_is_the_one_that_generate_gives(parallel, schedule):
    toy = ToyModel(end_logit=3.0)
    toy.schedule = schedule
    chains = {"steered": Penalties(1.3) | Mirostat2(2), "json": Grammar(file="json") | TopK(5)}
    result = lab.evaluate(toy, chains, PROMPTS, max_tokens=15, samples=2, seed=3, parallel=parallel)
    assert len(result.samples) == 12
    assert set(result.samples["stop_reason"]) == {"end", "max_tokens"}
    assert max(toy.batches) <= math.ceil(parallel / (2 if schedule.overlap else 1))
    prompts = sum(len(toy.tokenize(prompt)) for prompt in PROMPTS)
    assert toy.fed == prompts + (result.samples["length"] - 1).sum()  # each prompt is decoded once
    for text in result.samples.itertuples():
        run = lab.generate(toy, text.prompt, chains[text.chain], max_tokens=15, seed=text.seed)
        assert (text.tokens, text.text, text.stop_reason) == (run.tokens, run.text, run.stop_reason)
        assert text.cross_entropy == pytest.approx(run.to_frame()["surprise"].mean())


def test_slots_are_refilled_as_texts_end():
    toy = ToyModel(end_logit=2.0)
    lab.evaluate(toy, Chain(), PROMPTS * 10, parallel=3)
    assert toy.batches == sorted(toy.batches, reverse=True)


def test_a_model_that_cannot_share_a_prompt_decodes_it_again(toy, monkeypatch):
    usual = lab.evaluate(toy, TopP(0.9), PROMPTS, max_tokens=5, samples=5, parallel=3)
    monkeypatch.setattr(ToySequences, "copy", lambda self, source, target, length: self.clear(target))
    again = lab.evaluate(toy, TopP(0.9), PROMPTS, max_tokens=5, samples=5, parallel=3)
    assert again.samples["tokens"].equals(usual.samples["tokens"])


def test_a_users_stage_runs_on_the_calling_thread(toy):
    toy.schedule, seen = Schedule(4, overlap=True), set()
    own = lab.Processor(lambda ids, scores: seen.add(threading.get_ident()) or scores)
    lab.evaluate(toy, {"own": own, "ours": TopK(3)}, PROMPTS, max_tokens=5, samples=4)
    assert seen == {threading.get_ident()}


@pytest.mark.llama
def test_texts_that_share_a_real_models_prompt_are_scored_as_if_alone():
    model = lab.load("openai-community/gpt2", dtype="f32")
    prompts = ["The ferry leaves the harbour at", "In 1850, the town"]
    result = lab.evaluate(model, TopK(20), prompts, max_tokens=6, samples=5, parallel=3)
    for row, surprises in enumerate(result.surprises):
        assert result.run(model, row).to_frame()["surprise"].tolist() == pytest.approx(surprises, abs=0.05)


def test_chains_share_their_seeds_and_samples_do_not(toy):
    samples = lab.evaluate(
        toy, {"one": TopP(0.9), "two": "top_p(0.9)"}, PROMPTS, max_tokens=10, samples=3
    ).samples
    texts = samples.groupby("chain")["text"].agg(list)
    assert texts["one"] == texts["two"]
    assert samples["seed"].nunique() == 9


def test_under_pure_sampling_surprise_averages_to_the_entropy(toy):
    frames = [lab.generate(toy, "a", Chain(), max_tokens=150, seed=seed).to_frame() for seed in range(20)]
    excess = pd.concat(frames).eval("surprise - entropy")
    assert abs(excess.mean()) < 3 * excess.sem()


def test_the_known_ordering_on_a_real_model(model, capfd):
    chains = {"greedy": Greedy(), "top-k": TopK(40), "pure": Chain()}
    result = lab.evaluate(model, chains, lab.load_prompts("stories")[:8], max_tokens=40)
    summary = result.summary
    assert summary.index.tolist() == list(chains)
    assert summary["perplexity"].is_monotonic_increasing
    assert summary["repetition"].idxmax() == "greedy"
    assert summary["kept"].tolist() == pytest.approx([1, 40, model.vocabulary_size])
    assert (result.settings["parallel"], result.settings["device"]) == (24, model.device)
    assert "Sampling 24 texts: 100%" in capfd.readouterr().err


def test_a_dead_end_costs_only_its_own_texts(toy):
    chains = {"fine": Greedy(), "stuck": Grammar('root ::= "x0"') | LogitBias({"0": -math.inf})}
    with pytest.warns(UserWarning, match="An error stopped 3 texts of stuck.*No token is left"):
        result = lab.evaluate(toy, chains, PROMPTS, max_tokens=5)
    assert result.summary["failed"].tolist() == [0, 3]
    assert set(result.samples.query("chain == 'stuck'")["text"]) == {"x"}


def test_chats_lists_and_the_end_of_the_context():
    result = lab.evaluate(ToyModel(context=10), [Greedy(), TopK(2)], [lab.Chat("a"), [1, 2]], progress=False)
    assert result.summary.index.tolist() == ["Greedy()", "TopK(2)"]
    assert result.samples["prompt"].unique().tolist() == ["[a]:", "ab"]
    assert (set(result.samples["stop_reason"]), set(result.samples["length"])) == ({"context"}, {6, 8})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompts": ["a", ""]}, "Prompt 2: The prompt is empty"),
        ({"prompts": ["a", "b", "x" * 300]}, "Prompt 3: The prompt has 300 tokens"),
        ({"prompts": ["x" * 200]}, "Prompt 1 fills the context"),
        ({"prompts": pd.DataFrame({"prompt": ["a", np.nan]})}, "Prompt 2"),
        ({"prompts": pd.DataFrame({"a": [1], "b": [2]})}, "one column named prompt; it has: a, b"),
        ({"prompts": "storys"}, "Did you mean stories"),
        ({"prompts": []}, "no prompts"),
        ({"prompts": 3}, "a bundled name, a path"),
        ({"chains": {}}, "no chains"),
        ({"chains": [Greedy(), Greedy()]}, "Two chains are named"),
        ({"samples": 10**8}, "the limit is"),
        ({"prompts": ["", "a", "x" * 300]}, "Prompt 1: .*either: 3"),
        ({"metrics": [len, lambda row: 1]}, "a name of its own"),
        ({"metrics": {"loops": len}}, "a name of its own"),
        ({"extract": "("}, "a function or a regex"),
        ({"judge": "gpt2"}, "a model from lab.load"),
        ({"store": "absent/study.db"}, "no folder"),
        ({"max_tokens": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused_before_any_work(toy, arguments, message):
    with pytest.raises(lab.LabError, match=message):
        lab.evaluate(toy, **{"chains": Greedy(), "prompts": PROMPTS} | arguments)
    assert toy.decodes == 0
