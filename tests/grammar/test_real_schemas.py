"""Schemas as Pydantic, Zod and older drafts write them, undeclared keys, and what is left unenforced."""

import datetime
import json
import pickle
import subprocess
import sys
import uuid
import warnings
from ipaddress import IPv6Address
from itertools import combinations, product
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest

import lab
from lab import Grammar
from lab.grammar.schema.formats import FORMATS
from tests.support.random_schemas import judge
from tests.support.schemas import Owner

pytestmark = pytest.mark.filterwarnings("ignore:These leave out")
AN_ID = str(uuid.UUID(int=7))


def dumped(value):
    return json.dumps(value, ensure_ascii=False)


@pytest.mark.parametrize(
    ("annotation", "valid", "invalid"),
    [
        (set[Literal["a", "b", "c"]], [["c", "a"], []], [["a", "a"], ["d"]]),
        (dict[Literal["x", "y"], int], [{"y": 1, "x": 2}, {}], [{"z": 1}, {"x": "1"}]),
        (dict[uuid.UUID, bool], [{AN_ID: True}], [{"7": True}]),
        (dict[Annotated[str, pydantic.Field(pattern="^k")], int], [{"k1": 1}], [{"k1": "a"}, {"j": 1}]),
        (Annotated[dict[str, int], pydantic.Field(min_length=1, max_length=2)], [{"a": 1}], [{}]),
        (Annotated[int, pydantic.Field(multiple_of=15, ge=0)], [0, 45, 1500], [5, -15, 46]),
        (Annotated[int, pydantic.Field(multiple_of=1024, gt=0)], [1024, 2**40], [0, 512, -1024, 2**40 + 8]),
        (Annotated[int, pydantic.Field(multiple_of=97)], [0, -194, 97**7], [96, 97**7 + 1]),
        (Annotated[float, pydantic.Field(multiple_of=0.25, le=10)], [0.75, 3, -1.5], [0.3, 10.25]),
        (tuple[int, str], [[1, "a"]], [[1], ["a", 1]]),
        (pydantic.HttpUrl, ["https://example.org/a?b=c#d"], ["example", "a b:c", ""]),
        (datetime.timedelta, ["P1DT2H"], ["soon"]),
        (IPv6Address, ["::1", "fe80::1:2"], ["1.2.3.4", ":::"]),
    ],
)
def test_pydantics_types(annotation, valid, invalid):
    adapter = pydantic.TypeAdapter(annotation)
    grammar = Grammar(schema=adapter)
    assert not grammar.unenforced
    assert [value for value in valid + invalid if grammar.matches(dumped(value))] == valid
    for text in grammar.examples(40):
        assert judge(adapter.json_schema())(text), text


class Post(pydantic.BaseModel):
    tags: set[str]


def test_a_set_of_any_strings_needs_no_option_since_pydantic_takes_repeats():
    with pytest.warns(UserWarning, match=r"doesn't enforce uniqueItems \(at #/properties/tags\)"):
        grammar = Grammar(schema=Post)
    assert grammar.matches('{"tags": ["a", "b"]}')
    assert '"a" comes twice' in grammar.check('{"tags": ["a", "a"]}').reason
    for text in grammar.examples(20):
        Post.model_validate_json(text)


# What Zod 4's toJSONSchema writes for z.email().
ZODS_EMAIL = (
    r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"
)


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (
            {
                "type": "object",
                "propertyNames": {"type": "string"},
                "additionalProperties": {"type": "number"},
            },
            [{"a": 1, "é": 2.5}],
            [{"a": "1"}],
        ),
        (
            {"type": "object", "propertyNames": {"enum": ["on", "off"]}, "required": ["on", "off"]},
            [{"on": 1, "off": 2}],
            [{"on": 1}, {"on": 1, "off": 2, "dim": 3}],
        ),
        ({"type": "string", "pattern": r"^\p{L}+$"}, ["Zoë", "猫", "Жук"], ["a1", "", "a b", "😀"]),
        ({"type": "string", "pattern": r"^\p{Lu}[\p{L} -]*$", "maxLength": 5}, ["Él-b"], ["él", "Abcdef"]),
        ({"type": "string", "pattern": r"^\P{L}\u{1F600}$"}, ["1😀"], ["a😀"]),
        (
            {"type": "string", "format": "email", "pattern": ZODS_EMAIL},
            ["a.b@c.org"],
            ["a..b@c.org", ".a@c.org"],
        ),
        ({"type": "integer", "minimum": -(2**53) + 1, "maximum": 2**53 - 1}, [0, 2**53 - 1], [2**53]),
        ({"anyOf": [{"not": {}}, {"type": "string"}]}, ["a"], [1]),
        ({"type": "array", "items": [{"type": "null"}], "additionalItems": False}, [[None]], [[None, None]]),
        ({"type": "integer", "minimum": 0, "exclusiveMinimum": True}, [1], [0]),
    ],
)
def test_zods_schemas_and_older_drafts(schema, valid, invalid):
    grammar = Grammar(schema=schema)
    assert [value for value in valid + invalid if grammar.matches(dumped(value))] == valid


