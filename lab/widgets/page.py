"""A run as one HTML file, which the workbench's own panels draw with no kernel."""

import json
import os
from typing import Any

from lab import files
from lab.errors import ParameterError, shorten
from lab.generation.run import Run
from lab.generation.saved.placeholders import SavedStep
from lab.generation.tree import Node
from lab.plots.charts import surprise_trace
from lab.plots.decisions import decision
from lab.plots.markup import (
    TokenSpans,
    run_status,
    running_text,
    stage_working,
    step_heading,
    step_table,
    surprise_legend,
    template,
)
from lab.sampling.step import Step
from lab.widgets import assets, branches


def to_html(run: Run, path: str | os.PathLike[str]) -> None:
    """Write a page that needs no kernel or network, in which to click through tokens, stages and branches."""
    if not isinstance(run, Run):
        raise ParameterError(f"Give a Run, such as bench.run; got {shorten(repr(run))}.")
    files.write_whole(path, page(run))


def page(run: Run) -> bytes:
    numbers = {node: number for number, (node, _) in enumerate(run.tree.walk(run.head))}
    if not numbers:
        raise ParameterError("The run has no tokens to show. Draw some first.")
    stretches = branches.stretches(run)
    tips = list(dict.fromkeys([*filter(None, [run.head]), *(stretch.tip for stretch in stretches)]))
    data = {
        "prompt": running_text(run.prompt_text),
        "legend": surprise_legend(),
        "model": f"{run.model.name} on {run.model.device}",
        "steps": [_step(node.step) for node in numbers],
        "texts": [_text(run if tip is run.head else run.fork().move_to(tip), tip, numbers) for tip in tips],
        "branches": [
            row | {"text_index": tips.index(stretch.tip), "first": numbers[stretch.nodes[0]]}
            for row, stretch in zip(branches.rows(run), stretches, strict=True)
        ],
    }
    return (
        template("page")
        .render(
            title=shorten(run.prompt if isinstance(run.prompt, str) else run.text),
            style=assets.stylesheet(),
            plotly=assets.plotly_script().decode(),
            data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
            script=assets.script("page.js"),
        )
        .encode(errors="replace")
    )


def _text(run: Run, tip: Node, numbers: dict[Node, int]) -> dict[str, Any]:
    return {
        "steps": [numbers[node] for node in tip.path],
        "tokens": list(map(TokenSpans().next, run.steps)),
        "status": run_status(run),
        "chart": surprise_trace(run.steps),
    }


def _step(step: Step) -> dict[str, Any]:
    table = step.table()
    if isinstance(step, SavedStep):  # its charts would need the whole vocabulary
        plain = dict.fromkeys(["rule", "citation", "formula", "echoes"], "")
        workings = [template("working").render(**plain, summary=one.summary) for one in table.columns[1:-1]]
        charts = []
    else:
        trace = step.trace()
        workings = list(map(stage_working, trace.passes))
        charts = [decision(step, trace, stage) for stage in (None, *range(len(workings)))]
    return {
        "heading": step_heading(step),
        "table": step_table(step, table),
        "workings": workings,
        "charts": charts,
    }
