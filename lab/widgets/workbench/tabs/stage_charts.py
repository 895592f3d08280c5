"""The three tabs that chart the selected stage, or the whole chain, at the selected step."""

from lab.plots.charts import before_after
from lab.plots.decisions import decision, whole_tail
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.tab import STATIC, Chart, Tab


class _StageChartTab(Tab):
    group = "step"
    script = STATIC / "stage_charts.js"


class DecisionTab(_StageChartTab):
    name = "decision"
    label = "Decision"
    help = "What the selected stage measures, and where it cuts"

    def chart(self, shown: StepView | None) -> Chart:
        if shown is None:
            return {}
        return decision(shown.step, shown.trace, shown.stage, self.session.selection.scale)


class BeforeAfterTab(_StageChartTab):
    name = "change"
    label = "Before, after"
    help = "The likeliest tokens before and after the selected stage"

    def chart(self, shown: StepView | None) -> Chart:
        if shown is None:
            return {}
        return before_after(shown.step, shown.trace, shown.stage, self.session.selection.scale)


class TailTab(_StageChartTab):
    name = "tail"
    label = "Whole tail"
    help = "Probability by rank, on logarithmic axes"

    def chart(self, shown: StepView | None) -> Chart:
        if shown is None:
            return {}
        return whole_tail(shown.step, shown.trace, shown.stage, self.session.selection.pinned)
