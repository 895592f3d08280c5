"""Undo and redo. No action has to know how to reverse itself: the history compares snapshots."""

import math
import time
from collections.abc import Hashable
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from lab.generation.logit_store import MEMORY_BYTES
from lab.model.protocol import LanguageModel
from lab.widgets.workbench.keeping.snapshot import Snapshot

if TYPE_CHECKING:
    from lab.widgets.workbench.session import Session

MOST_CHANGES = 1000
MOST_BYTES = 2**30
"""Of logits in memory, for the texts that only undo can bring back."""


class Gesture(NamedTuple):
    """Events that make one change between them, as those of a dragged slider do."""

    key: Hashable
    seconds: float = math.inf
    """A longer pause starts another change."""
    is_last: bool = False


class History:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self.clear()

    def clear(self) -> None:
        """Start from the session as it is."""
        self.present = Snapshot.of(self._session)
        self._past: list[Snapshot] = []
        self._future: list[Snapshot] = []
        self._gesture: Hashable = None
        self._gesture_ends = 0.0
        self._task_has_a_change = False
        self._is_cut_short = False

    def view(self) -> dict[str, str]:
        """What each button would undo or redo, if anything."""
        from_file = "the last change of prompt or run" if self._can_undo_from_file else ""
        return {
            "undo": self.present.difference(self._past[-1]) if self._past else from_file,
            "redo": self.present.difference(self._future[-1]) if self._future else "",
        }

    def record(self, gesture: Gesture | None = None) -> None:
        """Note whatever has changed since the last call."""
        now = time.monotonic()
        goes_on = gesture is not None and gesture.key == self._gesture and now < self._gesture_ends
        changed = self._record(joining=goes_on)
        if changed and gesture is not None and not gesture.is_last:
            self._gesture, self._gesture_ends = gesture.key, now + gesture.seconds
        elif changed or (goes_on and gesture is not None and gesture.is_last):
            self._gesture = None

    def on_task_started(self) -> None:
        self._task_has_a_change = False

    def record_progress(self) -> None:
        """A task's work belongs to the change that started it, or to the latest one made since."""
        joining = self._task_has_a_change
        if self._record(joining) and not joining:
            self._gesture = None

    def undo(self) -> None:
        self.record()
        if self._past:
            self._move(self._past, self._future)
        elif self._can_undo_from_file:
            self._session.waiting.bring_back_replaced()
        elif self._is_cut_short:
            self._session.say("Earlier changes can't be undone: the history has reached its limit.")
        else:
            self._session.say("There is nothing to undo.")

    def redo(self) -> None:
        self.record()
        if self._future:
            self._move(self._future, self._past)
        else:
            self._session.say("There is nothing to redo.")

    def count_as_undone(self) -> None:
        """The session has been put back by other means. Redo gives what it last held."""
        self._future.append(self.present)
        self.present = Snapshot.of(self._session)

    def last_replaced(self) -> Snapshot | None:
        """The latest work whose text gave way to a new prompt or another run."""
        present = self.present
        for one in reversed(self._past):
            if (
                one.text.tips
                and one.text.run.tree is not present.text.run.tree
                and one.model is present.model
            ):
                return one
        return None

    @property
    def _can_undo_from_file(self) -> bool:
        return self._session.waiting.replaced is not None and not self._is_cut_short

    def holds_a_text_of(self, model: LanguageModel) -> bool:
        return any(one.model is model and one.text.tips for one in self._past)

    def forget(self, model: LanguageModel) -> None:
        """Let go of a model that the session has left, so that its memory is freed."""
        if self.present.model is model:
            self.present = Snapshot.of(self._session)
        others = (one.without(model) for one in [*self._past, self.present] if one.model is not model)
        *self._past, self.present = (one for one, _ in groupby(others))
        self._future, self._gesture = [], None

    def _record(self, joining: bool) -> bool:
        old, self.present = self.present, Snapshot.of(self._session)
        if self.present == old:
            return False
        self._future = []
        self._task_has_a_change = True
        if not (joining and self._past):
            self._past.append(old)
        elif self.present == self._past[-1]:  # a slider has come back to where it was
            self._past.pop()
            self._gesture, self._task_has_a_change = None, False
            return False
        if len(self._past) > MOST_CHANGES or old.text.run is not self.present.text.run:
            self._keep_within_limits()
        return True

    def _move(self, source: list[Snapshot], destination: list[Snapshot]) -> None:
        destination.append(self.present)
        source.pop().restore(self._session)
        self.present = Snapshot.of(self._session)
        self._gesture = None

    def _keep_within_limits(self) -> None:
        seen, held, count = {self.present.text.run.tree}, 0, 0
        for snapshot in reversed(self._past[-MOST_CHANGES:]):
            if snapshot.text.run.tree not in seen:
                seen.add(snapshot.text.run.tree)
                held += _bytes_held(snapshot)
            if held > MOST_BYTES:
                break
            count += 1
        if count < len(self._past):
            del self._past[: len(self._past) - count]
            self._is_cut_short = True


def _bytes_held(snapshot: Snapshot) -> int:
    """At most: branches may share steps."""
    rows = 1 + sum(tip.step.situation.position + 1 for tip in snapshot.text.tips)
    return min(4 * snapshot.model.vocabulary_size * rows, MEMORY_BYTES)
