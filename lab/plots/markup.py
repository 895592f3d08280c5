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

from lab.errors import counted, shorten
from lab.generation.decoders.decoder import Decoder
from lab.generation.reasoning import Reasoning
from lab.generation.saved.placeholders import MissingChain
from lab.sampling.chain import Chain
from lab.sampling.declaration.definition import Definition
from lab.sampling.declaration.registry import WRAPPERS
from lab.sampling.explanation.sentences import figures_in_words, summary, working
from lab.sampling.explanation.table import Table
from lab.sampling.step import Step
from lab.sampling.trace import Pass
from lab.sampling.vocabulary import show_character, token_label

if TYPE_CHECKING:
    from lab.generation.run import Run
    from lab.generation.search.record import Search

STYLESHEET = Path(__file__).with_name("views.css")
_MOST_HIGHLIGHTS = 80
SURPRISE_BANDS = (1, 2, 4, 6, 9)
"""The surprises, in bits, at which a token's colour gets darker."""


def percent(probability: float) -> str:
    """A probability as a percentage. Only exactly 0 and 1 are shown as 0% and 100%."""
    if probability in (0, 1):
        return f"{probability:.0%}"
    if probability > 0.9995:
        return ">99.9%"
    if probability < 1e-5:
        return "<0.001%"
    if probability >= 0.01:
        return f"{probability:.1%}"
    if probability >= 0.001:
        return f"{probability:.2%}"
    return f"{probability:.3%}"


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
    """HTML with its stylesheet, for a cell's output. The classes keep MathJax off tokens such as `$x$`."""
    style = STYLESHEET.read_text(encoding="utf-8")
    return f'<style>{style}</style><div class="sl-view tex2jax_ignore mathjax_ignore">{body}</div>'


def step_table(
    step: Step,
    table: Table,
    selected: int | None = None,
    verdict: str | None = None,
    scale: str = "probability",
) -> str:
    """A step's table as HTML. `verdict` labels the chosen token, as "drawn" does; "" leaves it unmarked."""
    if verdict is None:
        verdict = how_chosen(step)
    reasons = {row.token: row.why for row in table.rows if row.why}
    why = reasons.get(step.token) or next(iter(reasons.values()), "")
    return template("step").render(
        table=table, step=step, selected=selected, verdict=verdict, scale=scale, why=why
    )


def how_chosen(step: Step) -> str:
    if step.forced:
        return "forced"
    name = decoder_name(step.chain)
    return f"taken by {shorten(name, 12)}" if name else "drawn"


def decoder_name(chain: Chain) -> str:
    """Of the decoder around a chain, or "". One that could not be loaded has only its text."""
    if isinstance(chain, MissingChain):
        name = chain.text.partition("(")[0]
        is_plain = chain.text == " | ".join(map(repr, chain.stages))
        return "" if is_plain or name.lower() in WRAPPERS else name
    return type(chain).__name__ if isinstance(chain, Decoder) else ""


def step_heading(step: Step) -> str:
    label = token_label(step.situation.vocabulary, step.token)
    return f"Token {step.situation.position + 1}: “{label}”, {step.surprise:.2f} bits"


def stage_working(stage_pass: Pass) -> str:
    """HTML that explains what a stage did at one step: its formula, filled in, beside its code."""
    shown, stage = working(stage_pass), stage_pass.stage
    return template("working").render(
        rule=stage.formula,
        citation=stage.citation,
        formula=shown.formula,
        summary=summary(stage_pass),
        figures=figures_in_words(stage_pass),
        code=_code(stage.definition) if stage.definition else "",
        echoes=list(_highlighted_context(stage_pass, shown.echoes)),
    )


@cache
def _code(definition: Definition) -> str:
    """With no blank lines. Reading the source is too slow to do at every move of a slider."""
    return "\n".join(filter(None, str(definition).splitlines()))


def _highlighted_context(stage_pass: Pass, roles: Mapping[int, str]) -> Iterator[tuple[str, str | None]]:
    """The earlier tokens that a stage highlights, with a few neighbours, as (text, role) pairs.

    If there are many, only the latest are shown.
    """
    tokens, marked = stage_pass.context.tokens, sorted(roles)[-_MOST_HIGHLIGHTS:]
    places = sorted({near for at in marked for near in range(max(at - 4, 0), min(at + 5, len(tokens)))})
    vocabulary, decoder = stage_pass.context.vocabulary, _character_decoder()
    for earlier, place in zip([-1, *places], places, strict=False):
        if place > earlier + 1:
            decoder.reset()
            yield " … ", None
        token = int(tokens[place])
        if vocabulary is not None and (data := vocabulary.token_bytes(token)):
            text = "".join(map(show_character, decoder.decode(data))).replace("␣", " ")
        else:
            text = token_label(vocabulary, token)
        yield text, roles.get(place)


