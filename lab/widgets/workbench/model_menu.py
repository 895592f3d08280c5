"""The menu of models. A text belongs to its model, so it waits there until that model is chosen again."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from lab.errors import LabError, ModelError, PromptError
from lab.generation.run import Run
from lab.model.catalog import Catalog, Listing
from lab.model.chat import Chat
from lab.model.prompts import Prompt
from lab.model.protocol import LanguageModel
from lab.model.sources.cached_catalog import CachedModels
from lab.model.toy import Toy
from lab.sampling.chain import Chain
from lab.widgets import Event
from lab.widgets.workbench.model_change import ModelChange

if TYPE_CHECKING:
    from lab.widgets.workbench.session import Session

_FIRST = "first"  # the key of a first model that is not in the catalog


class ModelMenu:
    def __init__(self, session: "Session", catalog: Catalog | None) -> None:
        model = session.run.model
        self._session, self._catalog = session, catalog or CachedModels(model)
        self.kept: dict[str, Run] = {}
        """The work that was left with each other model. It keeps that model in memory."""
        self._notes: list[str] = []
        self._loading: tuple[str, Iterator[object]] | None = None
        self.current = self._catalog.key_of(model) or _FIRST
        self._first = model if self.current == _FIRST else None

    def handle(self, event: Event) -> None:
        match event:
            case {"action": "model", "key": str(key)} if key != self.current:
                task = self._switch(key)
                self._session.start(task, error_place="model")
                self._loading = key, task
            case {"action": "models"}:
                self._catalog.scan()
            case {"action": "discard", "key": str(key)} if key in self.kept:
                self._session.history.forget(self.kept.pop(key).model)
            case {"action": "model_notes_read"}:
                self._notes = []
            case {"action": "model_error_read"}:
                self._session.errors.dismiss("model")

    def view(self) -> dict[str, Any]:
        choices = self._choices()
        loading_now = self._loading and self._session.is_doing(self._loading[1])
        wanted = choices.get(self._loading[0]) if self._loading and loading_now else None
        return {
            "choices": list(choices.values()),
            "chosen": wanted["key"] if wanted else self.current,
            "loading": wanted["name"] if wanted else "",
            "notes": self._notes,
            "kept": [{"key": key, "text": _described(run)} for key, run in self.kept.items()],
        }

    def offers(self, key: str, name: str) -> bool:
        """Whether a model that was saved under this key and name can be chosen."""
        held = self._in_memory().get(key)
        return self._catalog.offers(key) or (held is not None and held.name == name)

    def model_for(self, key: str) -> LanguageModel:
        return self._in_memory().get(key) or self._catalog.load(key, [])

    def go_on_with(self, key: str, run: Run) -> None:
        """If a run that has been opened is another model's, make that the session's model."""
        if key != self.current:
            self._hand_over(key, run, ModelChange(self._session.run.model, run.model), keep_settings=False)

    def put_back(self, current: str, kept: dict[str, Run]) -> None:
        """For undo and redo."""
        self.current, self.kept, self._notes = current, kept, []

    def _in_memory(self) -> dict[str, LanguageModel]:
        models = {_FIRST: self._first} if self._first else {}
        models |= {key: run.model for key, run in self.kept.items()}
        return models | {self.current: self._session.run.model}

    def _choices(self) -> dict[str, dict[str, str]]:
        listed = self._catalog.listed()
        loaded = {
            key: Listing(model.name, "", "Loaded")
            for key, model in self._in_memory().items()
            if key not in listed
        }
        return {key: {"key": key, **listing._asdict()} for key, listing in (loaded | listed).items()}

    def _switch(self, key: str) -> Iterator[object]:
        """A task, so that the page shows that it is loading before the work begins."""
        if key not in (choices := self._choices()):
            raise ModelError("That model is no longer in the list.")
        old, notes = self._session.run, list[str]()
        try:
            model = self._in_memory().get(key) or self._catalog.load(key, notes)
            change = ModelChange(old.model, model)
            new = self.kept[key] if key in self.kept else _carried(old, model, change)
            if not new.finished:
                new.peek(Chain())  # a model that can't decode fails here, before anything has changed
        except LabError as error:
            raise ModelError(f"Can't switch to {choices[key]['name']}, so nothing changed. {error}") from None
        if key in self.kept:
            notes.append(f"The prompt, chain and text are as you left them with {model.name}.")
        self._hand_over(key, new, change, keep_settings=_settings(old) != _settings(new))
        self._notes = list(dict.fromkeys(notes + change.notes))
        yield from ()

    def _hand_over(self, key: str, new: Run, change: ModelChange, keep_settings: bool) -> None:
        """The old model stays in memory only if there is work that needs it."""
        session, old, old_key = self._session, self._session.run, self.current
        session.set_model(new, change)
        self.kept.pop(key, None)
        self.current = key
        if len(old.tree) or keep_settings or session.history.holds_a_text_of(old.model):
            self.kept[old_key] = old
        elif old.model is not self._first:
            session.history.forget(old.model)


def _carried(old: Run, model: LanguageModel, change: ModelChange) -> Run:
    if isinstance(model, Toy) and not (isinstance(old.prompt, str) and old.prompt in model.table):
        prompt: Prompt = model.prompts[0]
        change.notes.append("The prompt is now the one that the toy's table starts from.")
    elif isinstance(old.prompt, Chat) and model.chat_template is None:
        raise PromptError("It has no chat template: untick Chat first.")
    else:
        prompt = change.prompt(old.prompt, old.prompt_tokens)
    return Run(model, prompt, change.chain(old.chain), seed=old.seed, stop=old.stop)


def _settings(run: Run) -> tuple[object, ...]:
    return run.prompt if isinstance(run.prompt, str | Chat) else run.prompt_tokens, run.chain, run.seed


def _described(run: Run) -> str:
    work = {0: "your prompt and chain", 1: "your text"}.get(len(run.tree), f"your {len(run.tree):,} branches")
    return f"{run.model.name} stays in memory, with {work}."
