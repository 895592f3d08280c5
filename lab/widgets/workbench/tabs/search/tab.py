"""The tab that shows a decoder's search, round by round."""

from typing import Any

from lab.generation.decoders.beam import Beam
from lab.generation.decoders.decoder import Decoder
from lab.generation.search.record import Search
from lab.plots.search.picture import Size
from lab.plots.search.rounds import view_of
from lab.plots.search.svg import as_svg
from lab.plots.search.view import SearchView
from lab.widgets import Event
from lab.widgets.workbench.decoders.search_content import about
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.tab import STATIC, LatestValue, Tab

_SMALLEST, _LARGEST = Size(640, 320), Size(1400, 640)
"""In more or less room than this, the page scales the picture."""


class SearchTab(Tab):
    name = "search"
    label = "Search"
    help = "What a decoder such as beam search did, round by round"
    script = STATIC / "search.js"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._size = Size(1000, 360)
        self._round: int | None = None
        """The round shown. None follows the latest."""
        self._view = LatestValue[tuple[SearchView, dict[str, Any]]]()

    def handle(self, event: Event) -> None:
        session, search = self.session, self.session.run.search
        match event:
            case {"action": "round", "index": int(index)} if search:
                self._round = max(index, 0) if index < len(search.rounds) - 1 else None
            case {"action": "search_size", "width": int(width), "height": int(height)} if width > 0 < height:
                self._size = _fitted(width, height)
            case {"action": "hypothesis", "number": int(number)} if search and 0 < number < len(
                search.entries
            ):
                session.searching.open(number)
            case {"action": "chain", "edit": "decoder", "name": name} if name:
                session.open_tab(self.name)
            case {"action": "step" | "run"} if session.searching.is_running:
                self._round = None
                if (
                    session.tabs[session.selection.tab].group == "step"
                ):  # which shows only the chain's preview
                    session.open_tab(self.name)

    def on_new_text(self) -> None:
        self._round = None
        self._view.clear()

    def on_model_change(self, change: ModelChange) -> None:
        self.on_new_text()

    def on_run_set(self) -> None:
        self.on_new_text()

    def content(self, shown: StepView | None) -> dict[str, Any]:
        run, search = self.session.run, self.session.run.search
        if search is None and isinstance(run.chain, Decoder):
            return {"hint": f"Press Step for one round of {type(run.chain).__name__}, or Run for them all."}
        if search is None:
            return {"hint": "A decoder, such as Beam, searches for a whole text. Choose one above the chain."}
        view, facts = self._view.get(
            (search, self._size), lambda: (view_of(search, self._size), about(search))
        )
        last = max(len(search.rounds) - 1, 0)
        at = last if self._round is None else min(self._round, last)
        return facts | {
            "round": at,
            "rounds": len(search.rounds),
            "picture": as_svg(view.picture(at), clickable=True),
            "current": search.hypothesis_of(run.steps),
            "caution": self._caution(search),
        }

    def _caution(self, search: Search) -> str:
        """How the search differs from what the rest of the page shows."""
        run, searching = self.session.run, self.session.searching
        changes = {
            "chain": search.decoder != run.chain,
            "seed": search.entries[0].seed != run.seed and type(search.decoder) is not Beam,
        }
        if changed := [name for name, differs in changes.items() if differs]:
            return f"Out of date: this search began before the {' and the '.join(changed)} changed."
        if searching.is_running:
            return ""
        if searching.is_under_way:
            return "Unfinished. Step takes one more round, and Run the rest."
        unfinished = "" if search.finished else "Unfinished. "
        if search.hypothesis_of(run.steps) is None:
            return f"{unfinished}The text above is not one of these hypotheses."
        return unfinished


def _fitted(width: int, height: int) -> Size:
    """A size of the page's proportions, as far as the limits allow."""
    scale = max(_SMALLEST.width / width, _SMALLEST.height / height, min(_LARGEST.width / width, 1))
    return Size(min(round(width * scale), _LARGEST.width), min(round(height * scale), _LARGEST.height))
