"""Draw several texts, and choose one: by its own score, or by how well it agrees with the others."""

import math
from collections import Counter
from collections.abc import Generator, Mapping
from contextlib import suppress
from functools import cache
from operator import attrgetter
from typing import Any

from lab.errors import shorten
from lab.generation.decoders.chrf import character_ngrams, chrf_of_ngrams
from lab.generation.decoders.decoder import MAX_WIDTH, Decoder, Rounds
from lab.generation.search.context import SearchContext
from lab.generation.search.hypothesis import Hypothesis
from lab.sampling.declaration.parameters import parameter
from lab.sampling.declaration.validation import refusal

_AT_ONCE = 64  # more texts than this decode no faster together
_SCORES: Mapping[str, Any] = {
    "logprob": attrgetter("logprob"),
    "mean_logprob": lambda text: text.logprob / text.length,
}


class BestOf(Decoder):
    """Draw `n` texts from the chain, and return the one with the highest score."""

    citation = "Stiennon et al. 2020"
    view = "candidates"

    n: int = parameter(8, low=1, high=MAX_WIDTH, slider=(1, 32, 1), help="How many texts to draw.")
    score: Any = parameter(
        "logprob", help="'logprob' or 'mean_logprob', under the raw model; or a function of the text."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (callable(self.score) or self.score in list(_SCORES)):
            raise refusal("BestOf: score", "'logprob', 'mean_logprob' or a function of the text", self.score)

    @property
    def slots(self) -> int:
        return min(self.n, _AT_ONCE)

    def search(self, start: Hypothesis, context: SearchContext) -> Rounds:
        texts, dead = yield from _draw(self.n, start, context)
        for text in texts:
            if callable(self.score):
                yield []  # a reward model may be slow, so the user can stop between its calls
                text.score = _number(self.score(text.text), "score", text.text)
            else:
                text.score = _SCORES[self.score](text)
        return sorted(texts, key=attrgetter("score"), reverse=True) + dead


class Mbr(Decoder):
    """Minimum Bayes risk: draw `n` texts, and return the one with the highest mean utility to the others."""

    citation = "Eikema and Aziz 2020"
    view = "candidates"

    n: int = parameter(8, low=2, high=MAX_WIDTH, slider=(2, 32, 1), help="How many texts to draw.")
    utility: Any = parameter(
        "chrf", help="'chrf', from 0 to 100; or a function of a candidate text and a reference text."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (callable(self.utility) or self.utility == "chrf"):
            raise refusal("Mbr: utility", "'chrf' or a function of two texts", self.utility)

    @property
    def slots(self) -> int:
        return min(self.n, _AT_ONCE)

    def search(self, start: Hypothesis, context: SearchContext) -> Rounds:
        texts, dead = yield from _draw(self.n, start, context)
        counts, ngrams = Counter(text.text for text in texts), cache(character_ngrams)

        def utility(candidate: str, reference: str) -> float:
            if callable(self.utility):
                return _number(self.utility(candidate, reference), "utility", candidate)
            return chrf_of_ngrams(ngrams(candidate), ngrams(reference))

        scores = {}
        for candidate in counts:
            yield []  # so that the user can stop
            others = counts - Counter([candidate])
            total = sum(count * utility(candidate, reference) for reference, count in others.items())
            scores[candidate] = total / max(others.total(), 1)
        for text in texts:
            text.score = scores[text.text]
        return sorted(texts, key=attrgetter("score"), reverse=True) + dead


def _draw(
    n: int, start: Hypothesis, context: SearchContext
) -> Generator[list[Hypothesis], None, tuple[list[Hypothesis], list[Hypothesis]]]:
    """Independent texts: those that ended well, and those that met a dead end."""
    texts = [start.fork(number) for number in range(n)]
    at_once = min(context.room, _AT_ONCE)
    while going := [number for number, text in enumerate(texts) if not text.finished][:at_once]:
        yield [texts[number] for number in going]
        for number in going:
            texts[number] = texts[number].draw()
    return [text for text in texts if not text.error], [text for text in texts if text.error]


def _number(value: Any, name: str, text: str) -> float:
    with suppress(TypeError, ValueError):
        if not isinstance(value, str) and not math.isnan(number := float(value)):
            return number
    raise refusal(f"The {name} of {shorten(text)!r}", "a number", value)
