"""The state of a workbench. It knows nothing of widgets or threads, and works only when it is called."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import GeneratorType
from typing import TYPE_CHECKING, Any

from lab.errors import ParameterError, shorten
from lab.generation.run import Run
from lab.generation.tree import MAX_BRANCHES, Node
from lab.model.catalog import Catalog
from lab.model.chat import Chat
from lab.model.prompts import Prompt
from lab.sampling.chain import Chain
from lab.sampling.declaration.validation import whole_number
from lab.sampling.stage import Stage
from lab.widgets.error_messages import ErrorMessages
from lab.widgets.workbench import chain_editor
from lab.widgets.workbench.decoders.searching import Searching
from lab.widgets.workbench.keeping.history import Gesture, History
from lab.widgets.workbench.keeping.waiting_work import WaitingWork
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.model_menu import ModelMenu
from lab.widgets.workbench.selection import Selection

if TYPE_CHECKING:
    from lab.widgets.workbench.tabs.tab import Tab


@dataclass
class Opening:
    """How far a run has been computed again. Until it is whole, the old one can't be changed."""

    name: str
    steps: int
    done: int = 0


class Session:
    """A run, the user's selection in it, the tabs, and the task that is under way."""

    def __init__(
        self, run: Run, max_tokens: int, tabs: Iterable[type["Tab"]], catalog: Catalog | None = None
    ) -> None:
        self.run = run
        self.errors = ErrorMessages()
        self.set_max_tokens(max_tokens)
        self.selection = Selection()
        self.last_chat = run.prompt if isinstance(run.prompt, Chat) else None
        """The latest prompt that was a chat. It has messages that the prompt's boxes don't show."""
        self.outbox: list[tuple[dict[str, Any], list[bytes]]] = []
        """Messages to send to the page once the event is handled, each with its binary buffers."""
        self.notes: list[str] = []
        """What the last action has to say, such as that it met a limit."""
        self.drafts: dict[str, str] = {}
        """What has been typed in each box and is not held anywhere else, by the box's name."""
        self.opening: Opening | None = None
        self._task: Iterator[object] | None = None
        self._task_error_place = "run"
        self.searching = Searching(self)
        self.tabs = {tab.name: tab(self) for tab in tabs}
        self.models = ModelMenu(self, catalog)
        self.chain_notes: list[str] = []
        """What the preset that made the present chain could not take from the model."""
        self.waiting = WaitingWork(self)
        self.history = History(self)
        self._dropped = run.tree, run.tree.dropped

    def say(self, note: str) -> None:
        if note not in self.notes:
            self.notes = [*self.notes, note]

    def settle(self, gesture: Gesture | None = None) -> None:
        """Call this after each change, whoever made it."""
        self._follow_changes()
        self.history.record(gesture)

    def _follow_changes(self) -> None:
        self.selection.follow_stage(self.run)
        tree = self.run.tree
        if self._dropped[0] is tree and self._dropped[1] != tree.dropped:
            tree.relist()  # the history keeps the dropped steps alive
            self.say(f"A text keeps {MAX_BRANCHES} branches, so the oldest was dropped. Undo brings it back.")
        self._dropped = tree, tree.dropped

    # A task is long work, such as generating a text: an iterator that yields after each token.

    @property
    def running(self) -> bool:
        return self._task is not None

    def is_doing(self, task: Iterator[object]) -> bool:
        return self._task is task

    def start(self, task: Iterator[object], error_place: str = "run") -> None:
        """Replace the task under way. None of the new one is done until `advance` is called."""
        self.stop()
        self._task = task
        self._task_error_place = error_place
        self.errors.dismiss(error_place)
        self.history.on_task_started()

    def start_opening(self, task: Iterator[object], name: str, steps: int, error_place: str) -> None:
        """Start a task that ends by replacing the run."""
        self.start(task, error_place)
        self.opening = Opening(name, steps)

    def advance(self) -> None:
        """Do one token's worth of the task. A task that ends or fails is dropped."""
        task, opening = self._task, self.opening
        if task is None:
            return
        goes_on = False
        with self.errors.shown_at(self._task_error_place):
            goes_on = next(task, None) is not None
        if opening:
            opening.done += 1
        if not goes_on:
            self._task = self.opening = None
        self._follow_changes()
        self.history.record_progress()

    def stop(self) -> None:
        """Closing a search makes branches of its hypotheses, so it is not left to the collector."""
        task, self._task, self.opening = self._task, None, None
        if isinstance(task, GeneratorType) and not task.gi_running:
            task.close()
        self.searching.close()

    # The settings

    @property
    def prompt_refused(self) -> bool:
        """Whether the prompt's box holds a refused prompt, and so not the one that the text follows."""
        return "prompt" in self.errors

    def set_prompt(self, prompt: Prompt) -> None:
        """A new prompt starts a new text. One that is refused leaves the old text alone."""
        run = Run(self.run.model, prompt, self.run.chain, seed=self.run.seed, stop=self.run.stop)
        if run.prompt_tokens != self.run.prompt_tokens:
            self._say_what_is_replaced("The new prompt starts a new text.")
            self._replace_run(run)
        if isinstance(run.prompt, Chat):
            self.last_chat = run.prompt
        self.run.prompt = run.prompt
        self.drop_drafts("prompt", "system")
        self.errors.dismiss("prompt")

    def set_run(self, run: Run) -> None:
        if not isinstance(run, Run) or run.model is not self.run.model:
            raise ParameterError("Give a Run of the workbench's own model, which is bench.run.model.")
        if run.tree is not self.run.tree:
            self._say_what_is_replaced("Another run is open.")
        self.drop_drafts("prompt", "system", "chain")
        self._replace_run(run)
        if isinstance(run.prompt, Chat):
            self.last_chat = run.prompt
        self.selection.select_stage(None, run)
        self.chain_notes = []
        self.errors.clear()
        for tab in self.tabs.values():
            tab.on_run_set()

    def set_model(self, run: Run, change: ModelChange) -> None:
        """Go on with a run of another model. Every token id that is held must change with it."""
        pinned = change.pins(self.selection.pinned)
        for tab in self.tabs.values():
            tab.on_model_change(change)
        if repr(run.prompt) != repr(self.run.prompt):  # its box will no longer hold a refused one
            self.errors.dismiss("prompt")
            self.drop_drafts("prompt", "system")
        self._replace_run(run)
        if isinstance(run.prompt, Chat):
            self.last_chat = run.prompt
        self.selection.pinned = pinned
        self.selection.select_stage(None, run)
        self.drop_drafts("chain")
        self.chain_notes = []
        self.errors.dismiss("chain", "vocabulary")
        for tab in self.tabs.values():
            tab.on_run_set()

    def set_seed(self, seed: int | None) -> None:
        self.run.seed = seed
        self.errors.dismiss("settings")

    def set_max_tokens(self, count: int) -> None:
        self.max_tokens = whole_number("The number of tokens", count, 1)
        self.errors.dismiss("settings")

    def set_chain(self, chain: Chain) -> None:
        old = self.run.chain
        self.run.chain = chain
        self.chain_notes = []
        self.selection.preview(self.run)
        self.drop_drafts("chain")
        self.errors.dismiss("chain", "run")
        for tab in self.tabs.values():
            tab.on_chain_set(old)

    def drop_drafts(self, *boxes: str) -> None:
        for box in boxes:
            self.drafts.pop(box, None)

    def redeclare(self, kind: type[Stage] | type[Chain]) -> None:
        """Use a stage's or a decoder's new class wherever an older class of the same name is in use."""
        for tab in self.tabs.values():
            if issubclass(kind, Stage):
                tab.on_stage_declared(kind)
            else:
                tab.on_decoder_declared(kind)
        if any(type(old).__name__ == kind.__name__ for old in [self.run.chain, *self.run.chain]):
            with self.errors.shown_at("chain"):
                self.set_chain(chain_editor.redeclared(self.run.chain, kind))

    # The selection

    def show(
        self,
        position: int | None,
        stage: int | None,
        pinned: Iterable[int | str],
        scale: str,
        previewing: bool,
        tab: str | None,
    ) -> None:
        """Do `Workbench.show`. If any argument is refused, nothing changes."""
        if tab not in (None, *self.tabs):
            raise ParameterError(f"tab must be one of {', '.join(self.tabs)}; got {shorten(repr(tab))}.")
        self.selection.set_checked(self.run, position, stage, pinned, scale, previewing)
        if tab is not None:
            self.open_tab(tab)
        elif stage is not None and self.selection.tab == "flow":
            self.open_tab("decision")

    def open_tab(self, name: str) -> None:
        if name != self.selection.tab:
            self.selection.earlier_tab, self.selection.tab = self.selection.tab, name

    def go_to(self, tip: Node | None, position: int | None) -> None:
        """Make the branch that ends at `tip` the text, and select a position in it."""
        self.stop_and_deselect()
        self.run.move_to(tip)
        self.selection.select(position, len(self.run.steps))

    def stop_and_deselect(self) -> None:
        """Prepare for a change of text, which the task, the position and the run's error don't outlast."""
        self.stop()
        self.selection.position = None
        self.errors.dismiss("run")

    def _say_what_is_replaced(self, cause: str) -> None:
        if branches := len(self.run.tree):
            self.say(
                f"{cause} Undo brings back {'the text' if branches == 1 else f'the {branches} branches'}."
            )

    def _replace_run(self, run: Run) -> None:
        self.stop_and_deselect()
        old, self.run = self.run, run
        if run.tree is not old.tree:
            for tab in self.tabs.values():
                tab.on_new_text()
