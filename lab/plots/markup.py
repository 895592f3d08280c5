"""Steps and runs as HTML. Every text passes through Jinja's escaping."""

import codecs
import html
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from lab.errors import counted
from lab.sampling.explanation.sentences import summary, working
from lab.sampling.explanation.table import Table
from lab.sampling.step import Step
from lab.sampling.trace import Pass
from lab.sampling.vocabulary import show_character, token_label

if TYPE_CHECKING:
    from lab.generation.run import Run

STYLESHEET = Path(__file__).with_name("views.css")
_MOST_ECHOES = 80
SURPRISE_BANDS = (1, 2, 4, 6, 9)
"""The bits at which a token's colour deepens."""


def percent(probability: float) -> str:
    """Three figures or so, and never 0% or 100% for what isn't."""
    if probability in (0, 1):
        return f"{probability:.0%}"
    if probability > 0.9995:
        return ">99.9%"
    if probability < 1e-5:
        return "<0.001%"
    return f"{probability:.{1 if probability >= 0.01 else 2 if probability >= 1e-3 else 3}%}"


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["percent"] = percent
    environment.filters["visible"] = lambda text: "".join(map(show_character, text))
    environment.filters["words"] = re.compile(r"(?<=[a-zA-Z_])(?=[A-Z][a-z])|(?<=_)").split
    return environment.get_template(f"{name}.html")


def standalone(body: str) -> str:
    """For a cell's output. The class names keep MathJax off tokens such as `$x$`."""
    style = STYLESHEET.read_text(encoding="utf-8")
    return f'<style>{style}</style><div class="sl-view tex2jax_ignore mathjax_ignore">{body}</div>'


def step_table(
    step: Step,
    table: Table,
    selected: int | None = None,
    verdict: str | None = None,
    scale: str = "probability",
) -> str:
    """`verdict` says what became of the step's token. An empty one leaves it unmarked."""
    if verdict is None:
        verdict = "forced" if step.forced else "drawn"
    return template("step").render(table=table, step=step, selected=selected, verdict=verdict, scale=scale)


def step_heading(step: Step) -> str:
    label = token_label(step.situation.vocabulary, step.token)
    return f"Token {step.situation.position + 1}: “{label}”, {step.surprise:.2f} bits"


def stage_working(done: Pass) -> str:
    shown, stage = working(done), done.stage
    return template("working").render(
        rule=stage.formula,
        citation=stage.citation,
        formula=shown.formula,
        summary=summary(done),
        echoes=list(_echoes(done, shown.echoes)),
    )


def _echoes(done: Pass, roles: Mapping[int, str]) -> Iterator[tuple[str, str | None]]:
    """The marked tokens with a few neighbours, the latest if there are many."""
    tokens, marked = done.context.tokens, sorted(roles)[-_MOST_ECHOES:]
    places = sorted({near for at in marked for near in range(max(at - 4, 0), min(at + 5, len(tokens)))})
    for earlier, place in zip([-1, *places], places, strict=False):
        if place > earlier + 1:
            yield " … ", None
        yield token_label(done.context.vocabulary, int(tokens[place])).replace("␣", " "), roles.get(place)


def surprise_legend() -> str:
    return template("legend").render(bands=SURPRISE_BANDS)


class TokenSpans:
    """The tokens of a text as coloured spans, one after another.

    A character that is spread over several tokens shows in the last of them.
    """

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")

    def next(self, step: Step) -> str:
        vocabulary = step.situation.require_vocabulary()
        label = token_label(vocabulary, step.token)
        text = self._decoder.decode(vocabulary.token_bytes(step.token))
        marker = not text or step.token in vocabulary.end_tokens
        shown = html.escape(label) if marker else running_text(text)
        position = step.situation.position
        title = f"Token {position + 1}: {label}, surprise {step.surprise:.2f} bits"
        fixed = step.figures.get("fixed")  # a user's stage may report anything under this name
        given = step.forced or (
            not marker and isinstance(fixed, int) and len(text.encode(errors="replace")) <= fixed
        )
        title += ", forced" if step.forced else ", fixed by the grammar" * given
        classes = f"sl-token sl-band-{bisect_right(SURPRISE_BANDS, step.surprise)}{' sl-marker' * marker}"
        classes += " sl-forced" * given + " sl-forbidden" * bool(step.forbidden_by)
        title += f"; {step.forbidden_by} would have forbidden it" * bool(step.forbidden_by)
        return (
            f'<span class="{classes}" data-position="{position}" title="{html.escape(title)}">{shown}</span>'
        )


def running_text(text: str) -> str:
    """HTML in which spaces stay spaces, and whatever else can't be seen gets a mark."""
    visible = (character if character in " \n" else show_character(character) for character in text)
    return html.escape("".join(visible)).replace("\n", "↵<br>")


def run_text(run: "Run") -> str:
    spans = TokenSpans()
    tokens = "".join(spans.next(step) for step in run.steps)
    return template("run").render(
        prompt=running_text(run.prompt_text), tokens=tokens, legend=surprise_legend(), status=run_status(run)
    )


def run_status(run: "Run") -> str:
    count = len(steps := run.steps)
    why = {
        "end": "the model ended the text",
        "context": f"the context of {run.model.context:,} tokens is full",
        "stop": "met a stop string",
        "max_tokens": "reached the token limit",
        "error": "stopped by an error",
        None: "",
    }[run.stop_reason]
    mean = f"mean surprise {sum(step.surprise for step in steps) / count:.2f} bits" if count else ""
    again = "recomputed" * bool(count and steps[0].recomputed)
    return " · ".join(filter(None, [counted(count, "token"), mean, why, again]))
