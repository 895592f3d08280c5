"""The selected step, as a flow and as a table of tokens by stage."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lab.errors import LabError
from lab.plots.flow import flow, for_page
from lab.plots.markup import how_chosen, stage_working, step_heading, step_table
from lab.sampling.chain import Chain
from lab.sampling.explanation.table import tabulate
from lab.sampling.step import Step
from lab.widgets.workbench.session import Session

NO_STEP: dict[str, Any] = {"inspection": {"heading": "Next token", "table": ""}, "working": ""}


class StepView:
    """The step that the workbench shows: one that was taken, or a preview under the present chain."""

    def __init__(self, session: Session) -> None:
        self._session = session
        run, selection = session.run, session.selection
        self._position = selection.position_shown(run)
        taken = None if self._position is None else run.steps[self._position]
        self._heading = "Next token" if taken is None else step_heading(taken)
        self._outdated = taken is not None and taken.chain != run.chain
        self._previewing = taken is None or (self._outdated and selection.previewing)

        if taken is None:
            self.step = self._preview(run.peek)
        elif self._previewing:
            self.step = self._preview(taken.preview)
        else:
            self.step = taken
        self.failed = self._previewing and self.step.chain != run.chain
        """Whether a stage failed. `step` then has only the stages before it, and no final distribution."""
        self.trace = self.step.trace()
        self.stage = selection.stage if selection.stage in range(len(self.step.chain)) else None
        """The selected stage's index, if this step has such a stage."""

    def values(self) -> dict[str, Any]:
        selection, step = self._session.selection, self.step
        table = tabulate(self.trace, step.situation.vocabulary, step.token, selection.pinned)
        verdict = "would be drawn" if self._previewing else how_chosen(step)
        if self.failed:
            table = replace(table, columns=table.columns[:-1])
            verdict = ""
        return {
            "inspection": {
                "heading": self._heading,
                "position": self._position,
                "chosen": self._position is not None and self._position == selection.position,
                "stage": selection.card(self._session.run),
                "column": self.stage,
                "outdated": self._outdated,
                "previewing": self._previewing,
                "table": step_table(step, table, self.stage, verdict, selection.scale),
                "flow": for_page(flow(table), step.token, verdict),
            },
            "working": "" if self.stage is None else stage_working(self.trace.passes[self.stage]),
        }

    def _preview(self, apply: Callable[[Chain], Step]) -> Step:
        """Apply the chain. If a stage fails, show its error and the stages before it, often the cause."""
        chain = self._session.run.chain
        for length in range(len(chain), 0, -1):
            try:
                return apply(chain.with_stages(chain[:length]))
            except LabError as error:
                self._session.errors.setdefault("view", str(error))
        return apply(Chain())
