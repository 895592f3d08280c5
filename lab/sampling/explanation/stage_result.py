"""What `step.stages` holds: one stage's part in a step, as a user reads it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lab import display
from lab.sampling.arrays import Floats
from lab.sampling.context import Situation
from lab.sampling.declaration.validation import whole_number
from lab.sampling.explanation.sentences import summary, why_at_stage, working
from lab.sampling.stage import Stage
from lab.sampling.trace import Pass

if TYPE_CHECKING:
    from lab.sampling.step import Step


@dataclass(frozen=True, eq=False)
class StageResult:
    """One stage's part in a step."""

    _step: "Step"
    _index: int
    stage: Stage
    kept: int
    figures: Mapping[str, float]

    @property
    def before(self) -> Floats:
        """The probabilities by token id that came in."""
        return self._pass().before.by_id(self._step.situation.vocabulary_size)

    @property
    def after(self) -> Floats:
        """The probabilities by token id that went out."""
        return self._pass().after.by_id(self._step.situation.vocabulary_size)

    @property
    def mass_removed(self) -> float:
        """The probability, as it came in, of the tokens that this stage removed."""
        return self._pass().mass_removed

    @property
    def entropy(self) -> float:
        """The entropy of what went out, in bits."""
        return self._pass().after.entropy

    @property
    def acted(self) -> bool:
        """Whether the stage changed the distribution at this step."""
        return self._pass().acted

    @property
    def summary(self) -> str:
        """A sentence on what the stage did, or on why it did nothing."""
        return summary(self._pass())

    def why(self, token: int | str) -> str:
        """A sentence on what the stage did to a token, given by id or by text."""
        return why_at_stage(self._pass(), one_token(self._step.situation, token))

    @property
    def working(self) -> str:
        """The stage's formula with this step's numbers filled in."""
        return working(self._pass()).formula

    def plot(self) -> Any:
        """A Plotly chart of the stage's decision in its own terms, with the cut shaded."""
        return display.decision_chart(self._step, self._index)

    def _repr_html_(self) -> str:
        return display.stage_html(self._pass())

    def _pass(self) -> Pass:
        return self._step.trace().passes[self._index]

    def __repr__(self) -> str:
        return f"<{self.stage.label}: {self.kept:,} kept>"


def one_token(situation: Situation, token: int | str) -> int:
    """The id of a token that was given by id or by text."""
    return situation.resolve(token if isinstance(token, str) else whole_number("token", token, 0))[0]
