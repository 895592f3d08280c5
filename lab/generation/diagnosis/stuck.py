"""The part of a grammar that a text is caught in: a loop, or rules that nest ever deeper."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lab.generation.diagnosis.cycles import Cycle
from lab.generation.diagnosis.loops import Stay, stays
from lab.generation.diagnosis.nesting import Nesting
from lab.generation.diagnosis.reading import Reading
from lab.grammar.matching.masks import Position
from lab.sampling.arrays import Mask
from lab.sampling.step import Step

_LONG_STAY = 8  # tokens in one loop, below which it is no trap
_MANY_ITEMS, _MANY_WORDS = 8, 16  # chances to leave that a healthy list, or sentence, may well pass up
_LEADING = 200  # the tokens that are tried as a way out of nesting


@dataclass(frozen=True)
class Trap:
    where: str
    """It follows "the text has been"."""
    rule: str
    line: int
    start: int
    chances: Sequence[int]
    """The index of each token that passed up a way out."""
    exits: Callable[[int], Mask]
    remedy: str
    conclusive: bool
    """Whether the text has stayed for too long to be taken for a healthy one."""
    is_whitespace: bool = False
    puts_off: Callable[[int, int], bool] | None = None
    """Whether, at an index, a token would have left the choice to a later one."""

    @property
    def weight(self) -> int:
        """A list's rounds cover more of the text than those of a loop in its last item."""
        return (self.chances[-1] - self.start) * (2 if self.conclusive else 1)


def find_trap(reading: Reading, steps: Sequence[Step], cycle: Cycle | None) -> Trap | None:
    if reading.start is None:
        return None
    nest = _nest(reading, steps, cycle)
    if cycle and (nest or is_progress(reading, cycle)):
        return nest
    found = stays(reading.trail, reading.tokens)
    loops = [_loop(reading, stay, cycle) for stay in found if stay.chances and not _restarted(stay, found)]
    if cycle:
        loops = [loop for loop in loops if loop.chances[-1] >= cycle.start]
        # The loop may start a little after the repeat does, as a list's does after its first item.
        latest = max(cycle.start, reading.start) + cycle.period
        if holding := [loop for loop in loops if loop.start <= min(latest, reading.end - 2 * cycle.period)]:
            return holding[0]
    loops = [loop for loop in loops if reading.end - loop.start >= _LONG_STAY]
    if not nest and not any(loop.is_whitespace for loop in loops):
        for loop in reversed(loops):
            if _echoes(reading.tokens, loop.chances[-1] - reading.first):
                return loop
    return max(filter(None, [*loops, nest]), key=lambda trap: (trap.is_whitespace, trap.weight), default=None)


def _restarted(stay: Stay, others: Sequence[Stay]) -> bool:
    """Whether a loop with no bound keeps starting this one afresh, so that its own bound limits nothing."""
    endless = (other for other in others if not other.most)
    return bool(stay.most) and any(
        sum(index > stay.start for index in other.chances) > 1 for other in endless
    )


def _echoes(tokens: Sequence[int], start: int) -> bool:
    """Whether the round from `start` is mostly a copy of earlier text, as a list's next record is."""
    earlier, pairs = set(pairwise(tokens[:start])), list(pairwise(tokens[start:]))
    return len(pairs) >= _LONG_STAY and sum(pair in earlier for pair in pairs) > len(pairs) / 2


def is_progress(reading: Reading, cycle: Cycle) -> bool:
    """Whether every repeat brings the end nearer, as rounds that the grammar requires do."""
    ends = [index for index in range(cycle.end, cycle.start, -cycle.period) if reading.position(index)]
    left = map(reading.remaining, ends)
    return len(ends) > 1 and all(later < earlier for later, earlier in pairwise(left))


def _loop(reading: Reading, stay: Stay, cycle: Cycle | None) -> Trap:
    start = reading.first + stay.start
    is_text = len(stay.chances) > 0.7 * (reading.end - start)  # nearly every token goes round
    many = len(stay.chances) >= (_MANY_WORDS if is_text else _MANY_ITEMS)
    return Trap(
        f"in {'whitespace' if stay.is_whitespace else 'a loop'} of the rule {stay.rule} (line {stay.line})",
        stay.rule,
        stay.line,
        start,
        [reading.first + index for index in stay.chances],
        lambda index: stay.exits(index - reading.first),
        _bounding(stay, is_text),
        conclusive=many or stay.is_whitespace or cycle is not None,
        is_whitespace=stay.is_whitespace,
        puts_off=lambda index, token: stay.puts_off(index - reading.first, token),
    )


def _bounding(stay: Stay, is_text: bool) -> str:
    place = f"in {stay.rule} (line {stay.line})"
    keyword = "maxLength for a schema's string" if is_text else "maxItems for a schema's array"
    schema = "" if stay.is_whitespace else f", or {'' if stay.most else 'with '}{keyword}"
    if stay.most:
        bound = "bounds" if stay.shares_its_bound else f"bound of {stay.most:,}"
        return f"Lower the {bound} {place}{schema}"
    most = 2 if stay.is_whitespace else 200 if is_text else 10
    if stay.least >= most:
        most += stay.least
    return f"Bound the repetition {place}, as in {{{stay.least},{most}}}{schema}"


def _nest(reading: Reading, steps: Sequence[Step], cycle: Cycle | None) -> Trap | None:
    """If each repeat goes deeper; or, with no repeat, if the text is deep and has not begun to come back."""
    compiled = reading.trail.outline.compiled
    nesting = Nesting(compiled)
    positions = {index: at for index in range(reading.end + 1) if (at := reading.position(index))}
    depths = {index: nesting.depth(position.stacks) for index, position in positions.items()}
    if cycle:
        if depths.get(cycle.end, 0) <= depths.get(cycle.end - cycle.period, len(steps)):
            return None
    elif depths[reading.end] < max(_MANY_ITEMS, max(depths.values()) - 1):
        return None
    # Levels that were closed again are no part of it.
    chances, floor = list[int](), depths[reading.end]
    for index in sorted(depths, reverse=True):
        if depths[index] < floor:
            chances, floor = [index, *chances], depths[index]
    if not chances:
        return None

    def exits(index: int) -> Mask:
        trace, position, allowed = steps[index].trace(), positions[index], reading.mask(index)
        turning = np.zeros_like(allowed)
        for candidates in (trace.raw, trace.final):
            for token in candidates.keep(allowed[candidates.ids]).leading(_LEADING).tolist():
                if isinstance(after := reading.trail.reader.follow(position, token), Position):
                    turning[token] = nesting.turns_back(position.stacks, after.stacks)
        return turning

    rule = nesting.rule(positions[reading.end].stacks)
    line = compiled.program.source.line(compiled.program.rules[rule].offset)
    return Trap(
        f"nesting the rule {rule} (line {line}) in itself, now {depths[reading.end]:,} deep",
        rule,
        line,
        chances[0],
        chances[1:] or chances,  # the outermost level may be required
        exits,
        f"Limit how deeply {rule} nests: give each level a rule of its own, and let the last open no other",
        conclusive=True,
    )
