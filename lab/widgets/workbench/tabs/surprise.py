"""The tab that charts each token's surprise."""

from lab.plots.charts import surprise_trace
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.tab import STATIC, Chart, LatestValue, Tab


class SurpriseTab(Tab):
    name = "surprise"
    label = "Surprise"
    help = "Each token's surprise, with Mirostat's state"
    script = STATIC / "surprise.js"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._chart = LatestValue[Chart]()

    def on_model_change(self, change: ModelChange) -> None:
        self._chart.clear()

    def chart(self, shown: StepView | None) -> Chart:
        steps = self.session.run.steps
        return self._chart.get(steps, lambda: surprise_trace(steps))
