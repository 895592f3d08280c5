"""Undo and redo, and a session under random use."""

import json
import math
import random

import pytest

import lab
from lab import Grammar, LogitBias, TopK, TopP
from lab.generation.saved.writing import as_json
from lab.generation.tree import MAX_BRANCHES
from lab.widgets.workbench import chain_editor, events
from lab.widgets.workbench.keeping import history
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.tabs import TABS
from lab.widgets.workbench.views import Views
from tests.support.events import edit, post, send
from tests.support.toy import PIECES, ToyModel
from tests.support.work import work_of
from tests.tiers import scaled

STAGES = ["TopK", "MinP", "Temperature", "Mirostat2", "Penalties", "LogitBias", "Xtc", "Greedy", "Dry"]
CHAINS = ["TopK(3) | TopK(9)", "Mirostat2(9) | TopP(0.5)", "", "TopKay", "LogitBias({'a': -inf}) | Greedy"]
CHAINS += ["Beam(2, chain=TopK(4))", "Smc(4, chain=Grammar('root ::= [a-c]+'))", "Mbr(3)", "Beam(0)"]
DECODERS = ["", "", "Beam", "Beam", "BestOf", "Mbr", "Smc", "Gone"]
RULES = ["root ::= [a-c]+", 'root ::= "xy"', "root ::= oops", '{"enum": ["a", 1]}', '{"type":', " "]
TEXTS = ["ab", "a b", "xy", "yes no", "abc,abc", "", "x" * 300]


def random_event(rng, session):
    """Anything that the page can send, with values that are often wrong or out of date."""
    pick, chain = rng.choice, session.run.chain
    token, position, index = rng.randrange(len(PIECES)), rng.randrange(8), rng.randrange(len(chain) + 1)
    card = {"index": index, "name": type(chain[index]).__name__ if index < len(chain) else "TopK"}
    parameter = chain[index].parameters[0].name if index < len(chain) else "k"
    plain = ["step", "run", "run", "stop", "swap", "run_both", "draw", "undo", "redo", "show_grammar_in_use"]
    action, details = pick(
        [
            *((action, {}) for action in plain),
            ("prompt", {"text": pick(TEXTS), "chat": rng.random() < 0.3, "system": pick(TEXTS[:2])}),
            ("seed", {"value": pick(["1", "2", "x"])}),
            ("max_tokens", {"value": pick(["2", "5", "0"])}),
            ("chain", {"edit": "add", "name": pick(STAGES)}),
            ("chain", {"edit": "remove", **card}),
            ("chain", {"edit": "move", "by": pick([-1, 1]), **card}),
            ("chain", {"edit": "set", "parameter": "enabled", "value": rng.random() < 0.5, **card}),
            ("chain", {"edit": "set", "parameter": parameter, "value": pick(["2", "0.5", "-1"]), **card}),
            ("chain", {"edit": "text", "text": pick(CHAINS)}),
            ("chain", {"edit": "preset", "name": pick([*chain_editor.CLASSICS, "llama.cpp"])}),
            ("chain", {"edit": "decoder", "name": pick(DECODERS)}),
            ("chain", {"edit": "set_decoder", "name": "Beam", "parameter": "width", "value": pick("23x")}),
            ("hypothesis", {"number": rng.randrange(12)}),
            ("round", {"index": position}),
            ("tab", {"name": "search"}),
            ("step", {}),
            ("force", pick([{"token": token}, {"text": pick(TEXTS)}])),
            ("rewind", {"position": position}),
            ("select", pick([{"position": position}, {"position": None}, {"by": pick([-1, 1])}])),
            ("preview", {"on": rng.random() < 0.5}),
            ("stage", {"index": index, "card": rng.random() < 0.5}),
            ("pin", {"token": token}),
            ("tab", {"name": pick(list(session.tabs))}),
            ("tab", {"name": pick(list(session.tabs))}),
            ("branch", pick([{"index": position}, {"by": 1}])),
            ("bias", {"token": token, "change": pick(["ban", "up", "down"])}),
            ("find", {"text": pick(["a", "#3", "xyx"]), "prompt": rng.random() < 0.5}),
            ("grammar", {"source": pick(RULES)}),
            ("grammar_draft", {"text": pick(RULES)}),
            ("choose_grammar", {"name": pick(["", "custom", "list"])}),
            ("masking", {"resample": rng.random() < 0.5}),
            ("ask", pick([{"about": "test", "value": "a"}, {"about": "diagnosing", "value": True}])),
            ("chain_b", {"text": pick(CHAINS)}),
            ("side", {"index": pick([0, 1]), "position": position}),
            ("replay", {"text": pick(TEXTS)}),
            ("replayed_token", {"position": position}),
            ("draft", {"box": pick(["prompt", "replay", "chain"]), "text": pick(TEXTS)}),
            ("upload", {"name": "a", "index": 0, "last": True}),
        ]
    )
    if action == "upload":
        details["text"] = as_json(lab.generate(session.run.model, "xy", max_tokens=2))
    return {"action": action, **details}


