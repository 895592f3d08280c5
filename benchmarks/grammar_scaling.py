"""What ten times the text, or ten times the grammar, costs. Work that is linear gives about 10.

python -m benchmarks.grammar_scaling
"""

import gc
import importlib.util
import json
import string
import time
from functools import partial

import numpy as np

import lab
from lab.grammar.matching.compiled import compile_grammar

ROUNDS = 5
RECORDS = json.dumps({"people": [{"name": "Ada", "age": 36, "note": "likes engines"}] * 200})
PROSE = "Let me think about what the tool should do first. " * 200


class Characters:
    """A vocabulary so small that the cost of a mask hides nothing. Token 0 ends a text."""

    pieces = ("", *string.printable)
    vocabulary_size, end_tokens = len(pieces), frozenset([0])

    def token_bytes(self, token):
        return self.pieces[token].encode()

    def tokenize(self, text):
        return [self.pieces.index(character) for character in text]


def along(ask, make_stage, text, size):
    """Asking after each of the first tokens of a text."""
    stage, vocabulary = make_stage(), Characters()
    tokens = vocabulary.tokenize(text[:size])
    return lambda: [ask(stage, vocabulary, tokens[:index]) is None for index in range(size)]


def explain(grammar, vocabulary, tokens):
    return grammar.explain(vocabulary, tokens, 1)


def apply(stage, vocabulary, tokens):
    return stage.apply(np.zeros(vocabulary.vocabulary_size), generated=tokens, vocabulary=vocabulary)


def waiting(settings, size):
    vocabulary = Characters()
    reader, tokens = (
        lab.Grammar(file="json", **settings).reader(vocabulary),
        vocabulary.tokenize(PROSE[:size]),
    )

    def work():
        position = reader.beginning
        for token in tokens:
            reader.mask(position)
            position = reader.advance(position, token)

    return work


def alternatives(size):
    return lab.Grammar("root ::= " + " | ".join(f'"w{number:04}"' for number in range(size))).examples


def one_string(size):
    return partial(lab.Grammar('root ::= "a"{200}').examples, size)


def cases():
    """Each with its name, what it counts, its small size, and a function from a size to the work."""
    grammar = partial(lab.Grammar, file="json")
    yield "grammar.mask along a text", "tokens", 400, partial(along, lab.Grammar.mask, grammar, RECORDS)
    yield "grammar.explain along a text", "tokens", 400, partial(along, explain, grammar, RECORDS)
    yield "grammar.inspect along a text", "tokens", 200, partial(along, lab.Grammar.inspect, grammar, RECORDS)
    if importlib.util.find_spec("lmformatenforcer"):
        enforcer = partial(lab.FormatEnforcer, regex="[a-zA-Z .]*")
        yield "FormatEnforcer.apply along a text", "tokens", 100, partial(along, apply, enforcer, PROSE)
    for name, settings in {
        "trigger_patterns": {"trigger_patterns": [r"<tool>\s*(\{)"]},
        "a trigger pattern for the whole text": {"trigger_patterns": [r"^[\s\S]*?</think>(\{[\s\S]*)$"]},
        "triggers": {"triggers": ["{"]},
        "after": {"after": "</think>"},
    }.items():
        yield f"Waiting on {name}", "tokens", 400, partial(waiting, settings)
    yield "examples()", "alternatives", 500, alternatives
    yield "examples(n) of a one-string grammar", "strings asked for", 50, one_string


def seconds(prepare, size):
    """In processor time, with the grammar freshly loaded and the collector off."""
    compile_grammar.cache_clear()
    work = prepare(size)
    gc.collect()
    gc.disable()
    try:
        started = time.thread_time()
        work()
        return time.thread_time() - started
    finally:
        gc.enable()


def rows():
    """(work, against, ratio of times). Each time is the least of a few rounds, which take turns."""
    for name, unit, size, prepare in cases():
        rounds = [(seconds(prepare, size), seconds(prepare, 10 * size)) for _ in range(ROUNDS)]
        small, large = np.min(rounds, axis=0)
        yield f"{name}, {10 * size:,} {unit}", f"{size:,} {unit}", float(large / small)


if __name__ == "__main__":
    for work, against, ratio in rows():
        print(f"{work}: {ratio:.1f} times the time of {against}")
