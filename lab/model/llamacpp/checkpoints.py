"""Copies of a recurrent state along one text.

A recurrent or hybrid model can't drop the end of its cache. It goes back to the last checkpoint before the
place wanted, and decodes on from there.
"""

from collections.abc import Mapping

INTERVAL = 32  # tokens
MAX_BYTES = 512 * 2**20

Checkpoints = Mapping[int, bytes]
"""Each state by the number of tokens that it has read, ascending."""


def is_due(checkpoints: Checkpoints, length: int) -> bool:
    return not checkpoints or length - max(checkpoints) >= INTERVAL


def up_to(checkpoints: Checkpoints, length: int) -> Checkpoints:
    return {at: state for at, state in checkpoints.items() if at <= length}


def size_of(checkpoints: Checkpoints) -> int:
    return sum(map(len, checkpoints.values()))


def thinned(checkpoints: Checkpoints, most_bytes: int) -> Checkpoints:
    """As many as fit, spread evenly. The first, which spares decoding the prompt, is the last to go."""
    kept = dict(checkpoints)
    while kept and size_of(kept) > most_bytes:
        lengths = list(kept)
        gap_without = {lengths[at]: lengths[at + 1] - lengths[at - 1] for at in range(1, len(lengths) - 1)}
        del kept[min(gap_without, key=gap_without.__getitem__, default=lengths[-1])]
    return kept
