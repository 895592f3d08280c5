"""The tab that finds tokens in the vocabulary, and the logit biases that a click on a token sets."""

import math
from typing import Any, NamedTuple

from lab.errors import counted, shorten
from lab.generation.run import Run
from lab.model.token_search import find_tokens
from lab.plots.markup import percent
from lab.sampling.candidates import Candidates
from lab.sampling.vocabulary import Vocabulary, continuation, token_label
from lab.widgets import Event
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs import biases
from lab.widgets.workbench.tabs.tab import STATIC, LatestValue, Tab

_MOST_MATCHES = 40
_MOST_OF_A_TEXT = 200


class _Group(NamedTuple):
    caption: str
    tokens: list[int]


class VocabularyTab(Tab):
    name = "vocabulary"
    label = "Vocabulary"
    help = "Find a token to pin, ban or boost"
    script = STATIC / "vocabulary.js"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._found = LatestValue[list[_Group]]()
        self._listing_prompt = False

    def handle(self, event: Event) -> None:
        session, run = self.session, self.session.run
        match event:
            case {"action": "find", "text": str(text), "prompt": bool(listing_prompt)}:
                session.drafts["search"], self._listing_prompt = text, listing_prompt
            case {"action": "bias", "token": int(token), "change": str(change)}:
                with session.errors.shown_at("chain"):
                    session.set_chain(biases.after_click(run, token, change))

    def on_model_change(self, change: ModelChange) -> None:
        self._found.clear()

    def content(self, shown: StepView | None) -> list[dict[str, Any]]:
        run, query = self.session.run, self.session.drafts.get("search", "")
        raw = shown.trace.raw if shown else None
        groups = []
        with self.session.errors.shown_at("vocabulary"):
            found = self._found.get(query, lambda: _search(run.model, query))
            groups += [_group_view(run, group, raw) for group in found]
        if self._listing_prompt:
            groups.append(_group_view(run, _prompt_group(run), None))
        return groups


def _search(model: Vocabulary, text: str) -> list[_Group]:
    """The tokens that contain a text. If there are none, also the tokens that it is split into."""
    if not text:
        return []
    quoted = f"“{shorten(text, 40)}”"
    if found := find_tokens(model, text):
        caption = f"{counted(len(found), 'token')} with {quoted}"
        if len(found) > _MOST_MATCHES:
            caption += f", the closest {_MOST_MATCHES}"
        return [_Group(caption, found[:_MOST_MATCHES])]
    groups = [_Group(f"No token has {quoted} in it", [])]
    if pieces := continuation(model, text):
        count = counted(len(pieces), "token")
        caption = f"It is written as {count}. A bias on one acts on every word that has it."
        groups.append(_Group(caption, pieces[:_MOST_OF_A_TEXT]))
    return groups


def _prompt_group(run: Run) -> _Group:
    caption = f"The prompt is {counted(len(run.prompt_tokens), 'token')}"
    if len(run.prompt_tokens) > _MOST_OF_A_TEXT:
        caption += f", the last {_MOST_OF_A_TEXT}"
    return _Group(caption, list(run.prompt_tokens[-_MOST_OF_A_TEXT:]))


def _group_view(run: Run, group: _Group, raw: Candidates | None) -> dict[str, Any]:
    totals = biases.totals(run)
    chips = [
        {
            "id": token,
            "label": token_label(run.model, token),
            "prob": "" if raw is None else percent(raw.prob(token)),
            "bias": _bias_label(totals.get(token, 0.0)),
        }
        for token in group.tokens
    ]
    return {"caption": group.caption, "chips": chips}


def _bias_label(bias: float) -> str:
    if bias == -math.inf:
        return "banned"
    return f"{bias:+g}" if bias else ""
