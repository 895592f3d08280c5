"""Decoders in the workbench: the menu and card, Step and Run, the Search tab, and keeping a search."""

import json
import math
import shutil
from pathlib import Path

import pytest

import lab
from lab import Beam, BestOf, Grammar, LogitBias, Mbr, Resample, Smc, Speculative, TopK
from tests.support.events import edit, open_tab, post, send, tab_content
from tests.support.searches import BOARD, DRAFT, declare_lookahead
from tests.support.toy import ToyModel
from tests.support.work import work_of

SAMPLE = Path(__file__).with_name("samples") / "workbench-2.json"
DECODERS = [Beam(3), BestOf(4), Mbr(4), Smc(5, power=2)]


def on_the_board(chain, **settings):
    return lab.Workbench(lab.Toy(BOARD), "The", chain, **settings)


def choose(bench, name):
    send(bench, "chain", edit="decoder", name=name)


def set_on_card(bench, parameter, value):
    send(
        bench, "chain", edit="set_decoder", name=type(bench.chain).__name__, parameter=parameter, value=value
    )


def record(run):
    return run.search.entries, run.search.rounds, run.search.finals, run.tokens


def test_the_menu_wraps_the_cards_and_the_card_comes_from_the_declaration(bench):
    stages = bench.chain
    choose(bench, "Beam")
    set_on_card(bench, "width", "7")
    assert (bench.chain, bench._selection["tab"]) == (Beam(7, chain=stages), "search")
    controls = [(one["name"], one["value"], one["slider"]) for one in bench._decoder["card"]["controls"]]
    assert controls == [("width", "7", (1, 16, 1)), ("length_penalty", "1.0", (0, 2, 0.1))]
    set_on_card(bench, "width", "0")
    assert ("width" in bench._errors["chain"], bench.chain.width) == (True, 7)
    choose(bench, "BestOf")
    set_on_card(bench, "score", "mean_logprob")
    assert bench.chain == BestOf(8, chain=stages, score="mean_logprob")
    choose(bench, "")
    assert (bench.chain, bench._decoder["card"]) == (stages, None)


def test_a_draft_starts_as_the_model_itself_and_another_can_be_typed():
    bench = on_the_board(lab.Chain())
    choose(bench, "Speculative")
    assert "its own draft" in bench._chain_notes[0]
    send(bench, "run")
    assert bench.run.search.acceptance_rate == 1
    set_on_card(bench, "draft", repr(DRAFT))
    assert bench.chain == Speculative(DRAFT)


def test_a_users_decoder_is_in_the_menu_and_follows_its_redeclaration():
    bench = on_the_board(TopK(2))
    declare_lookahead()
    assert bench._decoder["menu"][0]["name"] == "Lookahead"
    choose(bench, "Lookahead")
    set_on_card(bench, "width", "3")
    send(bench, "chain_b", text="Lookahead(5)")
    again = declare_lookahead()
    assert (bench.chain, bench._session.tabs["duel"].state.chain_b) == (again(3, chain=TopK(2)), again(5))
    send(bench, "run")
    assert "Chosen" in tab_content(bench, "search")["picture"]


def test_every_edit_of_the_chain_keeps_the_decoder(bench):
    def reward(text):
        return len(text)

    bench.chain = BestOf(3, score=reward, chain=TopK(5))
    grammar = Grammar("root ::= [a-c]+")
    for action, details, expected in [
        ("chain", {"edit": "preset", "name": "Top-k"}, lab.Chain(TopK(10))),
        ("grammar", {"source": grammar.source}, grammar | TopK(10)),
        ("masking", {"resample": True}, Resample(grammar, TopK(10))),
        ("chain", {"edit": "add", "name": "LogitBias"}, Resample(grammar, LogitBias() | TopK(10))),
        ("bias", {"token": 1, "change": "ban"}, Resample(grammar, LogitBias({"a": -math.inf}) | TopK(10))),
        ("masking", {"resample": False}, grammar | LogitBias({"a": -math.inf}) | TopK(10)),
        ("chain", {"edit": "text", "text": "BestOf(3, chain=TopK(2), score=<reward>)"}, lab.Chain(TopK(2))),
        ("chain", {"edit": "preset", "name": "Ollama"}, lab.preset("ollama")),
    ]:
        send(bench, action, **details)
        assert (bench.chain, bench._errors) == (BestOf(3, score=reward, chain=expected), {})
        assert bench._grammar["resample"] == isinstance(expected, Resample)
    before = bench.chain
    send(bench, "chain", edit="text", text=bench._editor["text"])
    assert (bench.chain, bench._errors) == (before, {})
    send(bench, "chain", edit="text", text="TopK(2)")
    assert bench._chain_notes == ["That text has no decoder, so BestOf is no longer in use."]


