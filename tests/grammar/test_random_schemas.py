"""Random schemas, with every keyword in any combination. `jsonschema` must take all that a grammar allows."""

import json
import random
from collections import Counter

import pytest

import lab
from lab import Grammar
from tests.support.random_schemas import FAMILIES, judge, random_schema, random_value
from tests.tiers import scaled

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def try_one(seed, kind):
    """Assert that one schema's grammar is sound, and count what became of the schema and its valid values."""
    rng = random.Random(f"{kind} {seed}")
    schema = random_schema(rng, kind, depth=rng.randint(2, 3))
    options = {"extra_keys": rng.random() < 0.5, "unsupported": rng.choice(["error", "warn"])}
    is_valid = judge(schema)
    values = [random_value(rng, kind=rng.choice([kind, kind, None])) for _ in range(60)]
    texts = {json.dumps(value, ensure_ascii=False) for value in values}
    valid = set(filter(is_valid, texts))
    try:
        grammar = Grammar(schema=schema, **options)
    except lab.GrammarError as error:
        if not str(error).startswith(("The grammar can't enforce", "No value meets")):
            raise
        return Counter(schemas=1, refused=bool(valid))
    assert not any("llama.cpp" in warning for warning in grammar.warnings), (seed, schema, options)
    accepted = set(filter(grammar.matches, texts))
    for text in (*accepted, *grammar.examples(25)):
        assert is_valid(text), (seed, schema, options, text)
    if kind == "object" and not options["extra_keys"]:  # most of the values have undeclared keys
        return Counter(schemas=1)
    return Counter(schemas=1, valid=len(valid), accepted=len(accepted))


@pytest.mark.parametrize("kind", FAMILIES)
def test_no_invalid_value_is_accepted_and_most_valid_ones_are(kind):
    counts = sum((try_one(seed, kind) for seed in range(scaled(100))), Counter())
    assert counts["refused"] <= 0.1 * counts["schemas"]
    assert counts["accepted"] >= 0.8 * counts["valid"] > 0
