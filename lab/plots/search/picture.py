"""A picture as a few kinds of mark, in pixels from its top left corner."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Tone = Literal["ink", "soft", "kept", "pruned", "chosen", "greedy", "good", "bad", "other"]
"""What a mark means. The stylesheet, or Plotly's palette, gives it a colour."""
Point = tuple[float, float]

MARGIN, TITLE_HEIGHT, LEGEND_HEIGHT = 4, 30, 24
_CHARACTER_WIDTH = 0.61  # of a monospaced font's size. A proportional font is narrower on the whole.
_PROSE_WIDTH = 0.55


class Size(NamedTuple):
    width: int
    height: int


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Box(NamedTuple):
    place: Rectangle
    tone: Tone
    kind: Literal["card", "bar", "wash", "dashed"] = "card"
    """A card is tinted and outlined. A bar is solid, and a wash is a bar that text can be read on."""


class Line(NamedTuple):
    points: tuple[Point, ...]
    tone: Tone
    width: float = 1.5
    dashed: bool = False
    curved: bool = False
    """It has two points, and leaves the one and reaches the other level."""


class Label(NamedTuple):
    x: float
    y: float
    """Of its middle."""
    text: str
    tone: Tone = "ink"
    size: float = 14
    anchor: Literal["start", "middle", "end"] = "start"
    mono: bool = False
    bold: bool = False


class Target(NamedTuple):
    """The part of a picture that stands for a hypothesis."""

    place: Rectangle
    hypothesis: int
    title: str


@dataclass
class Picture:
    """Lines are drawn first, then boxes, then labels."""

    size: Size
    title: str = ""
    lines: list[Line] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)

    def set_title(self, title: str) -> None:
        self.title = title
        shown = fit(title, (self.size.width - 2 * MARGIN) * _CHARACTER_WIDTH / 0.59, 15)
        self.labels.append(Label(MARGIN, 12, shown, size=15, bold=True))

    def set_legend(self, keys: Iterable[tuple[Tone, str]], note: str = "") -> None:
        """Along the bottom. The note is left out if there is no room for it."""
        x, y = float(MARGIN), self.size.height - 10
        for tone, text in keys:
            self.boxes.append(
                Box(Rectangle(x, y - 6, 18, 12), tone, "dashed" if tone == "greedy" else "card")
            )
            self.labels.append(Label(x + 24, y, text, "soft", 13))
            x += 38 + _PROSE_WIDTH * 13 * len(text)
        if note and x + _PROSE_WIDTH * 13 * len(note) < self.size.width:
            self.labels.append(Label(self.size.width - MARGIN, y, note, "soft", 13, "end"))


def text_width(text: str, size: float) -> float:
    return _CHARACTER_WIDTH * size * sum(map(_cells, text))


def fit(text: str, width: float, size: float, keep_end: bool = False) -> str:
    """The text, cut short with … if it is wider than `width`."""
    if len(_leading(text, width, size)) == len(text):
        return text
    room = width - text_width("…", size)
    return f"…{_leading(text[::-1], room, size)[::-1]}" if keep_end else f"{_leading(text, room, size)}…"


def wrap(text: str, width: float, size: float, most_lines: int) -> list[str]:
    """Lines that are broken after a space, where there is one. The last is cut short if need be."""
    lines: list[str] = []
    while len(lines) + 1 < most_lines and 0 < len(line := _leading(text, width, size)) < len(text):
        lines.append(line[: line.rfind(" ") + 1] if " " in line[len(line) // 2 :] else line)
        text = text[len(lines[-1]) :]
    return [*lines, fit(text, width, size)]


def _leading(text: str, width: float, size: float) -> str:
    room = width / (_CHARACTER_WIDTH * size) + 1e-6
    for index, character in enumerate(text):
        if (room := room - _cells(character)) < 0:
            return text[:index]
    return text


def _cells(character: str) -> int:
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
