"""The methods through which a stage explains itself. They run only when someone looks at a step."""

from typing import ClassVar

from lab.sampling.candidates import Candidates
from lab.sampling.context import Context
from lab.sampling.explanation.formatting import figure_text
from lab.sampling.explanation.working import Working


class Explaining:
    """A part of every stage. These are the defaults, for a stage that has nothing better to say."""

    formula: ClassVar[str] = ""

    @property
    def label(self) -> str:
        raise NotImplementedError

    def why_removed(self, token: int, context: Context) -> str:
        """A sentence on a token that `apply` removed."""
        return f"{context.quote(token)} is removed by {self.label}{self._rule}."

    def why_changed(self, token: int, logit: float, context: Context) -> str:
        """A sentence on a token to which `apply` gave this new logit."""
        return f"{self._moved(token, logit, context)} under {self.label}{self._rule}."

    def why_idle(self, context: Context) -> str:
        """Why `apply` left the distribution as it was: a clause, or nothing."""
        return ""

    def show_working(self, after: Candidates, context: Context) -> Working:
        """How `apply` came to these candidates."""
        return Working(", ".join(f"{name} = {figure_text(value)}" for name, value in context.figures.items()))

    def second_opinion(self, context: Context) -> tuple[str, Candidates] | None:
        """The heading and the distribution that `apply` weighed the candidates against, if any."""
        return None

    def _moved(self, token: int, logit: float, context: Context) -> str:
        return (
            f"The logit of {context.quote(token)} goes from {context.candidates.logit(token):.4g} to "
            f"{logit:.4g}"
        )

    @property
    def _rule(self) -> str:
        return f", whose rule is: {self.formula}" if self.formula else ""
