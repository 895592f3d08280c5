import json

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import lab
from lab import Grammar, LogitBias, MinP, Resample, Temperature, TopK
from lab.plots.flow import flow, for_page
from tests.support.strategies import SIZE, chains
from tests.tiers import examples

PROBS = [0.1, 0.4, 0.15, 0.3, 0.05]


def widths_at(figure, x):
    """For each shape that starts or ends at x, its name and how wide it is drawn there."""
    found = {}
    for shape in figure.data:
        heights = [y for at, y in zip(shape.x, shape.y, strict=True) if at == x]
        if heights:
            found[shape.name] = abs(heights[1] - heights[0])
    return found


@examples(100)
@given(chains(), st.integers(0, 2**32), st.lists(st.integers(0, SIZE - 1), max_size=3, unique=True))
def test_all_the_mass_is_accounted_for_at_every_stage(chain, seed, pinned):
    logits = np.random.default_rng(seed).normal(0, 3, SIZE)
    try:
        step = chain.apply(logits, seed=seed)
    except lab.LabError:
        assume(False)
    shown = flow(step.table(pinned))
    *tokens, _ = [ribbon.token for ribbon in shown.ribbons]
    widths = np.array([[width or 0 for width in ribbon.widths] for ribbon in shown.ribbons]).T
    losses = np.array([ribbon.losses for ribbon in shown.ribbons]).T

    def by_ribbon(probs):
        return pytest.approx([*probs[tokens], np.delete(probs, tokens).sum()], abs=1e-12)

    assert {step.token, *pinned} <= set(tokens)
    assert widths.sum(axis=1) == pytest.approx(1)
    assert widths[0] == by_ribbon(np.exp(logits) / np.exp(logits).sum())
    assert widths[-1] == by_ribbon(step.probs)
    for column, done in enumerate(step.trace().passes, start=1):
        gone = np.isneginf(done.after.logits_by_id(SIZE))
        assert widths[column] == by_ribbon(done.after.by_id(SIZE))
        assert losses[column] == by_ribbon(done.before.by_id(SIZE) * gone)
    json.dumps(for_page(shown, step.token, "drawn"), allow_nan=False)


def test_the_chart_draws_each_width_and_each_loss_to_scale(monkeypatch):
    monkeypatch.setattr("lab.sampling.explanation.table.ROWS", 3)
    figure = (TopK(4) | MinP(0.6)).apply(np.log(PROBS)).plot_flow()
    assert widths_at(figure, 0) == pytest.approx(
        {"#1": 0.4, "#3": 0.3, "#2": 0.15, "2 others": 0.1, "2 others: 5.0% removed by TopK(4)": 0.05},
    )
    assert widths_at(figure, 2) == pytest.approx({"#1": 4 / 7, "#3": 3 / 7})
    assert widths_at(figure, 1)["#2: 15.8% removed by MinP(0.6)"] == pytest.approx(0.15 / 0.95)
    notes = [note.text for note in figure.layout.annotations]
    assert "<b>−26.3%</b><br>2 left" in notes
    assert sum("◀ drawn" in note for note in notes) == 1


def test_a_chain_with_no_stages_runs_straight_to_the_draw():
    figure = lab.Chain().apply(np.log(PROBS)).plot_flow()
    assert widths_at(figure, 1) == pytest.approx({f"#{token}": prob for token, prob in enumerate(PROBS)})


def test_a_chain_that_draws_twice_ends_on_both_passes_together(toy):
    step = lab.Run(toy, "a", Resample(Grammar("root ::= [a-c]+"), Temperature(2))).peek()
    shown = flow(step.table())
    assert shown.columns[-1].title == "Final(both passes)"
    for ribbon in shown.ribbons[:-1]:
        assert (ribbon.widths[-1] or 0) == pytest.approx(step.probs[ribbon.token])


def test_a_saved_step_has_the_same_flow_and_its_labels_stay_text(toy, tmp_path):
    run = lab.replay(toy, "a", "<b>", LogitBias({"$x$": 50}) | TopK(3))
    run.save(tmp_path / "run.json")
    live, saved = (one.steps[0].plot_flow() for one in (run, lab.Run.load(tmp_path / "run.json")))
    assert widths_at(saved, 1) == pytest.approx(widths_at(live, 1))
    assert {"&lt;b&gt;", "&#36;x&#36;"} <= {shape.name for shape in live.data}
    assert not any("$" in note.text for note in live.layout.annotations)
