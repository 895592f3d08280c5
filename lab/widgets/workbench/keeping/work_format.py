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
from lab.generation.saved.writing import compact_json
from lab.generation.tree import Node
from lab.sampling.declaration.validation import whole_number
from lab.widgets.workbench.keeping.snapshot import Snapshot
from lab.widgets.workbench.keeping.tab_states import nodes_in, write_state

FORMAT, VERSION = "sampling-lab workbench", 2
"""Version 2 adds a search. A file with none is written as version 1."""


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
    replaced: SavedWork | None


@dataclass(frozen=True)
class Contents:
    """What there is to write."""

    present: Snapshot
    replaced: Snapshot | SavedWork | None
    """The history is not saved, but for this: a slip in the prompt's box must not cost a text for good."""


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
        if (version := whole_number("version", saved["version"], 1)) > VERSION:
            raise StoreError(f"It has version {version}, which needs a later Sampling Lab.")
        if not re.fullmatch("[0-9a-f]{32}", saved["writer"]):  # it becomes part of a file's name
            raise ValueError("its writer is not an id")
        if not saved["works"]:
            raise ValueError("it holds no work")
        works = tuple(map(SavedWork, saved["works"]))
        replaced = None if saved["replaced"] is None else SavedWork(saved["replaced"])
        return Document(saved["writer"], Start(**saved["start"]), works, replaced)


class Writer:
    """Turns one workbench's snapshots into files. A text's steps are gone through only when they change."""

    def __init__(self, writer: str, start: Start) -> None:
        self._header = {"format": FORMAT, "version": VERSION, "writer": writer, "start": vars(start)}
        self._steps: dict[Run, WrittenSteps] = {}

    def write(self, contents: Contents) -> bytes:
        present, replaced = contents.present, contents.replaced
        known, self._steps = self._steps, {}

        def work(key: str, text: Bookmark, whole: Snapshot | None = None) -> Mapping[str, Any]:
            ends, steps = _ends(text, whole), known.get(text.run)
            if steps is None or steps.ends != ends:
                steps = WrittenSteps(text.run, ends)
            self._steps[text.run] = steps
            return _work(key, text, whole, steps)

        works = [work(present.model_key, present.text, present)]
        works += (work(key, text) for key, text in present.other_texts.items())
        works += (waiting.saved for waiting in present.waiting)
        document: dict[str, Any] = self._header | {"works": works, "replaced": None}
        if isinstance(replaced, Snapshot):
            document["replaced"] = work(replaced.model_key, replaced.text, replaced)
        elif replaced is not None:
            document["replaced"] = replaced.saved
        if not any("search" in one["run"] for one in [*works, *filter(None, [document["replaced"]])]):
            document["version"] = 1
        return compact_json(document).encode() + b"\n"


def written_work(snapshot: Snapshot) -> dict[str, Any]:
    """The work on the screen alone, as `SavedWork` reads it."""
    text = snapshot.text
    return _work(snapshot.model_key, text, snapshot, WrittenSteps(text.run, _ends(text, snapshot)))


def _ends(text: Bookmark, whole: Snapshot | None) -> tuple[Node | None, ...]:
    return (*text.tips, text.head, *nodes_in(tuple(whole.tabs.values()) if whole else ()))


def _work(key: str, text: Bookmark, whole: Snapshot | None, steps: WrittenSteps) -> dict[str, Any]:
    return {
        "model": {"key": key, "name": text.run.model.name},
        "bench": _bench(whole, steps) if whole else None,
        "run": write_outline(text, steps),
    }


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
