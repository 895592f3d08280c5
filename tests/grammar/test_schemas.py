"""Whatever a schema's grammar allows must validate. jsonschema and `re` are the judges."""

import json
import re
import time
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lab
from lab import Grammar
from lab.grammar.regexes.search import PatternSearch
from tests.support.schemas import SCHEMAS, Owner

SUITE = Path(__file__).parents[3] / "shared" / "data" / "json-schema"
pytestmark = pytest.mark.filterwarnings("ignore:These leave out")


def assert_sound(schema, grammar, count=40):
    validator = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
    for text in grammar.examples(count):
        assert validator.is_valid(json.loads(text)), text


@pytest.mark.skipif(not SUITE.is_dir(), reason=f"the JSON Schema Test Suite is not in {SUITE}")
@pytest.mark.filterwarnings("ignore:The grammar takes the format")
def test_the_json_schema_test_suite():
    converted = refused = most_accepted = valid = accepted = 0
    for case in (case for path in sorted(SUITE.glob("*.json")) for case in json.loads(path.read_bytes())):
        try:
            grammar = Grammar(schema=case["schema"])
        except lab.GrammarError as error:
            keyword = re.search(r"(?:enforce|Look at) ([$\w]+)", str(error))[1]
            assert keyword in json.dumps(case["schema"])
            refused += 1
            continue
        verdicts = []
        for test in case["tests"]:
            texts = [json.dumps(test["data"], **style) for style in ({"ensure_ascii": False}, {"indent": 2})]
            assert test["valid"] or not any(map(grammar.matches, texts)), (case["schema"], test["data"])
            verdicts += [grammar.matches(texts[0])] if test["valid"] else []
        converted, valid, accepted = converted + 1, valid + len(verdicts), accepted + sum(verdicts)
        most_accepted += bool(verdicts) and sum(verdicts) >= 0.8 * len(verdicts)
    as_the_docs_say = (327, 56, 285, 650, 700)
    assert (converted, refused, most_accepted, accepted, valid) == as_the_docs_say


@pytest.mark.parametrize("schema", SCHEMAS, ids=range(len(SCHEMAS)))
def test_examples_and_the_default_models_finished_outputs_validate(model, schema):
    grammar = Grammar(schema=schema)
    assert_sound(schema, grammar, 300)
    chain, prompt = grammar | lab.TopK(30), lab.Chat("Write a very short JSON value.")
    samples = lab.evaluate(model, chain, [prompt], samples=6, max_tokens=70, progress=False).samples
    finished = samples.text[samples.stop_reason == "end"]
    assert len(finished)
    for text in finished:
        jsonschema.validate(json.loads(text), schema)


NUMBERS = (
    st.integers(-1200, 1200)
    | st.floats(-100, 100).map(lambda x: round(x, 2))
    | st.sampled_from([1e-7, 2**63, 1e18])
)
BOUNDS = st.dictionaries(
    st.sampled_from(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]), NUMBERS, max_size=3
)


@given(BOUNDS, st.sampled_from(["integer", "number"]), st.lists(NUMBERS))
def test_a_range_holds_exactly_its_numbers(bounds, kind, others):
    schema = {"type": kind, **bounds}
    validator = jsonschema.Draft202012Validator(schema)
    near = [round(bound + step, 2) for bound in bounds.values() for step in (-1, -0.01, 0, 0.01, 1)]
    numbers = [int(x) if x % 1 == 0 else x for x in (*near, *others) if 1e-4 < abs(x) < 1e6 or x == 0]
    try:
        grammar = Grammar(schema=schema)
    except lab.GrammarError:
        assert not any(map(validator.is_valid, numbers))
        return
    assert_sound(schema, grammar)
    assert [grammar.matches(str(x)) for x in numbers] == [validator.is_valid(x) for x in numbers]


