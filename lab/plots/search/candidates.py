"""Candidates: the texts as they grow, and in the end their scores. Equal texts share a row."""

import math
from typing import NamedTuple

from lab.errors import counted
from lab.plots.search.picture import (
    LEGEND_HEIGHT,
    MARGIN,
    TITLE_HEIGHT,
    Box,
    Label,
    Picture,
    Rectangle,
    Target,
    Tone,
    wrap,
)
from lab.plots.search.view import SearchView, figure, visible

_LEAST_PITCH, _MOST_PITCH = 27, 64
_BAR_WIDTH, _FIGURE_WIDTH, _COUNT_WIDTH = 110, 84, 46


class _Candidate(NamedTuple):
    hypothesis: int
    value: float
    tone: Tone


class CandidatesView(SearchView):
    def draw(self, picture: Picture, at: int) -> None:
        is_the_end = self.is_the_end(at)
        candidates = self._scored() if is_the_end else self._growing(at)
        same: dict[tuple[str, float, bool], list[_Candidate]] = {}
        for one in candidates:
            text = self.search.text(one.hypothesis)
            same.setdefault((text, round(one.value, 6), one.tone == "kept" and not is_the_end), []).append(
                one
            )
        self._draw_rows(picture, [(text, group) for (text, _, _), group in same.items()], is_the_end)

        count = counted(len(candidates), "candidate")
        going = sum(one.tone == "kept" for one in candidates)
        picture.set_title(
            f"{count}, by score" if is_the_end else f"Round {at + 1}: {count}, {going:,} going on"
        )
        names: dict[Tone, str] = {"chosen": "chosen", "good": "ended", "bad": "dead end"}
        names["kept"] = "not chosen" if is_the_end else "going on"
        used = {one.tone for one in candidates}
        what = "score" if is_the_end else "log-probability so far"
        note = f"The figure is the {what}. Bars run from the lowest to the highest."
        picture.set_legend([(tone, name) for tone, name in names.items() if tone in used], note)

    def _scored(self) -> list[_Candidate]:
        return [
            _Candidate(
                number, score, "bad" if self.search.entries[number].error else "kept" if rank else "chosen"
            )
            for rank, (number, score, _) in enumerate(self.search.finals)
        ]

    def _growing(self, at: int) -> list[_Candidate]:
        """The latest hypothesis of each text, in the order in which the texts were begun."""
        entries, texts, latest = self.search.entries, list[int](), dict[int, int]()
        for one in self.search.rounds[: at + 1]:
            for number in one.created:
                place = latest[number] = latest.pop(entries[number].parent or 0, len(texts))
                texts[place : place + 1] = [number]
        return [_Candidate(number, entries[number].logprob, self._tone(number, at)) for number in texts]

    def _tone(self, number: int, at: int) -> Tone:
        entry = self.search.entries[number]
        if entry.error:
            return "bad" if self.born[number] < at else "kept"
        return "good" if entry.stop_reason else "kept"

    def _draw_rows(
        self, picture: Picture, rows: list[tuple[str, list[_Candidate]]], is_the_end: bool
    ) -> None:
        height = self.size.height - TITLE_HEIGHT - LEGEND_HEIGHT
        room = max(height // _LEAST_PITCH, 2)
        shown = rows if len(rows) <= room else rows[: room - 1]
        pitch = min(height / max(min(len(rows), room), 1), _MOST_PITCH)
        values = [group[0].value for _, group in rows if math.isfinite(group[0].value)]
        low, high = min(values, default=0), max(values, default=0)
        left = MARGIN + _BAR_WIDTH + _FIGURE_WIDTH
        width = self.size.width - MARGIN - left - _COUNT_WIDTH
        longest = max((len(text) for text, _ in shown), default=0)
        size = max(min(0.45 * pitch, 20, 1.6 * width / (longest + 1)), 14)
        for index, (text, group) in enumerate(shown):
            (number, value, tone), y = group[0], TITLE_HEIGHT + (index + 0.5) * pitch
            place = Rectangle(MARGIN, y - pitch / 2 + 1.5, self.size.width - 2 * MARGIN, pitch - 3)
            if tone == "chosen":
                picture.boxes.append(Box(place, tone))
            share = min(max((value - low) / (high - low), 0), 1) if high > low else 1
            bar = Rectangle(MARGIN + 4, y - 0.25 * pitch, 4 + (_BAR_WIDTH - 8) * share, 0.5 * pitch)
            picture.boxes.append(Box(bar, tone, "bar"))
            picture.labels.append(
                Label(left - 12, y, figure(value), size=min(size, 16), anchor="end", bold=True)
            )
            lines = wrap(
                visible(text) or "(no text)", width, size, max(int(place.height // (1.15 * size)), 1)
            )
            for line, words in enumerate(lines):
                middle = y + 1.15 * size * (line - (len(lines) - 1) / 2)
                picture.labels.append(Label(left, middle, words, size=size, mono=True))
            if len(group) > 1:
                picture.labels.append(Label(place.width - 2, y, f"×{len(group)}", "soft", 15, "end"))
            if number:
                facts = [f"score {figure(value)}"] if is_the_end else []
                picture.targets.append(Target(place, number, self.described(number, *facts)))
        if rest := sum(len(group) for _, group in rows[len(shown) :]):
            y = TITLE_HEIGHT + (len(shown) + 0.5) * pitch
            picture.labels.append(Label(left, y, f"+ {rest:,} more", "soft", 13))
