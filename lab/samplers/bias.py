"""Stages that favour or ban particular tokens."""

import numpy as np

from lab.errors import ParameterError
from lab.sampling.arrays import Floats
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context, Situation
from lab.sampling.declaration.definition import Definition
from lab.sampling.declaration.frozen import FrozenMap
from lab.sampling.declaration.parameters import Biases, parameter
from lab.sampling.explanation.working import Working
from lab.sampling.stage import Stage


def logit_bias(logits: Floats, biases: dict[int, float]) -> Floats:
    """The new logits, by token id."""
    biased = logits.copy()
    biased[list(biases)] += list(biases.values())
    return biased


class LogitBias(Stage):
    """Add a number to the logits of chosen tokens. Minus infinity bans one.

    A token is an id, or its exact text with any leading space.
    """

    family = "Biases and constraints"
    formula = "logit + bias"
    citation = "llama.cpp's --logit-bias"
    definition = Definition(logit_bias)

    biases: Biases = parameter(default=FrozenMap(), help="Each token, by id or text, and its bias.")
    each_piece: bool = parameter(
        default=False, help="Split each text into tokens and bias them all, as llama-server does."
    )

    @property
    def is_neutral(self) -> bool:
        return not any(self.biases.values())

    def by_id(self, situation: Situation) -> dict[int, float]:
        """The whole bias of each token."""
        totals: dict[int, float] = {}
        for name, bias in self.biases.items():
            for token in self._tokens(name, situation):
                totals[token] = totals.get(token, 0.0) + bias
        return totals

    def _tokens(self, name: int | str, situation: Situation) -> list[int]:
        if isinstance(name, int):
            return situation.resolve(name)
        vocabulary = situation.require_vocabulary()
        try:
            return vocabulary.tokenize(name) if self.each_piece else situation.resolve(name)
        except ParameterError as error:
            raise ParameterError(
                f"{error} A bias acts on single tokens, wherever they occur: each_piece=True biases every "
                "piece, and so every other word that has one."
            ) from None

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        totals = self.by_id(context)
        return candidates.plus(list(totals), list(totals.values()))

    def why_removed(self, token: int, context: Context) -> str:
        return f"{self.label} removes {context.quote(token)}: it is banned{self._as_piece(token, context)}."

    def why_changed(self, token: int, logit: float, context: Context) -> str:
        bias = self.by_id(context)[token]
        return (
            f"{self._moved(token, logit, context)}: it has a bias of "
            f"{bias:+g}{self._as_piece(token, context)}."
        )

    def _as_piece(self, token: int, context: Context) -> str:
        pieces = (self._tokens(name, context) for name in self.biases if self.each_piece)
        whole = next((tokens for tokens in pieces if token in tokens and len(tokens) > 1), None)
        return f", as a piece of {context.quote(*whole)}" if whole else ""

    def why_idle(self, context: Context) -> str:
        if any(token in context.candidates for token in self.by_id(context)):
            return "the tokens that came in all get the same bias"
        return "earlier stages removed every token that it names, so move it before them"

    def show_working(self, after: Candidates, context: Context) -> Working:
        before = context.candidates
        sums = [
            f"{context.quote(token)}: {before.logit(token):.2f} {bias:+g} = {after.logit(token):.2f}"
            for token, bias in self.by_id(context).items()
            if token in before
        ]
        return Working("; ".join(sums if len(sums) <= 3 else [*sums[:3], "…"]))


def ignore_eos(logits: Floats, end_tokens: list[int]) -> Floats:
    """The new logits, by token id."""
    banned = logits.copy()
    banned[end_tokens] = -np.inf
    return banned


class IgnoreEos(Stage):
    """Ban every end-of-generation token, so that the text goes on. It is refused beside a grammar."""

    family = "Biases and constraints"
    formula = "remove each end-of-generation token"
    citation = "llama.cpp's --ignore-eos"
    definition = Definition(ignore_eos)

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        return candidates.without(context.require_vocabulary().end_tokens)

    def why_removed(self, token: int, context: Context) -> str:
        return f"{self.label} removes {context.quote(token)}: it would end the text."

    def why_idle(self, context: Context) -> str:
        return "no token that came in would end the text"
