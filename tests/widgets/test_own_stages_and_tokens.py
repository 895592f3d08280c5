"""Users' stages, presets and the Vocabulary tab in the workbench."""

import math
from typing import Literal

import lab
from lab import Chain, LogitBias, TopK, TopP
from tests.support.events import edit, open_tab, send, tab_content


def controls(bench):
    return {control["name"]: control for control in bench._editor["cards"][-1]["controls"]}


def test_a_stage_declared_later_gets_controls_and_is_replaced_when_declared_again(bench):
    @lab.stage
    def mine(candidates, count: int, share=0.2, mode: Literal["a", "b"] = "a", words=("x",), shift=-2.0):
        return candidates.keep_top(count)

    assert bench._catalogue[0] == {"family": "Your own", "stages": [{"name": "mine", "help": ""}]}
    send(bench, "chain", edit="add", name="mine")
    sliders = {name: control["slider"] for name, control in controls(bench).items()}
    assert sliders == {
        "count": (0, 10, 1),
        "share": (0, 1, 0.01),
        "mode": None,
        "words": None,
        "shift": (-8, 8, 0.1),
    }
    edit(bench, "set", 2, parameter="count", value="2")
    edit(bench, "set", 2, parameter="words", value="['y', 1]")
    assert bench.chain[2] == mine(2, words=["y", 1])

    @lab.stage
    def mine(candidates, count: int = 5, share=0.7):
        return candidates.keep_top(count - 1)

    assert (bench.chain[2], bench.run.peek().kept, bench._errors) == (mine(2, share=0.7), 1, {})


def test_a_broken_stage_shows_its_name_and_line(bench):
    @lab.stage
    def broken(candidates):
        return candidates.missing

    bench.chain |= broken()
    send(bench, "run")
    (message,) = bench._errors.values()
    assert message.startswith("broken failed")
    assert "return candidates.missing" in message


def test_a_function_survives_edits_to_the_text(bench):
    held = lab.Processor(lambda ids, scores: scores)
    bench.chain = TopK(5) | held
    assert controls(bench)["fn"]["fixed"]
    send(bench, "chain", edit="text", text=bench._editor["text"].replace("5", "6") + " | TopP(0.5)")
    assert (bench.chain, bench._errors) == (TopK(6) | held | TopP(0.5), {})


def test_a_preset_keeps_the_grammar(bench):
    send(bench, "grammar", source='root ::= "x"')
    send(bench, "chain", edit="preset", name="Ollama")
    assert bench.chain == lab.Resample(lab.Grammar('root ::= "x"'), lab.preset("ollama"))


def test_finding_banning_and_boosting(bench, toy):
    open_tab(bench, "vocabulary")

    def shown():
        return [
            [(chip["label"], chip["bias"]) for chip in group["chips"]]
            for group in tab_content(bench, "vocabulary")
        ]

    send(bench, "find", text="AB", prompt=True)
    assert shown() == [[("ab", ""), ("abc", "")], [("ab", "")]]
    for change in ("up", "up", "down", "up"):
        send(bench, "bias", token=toy.id("abc"), change=change)
    send(bench, "bias", token=toy.id("ab"), change="ban")
    send(bench, "bias", token=toy.id(b"\xc3"), change="down")
    assert bench.chain[0] == LogitBias({"abc": 4, "ab": -math.inf, toy.id(b"\xc3"): -2})
    assert shown() == [[("ab", "banned"), ("abc", "+4")], [("ab", "banned")]]

    send(bench, "find", text="yesno", prompt=False)
    assert shown() == [[], [("yes", ""), ("no", "")]]
    edit(bench, "set", 0, parameter="biases", value="3-inf")
    assert bench.chain[0] == LogitBias({3: -math.inf})
    send(bench, "bias", token=3, change="ban")
    assert bench.chain == Chain(TopK(5), TopP(0.9))


def test_an_idle_stage_says_so(bench):
    bench.chain = TopK(3) | TopK(9)
    assert bench._inspection["table"].count(">no effect<") == 1
    send(bench, "stage", index=1)
    assert "TopK(9) does nothing here: all 3 tokens" in bench._working


def test_adding_a_bias_keeps_the_way_of_masking(bench):
    grammar = lab.Grammar('root ::= "x"')
    bench.chain = lab.Resample(grammar, TopK(5))
    send(bench, "chain", edit="add", name="LogitBias")
    assert bench.chain == lab.Resample(grammar, LogitBias() | TopK(5))


def test_a_ban_that_is_switched_off_is_not_lifted_by_a_click(bench, toy):
    bench.chain = LogitBias({"x": -math.inf}, enabled=False)
    send(bench, "bias", token=toy.id("x"), change="ban")
    assert bench.chain == Chain(LogitBias({"x": -math.inf}))


def test_chain_b_follows_a_new_declaration_and_keeps_its_function(bench):
    @lab.stage
    def mine(candidates):
        return candidates

    held = lab.Processor(lambda ids, scores: scores)
    bench.chain = mine() | held
    open_tab(bench, "duel")
    send(bench, "swap")

    @lab.stage
    def mine(candidates):
        return candidates.keep_top(2)

    send(bench, "swap")
    assert bench.run.peek().kept == 2
    send(bench, "swap")
    send(bench, "chain_b", text=tab_content(bench, "duel")["chain_b"] + " | TopK(1)")
    send(bench, "swap")
    assert bench.chain == mine() | held | TopK(1)
