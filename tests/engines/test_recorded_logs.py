"""Logs that a real llama-server wrote, replayed on the same model file: see `reference/record_logs.py`."""

import json

import pytest
from click.testing import CliRunner

import lab
from lab.cli import main
from lab.engines.logs import Log, LogReplay
from lab.model.chat import ChatTemplate
from tests.support.logs import LOGS
from tests.support.thinking import TEMPLATE

SCORED = [name for name, row in LOGS.items() if row["model"] != "tiny" and 'prob":' in row["response"]]


@pytest.fixture
def replayed(model, monkeypatch):
    def replay(name, template=None, on=model):
        row = LOGS[name]
        if template := template or (row["model"] == "thinking" and TEMPLATE):
            monkeypatch.setattr(on, "chat_template", ChatTemplate(template))
        replay = LogReplay(on, Log(json.dumps(row["request"]), row["response"]))
        list(replay.steps())
        return replay.run, replay.report()

    return replay


@pytest.mark.parametrize("name", SCORED)
def test_the_prompt_is_the_servers_and_the_log_probabilities_match(replayed, name):
    run, report = replayed(name)
    assert run.prompt_text == LOGS[name]["prompt"]
    assert report.agreement.verdict == "match"
    assert report.agreement.mean < 0.15
    assert not any("server counted" in note or "served" in note for note in report.notes)


def test_without_quantisation_they_match_closely(replayed, tiny_gguf):
    found = replayed("float32", on=lab.load(tiny_gguf))[1].agreement
    assert (found.tokens, found.largest) == (12, pytest.approx(0, abs=0.005))


def test_another_template_is_found_out(replayed):
    _, report = replayed("schema", "{% for turn in messages %}{{ turn.content }}\n{% endfor %}")
    assert report.agreement.verdict == "differ"
    assert any("template is not the one served" in note for note in report.notes)


def test_another_model_is_found_out(replayed, tiny_gguf):
    _, report = replayed("completion", on=lab.load(tiny_gguf))
    assert any("not the model that was served" in note for note in report.notes)


def test_what_each_log_holds(replayed):
    assert replayed("two streams")[0].text == "Paris. The capital city of"
    assert replayed("continued")[0].text.startswith(" Paris.")
    assert replayed("emoji stream")[0].text == "😀😀"
    assert replayed("completion")[0].chain[0] == lab.TopK(30)  # from the server's command line
    with pytest.raises(lab.PromptError, match="response_format type must be"):
        replayed("error")


@pytest.mark.parametrize("name", ["schema", "completion with a schema", "budget and schema"])
def test_a_valid_reply_that_our_grammar_refuses_is_marked(replayed, name):
    run, report = replayed(name)
    assert (len(report.differences), run.stop_reason) == (1, "end")


@pytest.mark.parametrize("name", ["budget", "budget stream", "budget by tags"])
def test_our_budget_closes_the_reasoning_where_the_servers_did(replayed, name):
    run, _ = replayed(name)
    assert run.reasoning
    assert run.answer
    closing = [step.token for step in run.steps if step.figures["reasoning_tokens"] >= run.chain[0].budget]
    assert b"".join(map(run.model.token_bytes, closing)).decode() == run.chain[0].message + "</think>"


@pytest.mark.parametrize("name", ["tool call", "tool call stream"])
def test_a_call_that_the_server_parsed(replayed, name):
    run, _ = replayed(name)
    assert run.prompt_text == LOGS[name]["prompt"]
    assert run.parsed == [{"name": "look_up", "arguments": {"city": "Oslo"}}]


def test_a_loop_in_the_reasoning(replayed):
    found = replayed("reasoning loop")[1].diagnosis
    assert (found.span, found.repeats, found.holder) == (" is it Paris? Wait,", 5, "sampler")


def test_the_command(model, tmp_path, monkeypatch):
    monkeypatch.setattr(lab, "load", lambda **_: model)
    (tmp_path / "in.json").write_text(json.dumps(LOGS["schema"]["request"]))
    (tmp_path / "out.json").write_text(LOGS["schema"]["response"])
    words = ["replay", str(tmp_path / "in.json"), str(tmp_path / "out.json")]
    printed = CliRunner().invoke(main, words).stdout
    assert "At token 1 our grammar differs" in printed
    assert "They match" in printed
    found = json.loads(CliRunner().invoke(main, [*words, "--json"]).stdout)
    assert (found["agreement"]["tokens"], found["differences"][0]["position"]) == (len(found["steps"]), 0)
    assert [step["grammar_differs"] for step in found["steps"][:2]] == [True, False]
    assert found["steps"][0]["logged_logprob"] < -10
