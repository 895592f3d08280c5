"""Speculation: a round's drafts and their fates, p against q, and what a rejection draws from."""

from itertools import accumulate

from lab.errors import counted
from lab.generation.search.record import Draft, Search, Share
from lab.plots.markup import percent
from lab.plots.search.picture import (
    LEGEND_HEIGHT,
    MARGIN,
    TITLE_HEIGHT,
    Box,
    Label,
    Picture,
    Rectangle,
    Size,
    Target,
    Tone,
    fit,
)
from lab.plots.search.view import SearchView

_CARDS_TOP, _CARD_HEIGHT, _LEAST_CARD, _MOST_CARD = TITLE_HEIGHT + 26, 88, 150, 210
_CHART_TOP = _CARDS_TOP + _CARD_HEIGHT + 26
_LEAST_PITCH, _MOST_PITCH, _NAME_WIDTH = 26, 46, 140
_FATES: dict[str, tuple[Tone, str]] = {
    "accepted": ("good", "✓ accepted"),
    "rejected": ("bad", "✕ rejected"),
    "dropped": ("pruned", "dropped"),
}


class DraftsView(SearchView):
    def __init__(self, search: Search, size: Size) -> None:
        super().__init__(search, size)
        self._tokens = list(accumulate(len(one.created) for one in search.rounds))
        self._checked = list(accumulate(len(_checked(one.drafts)) for one in search.rounds))
        accepted = (sum(draft.fate == "accepted" for draft in one.drafts) for one in search.rounds)
        self._accepted = list(accumulate(accepted))

    def draw(self, picture: Picture, at: int) -> None:
        one, width = self.search.rounds[at], self.size.width - 2 * MARGIN
        accepted, tokens = self._accepted[at], self._tokens[at]
        picture.set_title(
            f"Round {at + 1}. So far {accepted:,} of {counted(self._checked[at], 'checked draft')} accepted, "
            f"and {counted(tokens, 'token')} from {at + 1:,} pass{'es' if at else ''}"
        )
        before = self.tail(one.decoded[0], 200) if one.decoded else ""
        text = fit(before, width - 80, 16, keep_end=True)
        picture.labels.append(Label(MARGIN, TITLE_HEIGHT + 10, "After" if before else "At the start", "soft"))
        if before:
            picture.labels.append(Label(MARGIN + 48, TITLE_HEIGHT + 10, text, size=16, mono=True))
        self._draw_cards(picture, at)
        if checked := _checked(one.drafts):
            self._draw_distributions(picture, checked[-1])
        keys: list[tuple[Tone, str]] = [("kept", "p, the model"), ("other", "q, the draft")]
        picture.set_legend(keys, "A draft is accepted if a random number u is under p/q.")

    def _draw_cards(self, picture: Picture, at: int) -> None:
        """The checked drafts, the model's own token, and then the drafts that were never checked."""
        one = self.search.rounds[at]
        checked = _checked(one.drafts)
        accepted = sum(draft.fate == "accepted" for draft in checked)
        # A rejected draft is in no hypothesis. The step at its place is that of the token drawn instead.
        made = [*one.created, *[None] * len(checked)]
        cards: list[tuple[Draft | None, int | None]] = [*zip(checked, made, strict=False)]
        cards += [(None, number) for number in one.created[accepted:]]
        needed = len(cards)
        cards += [(draft, None) for draft in one.drafts if draft.fate == "dropped"]
        room = max((self.size.width - 2 * MARGIN) // _LEAST_CARD, 2)
        first = max(needed - room, 0)
        shown = cards[first : first + room]
        pitch = min((self.size.width - 2 * MARGIN + 8) / max(len(shown), 1), _MOST_CARD)
        for index, (draft, number) in enumerate(shown):
            place = Rectangle(MARGIN + index * pitch, _CARDS_TOP, pitch - 8, _CARD_HEIGHT)
            if draft:
                tone, fate = _FATES[draft.fate]
                self._draw_card(picture, place, draft.token, tone, [fate, *_test(draft)])
            elif number:
                lines = (
                    ["drawn instead", "from max(0, p − q)"]
                    if accepted < len(checked)
                    else ["extra", "drawn from p"]
                )
                self._draw_card(picture, place, self.search.entries[number].token, "kept", lines)
            if number:
                picture.targets.append(Target(place, number, self.described(number)))
        if len(shown) < len(cards):
            counts = {"accepted before": first, "dropped after": len(cards) - first - len(shown)}
            hidden = ", ".join(f"+ {count:,} {words} these" for words, count in counts.items() if count)
            picture.labels.append(Label(MARGIN, _CARDS_TOP + _CARD_HEIGHT + 9, hidden, "soft", 12))

    def _draw_card(
        self, picture: Picture, place: Rectangle, token: int | None, tone: Tone, lines: list[str]
    ) -> None:
        x, label = place.x + place.width / 2, fit(self.token_label(token), place.width - 10, 19)
        picture.boxes.append(Box(place, tone))
        picture.labels.append(Label(x, place.y + 17, label, size=19, anchor="middle", mono=True))
        for index, line in enumerate(lines):
            y, size = place.y + 40 + 18 * index, 13 if index else 14
            picture.labels.append(
                Label(x, y, line, "soft" if index else "ink", size, "middle", bold=not index)
            )

    def _draw_distributions(self, picture: Picture, draft: Draft) -> None:
        height = self.size.height - LEGEND_HEIGHT - _CHART_TOP - 12
        rows = self._rows(draft, max(height // _LEAST_PITCH - 1, 2))
        pitch = min(height / len(rows), _MOST_PITCH)
        panel = (self.size.width - _NAME_WIDTH - MARGIN) / 2
        left, right, length = _NAME_WIDTH, _NAME_WIDTH + panel, panel - 140
        scale = length / (max(max(share.p, share.q, share.residual) for _, share in rows) or 1)
        is_rejected = draft.fate == "rejected"
        overlap = f": they overlap by {percent(round(draft.overlap, 9))}" if draft.overlap is not None else ""
        second = "A rejection draws from this" if is_rejected else "A rejection would have drawn from this"
        can_reject = draft.overlap is None or draft.overlap < 1 - 1e-9
        if not can_reject:
            second = "Here no draft is ever rejected"
        picture.labels.append(Label(left, _CHART_TOP, f"p against q{overlap}", size=13, bold=True))
        picture.labels.append(Label(right, _CHART_TOP, second, size=13, bold=True))
        for index, (name, share) in enumerate(rows):
            y, bar = _CHART_TOP + 12 + (index + 0.5) * pitch, 0.4 * pitch
            is_named = share.token in (draft.token, draft.replacement)
            name = fit(name, _NAME_WIDTH - 12, 15)
            picture.labels.append(Label(left - 8, y, name, "ink", 15, "end", share.token >= 0, is_named))
            picture.boxes.append(Box(Rectangle(left, y - bar, scale * share.p, bar), "kept", "bar"))
            picture.boxes.append(Box(Rectangle(left, y, scale * share.q, bar), "other", "bar"))
            both = f"p {percent(share.p)}, q {percent(share.q)}"
            picture.labels.append(Label(left + scale * max(share.p, share.q) + 6, y, both, "soft", 13))
            if not can_reject:
                continue
            place = Rectangle(right, y - bar, scale * share.residual, 2 * bar)
            picture.boxes.append(Box(place, "kept" if is_rejected else "pruned", "bar"))
            is_drawn = share.token == draft.replacement
            text = percent(share.residual) + (" ◀ drawn" if is_drawn else "")
            picture.labels.append(Label(right + place.width + 6, y, text, "ink" if is_drawn else "soft", 13))

    def _rows(self, draft: Draft, count: int) -> list[tuple[str, Share]]:
        """The draft, its replacement, the likeliest tokens of the three distributions, and the rest."""

        def importance(share: Share) -> tuple[bool, float]:
            return share.token in (draft.token, draft.replacement), max(share.p, share.q, share.residual)

        leading = sorted(draft.shares, key=importance, reverse=True)[:count]
        rows = [(self.token_label(share.token), share) for share in draft.shares if share in leading]
        sums = (sum(getattr(share, name) for share in leading) for name in ("p", "q", "residual"))
        rest = [1 - total if total < 1 - 1e-9 else 0.0 for total in sums]
        return [*rows, ("all others", Share(-1, *rest))] if any(rest) else rows


def _checked(drafts: tuple[Draft, ...]) -> list[Draft]:
    return [draft for draft in drafts if draft.fate != "dropped"]


def _test(draft: Draft) -> list[str]:
    """The figures that decided a draft's fate."""
    if draft.p is None or draft.uniform is None:
        return [f"q {percent(draft.q)}", "never checked"]
    sign = "<" if draft.fate == "accepted" else "≥"
    test = (
        "p ≥ q, so always"
        if draft.p >= draft.q
        else f"u {draft.uniform:.2f} {sign} p/q {draft.p / draft.q:.2f}"
    )
    return [f"p {percent(draft.p)}, q {percent(draft.q)}", test]
