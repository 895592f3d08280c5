"""Tool calls in each model's format, against what real chat templates write: see `reference/`."""

import json
from pathlib import Path
from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel

import lab
from lab import Chat, Grammar, Greedy
from lab.grammar.tool_calls.formats import FORMATS, CallFormat
from lab.grammar.tool_calls.reading import read_calls
from lab.model.chat import ChatTemplate
from tests.support.thinking import Thinker

HEAD, *RECORDED = map(
    json.loads, (Path(__file__).parent / "reference/tool_calls.jsonl").read_text().splitlines()
)
TOOLS, CALLS = HEAD["tools"], HEAD["calls"]
UNTHINKING = {"template_args": {"enable_thinking": False}}
each_template = pytest.mark.parametrize("recorded", RECORDED, ids=lambda row: row["template"])


def written(text, prompt, grammar=None, max_tokens=500):
    chain = grammar | Greedy() if grammar else Greedy()
    return lab.generate(Thinker(text), prompt, chain, max_tokens=max_tokens)


@each_template
def test_a_format_is_what_the_models_template_writes(recorded):
    one, *several = recorded["texts"]
    single = Grammar(tools=TOOLS, format=recorded["format"])
    run = written(one, "Q:", single)
    assert (run.text, run.parsed) == (one, CALLS[0])
    for text in several:
        assert not single.matches(text)
        run = written(text, "Q:", Grammar(tools=TOOLS, format=recorded["format"], parallel=True))
        assert (run.text, run.parsed) == (text, CALLS)
    for other in FORMATS.keys() - {recorded["format"]}:
        assert not Grammar(tools=TOOLS, format=other).matches(one)


@each_template
def test_calls_that_no_grammar_held_are_parsed(recorded):
    for count, text in enumerate(recorded["texts"], 1):
        assert written(text, Chat("Well?", tools=TOOLS, **UNTHINKING)).parsed == CALLS[:count]


@pytest.mark.parametrize("name", FORMATS)
def test_whatever_a_format_allows_is_a_valid_call(name):
    grammar = Grammar(tools=TOOLS, format=name, parallel=name != "llama3")
    form = CallFormat.of_source(grammar.source)
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in TOOLS}
    for text in grammar.examples(80):
        calls = read_calls(text, form.layouts, form.texts)
        assert calls, text
        for call in calls:
            jsonschema.validate(call["arguments"], schemas[call["name"]])


def weather(city: str, unit: Literal["C", "F"] = "C"):
    """The weather now.

    Args:
        city: Its English name.
    """


class Alarm(BaseModel):
    """Set an alarm."""

    hours: list[int]


def test_functions_and_pydantic_classes_are_tools():
    grammar = Grammar(tools=[weather, Alarm], format="hermes")
    for call, is_valid in [
        ('"weather", "arguments": {"city": "Oslo"}', True),
        ('"weather", "arguments": {"city": "Oslo", "unit": "F"}', True),
        ('"Alarm", "arguments": {"hours": [7]}', True),
        ('"weather", "arguments": {"city": "Oslo", "unit": "K"}', False),
        ('"weather", "arguments": {}', False),
        ('"Alarm", "arguments": {"city": "Oslo"}', False),
    ]:
        assert grammar.matches(f'<tool_call>\n{{"name": {call}}}\n</tool_call>') == is_valid


def test_a_chats_tools_go_through_the_template():
    prompt = lab.Run(Thinker(), Chat("Well?", tools=[weather, Alarm])).prompt_text
    first, second = (tool["function"] for tool in json.loads(prompt.splitlines()[2].partition("<|")[0]))
    assert (first["name"], first["description"]) == ("weather", "The weather now.")
    assert first["parameters"]["properties"]["city"] == {"type": "string", "description": "Its English name."}
    assert (second["description"], second["parameters"]["required"]) == ("Set an alarm.", ["hours"])


def test_a_template_that_leaves_the_tools_out_is_named(toy):
    with pytest.warns(UserWarning, match="leaves out the tools"):
        lab.Run(toy, Chat("abc", tools=[weather]))


