"""What the results' own display methods show. They reach these functions through `lab.display`.

The modules that need pandas or the railroad library are imported only by the functions that use them.
"""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lab.plots import charts, decisions, grammar_charts, markup
from lab.plots.flow import flow
from lab.plots.flow_chart import flow_chart

if TYPE_CHECKING:
    from lab.evaluation.result import Result
    from lab.generation.distortion import Distortion
    from lab.generation.run import Run
    from lab.generation.text_distribution import TextDistribution
    from lab.grammar.gbnf.syntax import Rule
    from lab.sampling.step import Step
    from lab.sampling.trace import Pass

Measures = str | Sequence[str] | None


def html(template: str, **values: Any) -> str:
    """One of the templates in `plots/templates`, filled in."""
    return markup.standalone(markup.template(template).render(**values))


def step_html(step: "Step") -> str:
    return markup.standalone(markup.step_table(step, step.table()))


def stage_html(done: "Pass") -> str:
    return markup.standalone(markup.stage_working(done))


def run_html(run: "Run") -> str:
    return markup.standalone(markup.run_text(run))


def before_after_chart(step: "Step", stage: int | None) -> Any:
    return charts.as_figure(charts.before_after(step, step.trace(), stage))


def tail_chart(step: "Step") -> Any:
    return charts.as_figure(decisions.whole_tail(step, step.trace()))


def flow_figure(step: "Step") -> Any:
    return charts.as_figure(flow_chart(flow(step.table()), step.token, markup.how_chosen(step)))


def decision_chart(step: "Step", stage: int) -> Any:
    return charts.as_figure(decisions.decision(step, step.trace(), stage))


def surprise_chart(steps: Sequence["Step"]) -> Any:
    return charts.as_figure(charts.surprise_trace(steps))


def distortion_chart(distortion: "Distortion") -> Any:
    return charts.as_figure(grammar_charts.distortion_bars(distortion.table))


def text_distribution_chart(texts: "TextDistribution") -> Any:
    series = [("model", "the raw model", charts.GREY), ("chain", texts.label, charts.BLUE)]
    return charts.as_figure(grammar_charts.text_bars(texts.table, series, "The probability of each text"))


def railroad_diagrams(rules: Mapping[str, "Rule"], rule: str | None) -> Any:
    from lab.plots import railroad

    return railroad.Diagrams(rules, rule)


def result_chart(result: "Result", kind: str, measures: Measures) -> Any:
    from lab.plots import result_charts

    return charts.as_figure(result_charts.result_chart(result, kind, measures))


def result_html(result: "Result") -> str:
    from lab.plots import comparison

    return markup.standalone(comparison.comparison_table(result))


def result_markdown(result: "Result", measures: Measures) -> str:
    from lab.plots import comparison

    return comparison.comparison_markdown(result, measures)


def result_latex(result: "Result", measures: Measures) -> str:
    from lab.plots import comparison

    return comparison.comparison_latex(result, measures)


def export_result(result: "Result", path: str | os.PathLike[str], samples: bool) -> None:
    from lab.plots import exporting

    exporting.export(result, path, samples)
