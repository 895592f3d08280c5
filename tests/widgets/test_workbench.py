"""The workbench without a browser: events in, traits out."""

import pytest

import lab
from lab import Chain, Grammar, Greedy, LogitBias, Penalties, TopK, TopP
from lab.widgets.workbench.cards import catalogue
from tests.support.events import edit, send, tab_chart, tab_content


def test_step_run_and_reset(bench, toy):
    bench.show(tab="surprise")
    send(bench, "step")
    send(bench, "run")
    assert bench.run.tokens == lab.generate(toy, "ab", bench.chain, max_tokens=9).tokens
    assert (len(bench._tokens), bench._status["running"]) == (9, False)
    assert len(tab_chart(bench, "surprise")["data"][0]["y"]) == 9
    send(bench, "rewind", position=0)
    send(bench, "seed", value="007")
    send(bench, "max_tokens", value="4")
    send(bench, "run")
    assert bench.run.tokens == lab.generate(toy, "ab", bench.chain, max_tokens=4, seed=7).tokens
    assert len(bench._tokens) == 4


def test_a_slider_redraws_without_a_forward_pass(bench, toy):
    send(bench, "run")
    decodes, table = toy.decodes, bench._inspection["table"]
    edit(bench, "set", 0, parameter="k", value="2")
    assert bench._inspection["table"] != table
    send(bench, "select", position=3)
    edit(bench, "set", 1, parameter="p", value="0.1")
    assert (bench.chain, toy.decodes) == (TopK(2) | TopP(0.1), decodes)


def test_an_old_step_shows_as_drawn_until_it_is_previewed(bench):
    send(bench, "run")
    text = bench.run.text
    send(bench, "select", position=2)
    drawn = bench._inspection
    assert (drawn["heading"][:8], drawn["outdated"]) == ("Token 3:", False)
    bench.chain = Greedy()
    assert bench._inspection["previewing"]
    assert "would be drawn" in bench._inspection["table"]
    send(bench, "preview", on=False)
    assert (bench._inspection["table"], bench.run.text) == (drawn["table"], text)


def test_editing_the_chain(bench):
    send(bench, "chain", edit="add", name="Penalties")
    edit(bench, "move", 2, by=-1)
    edit(bench, "set", 0, parameter="enabled", value=False)
    edit(bench, "set", 1, parameter="exempt", value="',', 3")
    edit(bench, "remove", 2)
    send(bench, "chain", edit="remove", index=0, name="TopP")  # a second click on a card that has gone
    assert bench.chain == TopK(5, enabled=False) | Penalties(exempt=[",", 3])
    send(bench, "chain", edit="text", text="logit_bias")
    edit(bench, "set", 0, parameter="biases", value="'yes': -inf")
    assert bench.chain == Chain(LogitBias({"yes": -float("inf")}))


@pytest.mark.parametrize("name", [stage["name"] for family in catalogue() for stage in family["stages"]])
def test_every_stage_can_be_added_and_each_control_gives_back_its_value(bench, name):
    bench.chain = Chain()
    send(bench, "chain", edit="add", name=name)
    chain = bench.chain
    for control in bench._editor["cards"][0]["controls"]:
        edit(bench, "set", 0, parameter=control["name"], value=control["value"])
    send(bench, "step")
    assert (bench.chain, bench._errors, len(bench.run.tokens)) == (chain, {}, 1)
    assert Chain.parse(bench._editor["text"]) == chain


def test_the_grammar_box(bench):
    send(bench, "grammar", source='root ::= "x"\nspare ::= "y"')
    assert bench._grammar["warnings"] == ("Line 2: spare is never used.",)
    send(bench, "grammar", source=Grammar(file="list").source)
    assert (bench.chain[0], len(bench.chain), bench._grammar["name"]) == (Grammar(file="list"), 3, "list")
    send(bench, "grammar", source=" ")
    assert bench.chain == TopK(5) | TopP(0.9)


@pytest.mark.parametrize(
    ("event", "place", "message"),
    [
        ({"action": "prompt", "text": "", "chat": False, "system": ""}, "prompt", "empty"),
        ({"action": "prompt", "text": "", "chat": True, "system": "a"}, "prompt", "empty"),
        ({"action": "prompt", "text": "x" * 500, "chat": False, "system": ""}, "prompt", "context holds 200"),
        (
            {"action": "chain", "edit": "set", "index": 1, "name": "TopP", "parameter": "p", "value": "2"},
            "chain",
            "0 to 1",
        ),
        (
            {"action": "chain", "edit": "set", "index": 0, "name": "TopK", "parameter": "k", "value": ""},
            "chain",
            "whole",
        ),
        ({"action": "chain", "edit": "text", "text": "TopKay(2)"}, "chain", "Did you mean"),
        ({"action": "grammar", "source": "root ::= my_rule"}, "grammar", "Line 1, column 12"),
        ({"action": "seed", "value": "1.5"}, "settings", "whole number"),
        ({"action": "max_tokens", "value": "0"}, "settings", "at least 1"),
    ],
)
def test_bad_input_is_shown_and_loses_nothing(bench, event, place, message):
    send(bench, "run")
    before = (bench.run.tokens, bench.chain, bench.prompt, bench._inspection)
    send(bench, **event)
    assert message in bench._errors[place]
    assert (bench.run.tokens, bench.chain, bench.prompt, bench._inspection) == before


