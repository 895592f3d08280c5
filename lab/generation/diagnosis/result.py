"""The result of `Run.diagnose`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from lab import display
from lab.sampling.explanation.formatting import share

Culprit = Literal["grammar", "sampler", "model"]


@dataclass(frozen=True)
class Diagnosis:
    """Why a text doesn't end, in words and in figures."""

    summary: str
    """What the text is doing."""
    cause: str = ""
    cure: str = ""
    holder: Culprit | None = None
    """What keeps the text from ending; None if nothing does, or if the evidence is too weak."""
    span: str = ""
    """The text that repeats, or else all that was written in the loop."""
    repeats: int = 0
    start: int | None = None
    """The index of the token at which the loop or the repeat starts."""
    rule: str | None = None
    """The grammar's rule in which the text is stuck."""
    line: int | None = None
    exits: tuple[str, ...] = ()
    """The likeliest tokens of the exit."""
    way_out: Mapping[str, float] = field(default_factory=dict)
    """The mean probability of the whole exit: "Raw", then after each stage, then "Final"."""
    closed: tuple[tuple[str, int], ...] = ()
    """Each rule that can no longer be reached, and the index of the token that closed it off."""

    def __repr__(self) -> str:
        lines = [self.summary]
        if self.exits:
            stages = ", ".join(f"{stage} {share(probability)}" for stage, probability in self.way_out.items())
            lines.append(f"The exit is {self.exits_shown}. Its mean probability, stage by stage: {stages}.")
        lines += [self.cause, self.cure]
        return "\n".join(line for line in lines if line)

    @property
    def exits_shown(self) -> str:
        return " or ".join(f"“{label}”" for label in self.exits)

    def _repr_html_(self) -> str:
        return display.html("diagnosis", diagnosis=self)
