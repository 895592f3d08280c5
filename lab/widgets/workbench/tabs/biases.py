"""The logit biases in a run's chain, and what a click on a token's ban, lower or boost does to them."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lab.errors import ChainError, LabError
from lab.generation.run import Run
from lab.grammar.constraint import Constraint
from lab.samplers.bias import LogitBias
from lab.sampling.chain import Chain
from lab.sampling.context import Situation
from lab.sampling.stage import Stage
from lab.sampling.vocabulary import Vocabulary, token_label, tokens_by_bytes

_CHANGES = {"ban": -math.inf, "up": 2.0, "down": -2.0}


def totals(run: Run) -> dict[int, float]:
    """Each token's bias, over every LogitBias that is on, wherever it stands."""
    found: dict[int, float] = {}
    for stage in run.chain:
        for token, bias in _biases_of(stage, run.model).items():
            found[token] = found.get(token, 0.0) + bias
    return found


def after_click(run: Run, token: int, change: str) -> Chain:
    """The chain after a click on "ban", "up" or "down". On a banned token, any of them lifts the ban."""
    if totals(run).get(token) == -math.inf:
        return run.chain.with_stages(kept for one in run.chain for kept in _unbanned(one, run.model, token))
    stages = list(run.chain)
    place, stage = _stage_to_edit(run, token, change)
    new = _biases_of(stage, run.model).get(token, 0.0) + _CHANGES[change]
    stages[place] = _with_bias(stage, run.model, token, new)
    return run.chain.with_stages(stages)


def _biases_of(stage: Stage, model: Vocabulary) -> dict[int, float]:
    if isinstance(stage, LogitBias) and stage.enabled:
        with suppress(LabError):  # it names a token that the model lacks, and the table shows that error
            return stage.by_id(Situation(np.empty(0, np.int64), 0, model.vocabulary_size, model, seed=0))
    return {}


def _stage_to_edit(run: Run, token: int, change: str) -> tuple[slice, LogitBias]:
    """A LogitBias and its slice of the chain. If there is none to edit, both are empty.

    For a boost, only constraints may come before it: after a truncation, it could not bring a token back.
    """
    editable = [
        (at, one) for at, one in enumerate(run.chain) if type(one) is LogitBias and not one.each_piece
    ]
    first = next((at for at, one in enumerate(run.chain) if not isinstance(one, Constraint)), len(run.chain))
    for index, stage in editable:
        holds_it = change != "up" and token in _biases_of(stage, run.model)
        # Switching one on would bring its other biases back too.
        is_free = stage.enabled or set(stage.biases) <= set(_keys(run.model, token))
        if holds_it or (index == first and is_free):
            return slice(index, index + 1), stage
    return slice(first, first), LogitBias()


def _unbanned(stage: Stage, model: Vocabulary, token: int) -> list[Stage]:
    if not isinstance(stage, LogitBias) or _biases_of(stage, model).get(token) != -math.inf:
        return [stage]
    lifted = _with_bias(stage, model, token, 0)
    if any(_biases_of(one, model).get(token) == -math.inf for one in lifted):
        raise ChainError(
            f"“{token_label(model, token)}” is banned together with other tokens, by one entry of "
            f"{stage.label}. Lift that ban on its card."
        )
    return lifted


def _with_bias(stage: LogitBias, model: Vocabulary, token: int, bias: float) -> list[Stage]:
    """The stage, or nothing if it would be left empty."""
    keys = _keys(model, token)
    biases = {key: value for key, value in stage.biases.items() if key not in keys}
    if bias:
        biases[keys[-1]] = bias
    return [replace(stage, biases=biases, enabled=True)] if biases else []


def _keys(model: Vocabulary, token: int) -> list[int | str]:
    """What a LogitBias may call a token: its id, and then its text if no other token has that text."""
    text = model.token_bytes(token).decode(errors="ignore")
    if text and tokens_by_bytes(model).get(text.encode()) == [token]:
        return [token, text]
    return [token]
