"""The time of a mask along valid instances of real JSON Schemas, over llguidance's in the same run.

python -m benchmarks.masks FOLDER [--model MODEL | --vocabulary GGUF] [--all]

FOLDER holds schemas.jsonl, in which each line has a `name`, a `schema` and `tests` of `valid` and `text`.
A time is that of one mask and of following one token, with the schema freshly loaded. Each round starts
with the lab's caches empty, so the rounds do the same work, and a token's least time leaves out only the
machine's noise.
"""

import argparse
import ctypes
import gc
import json
import random
import time
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import llguidance
import numpy as np
from llguidance.numpy import allocate_token_bitmask, fill_next_token_bitmask

import lab
from benchmarks.stand_in import StandIn
from lab.grammar.matching.compiled import compile_grammar

SAMPLE, ROUNDS = 120, 3


class Case(NamedTuple):
    source: str
    """The schema as the lab's grammar."""
    theirs: str
    """The schema as llguidance's."""
    texts: list[list[int]]


class Tokens:
    """A vocabulary for which the lab has cached nothing yet."""

    def __init__(self, pieces, end_tokens, tokenize):
        self.pieces, self.end_tokens, self.tokenize = pieces, end_tokens, tokenize
        self.vocabulary_size, self.token_bytes = len(pieces), pieces.__getitem__

    @classmethod
    def of(cls, vocabulary):
        pieces = [vocabulary.token_bytes(token) for token in range(vocabulary.vocabulary_size)]
        return cls(pieces, vocabulary.end_tokens, vocabulary.tokenize)


class TheirTokenizer:
    """A vocabulary as llguidance reads one."""

    bos_token_id = None

    def __init__(self, vocabulary):
        self.tokens, self.special_token_ids = Tokens.of(vocabulary).pieces, sorted(vocabulary.end_tokens)
        self.eos_token_id = self.special_token_ids[0]
        # It tokenises fixed text while it masks. Cached, the lab's tokenizer adds nothing to its time.
        self._tokenize = cache(lambda data: vocabulary.tokenize(data.decode(errors="replace")))

    def __call__(self, data):
        return self._tokenize(data)


class RealSchema(NamedTuple):
    name: str
    schema: object
    tests: list[tuple[str, bool]]
    """Texts, each with whether it is valid."""


def read_schemas(folder):
    """Each schema with its valid texts."""
    return [(one.schema, [text for text, is_valid in one.tests if is_valid]) for one in read_cases(folder)]


def read_cases(folder):
    """A `ValueError` says what is wrong with the folder."""
    path = Path(folder) / "schemas.jsonl"
    try:
        lines = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        return [
            RealSchema(
                one.get("name", f"line {number}"),
                one["schema"],
                [(test["text"], test["valid"]) for test in one["tests"]],
            )
            for number, one in enumerate(lines, 1)
        ]
    except OSError as error:
        raise ValueError(f"Can't read {path}: {error.strerror}. Give the folder that holds it.") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f"Each line of {path} must be JSON with a schema, and tests of valid and text: {error!r}."
        ) from None


def make_case(schema, texts, vocabulary, tokenizer):
    """With the texts that both take. None if there are none, or either refuses the schema."""
    try:
        with warnings.catch_warnings(action="ignore"):
            grammar = lab.Grammar(schema=schema)
        theirs = llguidance.LLMatcher.grammar_from_json_schema(json.dumps(schema))
    except (lab.LabError, ValueError):
        return None
    kept = []
    for text in filter(grammar.matches, texts):
        tokens = vocabulary.tokenize(text)
        spelled = b"".join(map(vocabulary.token_bytes, tokens)) == text.encode(errors="replace")
        if spelled and llguidance.LLMatcher(tokenizer, theirs, log_level=0).consume_tokens(tokens):
            kept.append(tokens)
    return Case(grammar.source, theirs, kept) if kept else None


def sample_cases(vocabulary, tokenizer, folder, count):
    """The first `count` usable schemas, in a fixed random order."""
    schemas, cases, skipped = read_schemas(folder), [], 0
    for schema, texts in random.Random(0).sample(schemas, len(schemas)):
        if len(cases) == count:
            break
        if case := make_case(schema, texts, vocabulary, tokenizer):
            cases.append(case)
        else:
            skipped += 1
    if not cases:
        raise ValueError(f"No schema in {folder} has a valid text that both the lab and llguidance take.")
    print(
        f"Masks at {vocabulary.vocabulary_size:,} tokens: used {len(cases)} of {len(schemas):,} schemas, and "
        f"skipped {skipped} with no valid text that both take"
    )
    return cases


def fresh_grammar(case):
    compile_grammar.cache_clear()
    return lab.Grammar(case.source)


