"""What a tab of the workbench declares, and what it may override."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, TypeVar

from lab.sampling.chain import Chain
from lab.sampling.stage import Stage
from lab.widgets import Event
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView

STATIC = Path(__file__).with_name("static")

Chart = dict[str, Any]
"""A figure as Plotly's JSON. An empty one draws nothing."""


class Tab:
    """One tab of one workbench, with its own state, events and views.

    `content` and `chart` are called only while it is open, and an error in either is shown above it. They are
    given the step in the table, or None if that could not be computed.
    """

    name: ClassVar[str]
    """What `Workbench.show(tab=...)` takes."""
    label: ClassVar[str]
    help: ClassVar[str]
    group: ClassVar[Literal["step", "text"]] = "text"
    """Whether it is about the selected step, whose heading then stands above it, or the whole text."""
    script: ClassVar[Path] = STATIC / "chart.js"
    """The JavaScript module whose `panel` draws it; see tab_group.js. The default draws only `chart`."""

    state: Any = None
    """The user's work in the tab, for undo and autosave. It is a frozen dataclass, replaced at each change,
    whose fields are text, numbers, chains, nodes, or tuples or dicts of those; see keeping/tab_states.py."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def content(self, shown: StepView | None) -> Any:
        """Data for the tab's script, which must be fit for JSON. Give a new object when it changes."""
        return None

    def chart(self, shown: StepView | None) -> Chart:
        """The tab's chart. It is sent apart from the content, and each only when it has changed."""
        return {}

    def handle(self, event: Event) -> None:
        """Act on the tab's own events. It is offered every event, even while it is closed."""

    def on_new_text(self) -> None:
        """The text and all its branches have been replaced."""

    def on_model_change(self, change: ModelChange) -> None:
        """Another model is about to take over. Let go of the old one's steps, and translate its token ids."""

    def on_run_set(self) -> None:
        """A run has been set from Python, opened from a file, or carried to another model."""

    def on_chain_set(self, old: Chain) -> None:
        """The chain on the cards has been edited or replaced."""

    def on_stage_declared(self, stage: type[Stage]) -> None:
        """A stage has been declared, perhaps under the name of an older one."""

    def on_decoder_declared(self, decoder: type[Chain]) -> None:
        """The same, for a decoder."""


Value = TypeVar("Value")


class LatestValue(Generic[Value]):
    """A cache of one value, for a view that is slow and seldom changes. Its key need not be hashable."""

    def __init__(self) -> None:
        self._entry: tuple[object, Value] | None = None

    def clear(self) -> None:
        self._entry = None

    def get(self, key: object, compute: Callable[[], Value]) -> Value:
        if self._entry is None or self._entry[0] != key:
            self._entry = (key, compute())
        return self._entry[1]
