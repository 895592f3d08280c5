"""Random numbers as a function of seed, position and token, so that two chains can be given the same ones."""

import hashlib

import numpy as np

from lab.sampling.arrays import Floats, Ids
from lab.sampling.candidates import Candidates

_GOLDEN, _LAST_SHIFT, _SPARE_BITS = np.uint64(0x9E3779B97F4A7C15), np.uint64(31), np.uint64(12)
_MIXING = (np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)), (np.uint64(27), np.uint64(0x94D049BB133111EB))


def derive_key(*parts: int | str) -> int:
    """64 bits that depend on every part, the same on every machine."""
    return int.from_bytes(hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest(), "little")


def uniform(key: int, tokens: Ids) -> Floats:
    """One number in (0, 1) for each token: that token's place in the SplitMix64 stream of the key."""
    bits = tokens.astype(np.uint64) * _GOLDEN + np.uint64((key + int(_GOLDEN)) % 2**64)
    for shift, multiplier in _MIXING:
        bits ^= bits >> shift
        bits *= multiplier
    bits ^= bits >> _LAST_SHIFT
    return ((bits >> _SPARE_BITS) + 0.5) / 2.0**52


def noise(seed: int, position: int, purpose: str, tokens: Ids) -> Floats:
    """Standard Gumbel noise for each token. Draws with different purposes are independent."""
    return -np.log(-np.log(uniform(derive_key(seed, position, purpose), tokens)))


def draw(candidates: Candidates, seed: int, position: int, purpose: str = "draw") -> int:
    """Gumbel-max: the token whose log-probability plus its own noise is highest."""
    if len(candidates) == 1:
        return int(candidates.ids[0])
    scores = candidates.logits - candidates.top_logit + noise(seed, position, purpose, candidates.ids)
    return int(candidates.ids[scores.argmax()])
