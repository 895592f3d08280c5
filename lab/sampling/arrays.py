"""The array types that the lab passes around."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from lab.errors import ParameterError, shorten

Floats = NDArray[np.float64]
Logits = NDArray[np.float32] | NDArray[np.float64]
Ids = NDArray[np.int64]
Mask = NDArray[np.bool_]
TokenIds = Sequence[int] | NDArray[np.integer]
AnyArray = TypeVar("AnyArray", bound=NDArray[Any])


def token_ids(tokens: TokenIds, vocabulary_size: int, name: str = "tokens") -> Ids:
    """A checked copy of some token ids. llama.cpp ends the process on one that is out of range."""
    try:
        ids = np.array(tokens)
    except ValueError:
        ids = np.array(None)
    if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu"):
        raise ParameterError(
            f"{name} must be a list of token ids, such as model.tokenize(text) gives; "
            f"got {shorten(repr(tokens))}."
        )
    if ids.size and not 0 <= ids[ids.argmin()] <= ids[ids.argmax()] < vocabulary_size:
        outside = ids[(ids < 0) | (ids >= vocabulary_size)]
        raise ParameterError(f"Token ids run from 0 to {vocabulary_size - 1}; {name} holds {outside[0]}.")
    return ids.astype(np.int64, copy=False)


def read_only(array: AnyArray) -> AnyArray:
    array.setflags(write=False)
    return array


def whole_buffer(tokens: Ids) -> Ids:
    """The array that these tokens are the start of, which may be themselves."""
    whole = tokens.base
    if not isinstance(whole, np.ndarray) or whole.ndim != 1:
        return tokens
    layouts = {(one.ctypes.data, one.strides, one.dtype) for one in (whole, tokens)}
    return whole if len(layouts) == 1 else tokens
