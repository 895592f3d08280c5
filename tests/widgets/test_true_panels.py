"""Each panel follows the present state, or says that it is out of date. A limit or a refusal says so."""

import html
import math

import pytest

import lab
from lab import Chain, Grammar, Greedy, LogitBias, MinP, Mirostat2, Temperature, TopK, TopP
from lab.generation.divergence import divergence
from lab.generation.saved.writing import as_json
from lab.widgets.workbench import controls
from tests.support.events import edit, open_tab, post, send, tab_content
from tests.support.toy import ToyModel

COLOUR = '{"type": "string", "format": "colour"}'


def notes(bench):
    return " ".join(bench._notices["notes"])


def editor(bench):
    open_tab(bench, "grammar")
    return tab_content(bench, "grammar")["editor"]


def report(bench):
    open_tab(bench, "replay")
    return html.unescape(tab_content(bench, "replay"))


def test_run_goes_on_with_the_branch_that_was_clicked(bench):
    send(bench, "run")
    first = bench.run.tokens
    send(bench, "select", position=2)
    bench.seed = 1
    send(bench, "run")
    send(bench, "branch", index=1)
    send(bench, "run")
    assert (bench.run.tokens[:8], len(bench.run.tokens), len(bench.run.branches)) == (first, 16, 2)


def test_the_selected_stage_stays_the_same_stage(bench):
    bench.chain = TopK(9) | TopP(0.9) | TopK(3)
    send(bench, "run")
    edit(bench, "move", 2, by=-2)
    send(bench, "select", position=2)
    send(bench, "stage", index=0, card=True)
    for event in (
        {"action": "preview", "on": True},
        {"action": "preview", "on": False},
        {"action": "select", "position": None},
        {"action": "chain", "edit": "move", "index": 0, "name": "TopK", "by": 1},
        {"action": "chain", "edit": "add", "name": "LogitBias"},
        {"action": "undo"},
    ):
        send(bench, **event)
        assert ("TopK(3)" in bench._working, "TopK(9)" in bench._working) == (True, False)
    edit(bench, "set", 1, parameter="k", value="9")
    assert bench._inspection["stage"] == 1
    edit(bench, "remove", 1)
    assert bench._working == ""


def test_a_ban_shows_and_is_lifted_wherever_its_stage_stands(bench, toy):
    def shown():
        return tab_content(bench, "vocabulary")[0]["chips"][0]["bias"]

    open_tab(bench, "vocabulary")
    send(bench, "find", text="yes", prompt=False)
    send(bench, "bias", token=toy.id("yes"), change="ban")
    edit(bench, "move", 1, by=-1)
    assert shown() == "banned"
    send(bench, "bias", token=toy.id("yes"), change="ban")
    assert (shown(), bench.chain) == ("", TopK(5) | TopP(0.9))

    bench.chain = LogitBias({"yes": 1}) | TopK(5) | LogitBias({toy.id("yes"): 2})
    assert shown() == "+3"
    bench.chain = LogitBias({"yesno": -math.inf}, each_piece=True)
    send(bench, "bias", token=toy.id("yes"), change="ban")
    assert (shown(), "together with other tokens" in bench._errors["chain"]) == ("banned", True)


def test_a_click_does_not_switch_other_biases_back_on(bench, toy):
    off = LogitBias({"x": -math.inf}, enabled=False)
    bench.chain = off
    send(bench, "bias", token=toy.id("y"), change="up")
    assert bench.chain == LogitBias({"y": 2}) | off


@pytest.mark.parametrize("name", ["Greedy", "llama.cpp"])
def test_a_preset_keeps_every_ban(bench, name):
    bans = [LogitBias({"x": -math.inf}), lab.AllowedTokens([1, 2, 4]), lab.IgnoreEos()]
    bench.chain = Chain(MinP(0.3), *bans)
    for _ in range(2):
        send(bench, "chain", edit="preset", name=name)
    assert bench.chain == Chain(*bans) | (Greedy() if name == "Greedy" else lab.preset(name))


def test_the_verdict_is_redone_after_a_swap_and_marked_after_any_other_change(bench, toy):
    open_tab(bench, "duel")
    send(bench, "chain_b", text="Temperature(3)")
    send(bench, "run_both")
    send(bench, "swap")
    a, b = (lab.generate(toy, "ab", one, max_tokens=8) for one in (Temperature(3), TopK(5) | TopP(0.9)))
    labels, content = divergence(a.steps, b.steps).labels, tab_content(bench, "duel")
    assert f"A has “{labels[0]}” and B has “{labels[1]}”" in html.unescape(content["verdict"])
    assert (content["sides"][0]["chain"], content["caution"]) == ("Temperature(3.0)", "")
    bench.chain, bench.seed = Greedy(), 1
    assert "before chain A and the seed changed" in tab_content(bench, "duel")["caution"]
    post(bench, "run_both")
    post(bench, "advance")
    send(bench, "step")
    assert "stopped before" in tab_content(bench, "duel")["caution"]


@pytest.mark.parametrize(("text", "place"), [("xy1x", "3 of 4"), ("1x", "1 of 2")])
def test_a_replay_marks_the_refused_token_and_drops_the_last_report(bench, text, place):
    bench.chain = Grammar("root ::= [xy]+")
    send(bench, "replay", text="yyyyy")
    assert "could have drawn every one" in report(bench)
    send(bench, "replay", text=text)
    assert f"Token {place}, “1”, was refused" in report(bench)
    assert ("every one" in report(bench), report(bench).count("sl-chip ")) == (False, 1)
    assert report(bench).count("data-position") == int(place[0])
    bench.chain = Greedy()
    assert "Out of date: the chain has changed" in report(bench)