@pytest.mark.parametrize("keyword", ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"])
@pytest.mark.parametrize(
    "size", [10**15 + 1, 2**53 - 1, 2**53 + 1, 1e16, 1e17, 2**63 - 1, 1.2345678901234567e19]
)
def test_rounding_takes_no_number_across_a_large_bound(keyword, size):
    for bound in (size, -size):
        schema = {"type": "number", keyword: bound}
        grammar, validator = Grammar(schema=schema), jsonschema.Draft202012Validator(schema)
        assert_sound(schema, grammar)
        for step, tail in product((-600, -2, -1, 0, 1, 2, 600), ("", ".0", ".000001", ".999999")):
            text = f"{int(bound) + step}{tail}"
            assert not grammar.matches(text) or validator.is_valid(json.loads(text)), text
        assert grammar.matches("0.5") == validator.is_valid(0.5)
        assert isinstance(bound, float) or grammar.matches(str(bound)) == validator.is_valid(bound)


ATOMS = st.sampled_from(["a", "b", ".", r"\d", r"\W", "[^a]", r"[a-c\s]", '"', r"\\", r"\-", "é", r"[\]^]"])
PATTERNS = st.recursive(
    ATOMS,
    lambda inner: (
        st.lists(inner, min_size=2, max_size=3).map("".join)
        | st.tuples(
            st.lists(inner, min_size=1, max_size=2).map("|".join),
            st.sampled_from(["", "?", "*", "+?", "{2}", "{0,2}"]),
        ).map(lambda pair: "({}){}".format(*pair))
    ),
    max_leaves=6,
)


@given(st.sampled_from(["", "^", "(?i)"]), PATTERNS, st.lists(st.text('abA1 \n"\\-é]', max_size=4)))
def test_a_regex_means_what_it_does_in_python(start, pattern, texts):
    grammar = Grammar(regex=start + pattern)
    for text in (*texts, *(example for example in grammar.examples(10) if len(example) < 15)):
        assert grammar.matches(text) == bool(re.fullmatch(start + pattern, text, re.ASCII))
    if start != "(?i)":
        schema = {"type": "string", "pattern": start + pattern}
        for text in Grammar(schema=schema).examples(10):
            assert len(text) > 20 or re.search(start + pattern, json.loads(text))


@given(
    st.sampled_from(["", "^"]), PATTERNS, st.sampled_from(["", "$", "|^b"]), st.text('ab1 "-]', max_size=6)
)
def test_a_search_agrees_with_python(start, pattern, end, text):
    assert PatternSearch().finds(start + pattern + end, text) == bool(re.search(start + pattern + end, text))


def test_a_pattern_beside_an_enum_neither_backtracks_nor_is_written_out():
    values = ["aa", *("a" * 40 + f"!{n}" for n in range(100))]
    for pattern in ("^(a|aa)+$", "^(?:(?:(?:a?){1000}){1000}){1000}$"):
        assert Grammar(schema={"enum": values, "pattern": pattern}).examples(9) == ['"aa"']


def test_searches_share_one_limit(monkeypatch):
    monkeypatch.setattr("lab.grammar.regexes.search.MAX_SECONDS", 0.05)
    each_is_quick = [f"{'ab' * 10}!{n}" for n in range(5000)]
    with pytest.raises(lab.GrammarError, match=r"pattern.*over 0.05 s"):
        Grammar(schema={"enum": each_is_quick, "pattern": "^(ab|ba|[ab])+$"})


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("^(ab|ba|[ab]){1,99}$", "over 1 s"), ("(?:(?:(?:^|a){1000}){1000}){1000}", "over 50,000 parts")],
)
def test_a_catastrophic_pattern_is_refused_quickly(pattern, message):
    started = time.process_time()
    with pytest.raises(lab.GrammarError, match=f"pattern.*{message}"):
        Grammar(schema={"enum": ["ab" * 40 + "!"], "pattern": pattern})
    assert time.process_time() - started < 3


