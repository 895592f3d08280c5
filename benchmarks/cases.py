"""The chains and prompts that the benchmarks share."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import lab
from lab.grammar.matching.compiled import compile_grammar

CHAIN = lab.preset("llama.cpp")
STORY = "Once upon a time, in a village by the sea, there was a"
JSON_PROMPT = "A JSON object with the name, age, town and long life story of each of ten people:\n"
TOKENS = 100


class Case(NamedTuple):
    name: str
    prompt: str
    make_chain: Callable


def new_json_grammar():
    """It has worked out no mask yet."""
    compile_grammar.cache_clear()
    return lab.Grammar(file="json") | CHAIN


CASES = (
    Case("default chain", STORY, lambda: CHAIN),
    Case("JSON grammar just loaded", JSON_PROMPT, new_json_grammar),
    Case("Mirostat 2", STORY, lab.Mirostat2),
)


def long_runs(model, case, count):
    """Runs of the first seeds that give at least half of `TOKENS`."""
    runs = (
        lab.generate(model, case.prompt, case.make_chain(), max_tokens=TOKENS, seed=seed)
        for seed in range(99)
    )
    return list(islice((run for run in runs if len(run.tokens) >= TOKENS // 2), count))
