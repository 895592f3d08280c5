"""A picture as SVG, which takes its colours from the page's theme."""

from collections.abc import Iterator
from html import escape
from itertools import groupby

from lab.plots.search.picture import Label, Line, Picture, Rectangle


def as_svg(picture: Picture, clickable: bool = False) -> str:
    """With `clickable`, each hypothesis is a button that has its number as `data-hypothesis`."""
    width, height = picture.size
    return (
        f'<svg class="sl-picture" viewBox="0 0 {width} {height}" width="{width}" height="{height}" '
        f'role="{"group" if clickable else "img"}" aria-label="{escape(picture.title)}">'
        f"{''.join(_elements(picture, clickable))}</svg>"
    )


def _elements(picture: Picture, clickable: bool) -> Iterator[str]:
    for (tone, width, dashed), lines in groupby(picture.lines, lambda one: (one.tone, one.width, one.dashed)):
        classes = f"sl-stroke sl-tone-{tone}{' sl-dashed' if dashed else ''}"
        yield f'<path class="{classes}" stroke-width="{width:g}" d="{"".join(map(_path, lines))}"/>'
    for place, tone, kind in picture.boxes:
        yield f'<rect class="sl-box-{kind} sl-tone-{tone}" {_placed(place)}/>'
    yield from map(_text, picture.labels)
    for place, hypothesis, title in picture.targets:
        button = f' role="button" tabindex="-1" data-hypothesis="{hypothesis}"' if clickable else ""
        yield f'<rect class="sl-target"{button} {_placed(place)}><title>{escape(title)}</title></rect>'


def _placed(place: Rectangle) -> str:
    return " ".join(f'{name}="{value:.1f}"' for name, value in place._asdict().items())


def _path(line: Line) -> str:
    if not line.curved:
        return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in line.points)
    (x0, y0), (x1, y1) = line.points
    bend = (x0 + x1) / 2
    return f"M{x0:.1f} {y0:.1f}C{bend:.1f} {y0:.1f} {bend:.1f} {y1:.1f} {x1:.1f} {y1:.1f}"


def _text(label: Label) -> str:
    classes = f"sl-tone-{label.tone}{' sl-label' if label.mono else ''}{' sl-bold' if label.bold else ''}"
    anchor = "" if label.anchor == "start" else f' text-anchor="{label.anchor}"'
    return (
        f'<text class="{classes}" x="{label.x:.1f}" y="{label.y:.1f}" font-size="{label.size:.1f}"{anchor}>'
        f"{escape(label.text)}</text>"
    )
