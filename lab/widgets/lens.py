"""What the user has chosen to look at. None of it changes the text or the chain."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from lab.errors import ParameterError, shorten
from lab.generation.run import Run
from lab.sampling.chain import Chain
from lab.sampling.declaration.validation import whole_number
from lab.sampling.explanation.table import SCALES
from lab.sampling.vocabulary import tokens_spelled

MOST_PINS = 12
_GROUP_OF_TAB = {
    **dict.fromkeys(["decision", "change", "tail", "draws"], "step_tab"),
    **dict.fromkeys(["surprise", "branches", "duel", "replay", "grammar", "vocabulary", "share"], "text_tab"),
}


@dataclass
class Lens:
    position: int | None = None
    """The step being looked at, from which the text would go on; None for the token to come."""
    previewing: bool = False
    """Whether that step is shown under today's chain, not the one that drew it."""
    stage: int | None = None
    """None for the whole chain."""
    scale: str = SCALES[0]
    pinned: tuple[int, ...] = ()
    step_tab: str = "decision"
    text_tab: str = "surprise"

    def handle(self, event: Mapping[str, Any], length: int) -> None:
        match event:
            case {"action": "select", "by": int(by)}:
                self.select(max((length if self.position is None else self.position) + by, 0), length)
            case {"action": "select", "position": position}:
                self.select(position, length)
            case {"action": "preview", "on": bool(on)}:
                self.previewing = on
            case {"action": "stage", "index": int(index)}:
                self.stage = None if index == self.stage else index
            case {"action": "scale", "value": str(scale)} if scale in SCALES:
                self.scale = scale
            case {"action": "pin", "token": int(token)}:
                others = tuple(one for one in self.pinned if one != token)
                self.pinned = others if token in self.pinned else (*others, token)[-MOST_PINS:]
            case {"action": "tab", "name": str(name)} if name in _GROUP_OF_TAB:
                setattr(self, _GROUP_OF_TAB[name], name)

    def select(self, position: int | None, length: int) -> None:
        self.position, self.previewing = position if position in range(length) else None, False

    def position_shown(self, run: Run) -> int | None:
        """A finished text has no token to come, so its last step is shown instead."""
        length = len(run.steps)
        if self.position in range(length):
            return self.position
        return length - 1 if run.finished and length else None

    def chain_shown(self, run: Run) -> Chain:
        position = self.position_shown(run)
        return run.chain if position is None or self.previewing else run.steps[position].chain

    def show(
        self,
        run: Run,
        position: int | None,
        stage: int | None,
        pinned: Iterable[int | str],
        scale: str,
        previewing: bool,
        tab: str | None,
    ) -> None:
        if tab not in (None, *_GROUP_OF_TAB):
            raise ParameterError(f"tab must be one of {', '.join(_GROUP_OF_TAB)}; got {shorten(repr(tab))}.")
        if scale not in SCALES:
            raise ParameterError(f"scale must be one of {', '.join(SCALES)}; got {shorten(repr(scale))}.")
        if position is not None:
            position = whole_number("position", position, 0, len(run.steps))
        shown = Lens(position, previewing).chain_shown(run)
        stage = None if stage is None else whole_number("stage", stage, 0, len(shown) - 1)
        tokens = [
            tokens_spelled(run.model, one)[0]
            if isinstance(one, str)
            else whole_number("A pinned token", one, 0, run.model.vocabulary_size - 1)
            for one in ([pinned] if isinstance(pinned, str) or not isinstance(pinned, Iterable) else pinned)
        ]
        whole_number("The number of pinned tokens", len(tokens), 0, MOST_PINS)
        self.select(position, len(run.steps))
        self.stage, self.pinned, self.scale, self.previewing = stage, tuple(tokens), scale, bool(previewing)
        self.handle({"action": "tab", "name": tab}, len(run.steps))
