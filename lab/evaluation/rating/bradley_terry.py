"""Bradley–Terry strengths, with intervals that allow for both raters and prompts.

One rater's votes are alike, and so are all the votes on one prompt. So the variance is a two-way cluster
jackknife: that from leaving out each rater, plus that from leaving out each prompt, less the part that
both count.
"""

from dataclasses import dataclass

import numpy as np

from lab.evaluation.statistics.bootstrap import LEVEL
from lab.sampling.arrays import Floats, Ids

_MOST_STEPS, _TOLERANCE = 100, 1e-9


@dataclass(frozen=True, eq=False)
class Matches:
    """An element of each array for each meeting of two chains. All are numbered from 0."""

    first: Ids
    second: Ids
    score: Floats
    """The first's: 1 for a win, 0.5 for a tie and 0 for a loss."""
    weight: Floats
    rater: Ids
    prompt: Ids

    def wins(self, chains: int, groups: Ids) -> Floats:
        """By group, winner and loser."""
        wins = np.zeros((groups.max() + 1, chains, chains))
        np.add.at(wins, (groups, self.first, self.second), self.weight * self.score)
        np.add.at(wins, (groups, self.second, self.first), self.weight * (1 - self.score))
        return wins


def strengths(matches: Matches, chains: int, baseline: int | None = None) -> tuple[Floats, Floats]:
    """Each chain's strength above the baseline's, or above the mean, and the half-width of its interval."""
    from scipy.special import stdtrit

    # One tie for each chain, shared among its opponents, keeps the strength of an unbeaten chain finite.
    prior = (1 - np.eye(chains)) / (2 * (chains - 1))
    wins = prior + matches.wins(chains, np.zeros_like(matches.first))[0]
    fitted = _fit(wins, np.zeros(chains))
    contrast = np.eye(chains) - (1 / chains if baseline is None else np.eye(chains)[baseline])
    to_strengths = contrast @ np.linalg.inv(_information(wins, fitted))

    def jackknife(groups: Ids) -> Floats:
        without = _fit(wins - matches.wins(chains, groups), fitted) @ contrast.T
        return np.asarray((len(without) - 1) * without.var(axis=0))

    ways = [groups for groups in (matches.rater, matches.prompt) if groups.max() > 0]
    variances = [jackknife(groups) for groups in ways]
    if len(ways) == 2:
        variances.append(sum(variances) - _variance_by_cell(matches, fitted, to_strengths))
    # Never less than with independent votes: a jackknife of unanimous ones would find no variance at all.
    variances.append(np.diag(to_strengths @ contrast.T))
    freedom = min((int(groups.max()) for groups in ways), default=np.nan)
    return contrast @ fitted, stdtrit(freedom, 1 - LEVEL / 2) * np.sqrt(np.max(variances, axis=0))


def _chances(fitted: Floats) -> Floats:
    """That the chain of each row beats that of each column."""
    return np.asarray(1 / (1 + np.exp(fitted[..., None, :] - fitted[..., :, None])))


def _information(wins: Floats, fitted: Floats) -> Floats:
    """Fisher's, plus a constant: only differences are known, so it would be singular."""
    chances = _chances(fitted)
    pairs = (wins + wins.mT) * chances * chances.mT
    return np.asarray(np.eye(fitted.shape[-1]) * pairs.sum(axis=-1, keepdims=True) - pairs + 1)


def _fit(wins: Floats, start: Floats) -> Floats:
    """The likeliest strengths for a table of wins, or for each of a stack of tables, by Newton's method."""
    fitted = np.broadcast_to(start, wins.shape[:-1]).copy()
    for _ in range(_MOST_STEPS):
        gradient = (wins - (wins + wins.mT) * _chances(fitted)).sum(axis=-1, keepdims=True)
        step = np.linalg.solve(_information(wins, fitted), gradient)[..., 0]
        longest = np.abs(step).max(axis=-1, keepdims=True)
        fitted += step / np.maximum(longest, 1)  # a longer step could overshoot
        if longest.max() < _TOLERANCE:
            break
    return fitted


def _variance_by_cell(matches: Matches, fitted: Floats, to_strengths: Floats) -> Floats:
    """The sandwich estimate, in which one rater's votes on one prompt are a cluster."""
    cells = np.unique([matches.rater, matches.prompt], axis=1, return_inverse=True)[1].reshape(-1)
    residuals = matches.weight * (matches.score - _chances(fitted)[matches.first, matches.second])
    gradients = np.zeros((cells.max() + 1, len(fitted)))
    np.add.at(gradients, (cells, matches.first), residuals)
    np.add.at(gradients, (cells, matches.second), -residuals)
    return np.asarray(((gradients @ to_strengths.T) ** 2).sum(axis=0))
