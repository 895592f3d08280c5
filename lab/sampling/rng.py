"""Random numbers as a function of seed, position and token, so that two chains can be given the same ones."""

import hashlib
import math
import secrets
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lab.sampling.arrays import Floats, Ids
from lab.sampling.declaration.validation import whole_number

_GOLDEN, _FIRST, _SECOND = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_LOW_64 = 2**64 - 1
_ONE_IN = 64
_CHUNK = 16_384  # tokens, whose bits fit in the processor's cache
ORDINARY_NOISE = -math.log(-math.log1p(-1 / _ONE_IN)) + 1e-9

Keys = int | NDArray[np.uint64]


def checked_seed(seed: int | None) -> int:
    """For None, a fresh one, short enough to type."""
    return secrets.randbelow(10**9) if seed is None else whole_number("seed", seed)


def derive_key(*parts: int | str) -> int:
    """64 bits that depend on every part, the same on every machine."""
    return int.from_bytes(hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest(), "little")


def uniform(key: Keys, tokens: Ids) -> Floats:
    """One number in (0, 1) for each token: that token's place in the SplitMix64 stream of the key."""
    bits = _mixed(key, tokens)
    bits ^= bits >> 31
    return ((bits >> 12) + 0.5) / 2.0**52


def _mixed(key: Keys, tokens: Ids) -> NDArray[np.uint64]:
    """SplitMix64 but for its last step, which leaves the highest 31 bits as they are."""
    bits = tokens.astype(np.uint64)
    bits += 1
    bits *= _GOLDEN
    bits += key
    bits ^= bits >> 30
    bits *= _FIRST
    bits ^= bits >> 27
    bits *= _SECOND
    return bits


def gumbel(key: Keys, tokens: Ids) -> Floats:
    """Standard Gumbel noise for each token."""
    return -np.log(-np.log(uniform(key, tokens)))


def one_gumbel(key: int, token: int) -> float:
    """`gumbel` for one token."""
    bits = ((token + 1) * _GOLDEN + key) & _LOW_64
    bits = ((bits ^ (bits >> 30)) * _FIRST) & _LOW_64
    bits = ((bits ^ (bits >> 27)) * _SECOND) & _LOW_64
    bits ^= bits >> 31
    return -math.log(-math.log(((bits >> 12) + 0.5) / 2.0**52))


def noisiest(key: int, vocabulary_size: int) -> tuple[Ids, Floats]:
    """The one token in 64 or so whose noise is above `ORDINARY_NOISE`, and that noise."""
    parts = [_noisiest_from(key, first) for first in range(0, vocabulary_size, _CHUNK)]
    tokens = np.concatenate(parts)
    tokens = tokens[tokens < vocabulary_size]
    return tokens, gumbel(key, tokens)


@lru_cache(maxsize=32)  # a guess at a token and its draw ask for the same
def _noisiest_from(key: int, first: int) -> Ids:
    tokens = np.arange(first, first + _CHUNK)
    return tokens[_mixed(key, tokens) >= 2**64 - 2**64 // _ONE_IN]