@pytest.mark.parametrize(
    "pattern",
    [r"^\d$", r"^\D$", r"^\w$", r"^[^\w]$", r"^\s$", r"^\S$", "^.$", "^a$", "(?m)^a$", "^a{65,70}$"],
)
def test_a_pattern_beside_an_enum_means_what_its_grammar_does(pattern):
    grammar = Grammar(schema={"type": "string", "pattern": pattern})
    for text in ("1", "٣", "a", "é", "-", "\r", "\u2028", "\xa0", "\x85", "a\n", "b\na", "a" * 64, "a" * 70):
        assert PatternSearch().finds(pattern, text) == grammar.matches(json.dumps(text, ensure_ascii=False))


def test_a_reference_is_read_against_the_nearest_id():
    inner = {"$id": "inner", "$ref": "#/$defs/a", "$defs": {"a": {"const": 1}}}
    schema = {
        "anyOf": [{"$ref": "inner"}, {"$ref": "#three"}],
        "$defs": {"inner": inner, "a": {"const": 2}, "b": {"$anchor": "three", "const": 3}},
    }
    assert Grammar(schema=schema).examples(9) == ["1", "3"]


@pytest.mark.parametrize(
    "beside", [{"$id": 3}, {"$id": "#name"}, {"definitions": {"tuple": {"items": [{}]}, "b": {"$id": "#"}}}]
)
def test_a_reference_resolves_in_a_schema_of_an_older_draft(beside):
    assert Grammar(schema={"$ref": "#/$defs/a", "$defs": {"a": {"const": 1}}, **beside}).examples(9) == ["1"]


def test_a_reference_to_another_document_is_not_fetched(tmp_path):
    (other := tmp_path / "other.json").write_text("{}")
    for schema in ({"$ref": other.as_uri()}, {"enum": [[1]], "items": {"$ref": other.as_uri()}}):
        with pytest.raises(lab.GrammarError, match="not a path in this document"):
            Grammar(schema=schema)


def test_a_format_holds_beside_an_enum():
    assert Grammar(schema={"format": "date", "enum": ["nope", "2020-01-01"]}).examples(9) == ['"2020-01-01"']
    with pytest.warns(UserWarning, match="format colour"):
        Grammar(schema={"format": "colour", "enum": ["a"]})


@pytest.mark.parametrize("pattern", [r"(?a)^\s$", r"(?a)^[^\S]$"])
def test_the_ascii_flag_leaves_out_wide_spaces(pattern):
    for beside in ({"type": "string"}, {"enum": [" ", "\xa0"]}):
        grammar = Grammar(schema={"pattern": pattern, **beside})
        assert (grammar.matches('" "'), grammar.matches('"\xa0"')) == (True, False)


def test_a_class_holds_no_group_name():
    grammar = Grammar(regex=r"[(?<a](?<name>[](?<b])")
    assert [grammar.matches(text) for text in ("<b", "Pb", "<P")] == [True, False, False]


@pytest.mark.parametrize(
    ("branches", "texts"),
    [
        ([{"const": "auto"}, {"type": "integer"}], ['"auto"', "3"]),
        ([{"enum": ["none", "auto"]}, {"type": "object"}], ['"none"', "{}"]),
        ([{"enum": [1.5, True]}, {"type": "integer"}], ["1.5", "true", "1"]),
        ([{"enum": list(range(5000))}, {"enum": list(range(5000, 10_000))}], ["0", "9999"]),
    ],
)
def test_branches_that_differ_in_type_or_constant(branches, texts):
    grammar = Grammar(schema={"oneOf": branches})
    assert all(map(grammar.matches, texts))


def test_a_value_that_two_branches_spell_differently_is_in_both():
    assert Grammar(schema={"oneOf": [{"enum": [[1], 2]}, {"const": [1.0]}]}).examples(9) == ["2"]
    grammar = Grammar(schema={"oneOf": [{"const": 1.0}, {"type": "integer"}]})
    assert [grammar.matches(text) for text in ("1", "1.0", "2")] == [False, False, True]


class Leaf(pydantic.BaseModel):
    kind: Literal["leaf"] = "leaf"


class Fork(pydantic.BaseModel):
    left: Annotated["Leaf | Fork", pydantic.Field(discriminator="kind")]
    kind: Literal["fork"] = "fork"