@pytest.mark.parametrize("decoder", DECODERS, ids=repr)
@pytest.mark.parametrize("between", ["tab", "stop", "hypothesis", "undo"])
def test_steps_add_up_to_the_search_that_generate_makes(toy, decoder, between):
    bench = lab.Workbench(toy, "ab", decoder, max_tokens=4, seed=3)
    for count in (1, 2, 3):
        send(bench, "step")
        if between == "undo":
            for action in ("step", "undo"):
                send(bench, action)
        else:
            send(bench, between, name="table", number=1)
        assert (len(bench.run.search.rounds), bench.run.search.finished) == (count, False)
    send(bench, "step" if isinstance(decoder, Beam) else "run")
    assert record(bench.run) == record(lab.generate(toy, "ab", decoder, max_tokens=4, seed=3))
    assert f"chosen by {type(decoder).__name__}" in bench._status["text"]


def test_a_paused_search_decodes_nothing_twice_and_quick_presses_all_count(toy):
    bench = lab.Workbench(toy, "ab", Beam(3), max_tokens=9)
    for _ in range(2):
        post(bench, "step")
    send(bench, "step")
    send(bench, "hypothesis", number=len(bench.run.search.entries) - 1)
    send(bench, "step")
    assert (len(bench.run.search.rounds), toy.batches) == (4, [1, 3, 3, 3])


def test_stop_ends_a_search_within_a_round_and_keeps_its_hypotheses(toy):
    bench = lab.Workbench(toy, "ab", Beam(3), max_tokens=50)
    for action in ("run", "advance", "advance", "stop"):
        post(bench, action)
    search = bench.run.search
    assert (len(search.rounds), bench._status["running"]) == (2, False)
    assert {tuple(one.tokens) for one in bench.run.branches} == {
        tuple(search.tokens(final.hypothesis)) for final in search.finals
    }
    assert tab_content(bench, "search")["caution"].startswith("Unfinished. Step")
    send(bench, "undo")
    assert (bench.run.search, bench.run.branches) == (None, ())


def test_a_decoder_that_is_chosen_during_a_run_is_not_credited_with_its_tokens(bench):
    for action in ("run", "advance"):
        post(bench, action)
    choose(bench, "Beam")
    assert len(bench.run.tokens) == 1


def test_a_click_opens_any_hypothesis_and_nothing_says_that_it_was_drawn():
    bench = on_the_board(Beam(2))
    assert (bench._inspection["flow"]["verdict"], bench._errors) == ("chain would draw", {})
    assert "Beam may choose another" in bench._inspection["heading"]
    send(bench, "run")
    search = bench.run.search
    for number in range(1, len(search.entries)):
        send(bench, "hypothesis", number=number)
        assert (bench.run.tokens, bench._selection["tab"]) == (search.tokens(number), "flow")
        assert bench._inspection["position"] == len(bench.run.tokens) - 1
        assert bench._inspection["flow"]["verdict"] == "taken by Beam"
        assert ("chosen by Beam" in bench._status["text"]) == (number == search.finals[0].hypothesis)
        open_tab(bench, "search")
        assert tab_content(bench, "search")["current"] == number
    open_tab(bench, "draws")
    assert "no search by Beam" in tab_content(bench, "draws")["note"]


def test_the_tab_steps_through_the_rounds_and_says_when_it_is_out_of_date():
    bench = on_the_board(Smc(4, chain=TopK(3)))

    def shown(*names):
        return tuple(tab_content(bench, "search")[name] for name in names)

    send(bench, "run")
    assert shown("round", "rounds", "caution") == (2, 3, "")
    send(bench, "round", index=0)
    assert "Round 1: " in shown("picture")[0]
    edit(bench, "set", 0, parameter="k", value="2")
    send(bench, "fresh_seed")
    assert shown("caution") == ("Out of date: this search began before the chain and the seed changed.",)
    for action in ("undo", "undo"):
        send(bench, action)
    send(bench, "rewind", position=0)
    assert shown("caution", "current") == ("The text above is not one of these hypotheses.", None)


