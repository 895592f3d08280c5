"""Stages that call a function written for another library.

Such a function may count its calls or be random, so each step calls it once and keeps the answer.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from lab.errors import ParameterError, shorten
from lab.sampling.arrays import Floats, Ids, Mask, token_ids
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context, Scores
from lab.sampling.declaration.definition import Definition
from lab.sampling.declaration.literals import written
from lab.sampling.declaration.parameters import parameter
from lab.sampling.stage import Stage


def processor(logits: Scores, tokens: Ids, functions: Iterable[Callable[..., Scores]]) -> Scores:
    """The new logits, by token id."""
    for function in functions:
        logits = function(tokens, logits)
    return logits


class Processor(Stage):
    """Run a logits processor written for llama-cpp-python, or a list of them."""

    family, calls_out = "Biases and constraints", True
    formula = "scores = fn(input_ids, scores)"
    citation = "llama-cpp-python's LogitsProcessor"
    definition = Definition(processor)

    fn: Any = parameter(help="Takes the ids of prompt and text, and float32 logits by token id.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(map(callable, self.functions)):
            raise ParameterError(
                "Processor takes a function of (input_ids, scores), or a list of them; got "
                f"{shorten(repr(self.fn))}."
            )

    @property
    def functions(self) -> tuple[Callable[..., Any], ...]:
        return self.fn if isinstance(self.fn, tuple) else (self.fn,)

    @property
    def label(self) -> str:
        return f"Processor({', '.join(written(function).strip('<>') for function in self.functions)})"

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        scores = context.recordings.once(context.key, lambda: self._ask(candidates, context))[candidates.ids]
        # A logit that it left alone keeps the digits that float32 has no room for.
        untouched = scores == candidates.logits.astype(np.float32)
        return candidates.with_logits(np.where(untouched, candidates.logits, scores))

    def _ask(self, candidates: Candidates, context: Context) -> Scores:
        scores = candidates.logits_by_id(context.vocabulary_size).astype(np.float32)
        for function in self.functions:
            result = function(context.tokens.astype(np.intc), scores)
            if np.shape(result) != scores.shape:
                shown = "None" if result is None else f"the shape {np.shape(result)}"
                raise ValueError(f"it must return its {len(scores):,} scores; got {shown}")
            if np.asarray(result).dtype == np.bool_:
                raise TypeError("it must return scores, not booleans; set those to remove to -inf")
            scores = np.array(result, dtype=np.float32)
        return scores


def allowed_tokens(logits: Floats, allowed: list[int]) -> Mask:
    """True for the tokens that stay, by token id."""
    return np.isin(np.arange(len(logits)), allowed)


class AllowedTokens(Stage):
    """Keep the tokens that a prefix_allowed_tokens_fn written for transformers returns, or a fixed list."""

    family, calls_out = "Biases and constraints", True
    formula = "keep the ids in fn(batch_id, input_ids)"
    citation = "transformers' prefix_allowed_tokens_fn"
    definition = Definition(allowed_tokens)
    reports = {"allowed": "how many tokens of the vocabulary it allows"}

    fn: Any = parameter(help="Takes 0 and a NumPy array of the ids of prompt and text.")

    def __post_init__(self) -> None:
        if isinstance(self.fn, Iterable) and not callable(self.fn):
            object.__setattr__(
                self,
                "fn",
                tuple(token.item() if isinstance(token, np.integer) else token for token in self.fn),
            )
        if not callable(self.fn) and not (
            isinstance(self.fn, tuple) and all(isinstance(token, int) for token in self.fn)
        ):
            raise ParameterError(
                "AllowedTokens takes a function of (batch_id, input_ids), or a list of token ids; "
                f"got {shorten(repr(self.fn))}."
            )
        super().__post_init__()

    @property
    def label(self) -> str:
        return f"AllowedTokens({written(self.fn).strip('<>')})" if callable(self.fn) else "AllowedTokens"

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if callable(self.fn):
            marks = context.recordings.once(
                context.key, lambda: _marks(self.fn(0, context.tokens.copy()), context)
            )
        else:
            marks = _marks(self.fn, context)
        context.report(allowed=int(np.count_nonzero(marks)))
        return candidates.keep(marks[candidates.ids] > 0)

    def why_removed(self, token: int, context: Context) -> str:
        return (
            f"{self.label} removes {context.quote(token)}: it is not among the "
            f"{context.figures['allowed']:,} allowed."
        )

    def why_idle(self, context: Context) -> str:
        return "it allows every token that came in"


def _marks(allowed: Any, context: Context) -> Scores:
    listed = list(allowed) if isinstance(allowed, Iterable) else allowed
    marks = np.zeros(context.vocabulary_size, dtype=np.float32)
    marks[token_ids(listed, context.vocabulary_size, "what it allows")] = 1
    return marks
