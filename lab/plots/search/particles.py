"""Particles: a column of weights for each round, the ancestry between them, and the effective sample size."""

import math
from collections import defaultdict
from collections.abc import Sequence

from lab.errors import counted
from lab.generation.search.record import Particle, Round, Search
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
)
from lab.plots.search.view import SearchView

_MOST_ROWS = 64
_LEAST_LABELLED, _MOST_PITCH = 13.5, 46
_CHART_HEIGHT, _AXIS_WIDTH = 62, 34
_TEXT_PITCH = 28


class ParticlesView(SearchView):
    """With more particles than rows, a row is the sum of some neighbours, which resampling keeps in order."""

    def __init__(self, search: Search, size: Size) -> None:
        super().__init__(search, size)
        self._count = max(len(one.particles) for one in search.rounds)
        self._per_row = math.ceil(self._count / _MOST_ROWS)
        self._chart_top = size.height - LEGEND_HEIGHT - _CHART_HEIGHT
        rows = math.ceil(self._count / self._per_row)
        self._pitch = min((self._chart_top - TITLE_HEIGHT - 6) / rows, _MOST_PITCH)
        self._is_labelled = self._pitch >= _LEAST_LABELLED and self._per_row == 1
        self._texts_left = size.width - min(0.32 * size.width, 420)
        width = self._texts_left - 16 - _AXIS_WIDTH
        self._window = max(min(int(width // (150 if self._is_labelled else 66)), len(search.rounds)), 1)
        self._column_width = min(width / self._window, 240)
        self._cell_width = (0.76 if self._is_labelled else 0.56) * self._column_width

    def draw(self, picture: Picture, at: int) -> None:
        first = max(at + 1 - self._window, 0)
        rounds = self.search.rounds[first : at + 1]
        heaviest = max((_weight(row) for one in rounds for row in self._rows(one)), default=0) or 1
        for index, one in enumerate(rounds):
            x = _AXIS_WIDTH + index * self._column_width
            self._draw_column(picture, first + index, x, heaviest, self.is_the_end(at))
            if one.ancestors or first + index < at:
                self._draw_ancestry(picture, one, x, heaviest)
        self._draw_effective_sizes(picture, rounds)
        self._draw_texts(picture, at)
        picture.set_title(self._title(at))
        keys: list[tuple[Tone, str]] = [
            ("kept", "weight"),
            ("other", "resampled"),
            ("pruned", "left no copy"),
        ]
        note = f"Rounds {first + 1} to {at + 1}. " if first else ""
        note += f"A row is {counted(self._per_row, 'particle')}."
        picture.set_legend([("chosen", "chosen"), *keys] if self.is_the_end(at) else keys, note)

    def _rows(self, one: Round) -> list[Sequence[Particle]]:
        return [one.particles[at : at + self._per_row] for at in range(0, len(one.particles), self._per_row)]

    def _middle(self, row: int) -> float:
        return TITLE_HEIGHT + (row + 0.5) * self._pitch

    def _draw_column(self, picture: Picture, at: int, x: float, heaviest: float, is_the_end: bool) -> None:
        one = self.search.rounds[at]
        copied = {ancestor // self._per_row for ancestor in one.ancestors}
        height = max(0.86 * self._pitch, self._pitch - 4)
        for row, particles in enumerate(self._rows(one)):
            number, weight = (
                max(particles, key=lambda particle: particle.weight).hypothesis,
                _weight(particles),
            )
            tone: Tone = "pruned" if copied and row not in copied else "kept"
            if (
                is_the_end
                and tone == "kept"
                and any(some.hypothesis in self.chosen_path for some in particles)
            ):
                tone = "chosen"
            place = Rectangle(x, self._middle(row) - height / 2, self._cell_width, height)
            bar = place._replace(width=max(place.width * weight / heaviest, 1))
            if weight:
                picture.boxes.append(Box(bar, tone, "wash" if self._is_labelled else "bar"))
            if self._is_labelled:
                self._label(picture, place, number, weight, at)
            if number and (self._is_labelled or weight > heaviest / 50):
                share = percent(min(max(particle.weight for particle in particles), 1))
                picture.targets.append(Target(place, number, self.described(number, f"weight {share}")))

    def _label(self, picture: Picture, place: Rectangle, number: int, weight: float, at: int) -> None:
        entry, y = self.search.entries[number], place.y + place.height / 2
        size = max(min(0.55 * self._pitch, place.width / 9, 20), 12)
        share = "" if not weight else "<1%" if weight < 0.005 else f"{weight:.0%}"
        if self.born[number] == at:
            token = fit(self.token_label(entry.token), place.width - 40, size)
            picture.labels.append(Label(place.x + 3, y, token, size=size, mono=True))
        else:
            text = "✕ dead end" if entry.error else "ended" if entry.stop_reason else "waits"
            picture.labels.append(Label(place.x + 3, y, text, "soft", 12))
        if share:
            picture.labels.append(Label(place.x + place.width - 2, y, share, "soft", 12, "end"))

    def _draw_ancestry(self, picture: Picture, one: Round, x: float, heaviest: float) -> None:
        """From each card, or from the end of each bar, to the copies in the next column."""
        ancestors = one.ancestors or range(len(one.particles))
        links = {(old // self._per_row, new // self._per_row) for new, old in enumerate(ancestors)}
        rows, right = self._rows(one), x + self._column_width
        for old, new in sorted(links):
            length = self._cell_width * (1 if self._is_labelled else _weight(rows[old]) / heaviest)
            ends = (x + length + 1, self._middle(old)), (right - 1, self._middle(new))
            if one.ancestors:
                picture.lines.append(Line(ends, "other", 1.8 if self._is_labelled else 1, curved=True))
            elif self._is_labelled:
                picture.lines.append(Line(ends, "pruned", 1))

    def _draw_effective_sizes(self, picture: Picture, rounds: Sequence[Round]) -> None:
        top, floor = self._chart_top + 18, self._chart_top + _CHART_HEIGHT - 2
        right = _AXIS_WIDTH + self._window * self._column_width
        picture.labels.append(Label(MARGIN, top - 10, "Effective sample size", "soft", 13, bold=True))
        for share, label in ((0.5, "half"), (1, f"{self._count}")):
            y = floor - share * (floor - top)
            picture.lines.append(Line(((_AXIS_WIDTH, y), (right, y)), "pruned", 1, dashed=True))
            picture.labels.append(Label(_AXIS_WIDTH - 4, y + 4 * (share == 1), label, "soft", 12, "end"))
        for index, one in enumerate(rounds):
            size, x = _effective_size(one), _AXIS_WIDTH + index * self._column_width
            height = (floor - top) * size / self._count
            place = Rectangle(x, floor - height, self._cell_width, height)
            picture.boxes.append(Box(place, "other" if one.ancestors else "kept", "wash"))
            text = f"{size:.1f}" if size < 100 else f"{size:.0f}"
            picture.labels.append(Label(x + self._cell_width / 2, floor - 9, text, size=13, anchor="middle"))

    def _draw_texts(self, picture: Picture, at: int) -> None:
        """The distinct texts, each with the weight of all the particles that have it."""
        search, same = self.search, defaultdict[tuple[str, bool], list[Particle]](list)
        for particle in search.rounds[at].particles:
            if particle.weight:
                is_over = search.entries[particle.hypothesis].stop_reason not in (None, "error")
                same[search.text(particle.hypothesis), is_over].append(particle)
        groups = sorted(same.values(), key=_weight, reverse=True)
        x, width = self._texts_left, self.size.width - MARGIN - self._texts_left
        room = int(self.size.height - LEGEND_HEIGHT - TITLE_HEIGHT - 20) // _TEXT_PITCH
        shown = groups if len(groups) <= room else groups[: room - 1]
        chosen = search.finals[0].hypothesis if self.is_the_end(at) else None
        picture.labels.append(Label(x, TITLE_HEIGHT + 8, "Texts by weight", "soft", 13, bold=True))
        for row, group in enumerate(shown):
            is_chosen = any(particle.hypothesis == chosen for particle in group)
            number, weight = group[0].hypothesis, min(_weight(group), 1)
            place = Rectangle(x, TITLE_HEIGHT + 20 + row * _TEXT_PITCH, width, _TEXT_PITCH - 3)
            y, bar = place.y + place.height / 2, place._replace(width=max(width * weight, 1))
            picture.boxes.append(Box(bar, "chosen" if is_chosen else "kept", "wash"))
            text = fit(self.tail(number), width - 68, 14, keep_end=True)
            picture.labels.append(Label(x + 4, y, text, mono=True, bold=is_chosen))
            picture.labels.append(Label(x + width, y, percent(weight), size=13, anchor="end"))
            facts = f"weight {percent(weight)} in {counted(len(group), 'particle')}"
            picture.targets.append(Target(place, number, self.described(number, facts)))
        if rest := groups[len(shown) :]:
            y = TITLE_HEIGHT + 20 + (len(shown) + 0.45) * _TEXT_PITCH
            picture.labels.append(Label(x + 4, y, f"+ {len(rest):,} more", "soft", 13))
            picture.labels.append(Label(x + width, y, percent(sum(map(_weight, rest))), "soft", 13, "end"))

    def _title(self, at: int) -> str:
        one = self.search.rounds[at]
        if self.is_the_end(at):
            return f"Chosen: “{self.tail(self.search.finals[0].hypothesis, 200)}”"
        if not one.particles:
            return f"Round {at + 1}: no particle has any weight"
        title = f"Round {at + 1}: an effective sample size of {_effective_size(one):.1f}"
        if one.ancestors:
            return f"{title}. Resampling keeps {len(set(one.ancestors)):,} of {self._count:,}."
        return f"{title}, from {counted(self._count, 'particle')}"


def _weight(particles: Sequence[Particle]) -> float:
    return math.fsum(particle.weight for particle in particles)


def _effective_size(one: Round) -> float:
    squares = math.fsum(particle.weight**2 for particle in one.particles)
    return _weight(one.particles) ** 2 / squares if squares else 0.0
