"""Whatever a model did before, its logits are those of a fresh one: for every kind of cache.

The models run on the GPU if there is one. The reference is llama-cpp-python's own `Llama`, on the CPU.
"""

import random
from contextlib import closing

import llama_cpp
import numpy as np
import pytest
from scipy.special import log_softmax

import lab
from lab.model.llamacpp import checkpoints
from lab.model.prefix_cache import PrefixCache
from tests.support.architectures import ARCHITECTURES, TOKENS, WINDOW, write_architecture

pytestmark = pytest.mark.llama
CHAIN = lab.IgnoreEos()
# The logits have a spread of 2. This is above what batching and a GPU do to them, and below a wrong cache.
TOLERANCE = 0.1
RECURRENT = ["lfm2", "qwen35", "mamba"]


@pytest.fixture(scope="module", params=ARCHITECTURES)
def path(request, tmp_path_factory):
    return write_architecture(request.param, tmp_path_factory.mktemp("architecture"))


@pytest.fixture
def tiny(path):
    return lab.load(path, context=512, threads=1)


@pytest.fixture(scope="module")
def fresh(path):
    """The logits after each of some tokens, from an empty cache."""
    options = {"n_ctx": 512, "n_threads": 1, "n_threads_batch": 1, "op_offload": False, "offload_kqv": False}
    reference = llama_cpp.Llama(str(path), logits_all=True, verbose=False, **options)

    def logits(tokens):
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(reference.ctx), True)
        reference.reset()
        reference.eval(list(tokens))
        return reference.scores[: len(tokens)].copy()

    yield logits
    reference.close()


def assert_fresh(run, fresh):
    expected = fresh([*run.prompt_tokens, *run.tokens])[len(run.prompt_tokens) - 1 : -1]
    for position, (step, logits) in enumerate(zip(run.steps, expected, strict=True)):
        assert np.abs(step.logits - logits).max() < TOLERANCE, f"at token {position}"


def assert_batch_is_fresh(result, fresh):
    for row, surprises in zip(result.samples.itertuples(), result.surprises, strict=True):
        prompt = result.prompt_tokens[row.prompt_index]
        log_probs = log_softmax(fresh([*prompt, *row.tokens])[len(prompt) - 1 : -1], axis=1)
        expected = -log_probs[np.arange(len(row.tokens)), row.tokens] / np.log(2)
        assert np.abs(surprises - expected).max() < 2 * TOLERANCE, f"in text {row.Index}"


class User:
    """Does things at random to a few runs that share a model."""

    def __init__(self, model, fresh, seed, folder):
        self.model, self.fresh, self.folder, self.random = model, fresh, folder, random.Random(seed)
        self.prompts = [self.tokens(length) for length in (1, 5, WINDOW + 9)]
        self.runs = [lab.Run(model, prompt, CHAIN) for prompt in self.prompts[1:]]

    def tokens(self, count):
        return self.random.choices(range(3, len(TOKENS)), k=count)

    def generate(self, run):
        run.seed += 1
        run.extend(self.random.choice([1, 3, 12, 2 * WINDOW]))

    def rewind(self, run):
        run.rewind(max(len(run.steps) - self.random.choice([1, 2, 10, 30, 1000]), 0))
        run.force(self.tokens(1)).extend(2)

    def fork(self, run):
        self.runs.append(self.random.choice(run.branches or [run.fork()]))
        self.generate(self.runs[-1])

    def switch_prompts(self, _):
        self.runs.append(lab.generate(self.model, self.random.choice(self.prompts), CHAIN, max_tokens=9))

    def save_and_load(self, run):
        short = lab.generate(self.model, list(run.prompt_tokens), CHAIN, max_tokens=6).rewind(3).force([9])
        short.save(self.folder / "run.json")
        self.runs.append(lab.Run.load(self.folder / "run.json", self.model).extend(2))

    def ask_directly(self, run):
        whole = [*run.prompt_tokens, *run.tokens]
        for tokens in (whole, whole[: self.random.randint(1, len(whole))], [*whole, 7, 8]):
            assert np.abs(self.model.logits(tokens) - self.fresh(tokens)[-1]).max() < TOLERANCE

    def batch(self, _):
        sizes = {"samples": 2, "max_tokens": 4, "parallel": self.random.choice([1, 3, 6])}
        assert_batch_is_fresh(
            lab.evaluate(self.model, CHAIN, self.prompts, **sizes, progress=False), self.fresh
        )

    def act(self):
        common, rare = [self.generate, self.rewind], [self.fork, self.switch_prompts, self.save_and_load]
        action = self.random.choice([*common * 4, *rare, self.ask_directly, self.batch])
        run = self.random.choice(self.runs[-4:])
        action(run)
        assert_fresh(run, self.fresh)
        assert_fresh(self.runs[-1], self.fresh)


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_use_gives_a_fresh_models_logits(tiny, fresh, seed, tmp_path):
    user = User(tiny, fresh, seed, tmp_path)
    for _ in range(20):
        user.act()


