"""The site's model, before and after its weights arrive."""

import numpy as np
import pytest

import lab
from lab.site import recording
from lab.site.browser import workbench
from lab.site.tours import Scene, Tour


@pytest.mark.parametrize("can_rewind", [True, False])
def test_the_cache_always_holds_the_text_that_was_asked_about(visit, engine, toy, can_rewind):
    model, random, tokens = visit(arrived=False).model, np.random.default_rng(0), [5]
    model.engine = engine(can_rewind)
    for _ in range(200):
        tokens = (
            tokens[: random.integers(1, len(tokens) + 1)] + random.integers(1, 4, random.integers(8)).tolist()
        )
        assert np.array_equal(model.logits(tokens), toy.logits(tokens))
        assert model.engine.held == tokens


def test_a_text_costs_one_decode_a_token_and_a_search_works(visit, toy):
    model = visit().model
    assert lab.generate(model, "012", max_tokens=30).tokens == lab.generate(toy, "012", max_tokens=30).tokens
    assert model.engine.decoded == 3 + 29
    ours, theirs = (lab.generate(one, "012", lab.Beam(3), max_tokens=5) for one in (model, toy))
    assert ours.tokens == theirs.tokens


def test_recorded_steps_work_at_once_and_the_rest_after_arrival(visit, toy):
    tab = visit(arrived=False)
    tab.send(action="run")
    assert len(tab.bench.run.steps) == 5
    assert "has not arrived" in tab.bench._errors["view"]
    tab.arrive()
    assert tab.bench._errors == {}
    tab.send(action="step")
    assert tab.bench.run.tokens == lab.generate(toy, "ab", tab.bench.chain, max_tokens=6).tokens


def test_a_prompt_typed_too_early_is_used_on_arrival_unless_another_was_chosen(visit):
    for then, expected in [({"action": "models"}, "012"), ({"site": "open_scene", "prompt": "xy"}, "xy")]:
        tab = visit(arrived=False)
        tab.send(action="prompt", text="012", chat=False, system="")
        tab.send(**then)
        tab.arrive()
        assert (tab.bench.prompt, tab.bench._errors) == (expected, {})


def test_a_scenes_text_goes_on_after_arrival(visit, toy, monkeypatch):
    scene = Scene("xy", "Temperature(2.0)", tokens=9, tab="surprise")
    monkeypatch.setattr(workbench, "tours", lambda: {"one": Tour("One", (scene,))})
    tab = visit(arrived=False)
    tab.send(site="open_scene", tour="one", scene=0)
    assert tab.bench._notices["notes"] == ["The text goes on when the model has arrived."]
    tab.arrive()
    assert tab.bench.run.tokens == scene.start(toy).extend(9).tokens


def test_saved_work_waits_for_the_model(visit):
    earlier = visit()
    earlier.send(action="run")
    tab = visit(earlier.saved, arrived=False)
    tab.arrive()
    assert (tab.bench.run.tokens, tab.bench._notices["waiting"]) == (earlier.bench.run.tokens, [])


def test_a_large_vocabulary_records_only_the_first_steps(toy, monkeypatch):
    monkeypatch.setattr(recording, "MOST_BYTES", 1)
    recorded = recording.record(toy, Scene("a", "Beam(2)"), [Scene("b", "Greedy")])
    assert list(recorded.logits) == [(toy.id("a"),), (toy.id("b"),)]
