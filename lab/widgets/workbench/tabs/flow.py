"""The two tabs that follow the leading tokens through the chain: as ribbons, and as numbers.

They have no content of their own. Both have to keep up with a slider, so they draw what `StepView` sends.
"""

from lab.widgets.workbench.tabs.tab import STATIC, Tab


class FlowTab(Tab):
    name = "flow"
    label = "Flow"
    help = "The probability, from the raw model through each stage to the draw"
    group = "step"
    script = STATIC / "flow.js"


class TableTab(Tab):
    name = "table"
    label = "Table"
    help = "The likeliest tokens, stage by stage"
    group = "step"
    script = STATIC / "table.js"