OBJECTS = [
    dict(zip(keys, values, strict=True))
    for count in range(4)
    for keys in combinations("abc", count)
    for values in product([1, "x"], repeat=count)
]
ABC = {"type": "object", "properties": {"a": {}, "b": {}, "c": {}}}
A_IS_ONE = {"properties": {"a": {"const": 1}}, "required": ["a"]}


@pytest.mark.parametrize(
    ("schema", "values"),
    [
        *(
            (ABC | keywords, OBJECTS)
            for keywords in [
                {"minProperties": 2},
                {"maxProperties": 1},
                {"dependencies": {"a": ["c"], "b": A_IS_ONE}},
                {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
                {"not": {"required": ["a", "b"]}},
                {"if": A_IS_ONE, "then": {"required": ["b"]}, "else": {"properties": {"c": False}}},
                {"patternProperties": {"^[ab]": {"type": "integer"}}},
            ]
        ),
        ({"patternProperties": {"a|b": {"const": 1}}, "additionalProperties": {"const": "x"}}, OBJECTS),
        ({"oneOf": [{"type": "integer"}, {"type": "number", "minimum": 2}]}, [1, 1.5, 2, 2.5, 3]),
        ({"type": "integer", "oneOf": [{"multipleOf": 3}, {"multipleOf": 5}]}, range(-20, 40)),
        ({"type": "string", "not": {"enum": ["a", "ab"]}, "maxLength": 2}, ["", "a", "ab", "b", "aa", "abc"]),
        ({"allOf": [{"pattern": "a"}, {"pattern": "b$"}], "minLength": 3}, ["ab", "aab", "bbb", "aba", 1]),
        ({"contains": {"const": 1}, "maxItems": 2}, [[], [1], [2], [2, 1], [1, 1, 1]]),
    ],
)
def test_each_keyword_allows_just_the_valid_values(schema, values):
    grammar, validator = Grammar(schema=schema), jsonschema.Draft7Validator(schema)
    assert [one for one in values if grammar.matches(dumped(one))] == list(filter(validator.is_valid, values))


def test_multiples_are_exact_in_decimal():
    grammar = Grammar(schema={"type": "number", "multipleOf": 0.01})
    assert [grammar.matches(text) for text in ("0.07", "19.99", "5", "0.075")] == [True, True, True, False]


CHECKER = jsonschema.Draft202012Validator.FORMAT_CHECKER


# The checker of relative pointers takes the second zero of 100 for a leading one.
@pytest.mark.parametrize("name", sorted(FORMATS.keys() & CHECKER.checkers.keys() - {"relative-json-pointer"}))
@pytest.mark.parametrize("beside", [{}, {"maxLength": 40}])
def test_a_format_holds_by_jsonschemas_checkers(name, beside):
    for text in Grammar(schema={"type": "string", "format": name, **beside}).examples(60):
        CHECKER.check(json.loads(text), name)


def test_extra_keys_go_wherever_the_standard_allows_them():
    closed = {"properties": {"x": {"type": "null"}}, "additionalProperties": False}
    schema = {"properties": {"a": {"type": "integer"}, "b": closed}, "required": ["a"]}
    usual, wide = Grammar(schema=schema), Grammar(schema=schema, extra_keys=True)
    for text in ('{"a": 1, "z": []}', '{"z": 0, "a": 1}', '{"a": 1, "ab": 0, "b": {}, "": 2}'):
        assert (usual.matches(text), wide.matches(text)) == (False, True)
    for text in ('{"z": 0}', '{"a": 1, "a": "x"}', r'{"a": 1, "\u0061": "x"}', '{"a": 1, "b": {"z": 0}}'):
        assert not wide.matches(text)


UNIQUE = {"type": "array", "items": {"type": "integer"}, "uniqueItems": True}


@pytest.fixture
def lenient():
    with pytest.warns(UserWarning, match=r"doesn't enforce uniqueItems.*checked on the finished text"):
        return Grammar(schema=UNIQUE, unsupported="warn")


def test_what_is_not_enforced_is_refused_or_listed(lenient):
    with pytest.raises(lab.GrammarError, match=r'uniqueItems.*With unsupported="warn"'):
        Grammar(schema=UNIQUE)
    assert Grammar(schema=Owner, unsupported="warn") == Grammar(schema=Owner)
    copies = pickle.loads(pickle.dumps(lenient)), Grammar(lenient.source), lab.Chain.parse(repr(lenient))[0]
    for grammar in (lenient, *copies):
        assert grammar.unenforced == ("uniqueItems (at #)",)
        assert grammar.matches("[1, 2]")
        assert "breaks uniqueItems at $: 1 comes twice" in grammar.check("[1, 2, 1]").reason
    assert all(map(judge(UNIQUE), lenient.examples(50)))


def test_the_search_for_examples_gives_up_where_none_is_valid(monkeypatch):
    with pytest.warns(UserWarning, match="multipleOf"):
        grammar = Grammar(schema={"type": "integer", "minimum": 1, "multipleOf": 99991}, unsupported="warn")
    checked = []
    monkeypatch.setattr("lab.grammar.stage.first_violation", lambda text, *_: checked.append(text) or "No.")
    assert grammar.examples(5) == []
    assert len(checked) < 600


def test_a_finished_run_is_checked(toy, lenient):
    toy.end_logit = 0
    with warnings.catch_warnings(action="error"):
        assert lab.replay(toy, "a", "[1,2", lenient).extend(0).text == "[1,2"
        assert lab.replay(toy, "a", "[1,2]", lenient).extend().parsed == [1, 2]
    with pytest.warns(UserWarning, match="1 comes twice"):
        run = lab.replay(toy, "a", "[1,1]", lenient).extend()
    assert run.stop_reason == "end"


@pytest.mark.parametrize(
    ("schema", "keyword", "good", "bad"),
    [
        ({"type": "string", "pattern": r"^(a|b)\1$"}, "pattern", "aa", "ab"),
        ({"type": "integer", "multipleOf": 99991}, "multipleOf", 199982, 7),
        ({"type": "object", "minProperties": 2}, "minProperties", {"a": 1, "b": 2}, {"a": 1}),
        ({"$schema": "http://json-schema.org/draft-04/schema#", **UNIQUE}, "uniqueItems", [1], [1, 1]),
    ],
)
def test_each_unenforced_keyword_is_checked(schema, keyword, good, bad):
    with pytest.warns(UserWarning, match=keyword):
        grammar = Grammar(schema=schema, unsupported="warn")
    assert (grammar.violation(dumped(good)), grammar.matches(dumped(good))) == (None, True)
    assert f"breaks {keyword}" in grammar.violation(dumped(bad))


def test_a_call_is_checked_against_its_own_tool():
    tools = [{"name": "f", "parameters": {"properties": {"a": UNIQUE}}}, {"name": "g", "parameters": ABC}]
    with pytest.warns(UserWarning, match="uniqueItems"):
        grammar = Grammar(tools=tools, unsupported="warn")
    assert "The call to f fits" in grammar.check('{"name": "f", "arguments": {"a": [1, 1]}}').reason
    assert grammar.matches('{"name": "g", "arguments": {"a": [1, 1]}}')


def test_what_cannot_even_be_checked_says_so():
    with pytest.warns(UserWarning, match=r"\$ref.*It is not checked either"):
        assert Grammar(schema={"items": {"$ref": "other.json"}}, unsupported="warn").matches("[1]")


def test_a_usual_schema_needs_no_compiled_library_but_numpy():
    """So it converts in a browser."""
    schema = Owner.model_json_schema() | {"$id": "https://example.org/owner"}
    schema["properties"] = {"at": {"format": "uri"}, "n": {"multipleOf": 3}, "s": {"not": {"pattern": "a"}}}
    code = f"""
import sys, lab
lab.Grammar(file="json"), lab.Grammar(regex="a+"), lab.Grammar(schema={schema}).examples()
print(*sys.modules)"""
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"jsonschema", "referencing", "regex", "pydantic", "yaml"} & set(loaded.split())
