"""What a stage may return, checked and turned into candidates."""

from typing import Any

import numpy as np

from lab.errors import shorten
from lab.sampling.candidates import Candidates


def as_candidates(result: Any, before: Candidates, vocabulary_size: int) -> Candidates:
    """From candidates, or from logits or booleans: one for each candidate, or one for each token id."""
    if isinstance(result, Candidates):
        return result if result.lineage is before.lineage else _adopted(result, before)
    values = np.asarray(result)
    if values.dtype.kind not in "fb":
        shown = "an array of whole numbers" if values.dtype.kind in "iu" else shorten(repr(result))
        raise TypeError(
            f"it must return candidates, logits as floats, or booleans for what to keep; got {shown}"
        )
    if values.shape not in ((len(before),), (vocabulary_size,)):
        raise ValueError(
            f"it returned the shape {values.shape}, where there are {len(before):,} candidates "
            f"and {vocabulary_size:,} token ids"
        )
    values = values if len(values) == len(before) else values[before.ids]
    return before.keep(values) if values.dtype.kind == "b" else before.with_logits(values)


def _adopted(made: Candidates, before: Candidates) -> Candidates:
    if made.ids.ndim != 1 or made.ids.shape != made.logits.shape:
        raise ValueError(f"it returned ids of shape {made.ids.shape} and logits of shape {made.logits.shape}")
    places, present = before.locate(made.ids)
    if not present.all():
        raise ValueError(f"it returned token {made.ids[~present][0]}, which is not among its candidates")
    logits = np.full(len(before), -np.inf)
    logits[places] = made.logits
    return before.with_logits(logits)
