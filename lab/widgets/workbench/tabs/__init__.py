"""The workbench's tabs. To add one, write a subclass of `Tab` and list it here."""

from lab.widgets.workbench.tabs.ab_comparison import ABComparisonTab
from lab.widgets.workbench.tabs.branches import BranchesTab
from lab.widgets.workbench.tabs.draws import DrawsTab
from lab.widgets.workbench.tabs.flow import FlowTab, TableTab
from lab.widgets.workbench.tabs.grammar import GrammarTab
from lab.widgets.workbench.tabs.replay import ReplayTab
from lab.widgets.workbench.tabs.search.tab import SearchTab
from lab.widgets.workbench.tabs.share import ShareTab
from lab.widgets.workbench.tabs.stage_charts import BeforeAfterTab, DecisionTab, TailTab
from lab.widgets.workbench.tabs.surprise import SurpriseTab
from lab.widgets.workbench.tabs.tab import Tab
from lab.widgets.workbench.tabs.vocabulary import VocabularyTab

TABS: list[type[Tab]] = [
    FlowTab,
    TableTab,
    DecisionTab,
    BeforeAfterTab,
    TailTab,
    DrawsTab,
    SearchTab,
    SurpriseTab,
    BranchesTab,
    ABComparisonTab,
    ReplayTab,
    GrammarTab,
    VocabularyTab,
    ShareTab,
]
"""In the order of the page."""
