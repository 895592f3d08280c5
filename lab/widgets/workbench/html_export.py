"""A run as one HTML file, which the workbench's own panels draw with no kernel."""

import json
import os
from pathlib import Path
from typing import Any

from lab import files
from lab.errors import ParameterError, shorten
from lab.generation.run import Run
from lab.generation.saved.placeholders import SavedStep
from lab.generation.search.record import Search
from lab.generation.tree import Node
from lab.plots.charts import surprise_trace
from lab.plots.decisions import decision
from lab.plots.flow import flow, for_page
from lab.plots.markup import (
    TokenSpans,
    how_chosen,
    run_status,
    running_text,
    stage_working,
    step_heading,
    step_table,
    surprise_legend,
    template,
)
from lab.plots.search.picture import Size
from lab.plots.search.rounds import stored_rounds, view_of
from lab.plots.search.svg import as_svg
from lab.sampling.step import Step
from lab.widgets import assets
from lab.widgets.bundler import bundle
from lab.widgets.workbench import branch_tree
from lab.widgets.workbench.decoders.search_content import about

_SCRIPT = Path(__file__).with_name("static") / "html_export.js"
_PICTURE_SIZE, _MOST_HYPOTHESES = Size(1200, 440), 200
MAX_CHARACTERS = 500_000_000  # the data is read as one string, and Chromium's end at 2**29


def to_html(run: Run, path: str | os.PathLike[str]) -> None:
    """Write a run as a web page of its tokens, stages and branches, which needs no kernel or network."""
    if not isinstance(run, Run):
        raise ParameterError(f"Give a Run, such as bench.run; got {shorten(repr(run))}.")
    files.write_whole(path, page(run))


def page(run: Run) -> bytes:
    """The page's HTML, with the run's data, Plotly and the scripts inside it."""
    html = template("page").render(
        title=shorten(run.prompt if isinstance(run.prompt, str) else run.text),
        data=_json(_data(run)),
        style=assets.stylesheet(),
        plotly=assets.plotly_script().decode(),
        script=bundle(_SCRIPT),
    )
    return html.encode(errors="replace")


def _data(run: Run) -> dict[str, Any]:
    """Each step is listed once, and a text or a branch refers to its steps by their numbers in that list."""
    walk = list(run.tree.walk_towards([*run.tree.tips, run.head, *_hypotheses_to_store(run.search)]))
    numbers = {node: number for number, (node, _) in enumerate(walk)}
    if not (run.head or run.tree.tips):
        raise ParameterError("The run has no tokens to show. Draw some first.")
    segments = branch_tree.segments(run)
    tips = [run.head] if run.head else []  # the page opens on the first
    for segment in segments:
        if segment.tip not in tips:
            tips.append(segment.tip)
    branch_count = len(tips)
    tips += [node for node, is_tip in walk if is_tip and node not in tips]
    return {
        "prompt": running_text(run.prompt_text),
        "legend": surprise_legend(),
        "model": f"{run.model.name} on {run.model.device}",
        "steps": _steps([node.step for node in numbers]),
        "texts": [_text(run if tip is run.head else run.fork().move_to(tip), tip, numbers) for tip in tips],
        "branch_count": branch_count,
        "search": run.search and _search(run.search, tips),
        "branches": [
            row | {"text_index": tips.index(segment.tip), "first": numbers[segment.nodes[0]]}
            for row, segment in zip(branch_tree.rows(run), segments, strict=True)
        ],
    }


def _hypotheses_to_store(search: Search | None) -> list[Node]:
    """Of a large search, the page has only the steps that are on a branch."""
    return list(search.nodes.values()) if search and len(search.entries) <= _MOST_HYPOTHESES else []


def _search(search: Search, tips: list[Node]) -> dict[str, Any]:
    """`places` has, for each hypothesis that can be opened, a text that goes through it and its position."""
    texts = {node: index for index, tip in reversed(list(enumerate(tips))) for node in tip.path}
    view = view_of(search, _PICTURE_SIZE)
    return about(search) | {
        "rounds": len(search.rounds),
        "pictures": [[at, as_svg(view.picture(at), clickable=True)] for at in stored_rounds(search)],
        "places": {
            number: [texts[node], node.step.situation.position]
            for number, node in search.nodes.items()
            if node in texts
        },
    }


def _text(run: Run, tip: Node, numbers: dict[Node, int]) -> dict[str, Any]:
    return {
        "steps": [numbers[node] for node in tip.path],
        "tokens": list(map(TokenSpans().next, run.steps)),
        "status": run_status(run),
        "chart": surprise_trace(run.steps),
    }


def _steps(steps: list[Step]) -> list[dict[str, Any]]:
    shown, size = [], 0
    for step in steps:
        shown.append(_step(step))
        if (size := size + len(_json(shown[-1]))) > MAX_CHARACTERS:
            raise ParameterError(
                f"A browser can't open a page of this run's {len(steps):,} steps; about {len(shown):,} fit. "
                "Save the run instead, or replay one branch and export that."
            )
    return shown


def _json(data: Any) -> str:
    """With < escaped, a token such as </script> can't end the element that holds the data."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _step(step: Step) -> dict[str, Any]:
    table = step.table()
    if isinstance(step, SavedStep):  # its charts would need the whole vocabulary
        blank = dict.fromkeys(["rule", "citation", "formula", "echoes", "figures", "code"], "")
        workings = [template("working").render(**blank, summary=one.summary) for one in table.columns[1:-1]]
        charts = []
    else:
        trace = step.trace()
        workings = list(map(stage_working, trace.passes))
        charts = [decision(step, trace, stage) for stage in (None, *range(len(workings)))]
    return {
        "heading": step_heading(step),
        "table": step_table(step, table),
        "flow": for_page(flow(table), step.token, how_chosen(step)),
        "workings": workings,
        "charts": charts,
    }
