import html
import json
import math
from html.parser import HTMLParser

import numpy as np
import pytest

import lab
from lab import Grammar, Greedy, MinP, Mirostat2, TopK
from lab.plots.charts import before_after, surprise_trace
from lab.plots.comparison import comparison_text
from lab.plots.markup import percent
from lab.plots.result_charts import result_chart

HOSTILE = "<b>$x$</script>&amp;"


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(markup.partition("</style>")[2])

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_table_follows_tokens_through_the_stages(monkeypatch):
    monkeypatch.setattr("lab.sampling.explanation.table.ROWS", 3)
    step = (TopK(4) | MinP(0.6)).apply(np.log([0.1, 0.4, 0.15, 0.3, 0.05]))
    table = step.table()
    assert [row.token for row in table.rows] == [1, 3, 2]
    assert table.rows[0].probs == pytest.approx([0.4, 0.4 / 0.95, 4 / 7, 4 / 7])
    assert (table.rows[2].probs[2:], table.columns[table.rows[2].removed_at].title) == (
        [None, None],
        "MinP(0.6)",
    )
    assert [(column.kept, column.rest_count) for column in table.columns] == [(5, 2), (4, 1), (2, 0), (2, 0)]
    assert [column.mass_removed for column in table.columns[1:3]] == pytest.approx([0.05, 0.25 / 0.95])
    for index, column in enumerate(table.columns):
        assert sum(row.probs[index] or 0 for row in table.rows) + column.rest == pytest.approx(1)


def test_the_table_shows_both_the_masked_favourites_and_what_the_grammar_allows(toy):
    step = lab.Run(toy, "a", Grammar('root ::= "{"')).peek()
    rows = {row.token: row for row in step.table().rows}
    assert rows[toy.id("{")].probs[-1] == 1
    assert 'expects "{" (root, line 1)' in rows[step.raw.argmax()].why


@pytest.mark.parametrize(
    ("probability", "text"),
    [
        (0, "0%"),
        (1e-9, "<0.001%"),
        (0.00004, "0.004%"),
        (0.0012, "0.12%"),
        (0.5, "50.0%"),
        (0.9999, ">99.9%"),
        (1, "100%"),
    ],
)
def test_percent(probability, text):
    assert percent(probability) == text


def test_tokens_stay_text_in_html(toy):
    run = lab.replay(toy, HOSTILE, HOSTILE + " \n").force([toy.id(b"\xc3"), toy.id(b"\xa9"), toy.id(b"\xff")])
    page = Page(run._repr_html_())
    assert f"{HOSTILE}{HOSTILE} ↵é‹FF›" in page.text
    assert page.tags == {"div", "span", "br"}
    table = Page(run.steps[2]._repr_html_())
    assert "</script>" in table.text
    assert "script" not in table.tags


def test_a_character_that_spans_tokens_shows_its_bytes_only_while_it_is_unfinished(toy):
    run = lab.replay(toy, "a", [toy.id(b"\xc3")], lab.Penalties(2))
    assert 'data-unfinished="‹C3›"></span></div>' in run._repr_html_()
    run.force([toy.id(b"\xa9")])
    assert Page(run._repr_html_()).text.startswith("aé\n")
    echoes = run.peek().stages[0]._repr_html_().partition('class="sl-echoes"')[2].partition("</div>")[0]
    assert ("é" in echoes, "‹" in echoes) == (True, False)


def test_a_stage_shows_its_code_and_gives_its_figures_in_words(toy):
    @lab.stage
    def noting(candidates, context):
        context.report(long_shots=1234)
        return candidates

    step = lab.Run(toy, "a", Grammar('root ::= "{"') | lab.TopP(0.5) | noting()).peek()
    grammar, top_p, own = (Page(stage._repr_html_()).text for stage in step.stages)
    assert "Whether the text so far is complete: no." in grammar
    assert all(line in top_p for line in str(lab.TopP.definition).splitlines())
    assert "Long shots: 1,234." in own
    assert not any(name in step._repr_html_() for name in ("may_stop", "masked_mass", "top_p_mass"))


def test_the_table_explains_a_forbidden_token_before_any_other(toy):
    step = lab.replay(toy, "a", "<end>", Greedy()).steps[0]
    assert f'"sl-why">{html.escape(step.why(step.token))}<' in step._repr_html_()


def test_the_sampled_mean_counts_only_the_steps_under_one_tau(toy):
    run = lab.generate(toy, "a", TopK(9) | lab.IgnoreEos(), max_tokens=2)
    for tau in (3, 4):
        run.chain = lab.IgnoreEos() | Mirostat2(tau)
        run.extend(2)
    a, b, c, d = (step.sampled_surprise for step in run.steps[2:])
    means = next(line.y for line in run.plot().data if line.name == "sampled mean")
    assert means[:2] == (None, None)
    assert means[2:] == pytest.approx([a, (a + b) / 2, c, (c + d) / 2], abs=1e-4)


def test_charts_are_valid_plotly_with_escaped_labels_and_no_nan(toy):
    run = lab.replay(toy, "a", HOSTILE, lab.LogitBias({"<b>": 50, "$x$": 50}) | Mirostat2(2)).extend(3)
    step = run.steps[0]
    for chart in (before_after(step, step.trace(), 0), surprise_trace(run.steps), surprise_trace([])):
        json.dumps(chart, allow_nan=False)
    assert {"&lt;b&gt;", "&#36;x&#36;"} <= set(step.plot(0).layout.xaxis.ticktext)
    assert step.plot(-1).layout.title.text == "<b>Before and after Mirostat2(2)</b>"
    assert step.plot().data[0].y[0] == pytest.approx(step.raw.max())


def test_the_trace_holds_the_runs_figures(toy):
    run = lab.generate(toy, "a", Greedy(), max_tokens=2)
    assert [line.name for line in run.plot().data] == ["surprise", "mean"]
    run.chain = Mirostat2(3)
    frame, lines = run.extend(4).to_frame(), {line.name: line.y for line in run.plot().data}
    assert lines["mean"] == pytest.approx(frame["surprise"].expanding().mean().tolist(), abs=1e-4)
    assert lines["tau"] == (None, None, 3, 3, 3, 3)
    assert lines["mu"][2:] == pytest.approx(frame["mu"][2:].tolist(), abs=1e-4)


def test_a_comparison_as_table_chart_and_text(toy):
    result = lab.evaluate(toy, {HOSTILE: Greedy(), "1": TopK(5)}, ["a", "b"], max_tokens=3)
    assert math.isnan(result.summary["repetition"].iloc[0])
    json.dumps(result_chart(result, "intervals"), allow_nan=False)
    bars = result.plot().data
    assert [bar.name for bar in bars] == ["Perplexity", "Repetition", "Typicality"]
    assert list(bars[0].x) == result.summary["perplexity"].tolist()
    page = Page(result._repr_html_())
    assert HOSTILE in page.text
    assert page.tags.isdisjoint({"b", "script"})
    assert f"{result.summary['perplexity']['1']:.2f} ■■■" in comparison_text(result)
