"""The workbench, with what the site adds: links, tours, typed toys, and a model that arrives late."""

import os
from collections.abc import Callable, Iterator, Mapping

from lab.errors import LabError, StoreError
from lab.generation.run import Run
from lab.model.toy import Toy
from lab.sampling.declaration.literals import parse_value
from lab.site.browser import links
from lab.site.browser.catalog import BLACKBOARD, SiteCatalog
from lab.site.browser.model import BrowserModel, Engine, NotArrived
from lab.site.tours import Scene, tours
from lab.widgets import Event
from lab.widgets.error_messages import collected_warnings
from lab.widgets.scheduler import Work
from lab.widgets.workbench import controls
from lab.widgets.workbench.keeping import work_format
from lab.widgets.workbench.keeping.autosave import WorkFile
from lab.widgets.workbench.widget import Workbench

_TOY_HINT = 'Write a table such as {"The": {" dog": 0.6, " cat": 0.4}}.'


class SiteWorkbench(Workbench):
    """An event with the key "site" comes from the page around the workbench. A reply has that key too."""

    def __init__(self, model: BrowserModel, opening: Scene, toys: Mapping[str, Toy], file: WorkFile) -> None:
        self._model, self._opening, self._file = model, opening, file
        self._offered = SiteCatalog(model, toys)
        self._next: Event | None = None
        """A request that waits for the work that is being opened."""
        self._on_arrival: Work | None = None
        """The rest of the last request, if that needed the model too early."""
        self._typed_prompt: Event | None = None
        super().__init__(opening.start(model))

    def model_arrived(self, engine: Engine) -> None:
        """Do what has waited for it."""
        self._model.engine = engine
        self._submit(lambda: self._change(self._catch_up))

    def _catch_up(self) -> None:
        session, work, self._on_arrival = self._session, self._on_arrival, None
        session.notes = []
        session.errors.dismiss("run")
        if session.running:  # it was started later, and has the model now
            return
        if work is not None:
            work()
        elif session.prompt_refused and self._typed_prompt:
            controls.handle(session, self._typed_prompt)
        elif "waiting" in session.errors:
            session.waiting.handle({"action": "open_waiting", "index": 0})

    def _catalog(self) -> SiteCatalog:
        return self._offered

    def _work_file(self, autosave: str | os.PathLike[str] | None) -> WorkFile:
        return self._file

    def _on_event(self, event: Event) -> None:
        if event.get("action") == "prompt":
            self._typed_prompt, self._on_arrival = event, None
        if "site" not in event:
            super()._on_event(event)
        elif self._session.opening and event["site"] not in ("write_link", "write_toy"):
            self._next = event
        else:
            self._submit(lambda: self._change(lambda: self._handle_site(event)))

    def _carry_on(self) -> None:
        super()._carry_on()
        if self._next and not self._session.opening:
            event, self._next = self._next, None
            self._on_event(event)

    def _handle_site(self, event: Event) -> None:
        match event:
            case {"site": "write_link"}:
                self._reply(event, lambda: links.write(self._session.history.present))
            case {"site": "write_toy"}:
                self._reply(event, self._toy_as_text)
            case {"site": "use_toy", "text": str(text)}:
                self._reply(event, lambda: self._use_toy(text))
            case {"site": "open_link", "text": str(text)}:
                self._open("the link", lambda: links.read(text), event)
            case {"site": "open_work", "text": str(text)}:
                self._open("that work", lambda: work_format.read(text.encode()).works[0], event)
            case {"site": "open_scene", "tour": str(name), "scene": int(index)}:
                self._open_scene(tours()[name].scenes[index])
            case {"site": "open_scene", "prompt": str(prompt)}:
                self._open_scene(Scene(prompt, self._opening.chain, self._opening.seed))

    def _reply(self, event: Event, work: Callable[[], str]) -> None:
        try:
            self.send({"site": event["site"], "text": work()})
        except LabError as error:
            self.send({"site": event["site"], "error": str(error)})

    def _toy_as_text(self) -> str:
        model = self._session.run.model
        table = model.table if isinstance(model, Toy) else BLACKBOARD
        return "{\n" + "".join(f"  {text!r}: {row!r},\n" for text, row in table.items()) + "}"

    def _use_toy(self, text: str) -> str:
        with collected_warnings() as notes:
            toy = Toy(parse_value(text, _TOY_HINT), name=self._offered.unused_name("Your toy"))
        self._session.notes, self._on_arrival = notes, None
        self._session.models.handle({"action": "model", "key": self._offered.add(toy)})
        return toy.name

    def _open(self, name: str, read: Callable[[], work_format.SavedWork], event: Event) -> None:
        session = self._session
        session.notes, self._on_arrival = [], None

        def task(work: work_format.SavedWork) -> Iterator[object]:
            try:
                yield from session.waiting.opening(work, name.capitalize())
            except StoreError as error:
                if not isinstance(error.__context__, NotArrived):
                    raise
                session.say(f"{name.capitalize()} opens when the model has arrived.")
                self._on_arrival = lambda: self._open(name, read, event)
            else:
                self.send({"site": event["site"], "text": ""})

        with session.errors.shown_at("unexpected"):
            try:
                work = read()
            except StoreError as error:
                raise StoreError(f"{name.capitalize()} can't be opened. {error}") from None
            session.start_opening(task(work), name, len(work.outline.steps), error_place="unexpected")

    def _open_scene(self, scene: Scene) -> None:
        session, self._on_arrival = self._session, None
        with session.errors.shown_at("unexpected"):
            run = scene.start(self._model)
            session.models.go_on_with(self._offered.model_key, run)
            session.set_run(run)
            session.notes = []  # a tour would say at each scene that Undo brings the last one back
            session.show(None, scene.stage, (), "probability", False, scene.tab)
            self._draw_up_to(run, scene.tokens)

    def _draw_up_to(self, run: Run, length: int) -> None:
        def task() -> Iterator[object]:
            try:
                yield from run.stream(length - len(run.steps))
            except NotArrived:
                self._session.say("The text goes on when the model has arrived.")
                self._on_arrival = lambda: self._draw_up_to(run, length)

        if run is self._session.run and len(run.steps) < length:
            self._session.start(task())
