"""How many of MaskBench's real JSON Schemas the lab passes, and how many llguidance does.

python -m benchmarks.maskbench FOLDER [--failures]

FOLDER holds schemas.jsonl, in which each line has a `name`, a `schema` and `tests` of `valid` and `text`.
A schema passes if it converts, and its grammar accepts every valid text and rejects every invalid one. Only
the grammar counts: a schema with a keyword that it can't enforce is refused.
"""

import argparse
import json
import warnings
from collections import Counter
from functools import cache, partial
from importlib.metadata import version

import llguidance
from tqdm import tqdm

import lab
from benchmarks.masks import read_cases

OUTCOMES = PASSES, REFUSED, REJECTS, ACCEPTS = (
    "Pass",
    "Refused",
    "Reject a valid text",
    "Accept an invalid text",
)


def ours(schema, **options):
    """A function that says whether a text is accepted; None if the schema is refused."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return lab.Grammar(schema=schema, **options).matches
    except lab.GrammarError:
        return None


@cache
def byte_tokenizer():
    return llguidance.LLTokenizer("byte")


def theirs(schema):
    try:
        grammar = llguidance.LLMatcher.grammar_from_json_schema(json.dumps(schema))
    except ValueError:
        return None
    matcher = llguidance.LLMatcher(byte_tokenizer(), grammar, log_level=0)

    def accepts(text):
        fresh = matcher.deep_copy()
        return fresh.consume_tokens(list(text.encode(errors="replace"))) and fresh.is_accepting()

    return None if matcher.is_error() else accepts


def outcome(accepts, tests):
    if accepts is None:
        return REFUSED
    if any(accepts(text) for text, is_valid in tests if not is_valid):
        return ACCEPTS
    return PASSES if all(accepts(text) for text, is_valid in tests if is_valid) else REJECTS


def outcomes(cases):
    """For each engine, each schema's outcome by its name."""
    engines = {
        "Sampling Lab, `extra_keys=True`": partial(ours, extra_keys=True),
        "Sampling Lab, by default": ours,
        f"llguidance {version('llguidance')}": theirs,
    }
    return {
        engine: {
            case.name: outcome(convert(case.schema), case.tests)
            for case in tqdm(cases, desc=engine, disable=None, leave=False)
        }
        for engine, convert in engines.items()
    }


def table(found):
    lines = [f"| | {' | '.join(OUTCOMES)} |", "| --- " * (1 + len(OUTCOMES)) + "|"]
    for engine, by_name in found.items():
        counts = Counter(by_name.values())
        lines.append(f"| {engine} | {' | '.join(f'{counts[one]:,}' for one in OUTCOMES)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="the folder that holds schemas.jsonl")
    parser.add_argument("--failures", action="store_true", help="also name each schema that doesn't pass")
    arguments = parser.parse_args()
    try:
        cases = read_cases(arguments.folder)
    except ValueError as error:
        parser.error(str(error))
    found = outcomes(cases)
    print(f"Of {len(cases):,} schemas:\n\n{table(found)}")
    for engine, by_name in found.items() if arguments.failures else ():
        print(
            f"\n{engine}:", *(f"{name}: {one}" for name, one in by_name.items() if one != PASSES), sep="\n  "
        )
