"""Whether a schema's pattern is found in a text, read as the grammar of that pattern reads it.

All the places that a match may have reached move together, as the bits of one integer. So nothing
backtracks, no repeat is written out, and the work can be counted.
"""

from bisect import bisect_left
from typing import Any

from lab.grammar.gbnf.ranges import Ranges
from lab.grammar.schema.patterns import ENDS, SINGLE, STARTS, characters, read_pattern, unsupported
from lab.grammar.schema.writer import Unenforceable

MAX_STEPS = 1_000_000


class Searches:
    """Those of one schema, which share a limit."""

    def __init__(self) -> None:
        self._steps = 0
        self._trees: dict[str, Any] = {}
        self._ranges: dict[int, Ranges] = {}  # by the id of an item, which its tree keeps alive
        self._text, self._flags = "", 0
        self._places: dict[int, int] = {}

    def finds(self, pattern: str, text: str) -> bool:
        if pattern not in self._trees:
            self._spend(2 * len(pattern))
            self._trees[pattern] = read_pattern(pattern, in_schema=True)
        tree = self._trees[pattern]
        self._text, self._flags, self._places = text, tree.state.flags, {}
        try:
            return bool(self._after(tree, (2 << len(text)) - 1))
        except RecursionError:
            raise Unenforceable("it is nested too deeply") from None

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise Unenforceable(
                f"checking the values of enum and const takes over {MAX_STEPS:,} steps. "
                "Remove it, and list only the values that meet it"
            )

    def _after(self, items: Any, places: int) -> int:
        """Where these items can end, if they start at any of these places."""
        self._spend(1)
        for item in items.data:
            if not places:
                break
            self._spend(1 + len(self._text) // 4000)
            places = self._after_item(item, places)
        return places

    def _after_item(self, item: Any, places: int) -> int:
        kind, value = item[0].name, item[1]
        match kind:
            case _ if kind in SINGLE:
                return (places & self._fitting(item)) << 1
            case "BRANCH":
                reached = 0
                for branch in value[1]:
                    reached |= self._after(branch, places)
                return reached
            case "SUBPATTERN" if not (value[1] or value[2]):
                return self._after(value[3], places)
            case "MAX_REPEAT" | "MIN_REPEAT":
                return self._after_repeat(places, *value)
            case "AT" if value.name in STARTS:
                return places & 1
            case "AT" if value.name in ENDS:
                return places & (1 << len(self._text))
        raise unsupported(kind)

    def _after_repeat(self, places: int, least: int, most: int, items: Any) -> int:
        for _ in range(least):
            before, places = places, self._after(items, places)
            if places == before:
                break
        new = places
        for _ in range(most - least):
            if not (new := self._after(items, new) & ~places):
                break
            places |= new
        return places

    def _fitting(self, item: Any) -> int:
        """The places before the characters that an item matches."""
        if (key := id(item)) not in self._ranges:
            self._spend(20)
            self._ranges[key] = characters(item[0].name, item[1], self._flags, in_schema=True)
        if key not in self._places:
            codes = [*map(ord, set(self._text))]
            self._spend(2 + len(codes) // 2 + len(self._text) // 10)
            bits = {code: "1" if _sorted_ranges_hold(self._ranges[key], code) else "0" for code in codes}
            self._places[key] = int(self._text.translate(bits)[::-1] or "0", 2)
        return self._places[key]


def _sorted_ranges_hold(ranges: Ranges, code: int) -> bool:
    """By halving, so that a long class costs no more than the steps counted for it."""
    after = bisect_left(ranges, (code + 1,))
    return after > 0 and code <= ranges[after - 1][1]
