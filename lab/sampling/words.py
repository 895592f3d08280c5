"""A few words as a vocabulary, and their probabilities as people write them."""

import math
import numbers
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from lab.errors import ParameterError, PromptError, did_you_mean, shorten
from lab.sampling.arrays import Floats, read_only
from lab.sampling.declaration.validation import whole_number

END = "<end>"
"""The word that ends a text."""
_OTHER_ENDS = {"", END, "<eos>", "</s>", "<|endoftext|>", "[end]", "[eos]"}
_ROUNDED = 0.0201  # six times 0.17 is 1.02


class Words:
    """A vocabulary in which each word is a token, numbered in the order given."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = tuple(dict.fromkeys(words))
        self._ids = {word: token for token, word in enumerate(self.words)}
        self._lengths = sorted({len(word) for word in self.words} - {0}, reverse=True)
        self.vocabulary_size = len(self.words)
        self.end_tokens = frozenset([self._ids[END]] if END in self._ids else [])

    def token_bytes(self, token: int) -> bytes:
        return self.words[whole_number("token", token, 0, self.vocabulary_size - 1)].encode()

    def tokenize(self, text: str) -> list[int]:
        """Words that spell the text, each as long as it can be."""
        if not isinstance(text, str):
            raise ParameterError(f"Only text can be tokenised; got {shorten(repr(text))}.")
        tokens = self.spell(text)
        if tokens is None:
            listed = shorten(", ".join(repr(word) for word in self.words if word), 200)
            near = did_you_mean(repr(text), map(repr, self.words), cutoff=0.8)
            raise PromptError(f"{shorten(repr(text))} can't be written with these words: {listed}.{near}")
        return tokens

    def spell(self, text: str) -> list[int] | None:
        """None if the words can't spell it. A long word is passed over if nothing fits after it."""
        word_at = {len(text): ""}  # for each place from which the rest can be spelled, its first word
        for at in reversed(range(len(text))):
            fitting = (text[at : at + length] for length in self._lengths if at + length in word_at)
            if word := next((word for word in fitting if word in self._ids), None):
                word_at[at] = word
        if 0 not in word_at:
            return None
        tokens, at = [], 0
        while word := word_at[at]:
            tokens.append(self._ids[word])
            at += len(word)
        return tokens

    def logits_of(self, row: Mapping[str, float]) -> Floats:
        """Log-probabilities by token id. In float32, 0.5 and 0.4 could fall short of a top-p of 0.9."""
        logits = np.full(self.vocabulary_size, -np.inf)
        for word, probability in row.items():
            if probability:
                logits[self._ids[word]] = math.log(probability)
        return read_only(logits)


def numbered(row: Mapping[Any, Any], *histories: Any) -> tuple[Words, Floats, list[Any]]:
    """A dict of words as a vocabulary and logits, and each list of earlier words as token ids."""
    probabilities = read_row(row, "in the dict")
    if not all(isinstance(history, list | tuple | np.ndarray) for history in histories):
        raise ParameterError("Give prompt and generated as lists of words, such as ['the', 'cat'].")
    earlier = (word for history in histories for word in history if isinstance(word, str))
    words = Words([*probabilities, *earlier])
    ids = [[words._ids[one] if isinstance(one, str) else one for one in history] for history in histories]
    return words, words.logits_of(probabilities), ids


def read_row(row: Mapping[Any, Any], place: str) -> dict[str, float]:
    """Probabilities that sum to 1, from probabilities, percentages or counts. `place` is for messages."""
    weights: dict[str, float] = {}
    for given, value in row.items():
        word = END if given is None or str(given).lower() in _OTHER_ENDS else given
        if not isinstance(word, str) or not is_unicode(word):
            raise ParameterError(f"Each word {place} must be text; got {shorten(repr(given))}.")
        if word in weights:
            raise ParameterError(f"The end is given twice {place}. Write it once, as {END!r}.")
        weights[word] = _weight(value, f"{shorten(repr(word))} {place}")
    total = math.fsum(weights.values())
    if abs(total - 1) < 1e-13:
        return weights
    are_counts = total > 1 and all(weight.is_integer() for weight in weights.values())
    if not are_counts and (error := min(abs(total - 1), abs(total / 100 - 1))) > 1e-6:
        if error > _ROUNDED:
            cure = f", or give the rest to the end of the text: {END!r}: {1 - total:.6g}" if total < 1 else ""
            raise ParameterError(f"The probabilities {place} sum to {total:.6g}, not 1. Correct them{cure}.")
        warnings.warn(f"The probabilities {place} sum to {total:.6g}, and are scaled to fit.", stacklevel=4)
    return {word: weight / total for word, weight in weights.items()}


def _weight(value: Any, subject: str) -> float:
    weight = math.nan
    with suppress(ValueError, ArithmeticError):
        if isinstance(value, str):  # "40%" or "1/3"
            above, _, below = value.replace("%", "/100").partition("/")
            weight = float(above) / float(below or 1)
        elif isinstance(value, numbers.Number) and not isinstance(value, bool | complex):
            weight = float(value)  # type: ignore[arg-type]  # a Decimal is a Number, and not a Real
    if not 0 <= weight < 1e300:
        raise ParameterError(
            f"The probability of {subject} must be a number of at least 0; got {shorten(repr(value))}."
        )
    return weight


def is_unicode(text: str) -> bool:
    """A lone surrogate is not."""
    return not any("\ud800" <= character <= "\udfff" for character in text)