def test_a_discriminator_with_a_default_is_always_written():
    grammar = Grammar(schema=Fork)
    assert grammar.matches('{"left": {"left": {"kind": "leaf"}, "kind": "fork"}}')
    assert not grammar.matches('{"left": {}}')
    assert_sound(Fork.model_json_schema(), grammar)
    for text in grammar.examples(20):
        Fork.model_validate_json(text)


def tagged(value, **more):
    return {"type": "object", "properties": {"k": {"const": value}}, **more}


def test_a_key_that_only_the_grammar_requires_sets_no_branch_apart():
    inner = {"oneOf": [tagged(1), tagged(2, required=["x"])]}
    schema = {"oneOf": [inner, tagged(3)]}
    assert not Grammar(schema=schema).matches("{}")
    assert_sound(schema, Grammar(schema=schema))


@pytest.mark.parametrize(("least", "most"), [(0, 300), (1001, 1001), (1500, 4200), (2001, None)])
def test_lengths_beyond_llama_cpps_bound(least, most):
    grammar = Grammar(schema={"type": "string", "minLength": least} | ({"maxLength": most} if most else {}))
    assert not grammar.warnings
    for length in {max(least - 1, 0), least, 2499, 2500, 3499, 3500, most or 1, (most or 1) + 1}:
        assert grammar.matches(json.dumps("é" * length)) == (least <= length <= (most or length))


@pytest.mark.parametrize("most", [1001, 1002, 2000, 3000, 5000, 100_000, 2**31 - 1])
def test_counts_beyond_llama_cpps_bound(most):
    grammar = Grammar(schema={"type": "array", "items": {"type": "integer"}, "maxItems": most})
    assert not grammar.warnings
    for count in {0, 1, min(most, 3000), min(most, 3000) + 1}:
        assert grammar.matches(json.dumps([1] * count)) == (count <= most)


def test_wide_groups_and_many_equal_lengths_load():
    text = {"type": "string", "maxLength": 1000}
    assert Grammar(schema={"properties": {f"k{n}": text for n in range(1100)}}).matches('{"k7": "a"}')
    assert Grammar(regex=f"({'ab?' * 2100})?").matches("a" * 2100)


def test_an_extra_key_cannot_pose_as_a_declared_one():
    grammar = Grammar(schema=SCHEMAS[3])
    assert grammar.matches('{"a": 1, "abc": 2, "": 2}')
    assert not any(grammar.matches(f'{{"a": 1, "{key}": 2}}') for key in ("a", "ab", r"\u0061"))


def test_every_form_of_a_schema_gives_one_grammar(tmp_path):
    schema = Owner.model_json_schema()
    (path := tmp_path / "my schéma.json").write_bytes(
        ("\ufeff" + json.dumps(schema, indent=1)).replace("\n", "\r\n").encode()
    )
    wrapped = {"type": "json_schema", "json_schema": {"name": "a", "strict": True, "schema": schema}}
    assert {Grammar(schema=form) for form in (schema, json.dumps(schema), path, str(path), wrapped)} == {
        Grammar(schema=Owner)
    }
    assert lab.Chain.parse("Grammar(schema={'const': null})")[0].matches("null")
    assert "lives ::= [1-9]" in Grammar(schema=Owner)._repr_html_()


def test_tools():
    city = {
        "properties": {"city": {"$ref": "#/$defs/c"}},
        "required": ["city"],
        "$defs": {"c": {"enum": ["Oslo"]}},
    }
    tools = [{"type": "function", "function": {"name": "weather", "parameters": city}}, {"name": "now"}]
    assert Grammar(tools=tools, fixed_spacing=True).examples(9) == [
        '{"name": "weather", "arguments": {"city": "Oslo"}}',
        '{"name": "now", "arguments": {}}',
    ]


@pytest.mark.parametrize("key", ["parameters", "input_schema", "inputSchema", "parametersJsonSchema"])
def test_each_name_for_a_tools_arguments(key):
    tools = [{"name": "f", key: {"required": ["a"]}}, {"name": "g", "annotations": {}, "outputSchema": {}}]
    grammar = Grammar(tools=tools)
    assert grammar.matches('{"name": "f", "arguments": {"a": 1}}')
    assert not grammar.matches('{"name": "f", "arguments": {}}')


