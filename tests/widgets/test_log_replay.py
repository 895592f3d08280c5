"""A server's log in the Replay tab, and a chat with tools in the workbench."""

import json

import pytest

import lab
from tests.support.events import open_tab, send, tab_content
from tests.support.thinking import Thinker

SCHEMA = {"type": "object", "properties": {"a": {"type": "boolean"}}}
REQUEST = {"messages": [{"role": "user", "content": "Well?"}], "top_k": 7, "json_schema": SCHEMA}


@pytest.fixture
def bench(no_thread):
    workbench = lab.Workbench(Thinker("mine"), "Q:", lab.Greedy(), max_tokens=8)
    open_tab(workbench, "replay")
    yield workbench
    workbench.close()


def replay(bench, request=REQUEST, **message):
    response = json.dumps({"choices": [{"message": message}]})
    send(bench, "replay_log", request=json.dumps(request), response=response)
    return tab_content(bench, "replay")


def test_a_log_brings_its_prompt_and_chain_and_undo_takes_them_away(bench):
    send(bench, "run")
    report = replay(bench, reasoning_content="<b>Hm.", content='{"a": true}\n')
    assert (bench.run.reasoning, bench.run.answer) == ("<b>Hm.", '{"a": true}\n')
    assert lab.TopK(7) in bench.chain
    assert "our grammar differs" in report
    assert "Out of date" not in report
    send(bench, "undo")
    assert (bench.run.prompt_text, bench.run.text, bench.chain) == ("Q:", "mine", lab.Chain(lab.Greedy()))


def test_a_loop_is_diagnosed_and_its_text_stays_text(bench):
    report = replay(bench, content="", reasoning_content="<i>" * 9)
    assert "reasoning repeats “&lt;i&gt;” 9 times" in report


def test_a_log_that_cannot_be_read_loses_nothing(bench):
    send(bench, "run")
    send(bench, "replay_log", request=json.dumps(REQUEST), response='{"choices": [')
    assert "cut off" in bench._session.errors.get("replay")
    assert bench.run.text == "mine"


def test_a_replayed_log_is_kept_between_kernels(tmp_path, no_thread):
    asked = REQUEST | {"tools": [{"type": "function", "function": {"name": "f"}}], "json_schema": None}
    first = lab.Workbench(Thinker(), autosave=tmp_path / "work.json")
    open_tab(first, "replay")
    report = replay(first, asked, content="", reasoning_content="Wait" * 9)
    first.close()
    second = lab.Workbench(Thinker(), autosave=tmp_path / "work.json")
    open_tab(second, "replay")
    assert (second.run.prompt_text, second.run.reasoning) == (first.run.prompt_text, "Wait" * 9)
    assert second.run.prompt.tools
    assert tab_content(second, "replay") == report
    second.close()