def test_a_dead_end_is_shown_once_and_can_be_left(bench):
    bench.chain = Grammar('root ::= "xy0"') | LogitBias({"0": -float("inf")})
    send(bench, "run")
    assert [message[:16] for message in bench._errors.values()] == ["No token is left"]
    table = bench._inspection["table"]
    assert ("Grammar" in table, "LogitBias" in table, "drawn" in table) == (True, False, False)
    edit(bench, "remove", 1)
    assert "error" not in bench._status["text"]
    send(bench, "run")
    assert (bench.run.text, bench._errors, bench._status["finished"]) == ("xy0", {}, True)


def test_the_prompt_boxes(bench):
    send(bench, "run")
    send(bench, "prompt", text="ab", chat=False, system="")
    assert len(bench._tokens) == 8
    send(bench, "prompt", text="", chat=False, system="")
    send(bench, "step")
    assert len(bench._tokens) == 8
    bench.prompt = [
        {"role": "user", "content": "0"},
        {"role": "assistant", "content": "1"},
        {"role": "user", "content": "2"},
    ]
    assert (bench._controls["text"], bench._controls["chat"], bench._errors) == ("2", True, {})
    send(bench, "prompt", text="x", chat=False, system="")
    send(bench, "prompt", text="x", chat=True, system="y")
    assert (bench._rendered_prompt, bench._tokens) == ("[y][0][1][x]:", [])


def test_settings_from_python_reach_the_page_and_clear_old_errors(bench):
    send(bench, "grammar", source="root ::= x")
    send(bench, "chain", edit="text", text="?")
    bench.chain, bench.seed, bench.max_tokens = Grammar(file="json"), 5, 2
    assert (bench._errors, bench._controls["seed"], bench._controls["max_tokens"]) == ({}, "5", "2")


def test_arrow_keys_walk_the_text(bench):
    send(bench, "run")
    for by, position in [(-1, 7), (-1, 6), (1, 7), (1, None)]:
        send(bench, "select", by=by)
        assert bench._inspection["position"] == position


def test_mistakes_made_in_python_are_raised_there(bench, toy):
    with pytest.raises(lab.ChainError):
        bench.chain = "nonsense"
    with pytest.raises(lab.PromptError):
        lab.Workbench(toy, "")


def test_editing_the_prompt_of_a_given_run_keeps_its_chat_and_stop_strings(bench, toy):
    messages = [{"role": role, "content": "0"} for role in ("user", "assistant", "user")]
    bench.run = lab.Run(toy, lab.Chat(messages, template_args={"extra": "y"}), stop="a")
    send(bench, "prompt", text="x", chat=True, system="")
    assert (bench._rendered_prompt, bench.run.stop) == ("[0][0][x]y:", ("a",))


def test_an_error_goes_with_its_cause(bench):
    send(bench, "chain_b", text="TopKay")
    send(bench, "swap")
    send(bench, "seed", value="x")
    bench.seed = 1
    assert bench._errors == {}
    send(bench, "max_tokens", value="x")
    bench.max_tokens, bench.chain = 2, Grammar('root ::= "0"') | LogitBias({"0": -float("inf")})
    send(bench, "run_both")
    send(bench, "replay", text="x")
    assert {"run_both", "replay"} <= set(bench._errors)
    bench.chain, bench.prompt = Greedy(), "x"
    assert bench._errors == {}


def test_the_diagnosis_follows_a_dead_end_that_is_lifted(bench):
    bench.chain = Grammar('root ::= "xy0"')
    send(bench, "force", text="xy")
    send(bench, "tab", name="grammar")
    send(bench, "ask", about="diagnosing", value=True)
    bench.chain |= LogitBias({"0": -float("inf")})
    send(bench, "step")
    assert "LogitBias" in tab_content(bench, "grammar")["diagnosis"]
    edit(bench, "remove", 1)
    assert "LogitBias" not in tab_content(bench, "grammar")["diagnosis"]
