"""A stage's decision at one step, in its own terms, for views to draw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from lab.sampling.arrays import Floats


@dataclass(frozen=True, eq=False)
class Curve:
    """What a stage measures each token by."""

    title: str
    values: Floats
    """One for each of the leading tokens that came in, from the most likely down."""
    line: tuple[str, float] | None = None
    """The name and the level of what the values are held against."""
    is_share: bool = True
    summed: bool = False
    """It is the running sum that meets the line."""
    zipf_exponent: float | None = None


@dataclass(frozen=True, eq=False)
class Working:
    formula: str
    """With this step's numbers filled in."""
    curve: Curve | None = None
    echoes: Mapping[int, Literal["counted", "penalised"]] = field(default_factory=dict)
    """The places in `context.tokens` that the stage acts on account of."""
