"""The default model: logits, the cache, and calls that would end the process if they reached llama.cpp."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import llama_cpp
import numpy as np
import pytest
from scipy.special import softmax

import lab
from lab.model.llamacpp.context import BATCH_TOKENS
from lab.model.llamacpp.kv_snapshots import Snapshots

TEXT = "The quick brown fox jumps over the lazy dog, and then"


def distance(first, second):
    """Total variation. Logits shift a little with the batch's shape, so they are never compared exactly."""
    return np.abs(softmax(first) - softmax(second)).sum() / 2


def test_logits_and_tokens_agree_with_llama_cpp_pythons_own_class(model):
    theirs = llama_cpp.Llama(
        str(model.path), n_ctx=64, logits_all=True, verbose=False, n_threads=model.threads
    )
    tokens = model.tokenize(TEXT)
    assert tokens == theirs.tokenize(TEXT.encode(), add_bos=False)
    theirs.eval(tokens)
    assert distance(model.logits(tokens), theirs.scores[len(tokens) - 1]) < 0.1


def test_asking_twice_gives_the_same_logits(model):
    tokens = model.tokenize(TEXT * 3)
    assert model.logits(tokens).tolist() == model.logits(tokens).tolist()


def test_text_survives_tokenising(model):
    text = " naïve 咖啡 🙂\n\t" + "=" * 300
    assert model.detokenize(model.tokenize(text)) == text
    assert max(len(model.token_bytes(token)) for token in range(model.vocabulary_size)) > 64


def test_the_cache_is_reused_across_steps_and_rewinds(model):
    model.logits([5])
    before = model.tokens_decoded
    run = lab.generate(model, TEXT, lab.IgnoreEos(), max_tokens=10)
    assert model.tokens_decoded - before == len(run.prompt_tokens) + 9
    tokens, before = run.tokens, model.tokens_decoded
    assert run.rewind(4).extend(6).tokens == tokens
    assert model.tokens_decoded == before
    run.rewind(4).force([7]).extend(3)
    assert model.tokens_decoded - before == 3


def test_two_texts_take_turns_without_decoding_again_and_with_the_same_logits(model):
    prompts, chain = ("The lighthouse keeper climbed the stairs each night", TEXT), lab.IgnoreEos()
    runs = [lab.Run(model, prompt, chain).extend(1) for prompt in prompts]
    before = model.tokens_decoded
    for run in runs * 12:
        run.step()
    assert model.tokens_decoded - before == 24
    for run in runs:
        model._cache._snapshots = Snapshots()
        model.logits([5])
        assert np.array_equal(
            lab.generate(model, run.prompt, chain, max_tokens=13).steps[-1].logits, run.steps[-1].logits
        )


def test_a_seeded_run_does_not_depend_on_what_ran_before(model):
    def logits():
        return [step.logits.tobytes() for step in lab.generate(model, TEXT, max_tokens=6, seed=2).steps]

    first = logits()
    assert logits() == first
    lab.generate(model, TEXT + " it slept", max_tokens=3)
    assert logits() == first
    model.logits(model.tokenize("The quick brown cat"))
    assert logits() == first


def test_a_run_goes_on_exactly_after_another_has_used_the_model(model):
    whole, part = (lab.generate(model, TEXT, lab.IgnoreEos(), max_tokens=count) for count in (72, 70))
    lab.generate(model, "Other", max_tokens=1)
    assert part.extend(2).steps[-1].logits.tolist() == whole.steps[-1].logits.tolist()


def test_a_cache_that_refuses_to_drop_its_end_is_decoded_again(model, monkeypatch):
    tokens, remove = model.tokenize(TEXT), llama_cpp.llama_memory_seq_rm
    expected = [model.logits(tokens[:end], prompt_length=5).tolist() for end in (5, 7)]
    model.logits(tokens, prompt_length=5)
    monkeypatch.setattr(llama_cpp, "llama_memory_seq_rm", lambda *call: call[2] <= 0 and remove(*call))
    assert model.logits(tokens[:7], prompt_length=5).tolist() == expected[1]
    assert model.logits(tokens[:5]).tolist() == expected[0]


def test_a_prompt_longer_than_one_batch(model):
    tokens = model.tokenize(" ".join(map(str, range(100, 240))))
    assert len(tokens) > BATCH_TOKENS
    assert lab.generate(model, tokens, lab.Greedy(), max_tokens=4).text == " 240"


def test_threads_can_share_a_model(model):
    def logits(text):
        return model.logits(model.tokenize(text), prompt_length=2).tolist()

    texts = [TEXT, "One, two, three,", "def main("]
    expected = [*map(logits, texts)]
    with ThreadPoolExecutor(3) as pool:
        assert [*pool.map(logits, texts * 3)] == expected * 3


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_an_interrupt_in_mid_decode_leaves_the_model_working(model, monkeypatch):
    expected, decode = lab.generate(model, TEXT, max_tokens=5).tokens, llama_cpp.llama_decode

    def interrupted(*call):
        monkeypatch.undo()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return decode(*call)

    # A shell starts background jobs with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    run = lab.generate(model, TEXT, max_tokens=2)
    monkeypatch.setattr(llama_cpp, "llama_decode", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run.extend(3)
    signal.signal(signal.SIGINT, handler)
    assert run.extend(5 - len(run.tokens)).tokens == expected


def test_sequences_are_independent_and_slots_can_be_reused(model):
    first, second = model.tokenize(TEXT), model.tokenize("One, two, three, four,")
    with model.sequences(2, 32) as sequences:
        sequences.feed({0: first[:-1], 1: second[:3]})
        together = sequences.feed({0: first[-1:], 1: second[3:]})
        sequences.clear(0)
        refilled = sequences.feed({0: second})[0]
        for bad in ({2: [1]}, {0: [1] * 32}, {0: []}, {0: [-1]}):
            with pytest.raises(lab.ParameterError):
                sequences.feed(bad)
    for logits, tokens in [(together[0], first), (together[1], second), (refilled, second)]:
        assert distance(logits, model.logits(tokens)) < 0.1
    with pytest.raises(lab.ModelError, match="closed"):
        sequences.feed({0: [1]})


def test_calls_that_would_abort(model):
    for call, message in [
        (lambda: model.logits([]), "empty"),
        (lambda: model.logits([model.vocabulary_size]), "Token ids run from 0"),
        (lambda: model.logits([-1]), "Token ids run from 0"),
        (lambda: model.logits([1.5]), "list of token ids"),
        (lambda: model.logits("text"), "list of token ids"),
        (lambda: model.logits([1] * (model.context + 1)), "the context holds"),
        (lambda: model.token_bytes(-1), "token must be"),
        (lambda: model.tokenize(b"bytes"), "Only text"),
        (lambda: model.tokenize("a\ud800"), "Character 2"),
    ]:
        with pytest.raises(lab.LabError, match=message):
            call()


@pytest.mark.parametrize("character", ["a", " ", "7", "\n", "咖"])
def test_a_long_run_of_one_character_is_tokenised(model, character):
    assert model.detokenize(model.tokenize(character * 50_000)) == character * 50_000


def test_a_full_context_is_a_stop_reason(model):
    small = lab.load(model.path, context=16)
    run = lab.generate(small, TEXT, lab.IgnoreEos(), max_tokens=100)
    assert (run.stop_reason, len(run.prompt_tokens) + len(run.tokens)) == ("context", 16)
