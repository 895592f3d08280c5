"""What holds a schema is never taken for one, in Python, in `check` or in the workbench."""

import json
import warnings

import pytest
from click.testing import CliRunner

import lab
from lab import Grammar
from lab.cli import main
from lab.widgets import scheduler
from tests.support.events import open_tab, send, tab_content

LAMP = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}
GEMINIS_LAMP = {"type": "OBJECT", "properties": {"on": {"type": "BOOLEAN"}}, "required": ["on"]}
FUNCTION = {"name": "lamp", "description": "Switch it.", "parameters": LAMP}
CHAT = {"model": "m", "messages": [{"role": "user", "content": "Lights!"}]}
FORMAT = {"type": "json_schema", "json_schema": {"name": "lamp", "strict": True, "schema": LAMP}}

HOLD_A_SCHEMA = {
    "response format": FORMAT,
    "its inside": FORMAT["json_schema"],
    "chat request": CHAT | {"response_format": FORMAT},
    "Responses": {"input": "a", "text": {"format": {"type": "json_schema", "name": "lamp", "schema": LAMP}}},
    "llama-server": {"prompt": "a", "json_schema": LAMP},
    "llama-server's JSON mode": CHAT | {"response_format": {"type": "json_object", "schema": LAMP}},
    "Ollama": CHAT | {"format": LAMP},
    "vLLM": CHAT | {"extra_body": {"structured_outputs": {"json": LAMP}}},
    "vLLM's schema as text": CHAT | {"guided_json": json.dumps(LAMP)},
    "Anthropic": CHAT | {"output_config": {"format": {"type": "json_schema", "schema": LAMP}}},
    "Gemini": {"contents": [], "generationConfig": {"responseSchema": GEMINIS_LAMP}},
    "Gemini's schema": GEMINIS_LAMP,
    "batch line": {"custom_id": "1", "body": CHAT | {"response_format": FORMAT}},
}
HOLD_A_TOOL = {
    "MCP": {"name": "lamp", "inputSchema": LAMP},
    "MCP's list": {"jsonrpc": "2.0", "result": {"tools": [{"name": "lamp", "inputSchema": LAMP}]}},
    "bare function": FUNCTION,
    "chat tool": {"type": "function", "function": FUNCTION},
    "Responses' tool": {"type": "function", **FUNCTION},
    "request with tools": CHAT | {"tools": [{"type": "function", "function": FUNCTION}]},
    "Anthropic's tool": {"name": "lamp", "input_schema": LAMP},
    "Gemini's tools": {"tools": [{"functionDeclarations": [{"name": "lamp", "parameters": GEMINIS_LAMP}]}]},
    "Bedrock": {"toolConfig": {"tools": [{"toolSpec": {"name": "lamp", "inputSchema": {"json": LAMP}}}]}},
    "list": [FUNCTION],
}


@pytest.fixture
def bench(toy, monkeypatch):
    monkeypatch.setattr(scheduler, "DEFAULT", scheduler.PageScheduler)
    workbench = lab.Workbench(toy, "a")
    yield workbench
    workbench.close()


@pytest.mark.filterwarnings("ignore:That defines tools")
@pytest.mark.parametrize("name", HOLD_A_SCHEMA | HOLD_A_TOOL)
def test_a_wrapper_gives_the_grammar_of_what_it_holds(name, tmp_path, bench):
    text = json.dumps((HOLD_A_SCHEMA | HOLD_A_TOOL)[name])
    right = Grammar(schema=LAMP) if name in HOLD_A_SCHEMA else Grammar(tools=[FUNCTION])
    assert not right.matches("42")
    assert Grammar(schema=json.loads(text)) == right

    (path := tmp_path / "pasted.json").write_text(text)
    assert CliRunner().invoke(main, ["check", str(path), "--gbnf"]).stdout == right.source

    send(bench, "grammar", source=text)
    assert bench.chain[0] == right


