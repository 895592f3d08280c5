"""Seeded random schemas and values over so few keys, strings and numbers that they often meet."""

import json
from decimal import Decimal

import jsonschema

KEYS = ["a", "b", "ab", "1", "é\n"]
STRINGS = ["", "a", "b", "ab", "ba", "aab", "1", "a1", "é\n", "a\n", "٣"]
NUMBERS = [0, 1, 2, 3, 4, 6, 10, -1, -3, 0.5, 1.5, 2.25, -0.5]
TYPES = ["object", "array", "string", "integer", "number", "boolean", "null"]
PATTERNS = ["a", "^a", "b$", "^[ab]+$", r"^\d", r"^\w*$", "^.$", "^(?!a)", "^(?=.*b)a", "^(ab|b)*a?$"]
FAMILIES = {
    "object": "properties properties required additionalProperties patternProperties propertyNames "
    "minProperties maxProperties dependentRequired dependentSchemas unevaluatedProperties",
    "array": "items prefixItems minItems maxItems contains contains minContains maxContains uniqueItems "
    "unevaluatedItems",
    "string": "pattern pattern minLength maxLength",
    "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf multipleOf",
}
LOGIC = "not not oneOf oneOf anyOf allOf if enum const type"


def random_value(rng, depth=2, kind=None):
    match kind or rng.choice(["string", "number", "other", *["object", "array"] * bool(depth)]):
        case "object":
            keys = sorted(rng.sample(KEYS, rng.randint(0, 3)), key=KEYS.index)
            return {key: random_value(rng, depth - 1) for key in keys}
        case "array":
            return [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
        case "string":
            return rng.choice(STRINGS)
        case "number":
            return rng.choice(NUMBERS)
    return rng.choice([True, False, None])


def random_schema(rng, kind, depth=3, *, is_root=True):
    """Most of its keywords are about one type, so that they interact."""
    if not is_root and (depth <= 0 or rng.random() < 0.15):
        return rng.choice([True, False, {"type": rng.choice(TYPES)}, {"const": random_value(rng, 0)}])
    schema = {"type": kind} if rng.random() < (0.8 if is_root else 0.3) else {}
    keywords = FAMILIES[kind].split() + LOGIC.split()[: 10 if rng.random() < 0.3 else 7]
    for keyword in rng.sample(keywords, rng.randint(1, 3)):
        schema |= _keyword(rng, keyword, kind, depth - 1)
    return schema


def _keyword(rng, keyword, kind, depth):
    def alike():
        return random_schema(rng, kind, depth, is_root=False)

    def inner():
        if rng.random() < 0.05:
            return {"$ref": "#"}
        return random_schema(rng, rng.choice(list(FAMILIES)), depth - rng.randint(0, 1), is_root=False)

    def keys():
        return sorted(rng.sample(KEYS, rng.randint(1, 2)), key=KEYS.index)

    if keyword == "if":
        return {"if": alike(), **{branch: alike() for branch in ("then", "else") if rng.random() < 0.7}}
    makers = {
        "not": alike,
        **dict.fromkeys(["oneOf", "anyOf", "allOf"], lambda: [alike() for _ in range(rng.randint(2, 3))]),
        "enum": lambda: [random_value(rng, 1, kind) for _ in range(3)],
        "const": lambda: random_value(rng, 1, kind),
        "type": lambda: rng.sample(TYPES, 3),
        "properties": lambda: {key: inner() for key in keys()},
        "patternProperties": lambda: {pattern: inner() for pattern in rng.sample(PATTERNS, 2)},
        "propertyNames": lambda: random_schema(rng, "string", depth, is_root=False),
        "required": keys,
        "dependentRequired": lambda: {key: keys() for key in keys()},
        "dependentSchemas": lambda: {key: alike() for key in keys()},
        "prefixItems": lambda: [inner() for _ in range(rng.randint(1, 2))],
        "uniqueItems": lambda: True,
        "pattern": lambda: rng.choice(PATTERNS),
        "multipleOf": lambda: rng.choice([2, 3, 10, 0.5, 1.5, 0.25]),
    }
    if keyword in makers:
        return {keyword: makers[keyword]()}
    if keyword.lower().endswith("imum"):
        return {keyword: rng.choice(NUMBERS)}
    return {keyword: rng.randint(0, 3) if keyword.startswith(("min", "max")) else inner()}


def judge(schema):
    """Whether a text is valid, by `jsonschema`. It reads decimals exactly: 0.07 is a multiple of 0.01."""

    def read(text):
        return json.loads(text, parse_float=lambda digits: _whole_if_it_is(Decimal(digits)))

    validator = jsonschema.Draft202012Validator(read(json.dumps(schema)))
    return lambda text: validator.is_valid(read(text))


def _whole_if_it_is(number):
    return int(number) if number == int(number) else number
