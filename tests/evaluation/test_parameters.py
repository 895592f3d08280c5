"""A sweep's parameters as columns, and its chains as curves."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import lab
from lab import Greedy, MinP, Mirostat2, Temperature, TopK, TopP
from lab.sampling.declaration.registry import STAGES
from tests.support.toy import ToyModel


def evaluate(chains, prompts=("a", "b"), model=None, **settings):
    return lab.evaluate(model or ToyModel(), chains, prompts, max_tokens=2, progress=False, **settings)


def columns(result):
    return {name: result.summary[name].dropna().tolist() for name in result.parameters}


def lines(result, x=None):
    return {curve.name: list(curve.points.values()) for curve in result.curves(x)}


@pytest.mark.parametrize(
    ("chains", "expected"),
    [
        ({"a": Greedy(), "b": TopP(0.9), "c": MinP(0.1)}, {}),
        ({"cool": Temperature(0.5), "hot": Temperature(2)}, {"t": [0.5, 2]}),
        (lab.sweep(TopK(3) | Temperature(), k=[1, 2], t=[1, 3]), {"k": [1, 1, 2, 2], "t": [1, 3, 1, 3]}),
        (lab.sweep(TopP(), p=[0.5, 1]) | lab.sweep(MinP(), p=[0.1, 0.2]), {"p": [0.5, 1, 0.1, 0.2]}),
        (lab.sweep(TopP(), p=[0.5, 1]) | {"other": MinP(0.1)}, {"p": [0.5, 1]}),
        (lab.sweep(TopP() | MinP(), {"MinP.p": [0.1, 0.2]}), {"MinP.p": [0.1, 0.2]}),
        (lab.sweep(TopK() | TopK(), {"1.k": [1, 2]}), {"1.k": [1, 2]}),
        (lab.sweep(Mirostat2(), feedback=["model", "sampled"]), {"feedback": ["model", "sampled"]}),
        (lab.sweep(TopK(2), enabled=[True, False]), {"enabled": [True, False]}),
        (lab.sweep(lab.Resample(lab.Grammar(regex="a+"), TopK()), k=[1, 2]), {"k": [1, 2]}),
        ({"one": lab.Grammar(file="json"), "other": lab.Grammar(file="list")}, {}),
    ],
)
def test_what_varies_is_a_column_also_after_loading(chains, expected, tmp_path):
    result = evaluate(chains, store=tmp_path / "s.db")
    loaded = lab.Result.load(tmp_path / "s.db")
    assert columns(result) == columns(loaded) == expected
    assert loaded.samples.equals(result.samples)
    for name in expected:
        by_chain = result.samples.groupby("chain", sort=False)[name].first()
        assert by_chain.dropna().tolist() == expected[name]


def test_a_stage_of_your_own_need_not_be_declared_to_load_its_columns(tmp_path):
    @lab.stage
    def few(candidates, count: int = 2, length: int = 0):
        return candidates.keep_top(count + length)

    evaluate(lab.sweep(few(), count=[1, 3], length=[0, 1]), store=tmp_path / "s.db")
    del STAGES["few"]
    loaded = lab.Result.load(tmp_path / "s.db")
    assert columns(loaded) == {"count": [1, 1, 3, 3], "few.length": [0, 1, 0, 1]}
    assert loaded.summary["length"].tolist() == [2] * 4
    assert lines(loaded, "count") == {"few(length=0)": [1, 3], "few(length=1)": [1, 3]}


def test_a_prompts_column_keeps_its_name():
    result = evaluate(
        lab.sweep(Temperature(), t=[1, 2]), pd.DataFrame({"prompt": ["a", "b"], "t": ["x", "y"]})
    )
    assert (set(result.samples["t"]), set(result.samples["Temperature.t"])) == ({"x", "y"}, {1, 2})
    assert list(result.plot(x="t").data[-1].x) == [1, 2]


def test_the_first_releases_store_has_them_too(tmp_path):
    result = lab.Result.load(shutil.copy(Path(__file__).with_name("samples") / "store-1.db", tmp_path))
    assert columns(result) == {"p": [0.5, 0.9]}
    assert lines(result, "p") == {"plain": [None], "nucleus": [0.5, 0.9]}
    result.export(tmp_path / "table.csv")
    assert pd.read_csv(tmp_path / "table.csv")["p"].dropna().tolist() == [0.5, 0.9]


def test_a_curve_holds_everything_else_fixed():
    chains = lab.sweep(MinP() | Temperature(), p=[0.1, 0.2], t=[1, 2, 3]) | lab.sweep(Temperature(), t=[1, 2])
    result = evaluate(chains | {"greedy": Greedy()})
    assert lines(result) == lines(result, "t") == lines(result, "temperature.t")
    assert lines(result) == {
        "MinP(0.1) | Temperature": [1, 2, 3],
        "MinP(0.2) | Temperature": [1, 2, 3],
        "Temperature": [1, 2],
        "greedy": [None],
    }
    assert lines(result, "p")["MinP | Temperature(3)"] == [0.1, 0.2]
    with pytest.raises(lab.ParameterError, match=r"no.* parameter tt\. Did you mean t\? .*: p, t|No chain"):
        result.curves("tt")


def test_chains_that_differ_in_a_grammar_or_a_model_are_on_different_curves():
    chains = {
        f"{name} {t}": lab.Grammar(file=name) | Temperature(t) for name in ("json", "list") for t in (1, 2)
    }
    assert [list(curve.points) for curve in evaluate(chains).curves("t")] == [
        ["json 1", "json 2"],
        ["list 1", "list 2"],
    ]
    one = evaluate(lab.sweep(Temperature(), t=[1, 2]))
    both = lab.Result.combine({"small": one, "large": one})
    assert lines(both, "t") == {"small": [1, 2], "large": [1, 2]}
    assert columns(both) == {"t": [1, 2, 1, 2]}


def test_a_name_that_two_swept_stages_share_is_refused():
    result = evaluate(lab.sweep(TopP() | MinP(), {"TopP.p": [0.5, 0.9], "MinP.p": [0.1, 0.2]}))
    with pytest.raises(lab.ParameterError, match=r"'0\.p' \(TopP\) or '1\.p' \(MinP\)"):
        result.plot(x="p")


def test_the_tuning_curve_keeps_its_earlier_name():
    result = evaluate(lab.sweep(TopK(), k=[1, 9]))
    best = result.summary["cross_entropy"]
    assert result.tuning_curve("cross_entropy")["best"].tolist() == pytest.approx([best.mean(), best.min()])
    assert result.best_of_n("cross_entropy").equals(result.tuning_curve("cross_entropy"))
