"""The lab's samplers and masks against llama.cpp's own."""

import json
from functools import partial

import llama_cpp
import numpy as np

import lab
from benchmarks.baselines import native_seconds
from benchmarks.cases import CHAIN, STORY, TOKENS, new_json_grammar
from benchmarks.timing import pace_row, seconds
from lab.sampling.context import Recordings, Situation
from lab.sampling.distribution import raw_candidates

PEOPLE = [
    {"name": name, "age": 20 + 7 * at, "tags": ["pilot", "cook"], "home": {"town": "Ålesund", "lat": 62.47}}
    for at, name in enumerate(["Ada Byron", "Bo Lind", "Cy Park", "Di Moss", "Ed Roe"])
]


def samplers(model, rounds):
    """Ours is timed from the model's float32 logits to the survivors, and for Mirostat to its draw."""
    rows = [
        step.logits
        for step in lab.generate(model, STORY, lab.IgnoreEos() | CHAIN, max_tokens=TOKENS // 2).steps
    ]
    situation, typical = (
        Situation(np.zeros(0, int), 0, model.vocabulary_size, None, 0),
        lab.Chain(lab.Typical(0.9)),
    )

    def cut(row):
        return typical.distribution(raw_candidates(row), situation, None, Recordings())

    for name, ours, native in [
        ("Typical", cut, partial(llama_cpp.llama_sampler_init_typical, 0.9, 1)),
        ("Mirostat 2", lab.Mirostat2().apply, partial(llama_cpp.llama_sampler_init_mirostat_v2, 0, 5.0, 0.1)),
    ]:
        found = [
            (sum(seconds(ours, row) for row in rows), native_seconds(native(), rows)) for _ in range(rounds)
        ]
        yield pace_row(name, "llama.cpp's sampler", np.divide(found, len(rows)))


def masks(model, rounds):
    """Along a text, following each token. The first pass starts from a grammar that has just been read."""
    tokens = model.tokenize(json.dumps({"people": PEOPLE}, ensure_ascii=False))[: 2 * TOKENS]
    rows, found = [np.zeros(model.vocabulary_size)] * len(tokens), []
    new_json_grammar()[0].reader(model)  # for what is done once for a vocabulary

    def walk(grammar):
        reader = grammar.reader(model)
        position = reader.beginning
        for token in tokens:
            assert reader.mask(position)[token]
            position = reader.advance(position, token)

    for _ in range(rounds):
        grammar = new_json_grammar()[0]
        sampler = llama_cpp.llama_sampler_init_grammar(model._vocab, grammar.source.encode(), b"root")
        found.append([native_seconds(sampler, rows, tokens), seconds(walk, grammar), seconds(walk, grammar)])
    native, first, second = np.transpose(found) / len(tokens)
    for name, ours in [("first pass", first), ("second pass", second)]:
        yield pace_row(f"JSON masks, {name}", "llama.cpp's mask", np.transpose([ours, native]))
