"""Finding the part of a grammar that a text is stuck in: a loop, or rules that nest ever deeper."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lab.generation.diagnosis.cycles import Cycle
from lab.generation.diagnosis.grammar_history import GrammarHistory
from lab.generation.diagnosis.loops import OpenLoop, open_loops
from lab.generation.diagnosis.nesting import Nesting
from lab.grammar.matching.position import Position
from lab.sampling.arrays import Mask
from lab.sampling.step import Step

FEWEST_TOKENS = 8
"""A text that has spent fewer tokens in a loop is not stuck in it, unless it repeats."""

MANY_ITEMS, MANY_WORDS = 8, 16
"""With no repeat, it takes this many opportunities to leave a list, or a string, to name a cause."""

DEEP_NESTING = 8
"""With no repeat, it takes this many open levels to be stuck in nesting."""

FREE_TEXT_SHARE = 0.7
"""A loop is taken for a string, not a list, if more than this share of its tokens were opportunities."""

NESTING_CANDIDATES = 200
"""How many of the likeliest allowed tokens are tried as an exit from nesting."""


@dataclass(frozen=True)
class Stuck:
    """Where in a grammar a text is stuck. Indices are those of the run's tokens."""

    where: str
    """Words that follow "the text has been"."""
    rule: str
    line: int
    start: int
    opportunities: Sequence[int]
    """The index of each token that went on when it could have left."""
    exits: Callable[[int], Mask]
    """The tokens that would have left, at an index."""
    cure: str
    conclusive: bool
    """Whether the text has stayed too long to be taken for a healthy one."""
    is_whitespace: bool = False
    defers_choice: Callable[[int, int], bool] | None = None
    """Whether, at an index, a token would have left the choice to a later one."""

    @property
    def weight(self) -> int:
        """For choosing among nested loops: a list covers more tokens than a loop in its last item."""
        return (self.opportunities[-1] - self.start) * (2 if self.conclusive else 1)


def find_stuck(grammar: GrammarHistory, steps: Sequence[Step], cycle: Cycle | None) -> Stuck | None:
    """The loop or nesting that best explains why the text goes on; None if there is none."""
    if grammar.start is None:
        return None
    nesting = _stuck_in_nesting(grammar, steps, cycle)
    if cycle and (nesting or repeats_are_required(grammar, cycle)):
        return nesting
    opened = open_loops(grammar.inspector, grammar.tokens)
    loops = [
        _stuck_in_loop(grammar, loop, cycle)
        for loop in opened
        if loop.opportunities and not _is_restarted(loop, opened)
    ]
    if cycle:
        # The innermost loop that holds the repeat. It may start a little later, as after a list's first item.
        loops = [loop for loop in loops if loop.opportunities[-1] >= cycle.start]
        latest_start = min(max(cycle.start, grammar.start) + cycle.period, grammar.end - 2 * cycle.period)
        for loop in loops:
            if loop.start <= latest_start:
                return loop
    loops = [loop for loop in loops if grammar.end - loop.start >= FEWEST_TOKENS]
    if not nesting and not any(loop.is_whitespace for loop in loops):
        # The outermost list whose latest item looks like the earlier ones.
        for loop in reversed(loops):
            if _resembles_earlier_text(grammar.tokens, loop.opportunities[-1] - grammar.first):
                return loop
    candidates = [*loops, nesting] if nesting else loops
    return max(candidates, key=lambda stuck: (stuck.is_whitespace, stuck.weight), default=None)


def repeats_are_required(grammar: GrammarHistory, cycle: Cycle) -> bool:
    """Whether every repeat brings the grammar's end nearer, as under `{40}` or `minItems`."""
    ends = [index for index in range(cycle.end, cycle.start, -cycle.period) if grammar.position(index)]
    remaining = map(grammar.remaining, ends)
    return len(ends) > 1 and all(later < earlier for later, earlier in pairwise(remaining))


def _is_restarted(loop: OpenLoop, others: Sequence[OpenLoop]) -> bool:
    """Whether an unbounded loop keeps restarting this bounded one, so that its bound limits nothing."""
    if not loop.most:
        return False
    unbounded = (other for other in others if not other.most)
    return any(sum(index > loop.start for index in other.opportunities) > 1 for other in unbounded)