def by_reader(case, vocabulary):
    reader = fresh_grammar(case).reader(vocabulary)
    for tokens in case.texts:
        position = reader.beginning
        for token in tokens:
            started = time.thread_time()
            mask = reader.mask(position)
            position = reader.advance(position, token)
            yield time.thread_time() - started
            assert mask[token]


def by_tokens(case, vocabulary):
    grammar = fresh_grammar(case)
    for tokens in case.texts:
        for index, token in enumerate(tokens):
            started = time.thread_time()
            mask = grammar.mask(vocabulary, tokens[:index])
            yield time.thread_time() - started
            assert mask[token]


def by_llguidance(case, tokenizer):
    matcher = llguidance.LLMatcher(tokenizer, case.theirs, log_level=0)
    bits = allocate_token_bitmask(1, tokenizer.vocab_size)
    for tokens in case.texts:
        matcher.reset()
        for token in tokens:
            started = time.thread_time()
            fill_next_token_bitmask(matcher, bits)
            fitted = matcher.consume_token(token)
            yield time.thread_time() - started
            assert fitted, matcher.get_error()


def prepared(vocabulary):
    """A copy of a vocabulary with its once-only work done, and how long that took."""
    copy, grammar = Tokens.of(vocabulary), lab.Grammar('root ::= "a"')
    started = time.thread_time()
    grammar.reader(copy)
    return copy, time.thread_time() - started


def one_round(cases, vocabulary, tokenizer):
    """Every token's seconds, in a row for each of the three ways; and the once-only seconds."""
    (first, once), (second, again) = prepared(vocabulary), prepared(vocabulary)
    ways = [(by_reader, first), (by_tokens, second), (by_llguidance, tokenizer)]
    seconds = [[] for _ in ways]
    try:
        for case in cases:
            for found, (walk, tokens) in zip(seconds, ways, strict=True):
                # The collector still runs, but over this schema's objects and not the whole program's.
                gc.collect()
                gc.freeze()
                found += walk(case, tokens)
    finally:
        gc.unfreeze()
    return seconds, min(once, again)


def rows(vocabulary, folder, count=SAMPLE):
    """(work, against, ratio of times), for `count` schemas, or all if it is None."""
    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(TheirTokenizer(vocabulary)))
    cases = sample_cases(vocabulary, tokenizer, folder, count)
    rounds, once = zip(*(one_round(cases, vocabulary, tokenizer) for _ in range(ROUNDS)), strict=True)
    *ours, theirs = np.min(rounds, axis=0)
    print(
        f"  {len(theirs):,} masks; llguidance's mean {1e6 * theirs.mean():.0f} µs and worst "
        f"{1e3 * theirs.max():.1f} ms; the lab's once-only work for the vocabulary {min(once):.2f} s"
    )
    size = f"{vocabulary.vocabulary_size // 1000}k"
    for way, seconds in zip(("a reader", "grammar.mask"), ours, strict=True):
        work = f"Masks of real schemas at {size}, by {way}"
        yield f"{work}: mean", "llguidance's mean", float(seconds.mean() / theirs.mean())
        yield f"{work}: worst", "llguidance's worst", float(seconds.max() / theirs.max())


def vocabulary_in(path):
    """Of a GGUF file, which need have no weights."""
    import llama_cpp

    llama = llama_cpp.Llama(path, vocab_only=True, verbose=False)
    ids, vocab = range(llama.n_vocab()), llama_cpp.llama_model_get_vocab(llama.model)
    pieces, buffer = [], ctypes.create_string_buffer(4096)
    for token in ids:
        size = llama_cpp.llama_token_to_piece(vocab, token, buffer, len(buffer), 0, True)
        pieces.append(buffer[:size])
    ends = frozenset(token for token in ids if llama_cpp.llama_vocab_is_eog(vocab, token))
    return Tokens(pieces, ends, lambda text: llama.tokenize(text.encode(), add_bos=False, special=True))


def vocabularies(arguments):
    if arguments.vocabulary:
        return [vocabulary_in(arguments.vocabulary)]
    model = lab.load(arguments.model)
    return [model, StandIn(model)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="the folder that holds schemas.jsonl")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--model", help="measure at this model's vocabulary, and at that widened to 128k")
    source.add_argument("--vocabulary", metavar="GGUF", help="measure at this file's vocabulary alone")
    parser.add_argument("--all", action="store_true", help=f"every schema, and not a sample of {SAMPLE}")
    arguments = parser.parse_args()
    try:
        read_schemas(arguments.folder)  # before a model is loaded
        for vocabulary in vocabularies(arguments):
            for work, against, ratio in rows(vocabulary, arguments.folder, None if arguments.all else SAMPLE):
                print(f"  {work}: {ratio:.1f} times {against}")
    except (ValueError, lab.LabError) as error:
        parser.error(str(error))