def nested(depth):
    return {"items": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            {"schema": {"properties": {"a": {"uniqueItems": True}}}},
            r"enforce uniqueItems \(at #/properties/a\)",
        ),
        ({"schema": {"$ref": "other.json"}}, "not a path in this document"),
        ({"schema": {"anyOf": [{"$ref": "#"}]}}, "leads back to itself"),
        ({"schema": {"type": "str"}}, "type.*'str'"),
        ({"schema": {"items": 3}}, "items.*draft 2020-12"),
        ({"schema": {"properties": {"a": "string"}}}, "#/properties/a is 'string'"),
        ({"schema": {"type": "integer", "minimum": 3, "maximum": 2}}, "No value meets.*minimum, maximum"),
        ({"schema": {"pattern": "(?<=a)b"}}, "pattern.*look-behind"),
        ({"schema": '{"type": "string",}'}, "not JSON.*line 1"),
        ({"schema": "missing.json"}, "no file"),
        ({"schema": nested(200)}, "nested more than 128"),
        (
            {"schema": {"allOf": [{"anyOf": [{"minimum": n}, {"maximum": n}]} for n in range(40)]}},
            "combinations",
        ),
        ({"schema": {"enum": [f"{n:050}" for n in range(6000)]}}, "limit of 250,000"),
        (
            {"schema": {"properties": {"k" * 100_000: {}}, "additionalProperties": True}},
            "additionalProperties.*25,000",
        ),
        (
            {"schema": {"anyOf": [{"maxLength": n} for n in range(700, 1000)]}},
            "lengths and counts.*maxLength",
        ),
        ({"schema": {"oneOf": [tagged(1), tagged(1.0)]}}, "oneOf.*fits another too"),
        ({"schema": {"enum": ["a"], "pattern": "(?:(?:a{1000}){1000}){1000}"}}, "No value meets"),
        ({"schema": {"enum": ["a", "a]"], "pattern": "^[[:alpha:]]$"}}, r"pattern.*\[:alpha:\]"),
        ({"schema": {"pattern": r"^\ud83d\ude00$"}}, "pattern.*surrogates"),
        ({"schema": '{"const": 1e999}'}, "1e999 is too large"),
        ({"schema": pydantic.create_model("Job", run=(Callable, ...))}, "Job.*no JSON Schema.*Callable"),
        ({"schema": pydantic.BaseModel}, "subclass of BaseModel"),
        ({"regex": "(?u)(?a)a"}, "can't be read"),
        ({"regex": "a{" + "9" * 5000 + "}"}, "can't be read"),
        ({"tools": [{"function": {"name": "a", "paramters": {}}}]}, "paramters.*Did you mean parameters"),
        ({"tools": [{"name": "a", "args": {"type": "object"}}]}, "has args, which is not read"),
        ({"schema": {"properties": {"k" * 200_000: {"anyOf": [{}] * 1000}}}}, "combinations"),
        ({"regex": r"(a)\1"}, "back-reference"),
        ({"regex": "a("}, "can't be read"),
        ({"regex": "a{2000000}"}, "more than 1,000,000"),
        ({"tools": [{"name": "a"}, {"name": "a"}]}, "Two tools"),
        ({"tools": [3]}, "a name and parameters"),
        ({"source": '{"type": "string"}'}, r"Grammar\(schema="),
        ({"regex": "a", "schema": {}}, "either its rules"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(given, message):
    with pytest.raises(lab.GrammarError, match=message):
        Grammar(**given)


def test_what_is_only_a_note_or_a_slip_is_told():
    with warnings.catch_warnings(record=True, action="always") as caught:
        Grammar(schema={"type": "string", "format": "colour", "maxlength": 3, "title": "a", "x-order": 1})
    assert [str(warning.message)[-24:] for warning in caught] == [
        " Did you mean maxLength?",
        "r (at #) as a note only.",
    ]
