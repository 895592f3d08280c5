"""All of a session's work at one moment. Undo goes back to a snapshot, and autosave writes one."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from lab.generation.saved.bookmark import Bookmark
from lab.model.chat import Chat
from lab.model.protocol import LanguageModel
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.selection import Selection

if TYPE_CHECKING:
    from lab.widgets.workbench.keeping.work_format import SavedWork
    from lab.widgets.workbench.session import Session


@dataclass(frozen=True)
class Snapshot:
    """Two are equal if they differ only in what the user is looking at. Any thread may read one."""

    model_key: str
    text: Bookmark
    other_texts: dict[str, Bookmark]
    """The work that was left with each other model, by that model's key."""
    waiting: tuple["SavedWork", ...]
    max_tokens: int
    last_chat: Chat | None
    pinned: tuple[int, ...]
    drafts: dict[str, str]
    tabs: dict[str, Any]
    """Each tab's `state`."""
    selection: Selection = field(compare=False)

    @classmethod
    def of(cls, session: "Session") -> "Snapshot":
        return cls(
            model_key=session.models.current,
            text=Bookmark.of(session.run),
            other_texts={key: Bookmark.of(run) for key, run in session.models.kept.items()},
            waiting=session.waiting.works,
            max_tokens=session.max_tokens,
            last_chat=session.last_chat,
            pinned=session.selection.pinned,
            drafts=dict(session.drafts),
            tabs={name: tab.state for name, tab in session.tabs.items() if tab.state is not None},
            selection=replace(session.selection),
        )

    @property
    def model(self) -> LanguageModel:
        return self.text.run.model

    def restore(self, session: "Session") -> None:
        """The open tab and the scale stay as they are."""
        session.stop()
        if self.model is not session.run.model:
            for tab in session.tabs.values():
                tab.on_model_change(ModelChange(session.run.model, self.model))
        session.models.put_back(self.model_key, {key: one.restore() for key, one in self.other_texts.items()})
        session.run = self.text.restore()
        session.waiting.works = self.waiting
        session.max_tokens, session.last_chat = self.max_tokens, self.last_chat
        session.drafts = dict(self.drafts)
        for name, state in self.tabs.items():
            session.tabs[name].state = state
        now = session.selection
        session.selection = replace(self.selection, tab=now.tab, earlier_tab=now.earlier_tab, scale=now.scale)
        session.chain_notes = []
        session.errors.clear()

    def without(self, model: LanguageModel) -> "Snapshot":
        """Without the work that was left with another model."""
        others = {key: text for key, text in self.other_texts.items() if text.run.model is not model}
        return replace(self, other_texts=others)

    def difference(self, other: "Snapshot") -> str:
        """The weightiest thing that differs, in words."""
        mine, theirs = self.text, other.text
        differences = {
            "the change of model": self.model is not other.model,
            "the change to the saved work": self.waiting != other.waiting,
            "the change of prompt": mine.written_prompt != theirs.written_prompt,
            "the change to the text": (mine.run, mine.head, mine.tips, mine.search)
            != (theirs.run, theirs.head, theirs.tips, theirs.search),
            "the change to the chain": mine.chain != theirs.chain,
            "the change of seed": mine.seed != theirs.seed,
            "the change to the token limit": self.max_tokens != other.max_tokens,
            "the change of pins": self.pinned != other.pinned,
            "the change in a tab": self.tabs != other.tabs,
            "the typing": self.drafts != other.drafts,
        }
        return next((words for words, differs in differences.items() if differs), "the last change")
