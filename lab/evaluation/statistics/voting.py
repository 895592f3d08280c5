"""What k of a prompt's samples achieve together, averaged exactly over every choice of k."""

from functools import lru_cache
from math import comb

import numpy as np

from lab.sampling.arrays import Floats


def pass_at(samples: int, correct: int, k: int) -> float:
    """The chance that k of the samples include a correct one (Chen et al., arXiv 2107.03374)."""
    return 1 - comb(samples - correct, k) / comb(samples, k)


@lru_cache(maxsize=100_000)
def majority(right: tuple[int, ...], wrong: tuple[int, ...], blank: int, k: int) -> float:
    """The chance that the commonest answer among k of the samples is correct, with ties drawn by lot.

    right, wrong: how many samples give each answer. blank: how many give none, and so don't vote.

    Taking each sample with probability k / n makes the answers' counts independent. Given that k are taken,
    every choice of k is then as likely as any other.
    """
    samples = sum(right) + sum(wrong) + blank
    if k == samples:
        most = max(right + wrong, default=0)
        return right.count(most) / (right + wrong).count(most) if most else 0.0
    share, wins = k / samples, 0.0
    for at, count in enumerate(right):
        others = right[:at] + right[at + 1 :] + wrong
        for votes in range(1, min(count, k) + 1):
            wins += _binomial(count, share)[votes] * _unbeaten(votes, others, blank, k - votes, share)
    return round(float(wins / _binomial(samples, share)[k]), 12)


def _unbeaten(votes: int, others: tuple[int, ...], blank: int, rest: int, share: float) -> float:
    """The chance that `rest` other samples are taken, and that an answer with `votes` then wins."""
    rivals = [count for count in others if count >= votes]
    harmless = _binomial(blank + sum(others) - sum(rivals), share)[: rest + 1]
    # By the number of samples taken, and the number of rivals that tie.
    chances = np.zeros((rest + 1, min(len(rivals), rest // votes) + 1))
    chances[: len(harmless), 0] = harmless
    for count in rivals:
        taking, before = _binomial(count, share), chances
        chances = np.zeros_like(before)
        for taken in range(min(votes, rest + 1)):
            chances[taken:] += taking[taken] * before[: rest + 1 - taken]
        if votes <= rest:
            chances[votes:, 1:] += taking[votes] * before[: rest + 1 - votes, :-1]
    return float(chances[rest] @ (1 / np.arange(1, chances.shape[1] + 1)))


@lru_cache(maxsize=4096)
def _binomial(trials: int, chance: float) -> Floats:
    from scipy.stats import binom  # slow to import

    return np.asarray(binom.pmf(np.arange(trials + 1), trials, chance), dtype=np.float64)