def test_a_against_b_can_be_stopped_in_a_search_and_does_not_credit_the_noise(toy):
    bench = on_the_board(Beam(2))
    open_tab(bench, "duel")
    send(bench, "chain_b", text="Beam(1)")
    send(bench, "run_both")
    assert "a search by Beam, not one draw" in tab_content(bench, "duel")["verdict"]
    bench = lab.Workbench(toy, "ab", Beam(2), max_tokens=50)
    for action in ("run_both", "advance", "advance", "stop"):
        post(bench, action)
    assert (len(toy.batches), len(bench.run.branches)) == (2, 2)


@pytest.mark.parametrize("decoder", DECODERS, ids=repr)
@pytest.mark.parametrize(
    "actions", [["run"], ["step", "step"], ["run", "hypothesis"], ["run", "run", "force"]]
)
def test_copy_as_python_makes_the_search_again(toy, monkeypatch, decoder, actions):
    bench = lab.Workbench(lab.generate(toy, "ab", max_tokens=2, seed=4), max_tokens=3)
    bench.chain = decoder
    for action in actions:
        send(bench, action, number=2, token=5)
    bench.max_tokens = 9
    open_tab(bench, "share")
    monkeypatch.setattr(lab, "load", lambda *_, **__: toy)
    exec(tab_content(bench, "share"), made := {})
    assert record(made["run"])[::3] == record(bench.run)[::3]
    assert (made["run"].chain, made["run"].seed) == (decoder, 4)


def search_and_stop(bench):
    bench.chain = Smc(4, chain=Grammar('root ::= [a-c] "xy" | "yes"'))
    for action in ("step", "step", "stop"):
        send(bench, action)


def test_the_sample_of_version_2_opens_and_its_search_goes_on(tmp_path):
    bench = lab.Workbench(ToyModel(), "ab", autosave=shutil.copy(SAMPLE, tmp_path))
    search_and_stop(expected := lab.Workbench(ToyModel(), "ab"))
    assert bench.run.tokens == expected.run.tokens
    assert [one[:3] for one in bench.run.search.entries] == [one[:3] for one in expected.run.search.entries]
    for one in (bench, expected):
        send(one, "step")
    assert (len(bench.run.search.rounds), record(bench.run)) == (3, record(expected.run))


@pytest.mark.parametrize("decoder", [Beam(2), BestOf(3), Smc(4, power=3), Speculative(DRAFT)], ids=type)
def test_a_search_comes_back_from_the_file_with_every_hypothesis(tmp_path, decoder):
    file = tmp_path / "work.json"
    bench = on_the_board(decoder, autosave=file)
    bench.seed = 1
    assert json.loads(file.read_text())["version"] == 1
    send(bench, "run")
    bench.close()
    assert json.loads(file.read_text(), parse_constant=pytest.fail)["version"] == 2
    again = on_the_board(decoder, autosave=file)
    assert again.run.search.finished
    assert work_of(again._session) == work_of(bench._session)
    for number in range(1, len(bench.run.search.entries)):
        send(again, "hypothesis", number=number)
        assert (again.run.tokens, again._errors) == (bench.run.search.tokens(number), {})


@pytest.mark.parametrize(("key", "value"), [("finals", [[999, 0, 1]]), ("steps", {"1": 999}), ("view", 3)])
def test_a_damaged_search_sets_the_file_aside(tmp_path, key, value):
    document = json.loads(SAMPLE.read_text())
    document["works"][0]["run"]["search"][key] = value
    (file := tmp_path / "work.json").write_text(json.dumps(document))
    assert "damaged" in lab.Workbench(ToyModel(), "ab", autosave=file)._saving["news"]


def test_a_dead_end_for_all_is_an_error_that_keeps_the_rounds():
    bench = on_the_board(Smc(3, chain=Grammar('root ::= " sun" " man"')))
    send(bench, "run")
    assert "dead end" in bench._errors["run"]
    assert (bench.run.text, tab_content(bench, "search")["rounds"]) == (" sun", 2)
