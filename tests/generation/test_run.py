import gc
import math
import tempfile

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import lab
from lab import Chain, Grammar, Greedy, LogitBias, Mirostat2, Penalties, TopK
from lab.generation.logit_store import LogitStore
from tests.support.strategies import chains
from tests.support.toy import ToyModel


def spelling(text):
    return Grammar(f'root ::= "{text}"')


@given(chains(), st.integers(0, 99), st.integers(0, 12))
def test_rewinding_gives_the_same_steps(chain, seed, length):
    try:
        run = lab.generate(ToyModel(), "ab", chain, max_tokens=12, seed=seed)
    except lab.StageError:
        assume(False)
    before, length = run.to_frame(), min(length, len(run.steps))
    assert run.rewind(length).extend(12 - length).to_frame().equals(before)


def test_a_run_is_a_loop_over_apply(toy):
    chain = Penalties(1.5) | Mirostat2(2)
    prompt, generated, state = toy.tokenize("ab c"), [], None
    for _ in range(20):
        logits = toy.logits(prompt + generated)
        step = chain.apply(logits, prompt=prompt, generated=generated, state=state, seed=5)
        generated, state = [*generated, step.token], step.state
    assert lab.generate(toy, "ab c", chain, max_tokens=20, seed=5).tokens == generated
    assert lab.generate(toy, "ab c", str(chain), max_tokens=20, seed=6).tokens != generated


def test_looking_and_previewing_need_no_forward_pass_and_disturb_nothing(toy):
    run = lab.generate(toy, "a", Mirostat2(2), max_tokens=5)
    upcoming, decodes, frame = run.peek(), toy.decodes, run.to_frame()
    assert run.steps[2].preview(Greedy()).token == run.steps[2].raw.argmax()
    run.chain = TopK(3)
    assert run.peek().kept == 3
    run.chain = Mirostat2(2)
    assert run.to_frame().equals(frame)
    assert (run.step().token, toy.decodes) == (upcoming.token, decodes)


def test_each_step_keeps_its_chain_and_history(toy):
    run = lab.generate(toy, "a", Penalties(3), max_tokens=8)
    old = run.steps[6]
    probs = old.probs
    run.chain = Greedy()
    run.rewind(2).force("xxxxxx")
    assert [step.chain for step in run.steps[1:3]] == [Chain(Penalties(3)), Chain(Greedy())]
    assert old.probs.tolist() == probs.tolist()


def test_stop_reasons(toy):
    assert lab.Run(toy, "a").stop_reason is None
    assert lab.generate(toy, "a", max_tokens=3).stop_reason == "max_tokens"
    assert lab.generate(ToyModel(context=4), "xx", max_tokens=9).stop_reason == "context"
    assert lab.generate(ToyModel(context=2), "xx").tokens == []
    ended = lab.generate(toy, "a", spelling("xy"))
    assert (ended.stop_reason, ended.text, ended.tokens[-1]) == ("end", "xy", 0)
    assert ended.extend(5).text == "xy"
    with pytest.raises(lab.LabError, match="the model ended the text"):
        ended.step()


@pytest.mark.parametrize(
    ("stop", "text"), [("yb", "xx"), (["1", "xy"], "x"), ("é", "xxyb0"), ("e", "xxyb0é1y")]
)
@pytest.mark.parametrize("seed", range(4))
def test_stop_strings_across_and_inside_tokens(toy, stop, text, seed):
    run = lab.generate(toy, "a", spelling("xxyb0é1yes2"), stop=stop, seed=seed)
    assert (run.stop_reason, run.text) == ("stop", text)
    assert run.extend(0).rewind(len(run.steps)).text == text
    assert run.extend(20).text.startswith("xxy")


def test_a_failing_step_keeps_the_text(toy):
    chain = spelling("xy0") | LogitBias({"0": -math.inf})
    with pytest.raises(lab.StageError, match="No token is left") as raised:
        lab.generate(toy, "a", chain)
    run = raised.value.run
    assert (run.text, run.stop_reason) == ("xy", "error")
    run.chain = chain[0]
    assert run.extend(5).text == "xy0"


def test_forced_tokens(toy):
    run = lab.replay(toy, "a", "x0y", Mirostat2(1))
    frame = run.extend(2).to_frame()
    assert frame["forced"].tolist() == [True] * 3 + [False] * 2
    assert frame["sampled_surprise"].isna().tolist() == frame["forced"].tolist()
    assert frame["mu"].tolist()[:4] == [2] * 4
    assert frame["mu"].iloc[4] != 2
    with pytest.raises(lab.GrammarError, match="“0” is refused") as raised:
        lab.replay(toy, "a", "x0", spelling("xy"))
    assert raised.value.run.text == "x"


def test_a_grammar_added_mid_run_starts_there(toy):
    run = lab.replay(toy, "a", "012")
    run.chain = spelling("xy")
    assert run.extend(9).text == "012xy"


def test_a_grammar_that_is_edited_or_was_off_goes_on_if_the_text_fits(toy):
    run = lab.replay(toy, "a", "xy", spelling("xy012"))
    assert run.steps[1].preview(spelling("x0")).token == toy.id("0")
    run.chain = Grammar('root ::= "xy012"', enabled=False)
    run.force("0")
    assert run.peek(spelling("xy012")).token == toy.id("1")
    restarted = run.peek(spelling("c"))
    assert restarted.token == toy.id("c")
    done = restarted.trace().passes[0]
    assert done.stage.why_removed(toy.id("1"), done.context).endswith("It started matching at token 4.")


def test_mirostat_keeps_mu_while_it_is_off(toy):
    run = lab.generate(toy, "a", Mirostat2(2), max_tokens=3)
    mu, run.chain = run.peek().figures["mu"], Mirostat2(2, enabled=False)
    assert run.extend(2).peek(Mirostat2(2)).figures["mu"] == mu != 4


def test_the_frame_of_an_empty_run_has_its_columns(toy):
    columns = ["token", "text", "surprise", "sampled_surprise", "entropy", "kept", "forced"]
    assert lab.Run(toy, "a").to_frame().columns.tolist() == columns


def test_bad_arguments(toy):
    for call, message in [
        (lambda: lab.generate("gpt2", "a"), "a model from lab.load"),
        (lambda: lab.generate(toy, "a", max_tokens=-1), "max_tokens must be"),
        (lambda: lab.generate(toy, "a", stop=[""]), "none empty"),
        (lambda: lab.generate(toy, "a", stop=5), "stop must be"),
        (lambda: lab.generate(toy, "a", 40), "made of stages"),
        (lambda: lab.Run(toy, "a").rewind(1), "from 0 to 0"),
    ]:
        with pytest.raises(lab.LabError, match=message):
            call()


def test_old_logits_spill_to_a_file_unchanged_and_free_their_place():
    store = LogitStore(100, memory_bytes=3 * 400)
    rows = np.random.default_rng(0).normal(size=(20, 100)).astype(np.float32)
    handles = [store.put(row) for row in rows]
    assert sum(isinstance(handle.place, np.ndarray) for handle in handles) == 3
    del handles[5:]
    gc.collect()
    handles += [store.put(row) for row in rows[5:]]
    assert np.array_equal([handle() for handle in handles], rows)
    assert max(handle.place for handle in handles[:-3]) < 17 * 400


def test_a_store_that_cannot_spill_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    store = LogitStore(2, memory_bytes=8)
    first = store.put(np.ones(2))
    with pytest.raises(lab.LabError, match="set TMPDIR"):
        store.put(np.zeros(2))
    assert first().tolist() == [1, 1]
