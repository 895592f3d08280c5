"""`check` and `replay`, on the toy model."""

import json

import pytest
from click.testing import CliRunner

import lab
from lab.cli import main
from lab.engines.llama_server import LlamaServer
from lab.model.chat import ChatTemplate

ASKED = {"messages": [{"role": "user", "content": "abc"}], "grammar": 'root ::= "yes" | "no"'}
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}
TOOL = {"type": "function", "function": {"name": "f"}}


def command(*arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status == 2 else result.stdout


@pytest.fixture
def check(tmp_path):
    def run(name, text, *options, status=0):
        (tmp_path / name).write_text(text)
        return command("check", tmp_path / name, *options, status=status)

    return run


@pytest.fixture
def replay(tmp_path, toy, monkeypatch):
    toy.chat_template = ChatTemplate("{% for message in messages %}{{ message.content + ':' }}{% endfor %}")
    monkeypatch.setattr(lab, "load", lambda **_: toy)

    def run(response, status=0, **request):
        (tmp_path / "in.json").write_text(json.dumps(ASKED | request))
        (tmp_path / "out.json").write_text(response if isinstance(response, str) else json.dumps(response))
        return command("replay", tmp_path / "in.json", tmp_path / "out.json", status=status)

    return run


def chat(reason="stop", **message):
    return {"choices": [{"finish_reason": reason, "message": {"role": "assistant", **message}}]}


@pytest.mark.filterwarnings("ignore:These leave out")
@pytest.mark.parametrize(
    ("rules", "status", "words"),
    [
        ('root ::= "a" root', 2, "root can never finish"),
        ('root ::= row{20}\nrow ::= "1"{2000}', 2, "the shortest is too long"),
        ('root ::= "["{2000} "]"{2000}', 0, "The one string tried is JSON"),
        ('root ::= "["{2000} "]"{1999}', 1, "which is not JSON"),
    ],
)
def test_expecting_json_of_no_strings_or_of_deep_ones(check, rules, status, words, monkeypatch):
    # These grammars have one string at most, and the search for others takes seconds to give up.
    monkeypatch.setattr("lab.grammar.analysis.examples.Examples.further", lambda _: iter(()))
    assert words in check("g.gbnf", rules, "--expect-json", status=status)


@pytest.mark.parametrize("tools", [{"tools": [TOOL]}, [TOOL], TOOL, {"name": "f", "parameters": {}}])
def test_a_file_of_tools_is_not_taken_for_a_schema(check, tools):
    assert "rejected" in check("t.json", json.dumps(tools), "--text", 3, status=1)
    assert "complete" in check("t.json", json.dumps(tools), "--text", '{"name": "f", "arguments": {}}')


def test_an_error_quotes_a_file_without_its_control_codes(check):
    assert r'root ::= "\x1b]0;title\x07" oops' in check(
        "g.gbnf", 'root ::= "\x1b]0;title\x07" oops', status=2
    )


def test_a_healthy_response(replay):
    assert "complete, and must stop" in replay(chat(content="yes"))
    assert "did end, after 12 tokens" in replay(chat(content="x" * 12), grammar=None)
    assert "repeats “x” 12 times" in replay(chat("length", content="x" * 12), grammar=None)
    assert "stop string" in replay({"content": "y", "stop_type": "word"})


def test_a_stream_with_comments_and_named_events(replay):
    stream = ': ping\n\nevent: message\nid: 1\ndata: {"content": "yes"}\n\n:\ndata: {"choices": []}\n'
    assert "must stop" in replay(stream)


@pytest.mark.parametrize("content", [{"content": None}, {}])
def test_a_history_with_a_tool_call(replay, content):
    messages = [*ASKED["messages"], {"role": "assistant", "tool_calls": [CALL], **content}]
    assert "must stop" in replay(chat(content="yes"), messages=[*messages, {"role": "tool", "content": "1"}])


def test_a_response_of_tool_calls_needs_its_token_ids(replay, toy):
    for content in (None, "", "yes"):
        assert "can't be recovered" in replay(chat(content=content, tool_calls=[CALL]), status=2)
    response = chat("tool_calls", content=None, tool_calls=[CALL])
    response["choices"][0]["token_ids"] = [toy.id("yes")]
    assert "must stop" in replay(response)


@pytest.mark.parametrize(
    ("response", "request_", "words"),
    [
        ({"choices": ["yes"]}, {}, "each of choices must be an object"),
        ({"choices": {"a": 1}}, {}, "choices must be a list"),
        ({"choices": [{"message": "yes"}]}, {}, "message must be an object"),
        ({"content": "yes", "tokens": 3}, {}, "tokens must be a list"),
        ({"content": "yes", "tokens": ["yes"]}, {}, "must be token ids"),
        ({"content": "yes"}, {"messages": 3}, "messages must be a list"),
        ({"content": "yes"}, {"messages": [3]}, "list of messages"),
        (
            {"content": "yes"},
            {"messages": [{"role": "user", "content": [{"type": "text", "text": 3}]}]},
            "Only text",
        ),
        ({"content": "yes"}, {"chat_template_kwargs": "x"}, "chat_template_kwargs must be an object"),
        (
            {"content": "yes"},
            {"messages": None, "prompt": "a", "grammar_lazy": True, "grammar_triggers": 3},
            "grammar_triggers must be a list",
        ),
    ],
)
def test_a_malformed_log(replay, response, request_, words):
    assert words in replay(response, status=2, **request_)


@pytest.mark.filterwarnings("ignore::lab.errors.EngineWarning")
@pytest.mark.parametrize("odd", [3, "x", [3], [[3]], {"a": [3]}, True], ids=repr)
def test_no_setting_of_the_wrong_type_gives_a_traceback(tmp_path, toy, monkeypatch, odd):
    monkeypatch.setattr(lab, "load", lambda **_: toy)
    (tmp_path / "out.json").write_text('{"content": "yes"}')
    for key in [*LlamaServer.defaults, *LlamaServer.unmodelled, "prompt", "messages", "chat_template_kwargs"]:
        (tmp_path / "in.json").write_text(json.dumps({"prompt": "a", key: odd}))
        result = CliRunner().invoke(main, ["replay", str(tmp_path / "in.json"), str(tmp_path / "out.json")])
        assert result.exit_code in (0, 2), (key, result.exception)