@pytest.mark.parametrize(
    "written_as", ["arguments | tojson", "arguments", "'' + arguments", "turn.content + arguments | tojson"]
)
def test_a_history_in_openais_form_suits_any_template(written_as):
    call = {"type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    history = [
        {"role": "user", "content": "Well?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
    ]
    prompt = lab.Run(with_calls_as("{{ " + written_as + " }}"), Chat(history)).prompt_text
    assert '{"city": "Oslo"}' in prompt


def test_the_format_can_come_from_the_model():
    by_template = Grammar(tools=TOOLS, format=Thinker(), parallel=True)
    assert CallFormat.of_source(by_template.source).layouts == FORMATS["hermes"]


def with_calls_as(call):
    model = Thinker()
    model.chat_template = ChatTemplate(
        "{% for turn in messages %}{{ turn.role }}:{{ turn.content }}{% for call in turn.tool_calls or [] %}"
        "{% set name, arguments = call.function.name, call.function.arguments %}"
        + call
        + "{% endfor %}<|im_end|>{% endfor %}{{ 'assistant:' if add_generation_prompt }}"
    )
    return model


@pytest.mark.parametrize(
    ("call", "text"),
    [
        ("<call>{{ name }} {{ arguments | tojson }}</call>", '<call>weather {"city": "42"}</call>'),
        (
            "<call {{ name }}>{% for key in arguments %}<{{ key }}>"
            "{{ arguments[key] if arguments[key] is string else arguments[key] | tojson }}</value>"
            "{% endfor %}</call>",
            "<call weather><city>42</value></call>",
        ),
    ],
)
def test_a_format_that_the_lab_has_never_met(call, text, tmp_path):
    model = with_calls_as(call)
    run = lab.replay(model, "Q:", text * 2, Grammar(tools=[weather], format=model, parallel=True))
    run.save(tmp_path / "run.json")
    expected = [{"name": "weather", "arguments": {"city": "42"}}] * 2
    assert run.parsed == lab.Run.load(tmp_path / "run.json").parsed == expected


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"format": "hermez"}, "Did you mean hermes"),
        ({"format": 3}, "must be a name"),
        ({"format": "llama3", "parallel": True}, "no way to write several calls"),
        ({"format": with_calls_as("")}, "doesn't write tool calls"),
        ({"format": with_calls_as("{{ name }}({{ arguments | list }})")}, "neither as a JSON object nor"),
    ],
)
def test_a_format_that_cannot_be_written(options, words):
    with pytest.raises(lab.GrammarError, match=words):
        Grammar(tools=TOOLS, **options)


CALL = '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>'
OSLO = {"name": "weather", "arguments": {"city": "Oslo"}}


def test_a_call_after_reasoning():
    grammar = Grammar(tools=[weather], format="hermes", after="</think>")
    run = written(f"Hm, <tool_call>?\n</think>\n\n{CALL}", Chat("Well?", tools=[weather]), grammar)
    assert (run.reasoning, run.parsed) == ("Hm, <tool_call>?", OSLO)


@pytest.mark.parametrize(("text", "parsed"), [(f"Let me see.\n{CALL}", OSLO), ("It rains.", None)])
def test_a_model_that_may_answer_in_words(text, parsed):
    assert (
        written(text, "Q:", Grammar(tools=[weather], format="hermes", triggers="<tool_call>")).parsed
        == parsed
    )
    free = written(text, Chat("Well?", tools=[weather], **UNTHINKING))
    assert free.parsed == ([parsed] if parsed else [])


@pytest.mark.parametrize("grammar", [None, Grammar(tools=[weather], format="hermes", parallel=True)])
@pytest.mark.parametrize("length", [1, 20, 60])
def test_a_call_that_is_cut_short_is_no_call(grammar, length):
    run = written(f"{CALL}\n{CALL}", Chat("Well?", tools=[weather], **UNTHINKING), grammar, length)
    with pytest.raises(lab.LabError, match="token limit"):
        _ = run.parsed


def test_an_assistants_message_is_continued():
    asked = {"role": "user", "content": "Well?"}
    for begun, ending in [
        ({"content": "It is "}, "<think>\n\n</think>\n\nIt is "),
        ({"content": "", "reasoning_content": "Hm,"}, "assistant\n<think>\nHm,"),
    ]:
        chat = Chat([asked, {"role": "assistant", **begun}], continue_final_message=True)
        assert lab.Run(Thinker(), chat).prompt_text.endswith(ending)
    with pytest.raises(lab.PromptError, match="Only text can be continued"):
        lab.Run(
            Thinker(), Chat([asked, {"role": "assistant", "tool_calls": [1]}], continue_final_message=True)
        )
