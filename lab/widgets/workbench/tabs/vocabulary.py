"""The tab that finds tokens in the vocabulary, and the logit biases that a click on a token sets."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from lab.errors import LabError, counted, shorten
from lab.generation.run import Run
from lab.grammar.constraint import Constraint
from lab.model.token_search import find_tokens
from lab.plots.markup import percent
from lab.samplers.bias import LogitBias
from lab.sampling.candidates import Candidates
from lab.sampling.chain import Chain
from lab.sampling.vocabulary import Vocabulary, continuation, token_label, tokens_by_bytes
from lab.widgets import Event
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.tab import STATIC, Tab

_BIAS_CHANGES = {"ban": -math.inf, "up": 2.0, "down": -2.0}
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
        self._found: list[_Group] = []
        self._query = ""
        self._listing_prompt = False

    def handle(self, event: Event) -> None:
        session, run = self.session, self.session.run
        match event:
            case {"action": "find", "text": str(text), "prompt": bool(listing_prompt)}:
                with session.errors.shown_at("vocabulary"):
                    self._found = _search(run.model, text)
                    self._query, self._listing_prompt = text, listing_prompt
            case {"action": "bias", "token": int(token), "change": str(change)}:
                with session.errors.shown_at("chain"):
                    session.set_chain(_with_bias(run.chain, run.model, token, change))

    def on_model_change(self, change: ModelChange) -> None:
        self._found = []
        with suppress(LabError):  # an id that the new model lacks
            self._found = _search(change.new, self._query)

    def content(self, shown: StepView | None) -> list[dict[str, Any]]:
        run = self.session.run
        raw = shown.trace.raw if shown else None
        groups = [_group_view(run, group, raw) for group in self._found]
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
    _, stage = _leading_bias(run.chain)
    chips = [
        {
            "id": token,
            "label": token_label(run.model, token),
            "prob": "" if raw is None else percent(raw.prob(token)),
            "bias": _bias_label(_bias_of(stage, run.model, token)),
        }
        for token in group.tokens
    ]
    return {"caption": group.caption, "chips": chips}


def _bias_label(bias: float) -> str:
    if bias == -math.inf:
        return "banned"
    return f"{bias:+g}" if bias else ""


def _with_bias(chain: Chain, model: Vocabulary, token: int, change: str) -> Chain:
    """The chain after a click on "ban", "up" or "down". On a banned token, any of them lifts the ban."""
    place, stage = _leading_bias(chain)
    old = _bias_of(stage, model, token)
    new = 0 if old == -math.inf else old + _BIAS_CHANGES[change]
    keys = _bias_keys(model, token)
    biases = {key: bias for key, bias in stage.biases.items() if key not in keys}
    if new:
        biases[keys[-1]] = new
    stages = list(chain)
    stages[place] = [replace(stage, biases=biases, enabled=True)] if biases else []
    return chain.with_stages(stages)


def _leading_bias(chain: Chain) -> tuple[slice, LogitBias]:
    """The LogitBias that clicks edit, and its slice of the chain. If there is none, both are empty.

    Only constraints may come before it: after a truncation, a boost could not bring a token back.
    """
    for index, stage in enumerate(chain):
        if type(stage) is LogitBias and not stage.each_piece:
            return slice(index, index + 1), stage
        if not isinstance(stage, Constraint):
            return slice(index, index), LogitBias()
    return slice(len(chain), len(chain)), LogitBias()


def _bias_keys(model: Vocabulary, token: int) -> list[int | str]:
    """What a LogitBias may call a token: its id, and then its text if no other token has that text."""
    text = model.token_bytes(token).decode(errors="ignore")
    if text and tokens_by_bytes(model).get(text.encode()) == [token]:
        return [token, text]
    return [token]


def _bias_of(stage: LogitBias, model: Vocabulary, token: int) -> float:
    if not (stage.enabled and stage.biases):
        return 0.0
    return sum(stage.biases.get(key, 0.0) for key in _bias_keys(model, token))
