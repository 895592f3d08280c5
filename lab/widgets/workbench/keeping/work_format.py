"""The autosave file's format, which docs/keeping-work.md describes. Nothing in the file is executed."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from lab.errors import LabError, StoreError
from lab.generation.run import Run
from lab.generation.saved.bookmark import Bookmark
from lab.generation.saved.outline import Outline, WrittenSteps, write_outline, write_prompt
from lab.generation.tree import Node
from lab.sampling.declaration.validation import whole_number
from lab.widgets.workbench.keeping.snapshot import Snapshot
from lab.widgets.workbench.keeping.tab_states import nodes_in, write_state

FORMAT, VERSION = "sampling-lab workbench", 1


@dataclass(frozen=True)
class Start:
    """What a workbench was given when it was made."""

    model: str
    settings: str
    """A digest of the prompt, chain, seed, text and token limit."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Start":
        text = snapshot.text
        prompt = write_prompt(text.written_prompt)["prompt"] or text.run.prompt_tokens
        given = json.dumps([prompt, str(text.chain), text.seed, text.run.tokens, snapshot.max_tokens])
        return cls(f"{snapshot.model_key}: {snapshot.model.name}", hashlib.sha256(given.encode()).hexdigest())


class SavedWork:
    """One model's part of a file. Until it is opened, it is written again just as it was read."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.saved = saved
        self.model_key, self.model_name = str(saved["model"]["key"]), str(saved["model"]["name"])
        self.outline = Outline(saved["run"], self.model_name)
        self.bench: Mapping[str, Any] | None = saved["bench"]
        """All but the run. Only the work that was on the screen has it."""


@dataclass(frozen=True)
class Document:
    writer: str
    start: Start
    works: tuple[SavedWork, ...]
    """The first was on the screen."""


@contextmanager
def reporting_damage() -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise
    except (LabError, LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise StoreError(f"It is damaged: {cause}.") from None


def read(data: bytes) -> Document:
    try:
        saved = json.loads(data)
    except (ValueError, RecursionError):
        raise StoreError("It is not JSON, or was cut short.") from None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise StoreError("It is not a workbench's autosave file.")
    with reporting_damage():
        if (version := whole_number("version", saved["version"], 1)) != VERSION:
            raise StoreError(f"It has version {version}, which needs a later Sampling Lab.")
        if not re.fullmatch("[0-9a-f]{32}", saved["writer"]):  # it becomes part of a file's name
            raise ValueError("its writer is not an id")
        if not saved["works"]:
            raise ValueError("it holds no work")
        return Document(saved["writer"], Start(**saved["start"]), tuple(map(SavedWork, saved["works"])))


class Writer:
    """Turns one workbench's snapshots into files. A text's steps are gone through only when they change."""

    def __init__(self, writer: str, start: Start) -> None:
        self._header = {"format": FORMAT, "version": VERSION, "writer": writer, "start": vars(start)}
        self._steps: dict[Run, WrittenSteps] = {}

    def write(self, snapshot: Snapshot) -> bytes:
        texts = {snapshot.model_key: snapshot.text, **snapshot.other_texts}
        in_tabs = tuple(nodes_in(tuple(snapshot.tabs.values())))
        self._steps = {
            text.run: self._steps_of(text, in_tabs if text is snapshot.text else ())
            for text in texts.values()
        }
        works: list[Mapping[str, Any]] = [
            {
                "model": {"key": key, "name": text.run.model.name},
                "bench": _bench(snapshot, self._steps[text.run]) if text is snapshot.text else None,
                "run": write_outline(text, self._steps[text.run]),
            }
            for key, text in texts.items()
        ]
        works += (work.saved for work in snapshot.waiting)
        return json.dumps(self._header | {"works": works}, separators=(",", ":")).encode() + b"\n"

    def _steps_of(self, text: Bookmark, also: tuple[Node, ...]) -> WrittenSteps:
        ends, known = (*text.tips, text.head, *also), self._steps.get(text.run)
        return known if known and known.ends == ends else WrittenSteps(text.run, ends)


def _bench(snapshot: Snapshot, steps: WrittenSteps) -> dict[str, Any]:
    selection = snapshot.selection
    return {
        "max_tokens": snapshot.max_tokens,
        "last_chat": write_prompt(snapshot.last_chat),
        "position": selection.position,
        "stage": selection.stage,
        "pinned": selection.pinned,
        "scale": selection.scale,
        "previewing": selection.previewing,
        "tab": selection.tab,
        "drafts": snapshot.drafts,
        "tabs": {name: write_state(state, steps.numbers) for name, state in snapshot.tabs.items()},
    }