def new_session():
    return Session(lab.Run(ToyModel(context=24, end_logit=0), "ab", TopK(5) | TopP(0.9)), 4, TABS)


@pytest.mark.parametrize("seed", range(scaled(15)))
def test_random_use_never_raises_and_can_all_be_undone_and_redone(seed):
    rng, session = random.Random(seed), new_session()
    views, first = Views(session), work_of(session)
    for _ in range(80):
        events.handle(session, random_event(rng, session))
        for _ in range(rng.choice([0, 2, 20])):  # so the next event may come in the middle of a task
            session.advance()
        json.dumps(views.main() | views.open_tab(), allow_nan=False)
        assert "Unexpected" not in str(session.errors)
    for event in ({"action": "stop"}, {"action": "seed", "value": "77"}):  # nothing is left to redo
        events.handle(session, event)

    states = [work_of(session)]
    while session.history.view()["undo"]:
        events.handle(session, {"action": "undo"})
        views.main()
        states.append(work_of(session))
    assert states.pop() == first
    while states:
        events.handle(session, {"action": "redo"})
        assert work_of(session) == states.pop()
    assert not session.history.view()["redo"]


@pytest.mark.parametrize("seed", range(scaled(10)))
def test_whatever_random_use_leaves_comes_back_from_the_file(seed, tmp_path):
    rng, model = random.Random(seed), ToyModel(context=24, end_logit=0)
    bench = lab.Workbench(model, "ab", max_tokens=4, autosave=tmp_path / "work.json")
    for _ in range(40):
        send(bench, **random_event(rng, bench._session))
    bench.close()
    again = lab.Workbench(model, "ab", max_tokens=4, autosave=tmp_path / "work.json")
    assert (again.run.tokens, again._errors.get("waiting")) == (bench.run.tokens, None)
    assert work_of(again._session) == work_of(bench._session)


def test_a_new_prompt_is_undone_with_its_typing(bench):
    bench.prompt = lab.Chat("ab", system="x")
    for seed in range(5):
        bench.seed = seed
        send(bench, "rewind", position=0)
        send(bench, "run")
    before = work_of(bench._session)
    send(bench, "prompt", text="ab", chat=False, system="x")
    assert bench._notices["notes"] == ["The new prompt starts a new text. Undo brings back the 5 branches."]
    assert bench._controls["system"] == "x"
    send(bench, "undo")
    for text in ("ab ", "ab a"):
        send(bench, "draft", box="prompt", text=text)
    send(bench, "prompt", text="ab a", chat=True, system="x")
    assert bench._history == {"undo": "the change of prompt", "redo": ""}
    send(bench, "undo")
    assert work_of(bench._session) == before


def test_a_drag_and_a_run_are_each_one_change_and_a_selection_is_none(bench, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(history.time, "monotonic", lambda: now[0])
    for now[0], k in [(0, 6), (0.5, 7), (1.2, 8), (5, 9), (9, 3), (9.5, 9)]:
        edit(bench, "set", 0, parameter="k", value=str(k))
    send(bench, "run")
    send(bench, "select", position=2)
    found = []
    for _ in range(3):
        bench.undo()
        found.append((bench.chain[0].k, len(bench.run.branches)))
    assert found == [(9, 0), (8, 0), (5, 0)]
    send(bench, "undo")
    assert bench._notices["notes"] == ["There is nothing to undo."]


def test_a_text_that_was_undone_can_be_drawn_again_as_a_branch(bench):
    send(bench, "run")
    tokens = bench.run.tokens
    send(bench, "undo")
    send(bench, "run")
    send(bench, "rewind", position=0)
    assert [branch.tokens for branch in bench.run.branches] == [tokens]


def test_undo_stops_a_run_and_takes_back_what_a_cell_did(bench):
    post(bench, "run")
    post(bench, "advance")
    send(bench, "undo")
    assert (bench.run.tokens, bench._status["running"]) == ([], False)
    bench.run = bench.run.extend(3)
    bench.chain = Grammar(file="json") | LogitBias({"a": -math.inf})
    bench.undo()
    assert (len(bench.run.tokens), bench.chain) == (3, TopK(5) | TopP(0.9))
    bench.undo()
    assert bench.run.tokens == []


def test_the_oldest_branch_is_dropped_with_a_word_and_undo_brings_it_back(toy):
    run = lab.Run(toy, "a")
    for run.seed in range(MAX_BRANCHES):
        run.rewind(0).step()
    oldest, bench = run.tree.tips[0], lab.Workbench(run.rewind(0))
    send(bench, "force", token=1)
    assert ("oldest was dropped" in bench._notices["notes"][0], oldest in run.tree.tips) == (True, False)
    send(bench, "undo")
    assert run.tree.tips[0] is oldest


def test_the_history_says_where_it_ends(bench, monkeypatch):
    monkeypatch.setattr(history, "MOST_BYTES", 2 * 4 * len(PIECES))  # two texts of no tokens
    for bench.prompt in ("a", "b", "c", "x"):
        pass
    for _ in range(3):
        send(bench, "undo")
    assert (bench.prompt, "reached its limit" in bench._notices["notes"][0]) == ("b", True)