def test_a_marked_token_gives_its_own_reason_from_any_branch(bench):
    send(bench, "replay", text="xy01=+")
    marked = [step for step in bench.run.steps if step.forbidden_by]
    assert len(marked) > 1
    for step in marked:
        send(bench, "rewind", position=0)
        send(bench, "replayed_token", position=step.situation.position)
        assert f'role="status">{step.why(step.token)}<' in report(bench)
    send(bench, "draft", box="replay", text="x", redraws=True)
    assert "another text" in report(bench)


def test_every_text_of_the_grammar_editor_stays_editable(bench):
    own, bundled = 'root ::= "x"', Grammar(file="list").source
    send(bench, "choose_grammar", name="custom")
    send(bench, "grammar", source=own)
    for ending in ("# one", "# two"):
        send(bench, "choose_grammar", name="list")
        send(bench, "grammar_draft", text=bundled + ending)
    bench.chain = Grammar('root ::= "y"')
    send(bench, "grammar", source=COLOUR)
    assert (editor(bench)["text"], editor(bench)["rules"]) == (COLOUR, bench.chain[0].source)
    texts = {
        "custom": own,
        "list": bundled,
        "list, edited": f"{bundled}# one",
        "list, edited 2": f"{bundled}# two",
        "given": 'root ::= "y"',
        "custom 2": COLOUR,
    }
    for name, text in texts.items():
        send(bench, "choose_grammar", name=name)
        assert (editor(bench)["text"], editor(bench)["caution"]) == (text, "")


def test_rules_that_are_not_applied_say_so(bench):
    send(bench, "grammar", source='root ::= "x"+')
    send(bench, "grammar_draft", text='root ::= "y"+')
    send(bench, "step")
    assert (bench.run.text, "are not applied" in notes(bench)) == ("x", True)
    assert editor(bench)["caution"] == "Not applied. The rules applied before are in force."
    send(bench, "show_grammar_in_use")
    assert (editor(bench)["text"], editor(bench)["caution"]) == ('root ::= "x"+', "")
    edit(bench, "set", 0, parameter="enabled", value=False)
    assert "switched off" in editor(bench)["caution"]


@pytest.mark.filterwarnings("error")
def test_a_schema_s_warning_is_shown_wherever_it_is_typed(bench):
    open_tab(bench, "grammar")
    send(bench, "grammar", source=COLOUR)
    assert "format colour" in tab_content(bench, "grammar")["draft"]["warnings"][0]
    send(bench, "chain", edit="text", text=f"Grammar(schema={COLOUR})")
    assert "format colour" in bench._chain_notes[0]
    send(bench, "chain_b", text=f"Grammar(schema={COLOUR})")
    assert "format colour" in notes(bench)


@pytest.mark.parametrize(
    ("chain", "words"),
    [
        (TopK(3) | Mirostat2(5), "leave at most 3 tokens. Switch them off"),
        (Mirostat2(5) | TopK(3), "leave at most 3 tokens. Switch them off"),
        (Mirostat2(9), "mu climbs"),
        (Mirostat2(0.1, feedback="model"), "only the favourite, so mu falls"),
        (Mirostat2(2), None),
    ],
)
def test_mirostat_says_when_tau_is_out_of_reach(toy, chain, words):
    bench = lab.Workbench(toy, "ab", chain, max_tokens=30)
    send(bench, "run")
    if words is None:
        assert bench._chain_notes == []
        return
    (note,) = bench._chain_notes
    latest = bench.run.steps[-12:-1]
    (index,) = (at for at, stage in enumerate(bench.run.chain) if isinstance(stage, Mirostat2))
    fed_back = (step.raw if "falls" in words else step.stages[index].after for step in latest)
    surprises = [-math.log2(probs[step.token]) for probs, step in zip(fed_back, latest, strict=True)]
    assert f"tau is out of reach. The latest tokens average {sum(surprises) / 11:.1f} bits" in note
    assert words in note
    bench.chain = Mirostat2(3)
    assert bench._chain_notes == []


@pytest.mark.parametrize("action", ["step", "run"])
def test_a_text_that_is_over_says_so(action):
    for run, words in [
        (lab.replay(ToyModel(), "a", "yes<end>"), "The text has ended."),
        (lab.generate(ToyModel(context=3), "a"), "The context of 3 tokens is full."),
    ]:
        send(bench := lab.Workbench(run), action)
        assert notes(bench).startswith(words)


def test_a_13th_pin_and_a_refused_prompt_say_so(bench):
    for token in range(1, 14):
        send(bench, "pin", token=token)
    assert notes(bench) == "Up to 12 tokens can be pinned, so “a” no longer is."
    send(bench, "prompt", text="", chat=False, system="")
    send(bench, "run")
    assert "was refused" in notes(bench)


def test_step_does_not_cancel_a_run_that_is_opening(bench, toy):
    run = lab.generate(toy, "xy", max_tokens=4)
    post(bench, "upload", name="a.json", index=0, text=as_json(run), last=True)
    post(bench, "advance")
    send(bench, "step")
    assert (bench.run.tokens, "while a.json is opening" in notes(bench)) == (run.tokens, True)


def test_an_exception_outside_every_error_box_is_shown(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(controls, "view", lambda session: 1 / 0)
        send(bench, "run")
    assert bench._errors == {"unexpected": "Unexpected ZeroDivisionError: division by zero"}
    send(bench, "step")
    assert (bench._errors, len(bench._tokens)) == ({}, 1)
