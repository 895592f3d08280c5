"""What search.js shows around a search's picture."""

from typing import Any

from lab.errors import shorten
from lab.generation.search.record import Search
from lab.plots.search.view import cost, figure, visible

_MOST_LISTED = 100


def about(search: Search) -> dict[str, Any]:
    """The part that is the same at every round."""
    listed = [final for final in search.finals[:_MOST_LISTED] if final.hypothesis]
    return {
        "summary": f"{shorten(search.decoder.label, 80)}: {cost(search)}",
        "finished": search.finished,
        "finals": [
            [number, f"{figure(score)}  {shorten(visible(search.text(number)), 70)}"]
            for number, score, _ in listed
        ],
    }
