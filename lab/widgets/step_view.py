"""The step being looked at: its table at once, and its charts when there is time."""

from collections.abc import Callable
from typing import Any

from lab.errors import LabError
from lab.plots.charts import before_after
from lab.plots.decisions import decision, whole_tail
from lab.plots.markup import stage_working, step_heading, step_table
from lab.sampling.chain import Chain
from lab.sampling.explanation.table import Table, tabulate
from lab.sampling.step import Step
from lab.widgets.session import Session

NOTHING = {"inspection": {"heading": "Next token", "table": ""}, "working": ""}


class StepView:
    def __init__(self, session: Session) -> None:
        self._session, lens, run = session, session.lens, session.run
        steps, position = run.steps, lens.position_shown(run)
        self._position, self._chosen = position, position is not None and position == lens.position
        self._heading = "Next token" if position is None else step_heading(steps[position])
        self._outdated = position is not None and steps[position].chain != run.chain
        self._previewing = position is None or (self._outdated and lens.previewing)
        self._verdict: str | None = None
        if position is not None and not self._previewing:
            self.step = steps[position]
        else:
            self.step = self._as_far_as_it_goes(run.peek if position is None else steps[position].preview)
            self._verdict = "would be drawn" if self.step.chain == run.chain else ""
        self.trace = self.step.trace()
        self.stage = lens.stage if lens.stage in range(len(self.step.chain)) else None

    @property
    def failed(self) -> bool:
        """A stage failed, so there is no final distribution."""
        return self._verdict == ""

    def values(self) -> dict[str, Any]:
        lens, step = self._session.lens, self.step
        table = tabulate(self.trace, step.situation.vocabulary, step.token, lens.pinned)
        if self.failed:
            table = Table(table.columns[:-1], table.rows)
        return {
            "inspection": {
                "heading": self._heading,
                "position": self._position,
                "chosen": self._chosen,
                "stage": self.stage if step.chain == self._session.run.chain else None,
                "outdated": self._outdated,
                "previewing": self._previewing,
                "table": step_table(step, table, self.stage, self._verdict, lens.scale),
            },
            "working": "" if self.stage is None else stage_working(self.trace.passes[self.stage]),
        }

    def chart(self) -> dict[str, Any]:
        lens, arguments = self._session.lens, (self.step, self.trace, self.stage)
        if lens.step_tab == "tail":
            return whole_tail(*arguments, lens.pinned)
        return (decision if lens.step_tab == "decision" else before_after)(*arguments, lens.scale)

    def _as_far_as_it_goes(self, apply: Callable[[Chain], Step]) -> Step:
        """When a stage fails, show its error and the stages before it, which are often the cause."""
        chain = self._session.run.chain
        for length in range(len(chain), 0, -1):
            try:
                return apply(chain.with_stages(chain[:length]))
            except LabError as error:
                self._session.errors.setdefault("view", str(error))
        return apply(Chain())
