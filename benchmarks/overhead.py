"""The lab's own cost for each token at a 128k vocabulary, with a model that takes no time.

That cost is what decides how near to a GPU's decoding the lab can stay.
"""

import statistics
import time
from contextlib import contextmanager

import numpy as np

import lab
from lab.grammar.matching.compiled import compile_grammar
from lab.grammar.matching.trie import TokenTrie, trie_of
from lab.model.protocol import Schedule

SIZE = 128_256
GPU_SECONDS = 0.00023  # a stand-in for each token's share of a batched decode
PROMPT = "A JSON object with the name, age, town and long life story of each of ten people:\n"


class Widened:
    """A real model's tokens and recorded logits, made up to 128k with unlikely pairs of its tokens."""

    name, device, context, start_token, chat_template = "widened", "none", 4096, None, None

    def __init__(self, model, run):
        random, size = np.random.default_rng(0), model.vocabulary_size
        self.pieces = [model.token_bytes(token) for token in range(size)]
        pairs = random.integers(min(size, 8000), size=(max(SIZE - size, 0), 2))
        self.pieces += [self.pieces[one] + self.pieces[other] for one, other in pairs]
        self.vocabulary_size, self.end_tokens, self.tokenize = (
            len(self.pieces),
            model.end_tokens,
            model.tokenize,
        )
        tails = random.integers(size, size=len(pairs))
        self.rows = [
            np.concatenate([step.logits, np.minimum(step.logits[tails], np.median(step.logits))])
            for step in run.steps
        ]
        self.schedule, self.decoding = Schedule(model.threads), 0.0
        self.start = len(run.prompt_tokens)

    def token_bytes(self, token):
        return self.pieces[token]

    def logits(self, tokens, prompt_length=None):
        return self.rows[(len(tokens) - self.start) % len(self.rows)].copy()

    def usual_slots(self, length):
        return 128

    @contextmanager
    def sequences(self, slots, length):
        self.slots, self.fed = slots, 0
        yield self

    def feed(self, tokens):
        self.fed += 1
        time.sleep(self.decoding * len(tokens))
        return {slot: self.rows[(self.fed + slot) % len(self.rows)] for slot in tokens}

    def clear(self, slot):
        pass

    def copy(self, source, target, length):
        return True


def _milliseconds(work, rounds=5):
    """The median for each of the things that `work` counts."""
    found = []
    for _ in range(rounds):
        started = time.perf_counter()
        count = work()
        found.append(1000 * (time.perf_counter() - started) / count)
    return statistics.median(found)


def overhead(model):
    chain = lab.preset("llama.cpp")
    runs = (
        lab.generate(model, PROMPT, lab.Grammar(file="json") | chain, max_tokens=200, seed=seed)
        for seed in range(4)
    )
    run = max(runs, key=lambda run: len(run.tokens))
    wide = Widened(model, run)
    print(
        f"At {wide.vocabulary_size:,} tokens: trie "
        f"{_milliseconds(lambda: bool(TokenTrie(wide)), 3) / 1000:.2f} s"
    )
    trie_of(wide)

    def generating(make_chain):
        return len(lab.generate(wide, PROMPT, make_chain(), max_tokens=len(run.tokens), seed=run.seed).tokens)

    for name, make_chain in [
        ("default chain", lambda: chain),
        ("JSON grammar, new", lambda: compile_grammar.cache_clear() or lab.Grammar(file="json") | chain),
        ("JSON grammar, used before", lambda: lab.Grammar(file="json") | chain),
        ("Mirostat 2", lab.Mirostat2),
    ]:
        print(f"  generate, {name}: {_milliseconds(lambda make=make_chain: generating(make)):.2f} ms a token")

    def evaluating():
        return lab.evaluate(wide, chain, [PROMPT] * 16, samples=8, progress=False).samples["length"].sum()

    for threads in sorted({1, model.threads}):
        wide.schedule = Schedule(threads)
        print(f"  evaluate on {threads} thread(s): {_milliseconds(evaluating, 3):.2f} ms a token")
    wide.schedule, wide.decoding = Schedule(model.threads, overlap=True), GPU_SECONDS
    print(
        f"  evaluate, overlapped with {1000 * GPU_SECONDS} ms of waiting: {_milliseconds(evaluating, 3):.2f} "
        "ms a token"
    )
