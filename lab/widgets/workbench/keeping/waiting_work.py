"""Work from the autosave file that is not on the screen yet. It stays in the file until it is opened."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from lab.errors import LabError, ModelError, StoreError, counted, shorten
from lab.generation.run import Run
from lab.generation.saved.outline import read_prompt
from lab.generation.saved.reading import MAX_CHAIN_CHARACTERS
from lab.generation.tree import Node
from lab.model.chat import Chat
from lab.model.second_model import without_downloads
from lab.sampling.chain import Chain
from lab.sampling.declaration.validation import whole_number
from lab.widgets import Event, chain_text
from lab.widgets.workbench.keeping.tab_states import read_state
from lab.widgets.workbench.keeping.work_format import Document, SavedWork, Start, reporting_damage
from lab.widgets.workbench.selection import Selection

if TYPE_CHECKING:
    from lab.widgets.workbench.session import Session


class WaitingWork:
    """Work waits if it is another model's, if it needs a stage or more context, or if it was cancelled."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self.works: tuple[SavedWork, ...] = ()
        self.replaced: SavedWork | None = None
        """The text that gave way last, before the file was opened. Undo brings it back."""

    def resume(self, document: Document, start: Start) -> None:
        """Take a file's work, and start to open the part that belongs on the screen."""
        session = self._session
        self.works, self.replaced = document.works, document.replaced
        session.history.clear()
        if document.start.model == start.model:  # any other model was chosen in the menu
            work: SavedWork | None = self.works[0]
        else:
            work = next((one for one in self.works if one.model_name == session.run.model.name), None)
        if work is not None:
            self._start(work, self._resuming(work, as_given=document.start.settings == start.settings))

    def handle(self, event: Event) -> None:
        match event:
            case {"action": "open_waiting", "index": int(index)} if index in range(len(self.works)):
                self._start(self.works[index], self.opening(self.works[index]))
            case {"action": "discard_waiting", "index": int(index)} if index in range(len(self.works)):
                self._remove(self.works[index])
                self._session.errors.dismiss("waiting")
            case _ if not self.works:
                self._session.errors.dismiss("waiting")

    def bring_back_replaced(self) -> None:
        def task(work: SavedWork) -> Iterator[object]:
            yield from self.opening(work)
            self.replaced, self._session.notes = None, []
            self._session.history.count_as_undone()

        if self.replaced is not None:
            self._start(self.replaced, task(self.replaced))

    def view(self) -> list[str]:
        return [_described(work) for work in self.works]

    def _start(self, work: SavedWork, task: Iterator[object]) -> None:
        self._session.start_opening(task, "your work", len(work.outline.steps), error_place="waiting")

    def _remove(self, work: SavedWork) -> None:
        self.works = tuple(other for other in self.works if other is not work)

    def _resuming(self, work: SavedWork, as_given: bool) -> Iterator[object]:
        yield from self.opening(work)
        self._session.notes = []
        if as_given:
            self._session.history.clear()
        else:
            self._session.say(
                "This is your saved work. Undo gives the prompt and settings that the workbench was given."
            )

    def opening(self, work: SavedWork, name: str = "Your saved work") -> Iterator[object]:
        """A task. The session keeps its own run until the saved one is complete."""
        session = self._session
        nodes: list[Node] = []
        try:
            key = self._model_key(work)
            model = session.models.model_for(key)
            for run in work.outline.recomputing(model, self._parse, nodes):
                yield run
            with reporting_damage():
                bench = None if work.bench is None else self._read_bench(work.bench, run, nodes)
        except LabError as error:
            raise StoreError(f"{name} can't be opened yet. {error}") from None
        session.models.go_on_with(key, run)
        session.set_run(run)
        if bench is not None:
            settings, states = bench
            vars(session).update(settings)
            for name, state in states.items():
                session.tabs[name].state = state
        self._remove(work)

    def _model_key(self, work: SavedWork) -> str:
        models = self._session.models
        if models.offers(work.model_key, work.model_name):
            return work.model_key
        if work.model_name == self._session.run.model.name:  # its file has moved
            return models.current
        raise ModelError(f"It needs {work.model_name}. Give that model to the workbench.")

    def _parse(self, text: str) -> Chain:
        """A stage that holds a function is taken from the cards."""
        try:
            with without_downloads():
                chain = chain_text.from_text(text, self._session.run.chain, limit=MAX_CHAIN_CHARACTERS)
            if str(chain) == text:  # not one that reads a file
                return chain
        except LabError:
            pass
        raise StoreError(
            f"It needs every stage of {shorten(text, 200)}. Declare your own stages and decoders, put "
            "any that holds a function in bench.chain, and press Open."
        )

    def _read_bench(
        self, saved: Mapping[str, Any], run: Run, nodes: list[Node]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The session's attributes and the tabs' states, by name. Reading them changes nothing."""
        tabs, read = self._session.tabs, partial(read_state, nodes=nodes, parse=self._parse)
        selection = Selection()
        selection.set_checked(run, *(saved[name] for name in Selection.SHOW_ARGUMENTS))
        if saved["tab"] in tabs:
            selection.tab = saved["tab"]
        chat = read_prompt(saved["last_chat"])
        settings = {
            "selection": selection,
            "max_tokens": whole_number("max_tokens", saved["max_tokens"], 1),
            "last_chat": chat if isinstance(chat, Chat) else None,
            "drafts": read(dict[str, str], saved["drafts"]),
        }
        return settings, {name: read(type(tabs[name].state), state) for name, state in saved["tabs"].items()}


def _described(work: SavedWork) -> str:
    branches = len(work.outline.tips)
    what = {0: "a prompt and chain", 1: "a text"}.get(branches, f"{branches:,} branches")
    steps = f" of {counted(len(work.outline.steps), 'token')}" if branches else ""
    return f"Saved with {work.model_name}, and not open: {what}{steps}."
