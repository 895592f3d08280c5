"""A search as a cell's output: its last picture, and its final texts."""

from lab.errors import shorten
from lab.generation.search.record import Search
from lab.plots.markup import template
from lab.plots.search.picture import Size
from lab.plots.search.rounds import view_of
from lab.plots.search.svg import as_svg
from lab.plots.search.view import cost, figure, visible

_SIZE, _MOST_LISTED = Size(940, 380), 8


def search_summary(search: Search) -> str:
    picture = view_of(search, _SIZE).picture(len(search.rounds) - 1)
    finals = [
        (
            final,
            shorten(visible(search.text(final.hypothesis)), 300),
            figure(search.entries[final.hypothesis].logprob),
            figure(final.score),
        )
        for final in search.finals[:_MOST_LISTED]
        if search.view != "candidates"  # whose picture is such a list
    ]
    return template("search").render(search=search, picture=as_svg(picture), finals=finals, cost=cost(search))
