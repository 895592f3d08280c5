"""The token finder: what it lists, and the biases that a click sets."""

import math
from dataclasses import replace
from typing import Any

from lab.errors import counted, shorten
from lab.generation.run import Run
from lab.grammar.constraint import Constraint
from lab.model.token_search import find_tokens
from lab.plots.markup import percent
from lab.samplers.bias import LogitBias
from lab.sampling.candidates import Candidates
from lab.sampling.chain import Chain
from lab.sampling.vocabulary import Vocabulary, continuation, token_label, tokens_by_bytes

NUDGE = 2.0
_MOST_FOUND, _MOST_OF_PROMPT = 40, 200


def search(model: Vocabulary, text: str) -> list[tuple[str, list[int]]]:
    """Groups of tokens, each under a caption. A text that is no single token also shows its pieces."""
    if not text:
        return []
    found, quoted = find_tokens(model, text), f"“{shorten(text, 40)}”"
    count = f"{counted(len(found), 'token')} with {quoted}" if found else f"No token has {quoted} in it"
    groups = [(count + f", the closest {_MOST_FOUND}" * (len(found) > _MOST_FOUND), found[:_MOST_FOUND])]
    if not found and (pieces := continuation(model, text)):
        caption = (
            f"It is written as {counted(len(pieces), 'token')}. A bias on one acts on every word that has it."
        )
        groups.append((caption, pieces[:_MOST_OF_PROMPT]))
    return groups


def prompt_group(run: Run) -> tuple[str, list[int]]:
    count = len(run.prompt_tokens)
    caption = f"The prompt is {counted(count, 'token')}" + f", the last {_MOST_OF_PROMPT}" * (
        count > _MOST_OF_PROMPT
    )
    return caption, list(run.prompt_tokens[-_MOST_OF_PROMPT:])


def chips(run: Run, tokens: list[int], raw: Candidates | None) -> list[dict[str, Any]]:
    _, stage = _leading_bias(run.chain)
    biases = (_bias_of(stage, run.model, token) for token in tokens)
    return [
        {
            "id": token,
            "label": token_label(run.model, token),
            "prob": "" if raw is None else percent(raw.prob(token)),
            "bias": "banned" if bias == -math.inf else f"{bias:+g}" if bias else "",
        }
        for token, bias in zip(tokens, biases, strict=True)
    ]


def biased(chain: Chain, model: Vocabulary, token: int, change: str) -> Chain:
    """`change` is "ban", "up" or "down". Any of them lifts a ban."""
    place, stage = _leading_bias(chain)
    old = _bias_of(stage, model, token)
    new = 0 if old == -math.inf else old + {"ban": -math.inf, "up": NUDGE, "down": -NUDGE}[change]
    names = _names(model, token)
    biases = {name: bias for name, bias in stage.biases.items() if name not in names}
    biases |= {names[-1]: new} if new else {}
    stages = list(chain)
    stages[place] = [replace(stage, biases=biases, enabled=True)] if biases else []
    return chain.with_stages(stages)


def _leading_bias(chain: Chain) -> tuple[slice, LogitBias]:
    """Only before the cuts can a boost bring a token in."""
    for index, stage in enumerate(chain):
        if type(stage) is LogitBias and not stage.each_piece:
            return slice(index, index + 1), stage
        if not isinstance(stage, Constraint):
            return slice(index, index), LogitBias()
    return slice(len(chain), len(chain)), LogitBias()


def _names(model: Vocabulary, token: int) -> list[int | str]:
    """Its id, and its text if that means it alone."""
    text = model.token_bytes(token).decode(errors="ignore")
    return [token, text] if text and tokens_by_bytes(model).get(text.encode()) == [token] else [token]


def _bias_of(stage: LogitBias, model: Vocabulary, token: int) -> float:
    if not (stage.enabled and stage.biases):
        return 0.0
    return sum(stage.biases.get(name, 0.0) for name in _names(model, token))
