"""What the tours say is so, on the default model."""

import numpy as np

import lab
from lab.site.tours import tours
from lab.widgets.workbench.tabs import TABS


def first_steps(model, name):
    return [scene.start(model).peek() for scene in tours()[name].scenes]


def test_every_scene_has_a_question_and_shows_something_that_exists(toy):
    assert list(tours()) == ["temperature", "tail", "order", "mirostat", "grammars"]
    for scene in (scene for tour in tours().values() for scene in tour.scenes):
        assert (bool(scene.task), scene.question[-1], bool(scene.answer)) == (True, "?", True)
        assert scene.tab in [tab.name for tab in TABS]
        assert (scene.stage or 0) < len(lab.Run(toy, "a", scene.chain).chain)


def test_order(model):
    cut_first, heat_first, by_rank = first_steps(model, "order")
    run = tours()["order"].scenes[0].start(model)
    assert cut_first.kept < heat_first.kept == run.peek(lab.MinP(0.01)).kept
    swapped = run.peek("TopK(10) | Temperature(2.0)")
    assert np.allclose(swapped.probs, by_rank.probs)


def test_the_tail(model):
    run = tours()["tail"].scenes[1].start(model)
    low, middle, high = (run.peek(lab.TopP(p)).kept for p in (0.5, 0.9, 0.99))
    assert high - middle > 5 * (middle - low)


def test_mirostat_cannot_reach_tau_behind_top_k(model):
    scene = tours()["mirostat"].scenes[2]
    mu = scene.start(model).extend(scene.tokens).to_frame()["mu"]
    assert mu.iloc[-1] > mu.iloc[0] + 20


def test_grammars(model):
    wrong, unspaced, _ = first_steps(model, "grammars")
    assert min(wrong.stages[0].mass_removed, unspaced.stages[0].mass_removed) > 0.99
    scene = tours()["grammars"].scenes[2]
    assert not scene.start(model).extend(scene.tokens).finished
