"""For many texts at once, the second forward pass that a stage such as `Guidance` needs."""

import warnings
from collections.abc import Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Generic, NamedTuple, TypeVar

from lab.errors import StageError, counted
from lab.generation.decoding import Driver
from lab.generation.text import Text
from lab.model.prefix_cache import PrefixCache
from lab.model.protocol import LanguageModel, RawLogits
from lab.model.second_opinions.questions import Question, answered_already
from lab.model.second_opinions.stage import asking
from lab.sampling.stage import Stage

Round = TypeVar("Round")


class Asker(NamedTuple):
    """A text whose next token is about to go through some stages."""

    text: Text
    stages: Iterable[Stage]
    most_tokens: int
    """How many it may have generated when it ends."""


class SecondPasses:
    """Each model that is asked has one cache for all the texts, which goes from one round to the next."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._caches: dict[LanguageModel, tuple[PrefixCache, int]] = {}
        """With the longest text that each can hold."""

    def close(self) -> None:
        while self._caches:
            _, (cache, _) = self._caches.popitem()
            cache.close()

    def made_for(self, askers: Iterable[Asker]) -> AbstractContextManager[None]:
        """Within this, the stages find their logits ready."""
        questions: dict[LanguageModel, list[Question]] = {}
        lengths: dict[LanguageModel, int] = {}
        for text, stages, most_tokens in askers:
            for stage in asking(stages):
                with suppress(StageError):  # the stage will raise it for this text alone
                    question = stage.checked_question(text.situation(seed=0))
                    model = question.model
                    questions.setdefault(model, []).append(question)
                    lengths[model] = max(lengths.get(model, 0), question.prompt_length + most_tokens)
        rows: dict[Hashable, RawLogits] = {}
        for model, asked in questions.items():
            logits = _in_turns(self._cache_for(model, lengths[model]), asked)
            rows.update(zip((question.key for question in asked), logits, strict=True))
        return answered_already(rows)

    def _cache_for(self, model: LanguageModel, length: int) -> PrefixCache:
        cache, held = self._caches.get(model, (None, 0))
        if cache is None or held < length:
            if cache:
                cache.close()
            length = max(length, held * 3 // 2)  # so that ever longer prompts don't each start it again
            cache = PrefixCache(model, self._slots, length)
            self._caches[model] = cache, length
        return cache


def _in_turns(cache: PrefixCache, questions: Sequence[Question]) -> list[RawLogits]:
    texts, room = [question.tokens for question in questions], cache.room
    if len(texts) > room:
        warnings.warn(
            f"The second pass has room for {counted(room, 'text')}, so the texts push each other out of its "
            "cache, which is slow. Decode fewer at once, as with a lower parallel=.",
            stacklevel=1,
        )
    return [row for first in range(0, len(texts), room) for row in cache.logits(texts[first : first + room])]


class WithSecondPasses(Generic[Round]):
    """A driver whose texts all go through the same stages, with their second passes made together."""

    def __init__(
        self, driver: Driver[Round], passes: SecondPasses, stages: Iterable[Stage], most_tokens: int
    ) -> None:
        self._driver, self._passes, self._stages, self._most_tokens = driver, passes, stages, most_tokens
        self._texts: Sequence[Text] | None = None

    def waiting(self) -> Sequence[Text] | None:
        self._texts = self._driver.waiting()
        return self._texts

    def advance(self, logits: Sequence[RawLogits]) -> Round:
        with self._passes.made_for(Asker(text, self._stages, self._most_tokens) for text in self._texts or ()):
            return self._driver.advance(logits)