def test_the_other_stage_for_schemas_reads_wrappers_too():
    pytest.importorskip("lmformatenforcer")
    assert lab.FormatEnforcer(FORMAT) == lab.FormatEnforcer(GEMINIS_LAMP) == lab.FormatEnforcer(LAMP)
    with pytest.raises(lab.GrammarError, match="defines tools"):
        lab.FormatEnforcer(FUNCTION)


def test_tools_given_as_a_schema_are_told():
    with pytest.warns(UserWarning, match="the grammar is for a call"):
        Grammar(schema=FUNCTION)
    with pytest.warns(UserWarning, match="has tools too"):
        assert Grammar(schema={"response_format": FORMAT, "tools": [FUNCTION]}) == Grammar(schema=LAMP)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (CHAT, "asks for no schema"),
        (CHAT | {"response_format": {"type": "text"}}, "asks for no schema"),
        ({"type": "json_schema", "json_schema": {"name": "lamp", "shema": LAMP}}, "Did you mean schema"),
        (CHAT | {"response_format": {"type": "json_schema"}}, "holds no schema"),
        ({"name": "lamp", "paramters": LAMP}, "Did you mean parameters"),
        ({"lamp": LAMP}, "holds one at #/lamp.*under properties"),
        ({"components": {"schemas": {"Lamp": LAMP}}}, "#/components/schemas/Lamp"),
    ],
)
@pytest.mark.filterwarnings("ignore:That defines tools")
def test_a_wrapper_that_is_not_understood_is_refused(document, message):
    with pytest.raises(lab.GrammarError, match=message):
        Grammar(schema=document)


def test_a_schema_whose_keys_are_named_like_a_wrappers_is_a_schema():
    schema = {"properties": {key: {"const": 1} for key in ("name", "parameters", "tools", "schema")}}
    assert Grammar(schema=schema | {"name": "lamp"}).matches('{"name": 1, "tools": 1}')


def said_of(**given):
    with warnings.catch_warnings(record=True, action="always") as caught:
        Grammar(**given)
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    "schema",
    [
        {},
        True,
        {"title": "Lamp", "on": "boolean"},
        {"$defs": {"Lamp": LAMP}},
        {"$ref": "#/$defs/a", "$defs": {"a": {"description": "anything"}}},
        {"anyOf": [LAMP, {}]},
        {"additionalProperties": True, "required": []},
        {"type": "json_schema", "json_schema": {"name": "lamp", "schema": {}}},
    ],
)
def test_a_schema_that_constrains_nothing_is_told(schema):
    assert "constrains nothing" in said_of(schema=schema)


@pytest.mark.parametrize(
    ("key", "value", "meant"),
    [
        ("requried", ["on"], "required"),
        ("propertes", {}, "properties"),
        ("additional_properties", False, "additionalProperties"),
        ("max_length", 3, "maxLength"),
        ("min", 3, "minimum"),
        ("tpye", "string", "type"),
        ("enums", [1], "enum"),
        ("ref", "#", "$ref"),
    ],
)
def test_a_misspelt_keyword_is_told_with_its_place(key, value, meant):
    said = said_of(schema={"type": "array", "items": {key: value}})
    assert f"{key} (at #/items) is not a keyword, so it is ignored. Did you mean {meant}?" in said


def test_openapis_nullable_is_told():
    assert 'Add "null" to its type' in said_of(schema={"type": "string", "nullable": True})


def test_annotations_and_extensions_are_not_taken_for_misspellings():
    notes = ["title", "description", "default", "examples", "example", "deprecated", "readOnly", "$comment"]
    assert not said_of(
        schema=LAMP | dict.fromkeys([*notes, "x-order", "id", "definitions", "discriminator"], "")
    )


def test_check_and_the_workbench_show_the_warnings(tmp_path, bench):
    (path := tmp_path / "lamp.json").write_text('{"tpye": "object"}')
    printed = CliRunner().invoke(main, ["check", str(path)]).stderr
    open_tab(bench, "grammar")
    send(bench, "grammar", source=path.read_text())
    for said in (printed, " ".join(tab_content(bench, "grammar")["draft"]["warnings"])):
        assert "Did you mean type?" in said
        assert "constrains nothing" in said
