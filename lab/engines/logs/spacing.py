"""How a model's template sets its reasoning apart, for putting back what a server took out."""

from contextlib import suppress
from typing import NamedTuple

from lab.errors import PromptError
from lab.model.protocol import LanguageModel
from lab.samplers.thinking.markers import KNOWN_MARKERS, Markers, markers_in

_REASONING, _ANSWER = "THE-REASONING", "THE-ANSWER"


class Spacing(NamedTuple):
    before_reasoning: str = ""
    after_reasoning: str = ""
    before_answer: str = ""


def template_markers(model: LanguageModel) -> Markers | None:
    return markers_in(getattr(model.chat_template, "source", ""))


def reasoning_markers(model: LanguageModel) -> Markers:
    """The ones in its chat template, or else the usual ones."""
    return template_markers(model) or KNOWN_MARKERS[0]


def spacing_of(model: LanguageModel, markers: Markers, *, guess: bool = True) -> Spacing:
    """The template's, if it writes a message's reasoning. Otherwise the `guess` is Qwen's, which is usual."""
    with suppress(PromptError):
        if model.chat_template:
            reply = {"content": _ANSWER, "reasoning_content": _REASONING}
            before, found, rest = model.chat_template.with_reply(reply).partition(_REASONING)
            after, closed, gap = rest.partition(_ANSWER)[0].partition(markers.end + markers.before_answer)
            if found and closed and not (after + gap).strip():
                return Spacing(before[len(before.rstrip()) :], after, gap)
    if markers.start == "<think>" and guess:
        return Spacing("\n", "\n", "\n\n")
    return Spacing("\n" if markers.start == "<|channel>thought" else "")  # the name of a channel ends a line