def _resembles_earlier_text(tokens: Sequence[int], start: int) -> bool:
    """Whether most pairs of tokens from `start` on have come before, as in a list's next record."""
    earlier, pairs = set(pairwise(tokens[:start])), list(pairwise(tokens[start:]))
    return len(pairs) >= FEWEST_TOKENS and sum(pair in earlier for pair in pairs) > len(pairs) / 2


def _stuck_in_loop(grammar: GrammarHistory, loop: OpenLoop, cycle: Cycle | None) -> Stuck:
    start = grammar.first + loop.start
    is_string = len(loop.opportunities) > FREE_TEXT_SHARE * (grammar.end - start)
    many = len(loop.opportunities) >= (MANY_WORDS if is_string else MANY_ITEMS)
    kind = "whitespace" if loop.is_whitespace else "a loop"
    return Stuck(
        where=f"in {kind} of the rule {loop.rule} (line {loop.line})",
        rule=loop.rule,
        line=loop.line,
        start=start,
        opportunities=[grammar.first + index for index in loop.opportunities],
        exits=lambda index: loop.exits(index - grammar.first),
        cure=_cure_for_loop(loop, is_string),
        conclusive=many or loop.is_whitespace or cycle is not None,
        is_whitespace=loop.is_whitespace,
        defers_choice=lambda index, token: loop.defers_choice(index - grammar.first, token),
    )


def _cure_for_loop(loop: OpenLoop, is_string: bool) -> str:
    """How to bound a loop, or lower its bound, as a sentence with no full stop."""
    where = f"in {loop.rule} (line {loop.line})"
    if loop.is_whitespace:
        most, keyword = 2, ""
    elif is_string:
        most, keyword = 200, "maxLength for a schema's string"
    else:
        most, keyword = 10, "maxItems for a schema's array"
    if loop.most:
        bound = "bounds" if loop.shares_its_bound else f"bound of {loop.most:,}"
        cure = f"Lower the {bound} {where}"
        return f"{cure}, or {keyword}" if keyword else cure
    if loop.least >= most:
        most += loop.least
    cure = f"Bound the repetition {where}, as in {{{loop.least},{most}}}"
    return f"{cure}, or with {keyword}" if keyword else cure


def _stuck_in_nesting(grammar: GrammarHistory, steps: Sequence[Step], cycle: Cycle | None) -> Stuck | None:
    """If each repeat nests deeper; or, with no repeat, if the text is deep and has not begun to close.

    The opportunities are the tokens that opened a level. The exit closes one, or starts a plain value.
    """
    compiled = grammar.inspector.tracker.compiled
    nesting = Nesting(compiled)
    positions = {index: at for index in range(grammar.end + 1) if (at := grammar.position(index))}
    depths = {index: nesting.depth(position.stacks) for index, position in positions.items()}
    if cycle:
        before_last_repeat = depths.get(cycle.end - cycle.period, len(steps))
        if depths.get(cycle.end, 0) <= before_last_repeat:
            return None
    elif depths[grammar.end] < max(DEEP_NESTING, max(depths.values()) - 1):
        return None
    openings = _openings_of_unclosed_levels(depths)
    if not openings:
        return None

    def exits(index: int) -> Mask:
        trace, position, allowed = steps[index].trace(), positions[index], grammar.mask(index)
        found = np.zeros_like(allowed)
        for candidates in (trace.raw, trace.final):
            for token in candidates.keep(allowed[candidates.ids]).leading(NESTING_CANDIDATES).tolist():
                after = grammar.inspector.reader.follow(position, token)
                if isinstance(after, Position):
                    found[token] = nesting.stops_deepening(position.stacks, after.stacks)
        return found

    rule = nesting.rule(positions[grammar.end].stacks)
    line = compiled.program.source.line(compiled.program.rules[rule].offset)
    return Stuck(
        where=f"nesting the rule {rule} (line {line}) in itself, now {depths[grammar.end]:,} deep",
        rule=rule,
        line=line,
        start=openings[0],
        opportunities=openings[1:] or openings,  # the outermost level may be required
        exits=exits,
        cure=f"Limit how deeply {rule} nests: give each level a rule of its own, "
        "and let the last open no other",
        conclusive=True,
    )


def _openings_of_unclosed_levels(depths: dict[int, int]) -> list[int]:
    """From the depth before each token, the index of each token that opened a level that is still open."""
    openings, shallowest = [], depths[max(depths)]
    for index in sorted(depths, reverse=True):
        if depths[index] < shallowest:
            openings.append(index)
            shallowest = depths[index]
    return openings[::-1]
