"""The base of the stages that weigh the model's distribution against a second one."""

import math
from collections.abc import Hashable, Iterable
from typing import ClassVar, cast

import numpy as np

from lab.errors import ParameterError, StageError
from lab.model.protocol import LanguageModel, RawLogits
from lab.model.second_opinions.questions import Question, answer
from lab.sampling.arrays import Floats
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context, ModelOutput, Situation
from lab.sampling.explanation.formatting import share
from lab.sampling.stage import Stage

NEVER = 1e-30
"""Stands for a second probability of 0, which has no logarithm."""


class SecondOpinion(Stage):
    family = "Second opinions"
    calls_out = True  # so it decodes on the caller's thread

    second_title: ClassVar[str]
    """The heading of the second distribution in a step's table."""
    asks_another_model: ClassVar[bool]

    @property
    def source(self) -> Hashable:
        """Those of its settings on which the second distribution depends."""
        raise NotImplementedError

    def question(self, situation: Situation) -> Question:
        raise NotImplementedError

    def second_opinion(self, context: Context) -> tuple[str, Candidates]:
        return self.second_title, Candidates.from_logits(self._logits(context))

    def second_log_probs(self, tokens: Candidates, context: Context) -> Floats:
        """For each of these tokens. The second distribution is normalised over the whole vocabulary."""
        logits = self._logits(context).astype(np.float64)
        if not math.isfinite(top := logits.max()):
            raise StageError(f"{self.label}: the second distribution's logits hold NaN or infinity.")
        logits -= top
        logits -= math.log(np.exp(logits).sum())
        log_probs = logits if len(tokens) == len(logits) else logits[tokens.ids]
        log_probs[log_probs == -np.inf] = math.log(NEVER)
        return log_probs

    def second_share(self, token: int, context: Context) -> str:
        _, second = self.second_opinion(context)
        return share(second.prob(token)) if token in second else f"0, which counts as {NEVER:g}"

    def _logits(self, context: Context) -> RawLogits:
        key = ModelOutput(self.second_title, self.source)
        return context.recordings.once(key, lambda: self._ask(context))

    def _ask(self, context: Context) -> RawLogits:
        own_cache = None if self.asks_another_model else context.key[:2]
        return answer(self.checked_question(context), own_cache)

    def checked_question(self, situation: Situation) -> Question:
        question = self.question(situation)
        if len(question.tokens) > question.model.context:
            raise StageError(
                f"{self.label} needs {len(question.tokens):,} tokens of context, and {question.model.name} "
                f"has {question.model.context:,}. Load it with a larger context=, or shorten the text."
            )
        return question


def main_model(situation: Situation) -> LanguageModel:
    if not hasattr(situation.vocabulary, "logits"):
        raise ParameterError("It needs the model itself, from lab.load or lab.Toy, and not only its logits.")
    return cast(LanguageModel, situation.vocabulary)


def asking(chain: Iterable[Stage]) -> list[SecondOpinion]:
    """The stages of a chain that need a forward pass."""
    active = (stage for stage in chain if stage.enabled and isinstance(stage, SecondOpinion))
    return [stage for stage in active if not stage.is_neutral]


def extra_passes(chain: Iterable[Stage]) -> tuple[int, int]:
    """For each token of a text: the stages' passes through the same model, and those through another."""
    sources = {(stage.asks_another_model, stage.source) for stage in asking(chain)}
    through_another = sum(another for another, _ in sources)
    return len(sources) - through_another, through_another
