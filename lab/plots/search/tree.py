"""A search as a tree, with a column for each token. A long one is seen through a window of columns."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from lab.generation.search.record import Search
from lab.plots.markup import percent
from lab.plots.search.picture import (
    LEGEND_HEIGHT,
    MARGIN,
    TITLE_HEIGHT,
    Box,
    Label,
    Line,
    Picture,
    Rectangle,
    Size,
    Target,
    Tone,
    fit,
    text_width,
)
from lab.plots.search.view import SearchView, figure

_LEAST_PITCH, _MOST_PITCH, _TWO_LINES = 24, 76, 50
_LEAST_COLUMN, _MOST_COLUMN = 156, 270
_START_WIDTH, _STEM_WIDTH = 70, 190
_EDGES: dict[Tone, float] = {"pruned": 1.2, "kept": 2.2, "good": 2.2, "bad": 1.2, "chosen": 5}


class TreeView(SearchView):
    """A hypothesis has one row in every picture. A column with too many folds the worst into its last row."""

    def __init__(self, search: Search, size: Size) -> None:
        super().__init__(search, size)
        self._greedy = search.greedy_path
        self._is_greedy = set(self._greedy)
        self._asked = {number: at for at, one in enumerate(search.rounds) for number in one.decoded}
        self._until = self._last_rounds()
        self._depths, self._columns = [0], [[0]]
        for number, entry in enumerate(search.entries[1:], 1):
            self._depths.append(depth := self._depths[entry.parent or 0] + 1)
            if depth == len(self._columns):
                self._columns.append([])
            self._columns[depth].append(number)
        self._lay_out_columns()
        self._lay_out_rows()

    def _last_rounds(self) -> list[float]:
        """For each hypothesis, the last round after which it or a descendant is in the running."""
        entries = self.search.entries
        until: list[float] = [
            self.born[number] if entry.stop_reason in ("end", "stop") else self._asked.get(number, -1) - 1
            for number, entry in enumerate(entries)
        ]
        for final in self.search.finals:
            if not entries[final.hypothesis].error:
                until[final.hypothesis] = math.inf
        for number in range(len(entries) - 1, 0, -1):
            parent = entries[number].parent or 0
            until[parent] = max(until[parent], until[number])
        return until

    def _lay_out_columns(self) -> None:
        width, depth = self.size.width - 2 * MARGIN, max(len(self._columns) - 1, 1)
        self._stem = _START_WIDTH if _START_WIDTH + depth * _LEAST_COLUMN <= width else _STEM_WIDTH
        self._window = max(min(depth, (width - self._stem) // _LEAST_COLUMN), 1)
        self._column_width = min((width - self._stem) / self._window, _MOST_COLUMN)
        self._gap = 0.2 * self._column_width

    def _lay_out_rows(self) -> None:
        top, height = TITLE_HEIGHT, self.size.height - TITLE_HEIGHT - LEGEND_HEIGHT
        room = max(height // _LEAST_PITCH, 4)
        self._pitch = min(height / min(max(map(len, self._columns)), room), _MOST_PITCH)
        self._fold_y = top + height - self._pitch / 2
        self._ys = {0: top + height / 2}
        for column in self._columns[1:]:
            is_folded = len(column) > room
            shown = sorted(column, key=self._importance, reverse=True)[: room - is_folded]
            shown.sort(key=lambda number: (self._parent_y(number), -self.search.entries[number].score))
            lowest = self._fold_y - (self._pitch if is_folded else 0)
            ys = _spread(list(map(self._parent_y, shown)), self._pitch, top + self._pitch / 2, lowest)
            self._ys.update(zip(shown, ys, strict=True))

    def _importance(self, number: int) -> tuple[bool, bool, bool, float]:
        is_kept = self._until[number] >= self.born[number]
        return (
            number in self.chosen_path,
            number in self._is_greedy,
            is_kept,
            self.search.entries[number].score,
        )

    def _parent_y(self, number: int) -> float:
        return self._ys.get(self.search.entries[number].parent or 0, self._fold_y)

    def draw(self, picture: Picture, at: int) -> None:
        entries, first = self.search.entries, self._first_column(at)
        columns = [
            [number for number in column if self.born[number] <= at]
            for column in self._columns[first : first + self._window + 1]
        ]
        parents = {
            entries[number].parent for column in columns[1:2] for number in column if number in self._ys
        }
        columns[0] = [number for number in columns[0] if number in parents or not first]
        for index, column in enumerate(columns):
            shown = sorted((number for number in column if number in self._ys), key=self._ys.__getitem__)
            for number in shown:
                self._draw_hypothesis(picture, number, index, self._tone(number, at))
            if folded := [number for number in column if number not in self._ys]:
                self._draw_fold(picture, folded, index, at)
        picture.lines.sort(key=lambda line: (line.dashed, line.width))
        picture.set_title(self.outcome() if self.is_the_end(at) else self._title(at))
        self._draw_legend(picture, at)

    def _first_column(self, at: int) -> int:
        one = self.search.rounds[at]
        newest = [self.search.finals[0].hypothesis] if self.is_the_end(at) else [*one.created, *one.decoded]
        return max(max((self._depths[number] for number in newest), default=0) - self._window, 0)

    def _tone(self, number: int, at: int) -> Tone:
        entry, is_the_end = self.search.entries[number], self.is_the_end(at)
        if is_the_end and number in self.chosen_path:
            return "chosen"
        if entry.error and self._asked.get(number, 0) <= at:
            return "bad"
        if self._until[number] < at + is_the_end:
            return "pruned"
        return "good" if entry.stop_reason and not entry.error else "kept"

    def _left(self, index: int) -> float:
        return MARGIN + (self._stem + (index - 1) * self._column_width + self._gap if index else 0)

    def _draw_hypothesis(self, picture: Picture, number: int, index: int, tone: Tone) -> None:
        x, y, height = self._left(index), self._ys[number], min(self._pitch - 3, 0.8 * self._pitch + 2)
        place = Rectangle(x, y - height / 2, self._column_width - self._gap if index else self._stem, height)
        picture.boxes.append(Box(place, tone))
        if index:
            edge = (x - self._gap, self._parent_y(number)), (x, y)
            picture.lines.append(Line(edge, tone, _EDGES[tone], curved=True))
            if number in self._is_greedy:
                picture.lines.append(Line(edge, "greedy", 2.5, dashed=True, curved=True))
            self._label(picture, number, place, tone)
        else:
            size = 14 if number else min(18, height - 4)
            text = fit(self.tail(number), place.width - 12, size, keep_end=True) if number else "start"
            ink: Tone = "soft" if tone == "pruned" else "ink"
            picture.labels.append(Label(x + place.width - 6, y, text, ink, size, "end", mono=True))
        if number in self._is_greedy:
            picture.boxes.append(Box(place, "greedy", "dashed"))
        if number:
            facts = [f"score {figure(self.search.entries[number].score)}", *["pruned"] * (tone == "pruned")]
            picture.targets.append(Target(place, number, self.described(number, *facts)))

    def _label(self, picture: Picture, number: int, place: Rectangle, tone: Tone) -> None:
        entry, (x, top, width, height) = self.search.entries[number], place
        token, score = self.token_label(entry.token), "✕" if tone == "bad" else figure(entry.score)
        ink: Tone = "soft" if tone == "pruned" else "ink"
        if self._pitch >= _TWO_LINES:
            size, small = min(0.38 * height, 22, width / 6.5), max(min(0.26 * height, 16, width / 10), 12)
            score = fit(f"{score} · {percent(math.exp(entry.logprob))}", width, 0.92 * small)
            middle, token = x + width / 2, fit(token, width - 8, size)
            picture.labels.append(Label(middle, top + 0.32 * height, token, ink, size, "middle", mono=True))
            picture.labels.append(Label(middle, top + 0.74 * height, score, "soft", small, "middle"))
        else:
            size = max(min(0.55 * height, width / 9), 14)
            token = fit(token, width - 12 - text_width(score, 12), size)
            picture.labels.append(Label(x + 5, top + height / 2, token, ink, size, mono=True))
            picture.labels.append(Label(x + width - 5, top + height / 2, score, "soft", 12, "end"))

    def _draw_fold(self, picture: Picture, folded: Sequence[int], index: int, at: int) -> None:
        are_pruned = all(self._tone(number, at) == "pruned" for number in folded)
        text = f"+ {len(folded):,} {'pruned' if are_pruned else 'more'}"
        picture.labels.append(Label(self._left(index) + 5, self._fold_y, text, "soft", 13))

    def _title(self, at: int) -> str:
        one = self.search.rounds[at]
        tones = Counter(self._tone(number, at) for number in {*one.created, *one.decoded})
        new = Counter(self._tone(number, at) for number in one.created)
        counts = {
            "kept": new["kept"],
            "ended": new["good"],
            "pruned": new["pruned"],
            "at a dead end": tones["bad"],
        }
        said = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
        return f"Round {at + 1}: {said or 'no new hypothesis'}"

    def _draw_legend(self, picture: Picture, at: int) -> None:
        greedy = "greedy path"
        if (
            self._greedy
            and self.born[tip := self._greedy[-1]] <= at
            and not self.search.entries[tip].stop_reason
        ):
            greedy += f", pruned at token {len(self._greedy)}" if self._tone(tip, at) == "pruned" else ""
        names: dict[Tone, str] = {
            "chosen": "chosen",
            "kept": "kept",
            "good": "ended",
            "pruned": "pruned",
            "bad": "dead end",
            "greedy": greedy,
        }
        used = {box.tone for box in picture.boxes} | ({"greedy"} if self._greedy else set())
        note = (
            "score · probability under the model" if self._pitch >= _TWO_LINES else "The figures are scores."
        )
        picture.set_legend([(tone, name) for tone, name in names.items() if tone in used], note)


def _spread(wanted: Sequence[float], pitch: float, low: float, high: float) -> list[float]:
    """Places from `low` to `high`, a pitch apart and in order, as near as can be to those wanted."""
    # Pool adjacent violators: neighbours that would be too close move as one block.
    blocks: list[list[float]] = []
    for index, place in enumerate(wanted):
        blocks.append([place - index * pitch])
        while len(blocks) > 1 and fmean(blocks[-2]) > fmean(blocks[-1]):
            blocks[-2:] = [blocks[-2] + blocks[-1]]
    highest = high - (len(wanted) - 1) * pitch
    shifts = [max(min(fmean(block), highest), low) for block in blocks for _ in block]
    return [shift + index * pitch for index, shift in enumerate(shifts)]
