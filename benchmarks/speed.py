"""The lab's speed as ratios to llama.cpp's. Each round runs ours and the baseline in turn.

python -m benchmarks.speed [MODEL] [--only PART ...]
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from functools import partial

import llama_cpp
import numpy as np

import lab
from benchmarks import baselines, overhead
from lab import Grammar, IgnoreEos, Mirostat2, Typical
from lab.grammar.matching.compiled import compile_grammar
from lab.grammar.matching.trie import trie_of
from lab.model.llamacpp.context import _CALLER
from lab.sampling.context import Recordings, Situation
from lab.sampling.trace import trace

CHAIN = lab.preset("llama.cpp")
TOKENS, ROUNDS = 100, 15
STORY = "Once upon a time, in a village by the sea, there was a"
JSON_PROMPT = "A JSON object with the name, age, town and long life story of each of ten people:\n"
PEOPLE = {
    "people": [
        {
            "name": name,
            "age": 20 + 7 * at,
            "tags": ["pilot", "cook"],
            "home": {"town": "Ålesund", "lat": 62.47},
        }
        for at, name in enumerate(["Ada Byron", "Bo Lind", "Cy Park", "Di Moss", "Ed Roe"])
    ]
}


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def on_the_labs_thread(baseline, *arguments):
    """A second OpenMP team in the process would slow both sides."""
    return _CALLER.submit(baseline, *arguments).result()


def report(name, rounds, unit):
    """Each round is ours and the baseline's, as rates."""
    ratios = sorted(ours / theirs for ours, theirs in rounds)
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    spread = f"({ratios[0]:.2f} to {ratios[-1]:.2f})"
    print(
        f"{name:48}{statistics.median(ratios):7.2f}x {spread:20}{ours:9,.0f} against {theirs:,.0f} {unit}",
        flush=True,
    )


def generating(model):
    trie_of(model)
    for name, prompt, make_chain in [
        ("default chain", STORY, lambda: CHAIN),
        (
            "new JSON grammar",
            JSON_PROMPT,
            lambda: compile_grammar.cache_clear() or Grammar(file="json") | CHAIN,
        ),
        ("used JSON grammar", JSON_PROMPT, lambda: Grammar(file="json") | CHAIN),
        ("Mirostat 2", STORY, Mirostat2),
    ]:
        rounds, seed = [], 0
        while len(rounds) < ROUNDS:
            run = lab.Run(model, prompt, make_chain(), seed=(seed := seed + 1)).extend(1)
            _, seconds = timed(partial(run.extend, TOKENS))
            if (count := len(run.tokens) - 1) >= TOKENS // 4:
                bare = on_the_labs_thread(
                    baselines.bare_decode, model, [run.prompt_tokens], [run.tokens[:-1]]
                )
                rounds.append((count / seconds, count / bare))
        report(f"generate, {name} / bare decode", rounds, "tokens/s")


def evaluating(model):
    """With the prompts, the store, the summary and its intervals on our side only."""
    prompts = lab.load_prompts("stories")["prompt"].tolist()[:32]

    def ours():
        result = lab.evaluate(model, CHAIN, prompts, max_tokens=TOKENS, samples=4, progress=False)
        result._repr_html_()
        return result

    lab.evaluate(model, CHAIN, prompts[:2], max_tokens=2, progress=False)._repr_html_()
    starts = [model.tokenize(prompt) for prompt in prompts * 2]
    texts = np.random.default_rng(0).integers(1000, 9000, (64, TOKENS)).tolist()
    against_bare, against_loop = [], []
    after = on_the_labs_thread(baselines.bare_decode, model, starts, texts)
    for _ in range(3):
        before = after
        result, seconds = timed(ours)
        after = on_the_labs_thread(baselines.bare_decode, model, starts, texts)
        rate = result.samples["length"].sum() / seconds
        against_bare.append((rate, 2 * 64 * TOKENS / (before + after)))
        against_loop.append((rate, on_the_labs_thread(baselines.llama_loop, model, prompts[:6], TOKENS)))
    report("evaluate / bare decode of 64 sequences", against_bare, "tokens/s")
    report("evaluate / a loop over Llama()", against_loop, "tokens/s")


def samplers(model):
    """Ours is timed from the model's float32 logits to the survivors, and for Mirostat to its draw."""
    rows = [step.logits for step in lab.generate(model, STORY, IgnoreEos() | CHAIN, max_tokens=50).steps]
    situation = Situation(np.zeros(0, int), 0, model.vocabulary_size, None, 0)

    def typical(row):
        return trace([Typical(0.9)], lab.Candidates.from_logits(row), situation, None, Recordings())

    for name, ours, native in [
        ("Typical", typical, partial(llama_cpp.llama_sampler_init_typical, 0.9, 1)),
        ("Mirostat 2", Mirostat2().apply, partial(llama_cpp.llama_sampler_init_mirostat_v2, 0, 5.0, 0.1)),
    ]:
        rounds = [
            (
                len(rows) / sum(timed(partial(ours, row))[1] for row in rows),
                len(rows) / baselines.native_seconds(native(), rows),
            )
            for _ in range(7)
        ]
        report(f"{name} / native sampler", rounds, "steps/s")


def masks(model):
    """A pass includes following each token. The first starts from a grammar that has just been read."""
    tokens = model.tokenize(json.dumps(PEOPLE, ensure_ascii=False))[:200]
    rows, first, second = [np.zeros(model.vocabulary_size)] * len(tokens), [], []
    trie_of(model)

    def walk(grammar):
        reader = grammar.reader(model)
        place = reader.beginning
        for token in tokens:
            assert reader.mask(place)[token]
            place = reader.advance(place, token)

    for _ in range(5):
        compile_grammar.cache_clear()
        grammar = Grammar(file="json")
        sampler = llama_cpp.llama_sampler_init_grammar(model._vocab, grammar.source.encode(), b"root")
        native = len(tokens) / baselines.native_seconds(sampler, rows, tokens)
        for rounds in (first, second):
            rounds.append((len(tokens) / timed(partial(walk, grammar))[1], native))
    report("JSON masks, first pass / native mask", first, "masks/s")
    report("JSON masks, second pass / native mask", second, "masks/s")


def starting(model):
    code = (
        "import sys, time; a = time.perf_counter(); import lab; b = time.perf_counter(); "
        "lab.generate(lab.load(sys.argv[1]), 'A', max_tokens=1); print(b - a, time.perf_counter() - b)"
    )
    runs = [subprocess.check_output([sys.executable, "-c", code, model.origin[0]]).split() for _ in range(5)]
    importing, loading = np.median(np.array(runs, dtype=float), axis=0)
    print(f"import lab {importing:.2f} s; then load and a first token {loading:.2f} s")


PARTS = {
    part.__name__: part for part in (generating, evaluating, samplers, masks, starting, overhead.overhead)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    print(loaded := lab.load(arguments.model), f"llama-cpp-python {llama_cpp.__version__}", sep="\n")
    for name in arguments.only:
        PARTS[name](loaded)
