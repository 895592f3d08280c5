"""Fast paths for the cuts. They avoid sorting the vocabulary, which can cost more than a forward pass."""

import numpy as np

from lab.sampling.arrays import Floats, Ids, Logits, Mask

_GROUP = 64
_SPARE = 4  # under a mask, this many times as many contenders are taken, since some will be forbidden
_BINS, _BINS_PER_NAT = 1024, 32


def highest(scores: Logits, count: int, allowed: Mask | None = None) -> Ids:
    """The indices of the `count` highest scores that are allowed, ascending. Of a tie, the lower ones win."""
    found = contenders(scores, count, allowed)
    return found if len(found) == count else found[_highest(scores[found], count)]


def contenders(scores: Logits, count: int, allowed: Mask | None = None) -> Ids:
    """Allowed indices, ascending, among which are those of the `count` highest. As a rule, few others are."""
    groups, leaders = len(scores) // _GROUP, count if allowed is None else _SPARE * count
    if groups > 2 * leaders:
        # If so many groups each hold a score of at least this, no lower score can be among the highest.
        maxima = np.maximum.reduce(scores[: groups * _GROUP].reshape(_GROUP, groups))
        maxima.partition(-leaders)
        found: Ids = (scores >= maxima[-leaders]).nonzero()[0]
        if allowed is not None:
            found = found[allowed[found]]
        if len(found) >= count:
            return found
    return np.arange(len(scores)) if allowed is None else allowed.nonzero()[0]


def _highest(scores: Logits, count: int) -> Ids:
    cut = np.partition(scores, -count)[-count]
    wanted = scores >= cut
    if surplus := np.count_nonzero(wanted) - count:
        wanted[np.flatnonzero(scores == cut)[-surplus:]] = False
    places: Ids = wanted.nonzero()[0]
    return places


def nearest_holding(mass: float, probs: Floats, distances: Floats) -> Mask:
    """True for the fewest tokens, by rising distance in nats, that hold this mass. Ties go by index."""
    # A histogram finds the bin in which the mass is reached, and only that bin is sorted.
    bins = (np.minimum(distances, _BINS / _BINS_PER_NAT) * _BINS_PER_NAT).astype(np.intp)
    held = np.bincount(bins, probs).cumsum()
    last = min(int(held.searchsorted(mass)), len(held) - 1) if mass > 0 else int(bins.min())
    wanted: Mask = bins < last
    undecided = np.flatnonzero(bins == last)
    if last:
        mass -= held[last - 1]
    in_order = undecided[distances[undecided].argsort(kind="stable")]
    wanted[in_order[: probs[in_order].cumsum().searchsorted(mass) + 1]] = True
    return wanted
