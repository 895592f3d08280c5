"""Which view draws a search, and which of its rounds are kept where there is no kernel to draw more."""

from lab.generation.search.record import Search
from lab.plots.search.candidates import CandidatesView
from lab.plots.search.drafts import DraftsView
from lab.plots.search.particles import ParticlesView
from lab.plots.search.picture import Size
from lab.plots.search.tree import TreeView
from lab.plots.search.view import SearchView

MOST_STORED_ROUNDS = 128


def view_of(search: Search, size: Size) -> SearchView:
    """The view that the decoder asks for, if its record has what that needs. Any search is a tree."""
    if search.view == "particles" and any(one.particles for one in search.rounds):
        return ParticlesView(search, size)
    if search.view == "drafts" and any(one.drafts for one in search.rounds):
        return DraftsView(search, size)
    return CandidatesView(search, size) if search.view == "candidates" else TreeView(search, size)


def stored_rounds(search: Search) -> list[int]:
    """All of them, or as many as may be stored, evenly spaced from the first to the last."""
    last = max(len(search.rounds) - 1, 0)
    return sorted({round(index * last / (MOST_STORED_ROUNDS - 1)) for index in range(MOST_STORED_ROUNDS)})
