"""Fast paths for the cuts. They avoid sorting the vocabulary, which can cost more than a forward pass."""

import numpy as np

from lab.sampling.arrays import Floats, Ids, Mask

_GROUP = 64
_BINS, _BINS_PER_NAT = 1024, 32


def highest(scores: Floats, count: int) -> Ids:
    """The indices of the `count` highest scores, ascending. Of a tie, the lower indices win."""
    groups = len(scores) // _GROUP
    if groups > 2 * count:
        # If `count` groups each hold a score of at least this, no lower score can be among the highest.
        maxima = scores[: groups * _GROUP].reshape(_GROUP, groups).max(axis=0)
        floor = np.partition(maxima, -count)[-count]
        contenders: Ids = (scores >= floor).nonzero()[0]
        return contenders[_highest(scores[contenders], count)]
    return _highest(scores, count)


def _highest(scores: Floats, count: int) -> Ids:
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