@pytest.mark.parametrize("back", [2, 15, 30])
def test_rewinding_a_text_that_was_left_for_another(tiny, fresh, back):
    run = lab.generate(tiny, "Once", CHAIN, max_tokens=2 * WINDOW, seed=back)
    lab.generate(tiny, "Other", CHAIN, max_tokens=2)
    assert_fresh(run.rewind(2 * WINDOW - back).force([7]).extend(3), fresh)


def test_a_slot_lends_its_prompt_only_while_it_holds_all_that_is_needed(tiny, fresh):
    """llama.cpp gives the cells that have left one slot's window to the tokens of another."""
    prompt = list(range(10, 40))
    with tiny.sequences(3, 160) as sequences:
        sequences.feed({0: [5] * 20, 1: prompt})
        sequences.feed({1: [6] * 20})
        sequences.clear(0)
        sequences.feed({0: [8] * 40})
        if not sequences.copy(1, 2, len(prompt)):
            sequences.feed({2: prompt})
        assert np.abs(sequences.feed({2: [7]})[2] - fresh([*prompt, 7])[-1]).max() < TOLERANCE


@pytest.mark.parametrize("decoder", [lab.Beam(3), lab.Smc(4, power=9)], ids=str)
def test_every_hypothesis_of_a_search_gets_a_fresh_models_logits(tiny, fresh, decoder):
    run = lab.generate(tiny, list(range(10, 10 + WINDOW)), decoder, max_tokens=WINDOW + 8)
    for branch in run.branches:
        rows = fresh([*run.prompt_tokens, *branch.tokens])[len(run.prompt_tokens) - 1 :]
        for step, row in zip(branch.steps, rows, strict=False):
            assert np.abs(step.logits - row).max() < TOLERANCE


def test_a_prefix_cache_goes_back_as_a_rejected_draft_makes_it(tiny, fresh):
    text = np.arange(10, 10 + 2 * WINDOW)
    with closing(PrefixCache(tiny, 1, len(text) + 9, shared=4)) as cache:
        for token in (5, 6, 7):
            ahead = [np.append(text, [8] * count).astype(int) for count in range(4)]
            assert np.abs(cache.logits(ahead) - fresh(ahead[-1].tolist())[-4:]).max() < TOLERANCE
            text = np.append(text, [8, token])


def decoded_by_rewinding(run, length):
    before = run.model.tokens_decoded
    run.rewind(length).force([7]).step()
    return run.model.tokens_decoded - before


@pytest.mark.parametrize("path", RECURRENT, indirect=True)
def test_a_rewind_decodes_a_bounded_number_of_tokens(tiny, fresh):
    run = lab.generate(tiny, list(range(10, 90)), CHAIN, max_tokens=130)
    for length in (125, 97, 95, 40, 0):
        lab.generate(tiny, "Other", CHAIN, max_tokens=length % 2)
        assert decoded_by_rewinding(run, length) <= checkpoints.INTERVAL
        assert_fresh(run, fresh)


@pytest.mark.parametrize("path", ["mamba"], indirect=True)
def test_checkpoints_that_outgrow_their_memory_are_thinned_evenly(tiny, fresh, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL", 4)
    monkeypatch.setattr(checkpoints, "MAX_BYTES", 170_000)  # room for 8
    run = lab.generate(tiny, "Twice", CHAIN, max_tokens=130)
    costs = [decoded_by_rewinding(run, length) for length in range(128, 0, -25)]
    assert 4 < max(costs) <= 2 * 130 / 7
    assert_fresh(run, fresh)