def _character_decoder() -> codecs.IncrementalDecoder:
    """Given one token's bytes after another, it holds back a character until it is whole."""
    return codecs.getincrementaldecoder("utf-8")("surrogateescape")


def surprise_legend() -> str:
    return template("legend").render(bands=SURPRISE_BANDS)


class TokenSpans:
    """The tokens of a text as coloured spans, one after another.

    A character that is spread over several tokens shows in the last of them. The others are slivers, and
    the stylesheet shows the bytes only while the text ends in mid-character.
    """

    def __init__(self) -> None:
        self._decoder = _character_decoder()
        self._reasoning: Reasoning | None = None
        self._part = ""

    def next(self, step: Step) -> str:
        vocabulary = step.situation.require_vocabulary()
        label = token_label(vocabulary, step.token)
        data = vocabulary.token_bytes(step.token)
        text = self._decoder.decode(data)
        is_marker = not data or step.token in vocabulary.end_tokens
        shown = running_text(text) if data else html.escape(label)
        position = step.situation.position
        title = f"Token {position + 1}: {label}, surprise {step.surprise:.2f} bits"
        classes = f"sl-token sl-band-{bisect_right(SURPRISE_BANDS, step.surprise)}"
        earlier_part, self._part = self._part, self._part_of(step, text)
        if self._part == "reasoning":
            classes += " sl-reasoning"
            title += ", reasoning"
        if is_marker:
            classes += " sl-marker"
        if step.forced:
            classes += " sl-forced"
            title += ", forced"
        elif text and not is_marker and _is_fixed_by_grammar(step, text):
            classes += " sl-forced"
            title += ", fixed by the grammar"
        if step.forbidden_by:
            classes += " sl-forbidden"
            title += f"; {step.forbidden_by} would have forbidden it"
        attributes = f'class="{classes}" data-position="{position}" title="{html.escape(title)}"'
        if self._part and self._part != earlier_part:
            attributes += f' data-part="{self._part}"'
        if held_back := self._decoder.getstate()[0]:
            unfinished = running_text(held_back.decode(errors="surrogateescape"))
            attributes += f' data-unfinished="{unfinished}"'
        return f"<span {attributes}>{shown}</span>"

    def _part_of(self, step: Step, text: str) -> str:
        """ "reasoning" or "answer". Neither in a text with no reasoning, nor in the spacing between them."""
        self._reasoning = self._reasoning or Reasoning.before(step)
        if self._reasoning.read(step.token):
            return "reasoning"
        return "answer" if self._reasoning.markers and (text.strip() or self._part == "answer") else ""


def _is_fixed_by_grammar(step: Step, text: str) -> bool:
    """Whether the grammar allowed no other text than this token's."""
    fixed_bytes = step.figures.get("fixed")  # a user's stage may report anything under this name
    return isinstance(fixed_bytes, int) and len(text.encode(errors="replace")) <= fixed_bytes


def running_text(text: str) -> str:
    """A text as HTML. Spaces stay as they are, and other invisible characters get a visible symbol."""
    visible = (character if character in " \n" else show_character(character) for character in text)
    return html.escape("".join(visible)).replace("\n", "↵<br>")


def run_text(run: "Run") -> str:
    spans = TokenSpans()
    tokens = "".join(spans.next(step) for step in run.steps)
    return template("run").render(
        prompt=running_text(run.prompt_text), tokens=tokens, legend=surprise_legend(), status=run_status(run)
    )


def run_status(run: "Run") -> str:
    """A run's caption: its length, its mean surprise and why it stopped."""
    steps = run.steps
    stop_reasons = {
        "end": "the model ended the text",
        "context": f"the context of {run.model.context:,} tokens is full",
        "stop": "met a stop string",
        "max_tokens": "reached the token limit",
        "error": "stopped by an error",
    }
    parts = [counted(len(steps), "token")]
    if steps:
        parts.append(f"mean surprise {sum(step.surprise for step in steps) / len(steps):.2f} bits")
    if (search := run.search) and (number := search.hypothesis_of(steps)):
        parts.insert(1, _standing(search, number))
    if run.stop_reason is not None:
        parts.append(stop_reasons[run.stop_reason])
    if steps and steps[0].recomputed:
        parts.append("recomputed")
    return " · ".join(parts)


def _standing(search: "Search", hypothesis: int) -> str:
    name = decoder_name(search.decoder)
    if not search.finished:
        return f"a hypothesis of {name}, which has not finished"
    return (
        f"chosen by {name}"
        if hypothesis == search.finals[0].hypothesis
        else f"a hypothesis, not {name}'s choice"
    )
