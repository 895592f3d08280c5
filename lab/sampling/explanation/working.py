"""A stage's working at one step: its formula with the numbers filled in, and its decision curve."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from lab.sampling.arrays import Floats


@dataclass(frozen=True, eq=False)
class Curve:
    """A decision curve: the quantity by which a stage judges each token, and the level at which it cuts."""

    title: str
    values: Floats
    """One for each of the leading tokens that came in, from the most likely down."""
    line: tuple[str, float] | None = None
    """The name and the level of the threshold."""
    is_share: bool = True
    """The values are shown as percentages."""
    summed: bool = False
    """The running sum of the values is what is compared with the threshold."""
    zipf_exponent: float | None = None


@dataclass(frozen=True, eq=False)
class Working:
    formula: str
    """With this step's numbers filled in."""
    curve: Curve | None = None
    echoes: Mapping[int, Literal["counted", "penalised"]] = field(default_factory=dict)
    """The indices in `context.tokens` of the earlier tokens that made the stage act, to be highlighted."""
