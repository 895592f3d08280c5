"""The tab that draws the run's branches. It also handles ↑ and ↓ in the text, which move between them."""

from typing import Any

from lab.widgets import Event
from lab.widgets.workbench import branch_tree
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.tab import STATIC, Tab


class BranchesTab(Tab):
    name = "branches"
    label = "Branches"
    help = "Every continuation so far"
    script = STATIC / "branches.js"

    def handle(self, event: Event) -> None:
        session = self.session
        match event:
            case {"action": "branch", "index": int(index)}:
                segments = branch_tree.segments(session.run)
                if index < len(segments):
                    session.go_to(segments[index].tip, None)
            case {"action": "branch", "by": int(by)}:
                position = session.selection.position
                if tip := branch_tree.sibling_tip(session.run, position, by):
                    session.go_to(tip, position)

    def content(self, shown: StepView | None) -> list[dict[str, Any]]:
        return branch_tree.rows(self.session.run)
