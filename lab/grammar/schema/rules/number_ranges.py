"""GBNF for the decimal numbers within a range, built digit by digit."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from lab.grammar.gbnf.writer import EMPTY, Unenforceable, choice, literal, optional, sequence
from lab.grammar.schema.shapes.shape import Bound

_USUAL_LIMIT, _WIDE_LIMIT = 10**16 - 1, 10**20  # on a number's size; the wide one if a bound needs it
_USUAL_PLACES, _MOST_PLACES = 6, 24  # decimal places
_EXACT = 2**53  # up to here, floats hold every integer


def number_range(
    lows: list[Bound], highs: list[Bound], whole: bool, steps: Sequence[int | float] = ()
) -> str | None:
    """GBNF for the numbers within all these bounds, written with no exponent; None if there are none.

    They have enough decimal places to write the multiples of `steps`.
    """
    sizes = [abs(value) for value, _ in (*lows, *highs) if 0 < abs(value) <= _WIDE_LIMIT]
    limit = _WIDE_LIMIT if max(sizes, default=0) >= _EXACT else _USUAL_LIMIT
    if whole:
        return _range(lows, highs, 0, limit)
    places = _decimal_places([*sizes, *steps])
    options = [_range(lows, highs, places, limit)]
    # Only a number with no point can come right up to a bound that no float holds.
    if any(float(size) != size for size in sizes):
        options.append(_range(lows, highs, 0, limit))
    return choice(*filter(None, options)) or None


def _decimal_places(numbers: Iterable[int | float]) -> int:
    """How many decimal places are written, to reach these numbers and those just beside them."""
    return min(max([_USUAL_PLACES, *(_places(number) + 1 for number in numbers)]), _MOST_PLACES)


def _range(lows: list[Bound], highs: list[Bound], places: int, limit: int) -> str | None:
    """GBNF for the numbers with up to `places` decimals. They are counted in units of the last place."""
    unit = 10**places
    limit *= unit
    low = max((_lowest(bound, unit) for bound in lows), default=None)
    high = min((-_lowest((-value, excluded), unit) for value, excluded in highs), default=None)
    if low is not None and high is not None and low > high:
        return None
    low = -limit if low is None else max(low, -limit)
    high = limit if high is None else min(high, limit)
    if low > high:
        raise Unenforceable("it lies beyond 10^20")
    options = []
    if low < 0:
        options.append(sequence('"-"', _unsigned(max(-high, 1), -low, places)))
    if high >= 0:
        options.append(_unsigned(max(low, 0), high, places))
    return choice(*options)


def _places(value: int | float) -> int:
    """How many decimal places it takes to write a number."""
    digits, _, exponent = repr(value).partition("e")
    return len(digits.partition(".")[2]) - int(exponent or 0)


def _lowest(bound: Bound, unit: int) -> int:
    """The least count of units that is within a lower bound, both as a decimal and once read as a float."""
    value, excluded = bound
    # A large float and the decimal that spells it are different integers.
    exact = max(Fraction(value), Fraction(repr(value))) * unit
    least = math.floor(exact) + 1 if excluded else math.ceil(exact)
    if unit == 1 or abs(value) > 2 * _WIDE_LIMIT:
        return least
    nearest = float(value)
    if nearest < value or (excluded and nearest == value):
        nearest = math.nextafter(nearest, math.inf)
    as_float = math.ceil(Fraction(repr(nearest)) * unit)
    return max(as_float, least) if abs(value) >= _EXACT else as_float


def _unsigned(low: int, high: int, places: int) -> str:
    """GBNF for the numbers from `low` to `high` units, neither of them negative."""
    if not places:
        return _integers(low, high)
    (first, above), (last, below) = divmod(low, 10**places), divmod(high, 10**places)
    largest = 10**places - 1

    def fraction(least: int, most: int) -> str:
        digits = sequence('"."', _digits(f"{least:0{places}}", f"{most:0{places}}", may_stop=True))
        return digits if least else optional(digits)

    if first == last:
        return sequence(literal(str(first)), fraction(above, below))
    # The first and the last integer part may allow only some fractions. Those between allow all.
    first_full = first + 1 if above else first
    last_full = last - 1 if below < largest else last
    options = []
    if first < first_full:
        options.append(sequence(literal(str(first)), fraction(above, largest)))
    if first_full <= last_full:
        options.append(sequence(_integers(first_full, last_full), fraction(0, largest)))
    if last_full < last:
        options.append(sequence(literal(str(last)), fraction(0, below)))
    return choice(*options)


def _integers(low: int, high: int) -> str:
    """GBNF for the integers from `low` to `high`, neither of them negative."""
    short, long = len(str(low)), len(str(high))
    if short == long:
        return _digits(str(low), str(high))
    # The shortest and the longest length may allow only some numbers. Those between allow all.
    first_full = short if low == 10 ** (short - 1) else short + 1
    last_full = long if high == 10**long - 1 else long - 1
    options = []
    if short < first_full:
        options.append(_digits(str(low), "9" * short))
    if first_full <= last_full:
        options.append(sequence("[1-9]", _any_digits(first_full - 1, last_full - 1)))
    if last_full < long:
        options.append(_digits(str(10 ** (long - 1)), str(high)))
    return choice(*options)


def _any_digits(least: int, most: int) -> str:
    if not most:
        return EMPTY
    if most == 1:
        return "[0-9]" if least else "[0-9]?"
    return f"[0-9]{{{least}}}" if least == most else f"[0-9]{{{least},{most}}}"


def _digits(low: str, high: str, *, may_stop: bool = False) -> str:
    """GBNF for the digit strings from `low` to `high`, of one length. `may_stop` lets final zeros go."""
    size = len(low) - 1
    zeros, nines = "0" * size, "9" * size

    def rest(least: str, most: str) -> str:
        if (least, most) == (zeros, nines):
            return _any_digits(0 if may_stop else size, size)
        if may_stop and most == zeros:
            return '"0"' + ("?" if size == 1 else f"{{0,{size}}}")
        digits = _digits(least, most, may_stop=may_stop)
        return optional(digits) if may_stop and least == zeros else digits

    if low[0] == high[0]:
        return sequence(literal(low[0]), rest(low[1:], high[1:]))
    # The first and the last leading digit may allow only some of the rest. Those between allow all.
    first, last = int(low[0]), int(high[0])
    first_full = first if low[1:] == zeros else first + 1
    last_full = last if high[1:] == nines else last - 1
    options = []
    if first < first_full:
        options.append(sequence(literal(low[0]), rest(low[1:], nines)))
    if first_full <= last_full:
        leading = literal(str(first_full)) if first_full == last_full else f"[{first_full}-{last_full}]"
        options.append(sequence(leading, rest(zeros, nines)))
    if last_full < last:
        options.append(sequence(literal(high[0]), rest(zeros, high[1:])))
    return choice(*options)
