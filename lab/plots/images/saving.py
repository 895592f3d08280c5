"""Writing any of the lab's charts to a file."""

import base64
import os
import warnings
from typing import Any

from plotly.graph_objects import Figure

from lab import files
from lab.errors import ParameterError, shorten
from lab.evaluation.figures.requests import IMAGE_SUFFIXES, SUFFIXES
from lab.plots.markup import template


def save_chart(chart: Any, path: str | os.PathLike[str]) -> None:
    """Write what any `plot` method returns as .pdf, .svg, .png or .html. It needs no browser.

    The chart's `layout.width` and `layout.height` set an image's size, at 100 pixels to the inch.
    """
    if not isinstance(chart, Figure):
        raise ParameterError(
            f"Give a chart, such as result.plot(), and then a path; got {shorten(repr(chart))}."
        )
    target = files.checked_output(path, SUFFIXES)
    files.write_whole(target, chart_file(chart, target.suffix))


def chart_file(chart: Figure, suffix: str) -> bytes:
    if suffix.lower() in IMAGE_SUFFIXES:
        return _image(chart, suffix.lower().removeprefix("."))
    return template("chart").render(charts=[embedded(chart, with_plotly=True)]).encode(errors="replace")


def embedded(chart: Figure, with_plotly: bool) -> dict[str, str]:
    """For the template `charts`: the live chart, and a picture of it for where scripts don't run."""
    live = chart.to_html(full_html=False, include_plotlyjs=with_plotly, config={"displaylogo": False})
    try:
        with warnings.catch_warnings(action="ignore"):
            picture = base64.b64encode(_image(chart, "svg")).decode()
    except ParameterError:  # it is too large
        picture = ""
    return {"live": live, "picture": picture}


def _image(chart: Figure, kind: str) -> bytes:
    from lab.plots.images.drawing import image

    data = [trace.to_plotly_json() for trace in chart.data]
    return image({"data": data, "layout": chart.layout.to_plotly_json()}, kind)
