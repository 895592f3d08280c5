import json

import numpy as np
import pytest
from hypothesis import assume, given

import lab
from lab import (
    Dry,
    MinP,
    Mirostat1,
    Mirostat2,
    NoRepeatNgram,
    Penalties,
    TailFree,
    Temperature,
    TopP,
    Typical,
)
from lab.plots.decisions import decision, whole_tail
from lab.sampling.explanation.sentences import working
from tests.support.strategies import chains
from tests.support.toy import ToyModel

LOGITS = np.log([0.125, 0.5, 0.0625, 0.25, 0.0625])


def shaded(figure):
    return [(shape.x0, shape.x1) for shape in figure.layout.shapes]


@pytest.mark.parametrize(
    ("stage", "formula", "bars", "line", "cut"),
    [
        (TopP(0.8), "50% + 25% + 12.5% = 87.5% ≥ 80%", [0.5, 0.25, 0.125, 0.0625, 0.0625], 0.8, [(3.5, 5.5)]),
        (MinP(0.3), "0.3 × 50% = 15%", [1, 0.5, 0.25, 0.125, 0.125], 0.3, [(2.5, 5.5)]),
        (Typical(0.2), "1.88| ≤ 0.13", [0.875, 0.125, 1.125, 2.125, 2.125], 0.125, [(0.5, 1.5), (2.5, 5.5)]),
        (TailFree(0.6), "50% + 25% = 75% > 60%", [0.5, 0.25, 0.25], 0.6, [(1.5, 5.5)]),
        (Mirostat2(1.6), "surprise ≤ 3.20", [1, 2, 3, 4, 4], 3.2, [(3.5, 5.5)]),
    ],
    ids=str,
)
def test_each_sampler_in_its_own_terms(stage, formula, bars, line, cut):
    result = stage.apply(LOGITS).stages[0]
    figure = result.plot()
    assert formula.removesuffix("3") in result.working
    assert (figure.data[0].y, figure.data[-1].y[0]) == (pytest.approx(bars), pytest.approx(line))
    assert shaded(figure) == cut


def test_the_zipf_fit_lies_on_a_zipf_distribution():
    step = Mirostat1(4).apply(-1.3 * np.log(np.arange(1, 5001)))
    figure = step.stages[0].plot()
    curve, fit = figure.data
    assert (fit.name, fit.y) == ("Zipf fit, s = 1.30", pytest.approx([curve.y[0], curve.y[-1]]))
    assert shaded(figure) == [(step.kept + 0.5, 5000.5)]
    assert f"= {step.kept}\n" in step.stages[0].working
    assert step.plot_tail().data[0].y[-1] == pytest.approx(step.raw.min())


@pytest.mark.parametrize(
    ("stage", "formula", "echoes"),
    [
        (Dry(1, base=2), "“#3” loses 1 × 2^(2 − 2) = 1", {0: "c", 1: "c", 2: "p", 4: "c", 5: "c"}),
        (NoRepeatNgram(2), "removes “#3”", {1: "c", 2: "p", 5: "c"}),
        (
            Penalties(2, frequency=1, last_n=3),
            "“#1”: -0.69 × 2 − 1 × 1 − 0 = -2.39",
            {3: "c", 4: "p", 5: "c"},
        ),
        (Temperature(0.5), "0.69 / 0.5 = 1.39", {}),
    ],
    ids=str,
)
def test_the_offending_text(stage, formula, echoes):
    shown = working(stage.apply(LOGITS, prompt=[1, 2, 3, 0, 1, 2]).trace().passes[0])
    assert formula in shown.formula
    assert {at: role[0] for at, role in shown.echoes.items()} == echoes


@given(chains())
def test_every_stage_can_be_drawn_and_shades_only_what_it_removed(chain):
    try:
        step = lab.Run(ToyModel(), "abc abc <b>ab", chain).peek()
    except lab.StageError:
        assume(False)
    trace = step.trace()
    for index, result in enumerate(step.stages):
        chart = decision(step, trace, index)
        json.dumps([chart, whole_tail(step, trace, index, [3])], allow_nan=False)
        assert "<b>" not in result._repr_html_()
        by_rank = np.argsort(-trace.passes[index].before.logits, kind="stable")
        for shape in chart["layout"].get("shapes", []):
            tokens = trace.passes[index].before.ids[by_rank][int(shape["x0"]) : int(shape["x1"])]
            assert not any(token in trace.passes[index].after for token in tokens)
