"""Plotly's words for colours, dashes, symbols, numbers and text, in Matplotlib's."""

import html
import re
from collections.abc import Iterator
from typing import Any

POINTS_PER_PIXEL = 0.72  # a chart is drawn at 100 pixels to the inch
INK, GRID = "#222222", "#e3e7ed"
_DASHES = {
    **{"dash": "--", "dot": ":", "dashdot": "-."},
    **{"longdash": (0, (8, 2)), "longdashdot": (0, (11, 2, 1, 2))},
}
_SYMBOLS = {
    **{"square": "s", "diamond": "D", "triangle-up": "^", "triangle-down": "v"},
    **{"cross": "P", "x": "X", "x-thin": "x", "star": "*"},
}


def colour(given: str) -> Any:
    if found := re.fullmatch(r"rgba?\((.*)\)", given):
        red, green, blue, *alpha = map(float, re.split(r"[\s,/]+", found[1].strip()))
        return red / 255, green / 255, blue / 255, *alpha
    return given


def line_style(line: dict[str, Any], usual_colour: str) -> dict[str, Any]:
    return {
        "color": colour(line.get("color", usual_colour)),
        "linestyle": _DASHES.get(line.get("dash", ""), "-"),
        "linewidth": line.get("width", 2) * POINTS_PER_PIXEL,
    }


def marker_style(symbol: str, size: float, ink: Any) -> dict[str, Any]:
    return {
        "marker": _SYMBOLS.get(symbol.removesuffix("-open"), "o"),
        "markersize": size * POINTS_PER_PIXEL * (0.85 if symbol.startswith(("square", "diamond")) else 1),
        "markeredgecolor": ink,
        "markerfacecolor": "white" if symbol.endswith("-open") else ink,
    }


def text(markup: object) -> str:
    """Without Plotly's tags and escapes."""
    return html.unescape(re.sub(r"<[^>]*>", "", str(markup).replace("<br>", "\n")))


def font(markup: object, settings: dict[str, Any], usual_size: float = 12) -> dict[str, Any]:
    """A text is bold only if all of it is."""
    return {
        "fontsize": settings.get("size", usual_size) * POINTS_PER_PIXEL,
        "color": colour(settings.get("color", INK)),
        "fontweight": "bold" if re.fullmatch(r"<b>[^<]*</b>", str(markup)) else "normal",
    }


def by_weight(markup: str) -> Iterator[tuple[str, str]]:
    """The bold lines, and then the others, each with gaps for the rest. Matplotlib can't mix the two."""
    lines = [(text(line), font(line, {})["fontweight"]) for line in markup.split("<br>")]
    for weight in sorted({weight for _, weight in lines}):
        yield "\n".join(line if own == weight else " " for line, own in lines), weight


def tick_text(value: float, tickformat: str) -> str:
    if tickformat.endswith("%"):
        return f"{round(value * 100, 10) + 0:g}%"
    for size, prefix in ((1e9, "B"), (1e6, "M")):  # as Plotly does: in full it would reach the next panel
        if abs(value) >= size:
            return f"{value / size:,.10g}{prefix}"
    return f"{round(value, 12) + 0:,.10g}"
