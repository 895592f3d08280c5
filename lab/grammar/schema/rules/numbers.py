"""GBNF for the numbers of a shape. Multiples are recognised by their remainder, a digit at a time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache

from lab.grammar.gbnf.writer import Unenforceable, Writer, character_class
from lab.grammar.regexes.determinise import pattern_automaton
from lab.grammar.regexes.dfa import Automata, Dfa
from lab.grammar.regexes.dfa_rules import DfaWriter
from lab.grammar.schema.keywords import Derived
from lab.grammar.schema.rules.number_ranges import number_range
from lab.grammar.schema.shapes.shape import Bound, Shape
from lab.grammar.schema.unenforced import Unenforced
from lab.grammar.schema.values import as_decimal, type_of

MAX_REMAINDERS = 5000
MAX_MOVES = 4000
"""In the automaton of one number."""

_INTEGER = '"-"? ("0" | [1-9] [0-9]{0,15})'
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
# Read as a float, a number with a point is still itself only if it has at most 15 digits.
_SAFE_AS_FLOAT = r"^-?(\d+|0\.0*\d{1,15}|\d{1,9}\.\d{1,6}|\d{1,3}\.\d{1,12})$"


class Numbers:
    """Writes the rules for the numbers of one grammar."""

    def __init__(self, writer: Writer, automata: Automata, unenforced: Unenforced) -> None:
        self._writer, self._automata, self._unenforced = writer, automata, unenforced
        self._picked = cache(self._pick)

    def of(self, shape: Shape, *, whole: bool) -> str | None:
        """None if the shape has no such number."""
        lows, highs = shape.bounds("minimum"), shape.bounds("maximum")
        steps = tuple(
            step for step in shape.values("multipleOf") if not (whole and 1 % as_decimal(step) == 0)
        )
        avoided = tuple(shape.values(Derived.NOT_MULTIPLE_OF))
        excluded = tuple(
            value for value in shape.excluded.values() if type_of(value) in ("integer", "number")
        )
        if steps or avoided or excluded:
            with self._unenforced.trying(shape.first("multipleOf", Derived.NOT_MULTIPLE_OF, Derived.NOT_IN)):
                in_range = number_range(lows, highs, whole, (*steps, *avoided))
                if not in_range:
                    return None
                pattern = _as_pattern(in_range)
                with suppress(Unenforceable):
                    return self._picked(pattern, steps, avoided, excluded)
                # Counting digits multiplies the states, so let an unbounded integer have any number of them.
                longer = _longer_integers(lows, highs) if whole else []
                return self._picked("|".join([pattern, *longer]), steps, avoided, excluded)
        if lows or highs:
            with self._unenforced.trying(shape.first(*_BOUNDS)):
                return number_range(lows, highs, whole)
        integer = self._writer.rule("integer", _INTEGER)
        fraction = '("." [0-9]{1,20})? ([eE] [-+]? [0-9]{1,2})?'
        return integer if whole else self._writer.rule("number", f"{integer} {fraction}")

    def _pick(
        self, in_range: str, steps: tuple[float, ...], avoided: tuple[float, ...], excluded: tuple[float, ...]
    ) -> str | None:
        """The matches of `in_range` that are multiples of each step and no avoided one, less the excluded."""
        automata = self._automata
        numbers = automata.both(
            pattern_automaton(in_range, automata), pattern_automaton(_SAFE_AS_FLOAT, automata)
        )
        for step in steps:
            numbers = automata.both(numbers, _multiples(step, automata))
        for step in avoided:
            numbers = automata.without(numbers, _multiples(step, automata))
        if excluded:
            spellings = "|".join(map(_spellings, excluded))
            numbers = automata.without(numbers, pattern_automaton(f"^({spellings})$", automata))
        if sum(map(len, numbers.edges)) > MAX_MOVES:
            raise Unenforceable("telling its multiples takes too many rules. Narrow its range")
        body = DfaWriter(numbers, self._writer, character_class, "digits").expression()
        return body and self._writer.rule("picked-number", body)


def _as_pattern(expression: str) -> str:
    """The GBNF of a range has no rule names, so it differs from a regex only in its quotes and spaces."""
    quoted = re.sub(r'"([^"]*)"', lambda text: f"({re.escape(text[1])})", expression)
    return f"^({quoted.replace(' ', '')})$"


def _longer_integers(lows: list[Bound], highs: list[Bound]) -> list[str]:
    """Patterns for the integers of 16 digits or more, at each end that has no bound."""
    if any(abs(value) >= 10**15 for value, _ in (*lows, *highs)):
        return []
    return [rf"^{sign}[1-9]\d{{15,}}$" for sign, bounds in (("-", lows), ("", highs)) if not bounds]


def _spellings(number: float) -> str:
    """A pattern for a number with no exponent, and with any zeros after it. A large float is two numbers."""
    exact = {Decimal(repr(number)), *([Decimal(int(number))] if number % 1 == 0 else [])}
    parts = sorted(f"{value or abs(value):f}".partition(".") for value in exact)
    return "|".join(
        rf"{whole}\.{fraction.rstrip('0')}0*" if fraction.strip("0") else rf"{whole}(\.0+)?"
        for whole, _, fraction in parts
    )


def _multiples(step: float, automata: Automata) -> Dfa:
    """The multiples of a step, among the numbers that have no exponent.

    The step is some digits times a power of ten. The number's digits down to that power must be a multiple of
    the step's, and those below it must be zeros.
    """
    _, digits, power = Decimal(repr(step)).normalize().as_tuple()
    modulus, places, zeros = int("".join(map(str, digits))), max(-int(power), 0), max(int(power), 0)
    if modulus > MAX_REMAINDERS:
        raise Unenforceable(f"apart from its zeros and its point, it is over {MAX_REMAINDERS:,}")
    # A state is the remainder of the digits before the last few zeros, how many zeros those are, and how many
    # decimals have been read: -1 before the point.
    start = 0, zeros, -1

    def moves(state: tuple[int, int, int]) -> Iterator[tuple[int, int, tuple[int, int, int]]]:
        remainder, trailing, decimals = state
        if decimals < 0:
            if state == start:
                yield ord("-"), ord("-"), state
            yield ord("."), ord("."), (remainder, trailing, 0)
        if decimals == places:
            yield ord("0"), ord("0"), state
            return
        for digit in range(10):
            if digit == 0 and trailing < zeros:
                after = remainder, trailing + 1
            elif digit == 0:
                after = remainder * 10 % modulus, trailing
            else:
                after = (remainder * 10 ** (trailing + 1) + digit) % modulus, 0
            yield ord("0") + digit, ord("0") + digit, (*after, decimals + 1 if decimals >= 0 else -1)

    def accepts(state: tuple[int, int, int]) -> bool:
        remainder, trailing, decimals = state
        return trailing == zeros and remainder * pow(10, places - max(decimals, 0), modulus) % modulus == 0

    return automata.explore(start, moves, accepts)
