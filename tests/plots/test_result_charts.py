"""The charts of an evaluation, and any chart as a file."""

import io
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import lab
from lab import Greedy, MinP, Mirostat2, Temperature, TopK, TopP
from lab.evaluation.figures.requests import KINDS
from lab.plots.result_charts import result_chart
from tests.support.toy import ToyModel

PROMPTS = [[token] for token in range(1, 13)]
HOSTILE = "_$x$ <b>&amp; \\frac{"
FAMILIES = {"MinP(0.1) | Temperature": MinP(0.1) | Temperature(), "Temperature": Temperature()}
TEMPERATURES = [0.5, 1, 3]


def evaluate(chains, prompts=PROMPTS, max_tokens=8, model=None, **settings):
    return lab.evaluate(
        model or ToyModel(), chains, prompts, max_tokens=max_tokens, progress=False, **settings
    )


@pytest.fixture(scope="module")
def swept():
    chains = {HOSTILE: Greedy()}
    for chain in FAMILIES.values():
        chains |= lab.sweep(chain, t=TEMPERATURES[::-1])
    return evaluate(chains, pd.DataFrame({"prompt": PROMPTS, "continuation": " a b c x y 0 1"}))


def named_traces(chart):
    return {trace.name: trace for trace in chart.data if trace.name}


def test_each_family_is_a_line_with_its_band(swept):
    chart = swept.plot(x="t", y="typicality")
    figures = swept.intervals.xs("typicality", level="measure")
    for name, chain in FAMILIES.items():
        rows = figures.loc[list(lab.sweep(chain, t=TEMPERATURES))]
        band, line = (trace for trace in chart.data if trace.legendgroup == name)
        assert (list(line.x), list(line.y)) == (TEMPERATURES, rows["value"].tolist())
        assert list(band.y) == [*rows["low"], *rows["high"][::-1]]
        assert band.fillcolor == line.line.color
    level = named_traces(chart)["human"]
    assert (level.x, level.y, level.line.dash) == ((0.5, 3), (figures["value"]["human"],) * 2, "dash")
    assert chart == swept.plot("sweep", "typicality")


def test_a_measure_can_be_the_x_axis(swept):
    line = named_traces(swept.plot(x="kept", y="typicality"))["MinP(0.1) | Temperature"]
    assert list(line.x) == sorted(swept.summary["kept"].filter(like="MinP"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": "tt"}, "Those that vary are: t"),
        ({"x": "t", "y": "acuracy"}, "no measure acuracy"),
        ({"x": "t", "measures": ["kept", "length"]}, "one measure"),
        ({"x": "t", "kind": "position"}, "axis of its own"),
        ({"y": "kept", "measures": "kept"}, "not both"),
        ({"kind": "sweeps"}, "Did you mean sweep"),
    ],
)
def test_mistakes(swept, arguments, message):
    with pytest.raises(lab.ParameterError, match=message):
        swept.plot(**arguments)


def test_an_axis_suits_its_values():
    wide = evaluate(lab.sweep(lab.Epsilon(), eps=[1e-4, 1e-3, 1e-1])).plot(x="eps")
    words = evaluate(lab.sweep(Mirostat2(), feedback=["model", "sampled"])).plot(x="feedback")
    assert (wide.layout.xaxis.type, words.layout.xaxis.ticktext) == ("log", ("model", "sampled"))


def colours_by_name(result, kind):
    chart = result.plot(kind, "cross_entropy")
    if kind == "intervals":
        return dict(zip(chart.layout.yaxis.ticktext, chart.data[0].marker.color, strict=True))
    return {name: trace.marker.color for name, trace in named_traces(chart).items()}


def test_a_chain_keeps_its_colour_and_name():
    chains = {"zed": TopK(2), "cool": Temperature(0.5), "hot": Temperature(2), "nucleus": TopP(0.5)}
    result = evaluate(chains)
    colours = colours_by_name(result, "intervals")
    assert len(set(colours.values())) == len(chains)
    assert colours_by_name(result, "tradeoff") == colours_by_name(result, "position") == colours
    for kind in ("tuning", "sweep"):
        families = colours_by_name(result, kind)
        assert families == {
            "zed": colours["zed"],
            "Temperature": colours["cool"],
            "nucleus": colours["nucleus"],
        }
    longer = evaluate(chains | {"added": Greedy()})
    assert colours_by_name(longer, "position").items() >= colours.items()


def test_so_does_a_sweep(swept):
    by_chain, by_sweep = colours_by_name(swept, "intervals"), colours_by_name(swept, "sweep")
    assert colours_by_name(swept, "position") == by_chain
    assert (
        colours_by_name(swept, "tradeoff") == colours_by_name(swept, "tuning") | {"human": "#777"} == by_sweep
    )
    assert {by_chain[name] for name in lab.sweep(Temperature(), t=TEMPERATURES)} == {by_sweep["Temperature"]}


