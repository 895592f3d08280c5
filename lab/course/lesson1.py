"""The checks for lesson 1, on tokens and temperature."""

from typing import Any

import numpy as np

from lab.course.answers import instance, number, wrong_kind
from lab.course.verdicts import NotYet, exercise
from lab.errors import counted
from lab.model.protocol import LanguageModel
from lab.samplers.temperature import Temperature
from lab.sampling.arrays import Logits
from lab.sampling.chain import Chain


@exercise
def check_word(answer: Any, model: LanguageModel) -> None:
    word = instance(answer, str, "a word, in quotes")
    if others := [character for character in word if not character.isalpha()]:
        raise NotYet(f"{word!r} holds {others[0]!r}, which is not a letter.")
    pieces = [_text_of(token, model) for token in model.tokenize(word)]
    if len(pieces) < 4:
        raise NotYet(f"{word!r} is {counted(len(pieces), 'token')}, {pieces}, and 4 or more are wanted.")


@exercise
def check_cooled(answer: Any, model: LanguageModel, logits: Logits) -> None:
    if np.ndim(answer) != 1:
        raise wrong_kind(answer, "an array with a probability for each token")
    given, wanted = np.asarray(answer, dtype=float), Chain(Temperature(0.5)).apply(logits).probs
    if len(given) != len(wanted):
        raise NotYet(f"It has {counted(len(given), 'number')}, and there are {len(wanted):,} tokens.")
    if not np.isclose(given.sum(), 1, atol=1e-4):
        raise NotYet(f"They add up to {given.sum():.5g}, and probabilities add up to 1.")
    errors = np.abs(given - wanted) * ~np.isclose(given, wanted, rtol=1e-3, atol=1e-9)
    if errors.any():
        token = int(errors.argmax())
        raise NotYet(
            f"It gives {_text_of(token, model)!r} a probability of {given[token]:.4g}, and a temperature "
            f"of 0.5 gives it {wanted[token]:.4g}."
        )


@exercise
def check_temperature(answer: Any, logits: Logits) -> None:
    t = number(answer)
    entropy = Chain(Temperature(t)).apply(logits).stages[0].entropy
    if abs(entropy - 3) > 0.1:
        raise NotYet(
            f"At t = {t:g} the entropy is {abs(entropy):.3f} bits, and 2.9 to 3.1 are wanted. "
            f"Try a {'lower' if entropy > 3 else 'higher'} temperature."
        )


def _text_of(token: int, model: LanguageModel) -> str:
    return model.token_bytes(token).decode(errors="backslashreplace")