def test_a_bound_does_not_look_like_a_measurement():
    none, some = lab.sweep(lab.AllowedTokens([1, 2, 3]) | lab.NoRepeatNgram(), n=[4, 40]).values()
    result = evaluate({"none": none, "some": some}, PROMPTS[:10], 16)
    assert result.intervals["high"]["none", "repetition"] == pytest.approx(1 - 0.025**0.1)
    bars = result.plot("intervals", "repetition")
    assert [length is None for length in bars.data[0].error_x.array] == [True, False]
    assert bars.layout.annotations[-1].text == "0% (bound: ≤ 30.8%)"
    point = named_traces(result.plot("tradeoff", "repetition"))["none"]
    assert (point.error_y.array, point.marker.symbol) == ((None,), ("circle-open",))
    assert "0.0% (≤ 30.8%)" in result.to_markdown("repetition")
    assert r"0.0\% ($\le$ 30.8\%)" in result.to_latex("repetition")
    band, line = result.plot(x="n", y="repetition").data
    assert (band.y[0], band.y[-1], line.marker.symbol) == (0, 0, ("circle-open", "circle"))


def test_a_tasks_report_shows_its_accuracy_and_each_texts_mark(tmp_path):
    prompts = [{"prompt": "a", "answer": ["1", "<x>"]}, {"prompt": "b"}]
    result = lab.score(ToyModel(), {"right": ["x 1", "a"], "wrong": ["0", "a"]}, prompts, progress=False)
    assert result.plot().data[0].name == "Accuracy"
    result.export(tmp_path / "report.html")
    texts = (tmp_path / "report.html").read_text("utf-8").rpartition("<h2>Texts</h2>")[2]
    assert re.findall(r"Accepted: (.*)</p>", texts) == ["1 | &lt;x&gt;"]
    assert re.findall(r"<small>(.*)perplexity", texts) == ["correct · read as 1 · ", "wrong · ", "", ""]


def test_a_few_long_human_texts_stretch_neither_axis():
    prompts = pd.DataFrame(
        {"prompt": PROMPTS, "continuation": [" a b c" * 30, " x y 0" * 30, *[" a b c"] * 10]}
    )
    result = evaluate({"short": lab.Grammar(regex="[a-c]{6}")}, prompts, 190, ToyModel(end_logit=0))
    chart = result.plot("position")
    assert max(max(trace.x) for trace in chart.data) <= 7
    assert list(named_traces(chart)["short"].x)[:4] == [1, 2, 3, 4]
    assert max(max(trace.y) for trace in chart.data) < 20 < result.by_position(1)["high"].max()


@pytest.mark.parametrize("kind", KINDS)
def test_texts_stay_text_and_json_stays_finite(swept, kind, tmp_path):
    assert "<b>&amp;" not in json.dumps(result_chart(swept, kind), allow_nan=False)
    swept.export(tmp_path / "chart.svg", kind=kind)
    assert HOSTILE in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()


@pytest.mark.parametrize("prompts", [1, 2])
def test_a_result_with_little_in_it_still_draws(prompts, tmp_path):
    result = evaluate(lab.sweep(TopK(), k=[1, 2]), PROMPTS[:prompts], 1)
    result.export(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8").count("data:image/svg+xml;base64,PD94") == 4


def test_an_image_puts_each_point_where_the_numbers_say(swept, tmp_path):
    chart = swept.plot(x="t", y="typicality")
    lab.save_chart(chart, tmp_path / "chart.svg")
    paths = ElementTree.parse(tmp_path / "chart.svg").iterfind(".//{*}g[@id]/{*}path[@clip-path]")
    line = named_traces(chart)["Temperature"]
    (drawn,) = (
        path for path in paths if re.search(f"fill: none; stroke: {line.line.color}", path.get("style"))
    )
    across, down = np.array(re.findall(r"[ML] (\S+) (\S+)", drawn.get("d")), float).T
    assert (np.corrcoef(across, line.x)[0, 1], np.corrcoef(down, line.y)[0, 1]) == pytest.approx((1, -1))


def test_each_format(swept, tmp_path):
    chart = swept.plot(x="t").update_layout(width=400, height=300, title=None, showlegend=False)
    for name in ("a.pdf", "b.PDF", "a.png", "a.html"):
        lab.save_chart(chart, tmp_path / name)
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert (pdf[:5], b"/Type3" in pdf, b"/FontFile2" in pdf) == (b"%PDF-", False, True)
    assert pdf == (tmp_path / "b.PDF").read_bytes()
    assert Image.open(io.BytesIO((tmp_path / "a.png").read_bytes())).size == pytest.approx(
        (1200, 900), rel=0.2
    )
    assert "Plotly.newPlot" in (tmp_path / "a.html").read_text("utf-8")
    for given, name, message in [
        (chart, "a.jpg", r"must end in \.pdf"),
        (swept, "a.pdf", "Give a chart"),
        (swept.plot().update_layout(height=10**6), "a.png", "at most 10,000"),
        (swept.plot().add_pie(values=[1]), "a.png", "not a pie"),
    ]:
        with pytest.raises(lab.ParameterError, match=message):
            lab.save_chart(given, tmp_path / name)


def test_the_charts_of_a_step_and_a_run_can_be_saved_too(toy, tmp_path):
    run = lab.generate(toy, "a", TopP(0.9) | Mirostat2(2), max_tokens=4)
    step = run.steps[0]
    for chart in (step.plot(), step.plot_tail(), step.plot_flow(), step.stages[0].plot(), run.plot()):
        lab.save_chart(chart, tmp_path / "chart.svg")
        texts = set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
        assert re.sub("</?b>", "", chart.layout.title.text) in texts
