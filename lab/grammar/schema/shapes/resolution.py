"""Working out a shape's pending negations and conditionals, which leaves shapes that can be written."""

import warnings
from collections.abc import Iterable
from contextlib import suppress

from lab.grammar.gbnf.writer import Unenforceable
from lab.grammar.schema.shapes.constants import ConstantChecker
from lab.grammar.schema.shapes.emptiness import Emptiness
from lab.grammar.schema.shapes.expansion import MAX_WORK, Expander
from lab.grammar.schema.shapes.negation import Failures
from lab.grammar.schema.shapes.shape import Shape
from lab.grammar.schema.subschema import Keyword, Subschema

MAX_SHAPES = 200
"""From one shape."""

_FEW_SHAPES = 12  # beyond this, the rarer ways to fail a subschema are left out
_DEPTH = 3  # how far into a value to look for whether a way to fail is possible
_OVERLAP = "all that one of its branches allows fits another too. Use anyOf, or tell them apart with a const"


class Resolver:
    def __init__(self, expander: Expander, constants: ConstantChecker, *, extra_keys: bool) -> None:
        self._expander, self._constants, self._extra_keys = expander, constants, extra_keys
        self._emptiness = Emptiness(expander, constants)
        self._resolved: dict[Shape, list[Shape]] = {}
        self._has_values: dict[tuple[Subschema, ...], bool] = {}
        self._depth = 0
        self._lost: dict[Shape, Keyword] = {}
        """The shapes that were left with no value, though they may have some that the grammar can't write."""

    def shapes(self, parts: Iterable[Subschema]) -> list[Shape]:
        """The alternative ways to satisfy these subschemas. Only one with an enum has any pending."""
        found, lost = [], []
        for shape in self._expander.shapes(parts):
            try:
                found += self._resolve(shape)
            except Unenforceable as error:
                for pending in shape.pending:
                    self._expander.unenforced.add(_cause(pending), str(error))
                found.append(Shape(shape.parts))
            if shape in self._lost:
                lost.append(shape)
        is_total = bool(lost) and not any(map(self._emptiness.possible_types, found))
        for shape in lost:
            self._tell_of_loss(self._lost[shape], is_total=is_total)
        return [Shape(shape.parts) for shape in lost] if is_total else found

    def _tell_of_loss(self, cause: Keyword, *, is_total: bool) -> None:
        reason = _OVERLAP if cause.name == "oneOf" else "the values that it leaves can't be written as rules"
        if is_total:
            self._expander.unenforced.add(cause, reason)
        else:
            warnings.warn(f"The grammar leaves out some values for {cause}: {reason}.", stacklevel=2)

    def _resolve(self, shape: Shape) -> list[Shape]:
        if not shape.pending or shape.enums:
            return [shape]
        if shape not in self._resolved:
            with suppress(Unenforceable):
                self._resolved[shape] = self._settle(shape, _FEW_SHAPES, sparing=False)
        if shape not in self._resolved:
            self._resolved[shape] = self._settle(shape, MAX_SHAPES, sparing=True)
        return self._resolved[shape]

    def _settle(self, start: Shape, most: int, *, sparing: bool) -> list[Shape]:
        """Take one pending subschema at a time, and drop at once the shapes that it leaves empty."""
        settled: dict[Shape, None] = {}
        waiting, seen, inexact = [start], set(), None
        while waiting:
            if (shape := waiting.pop()) in seen:
                continue
            seen.add(shape)
            if not shape.pending or shape.enums:
                settled[shape] = None
                if len(settled) > most:
                    raise Unenforceable(f"with the keywords beside it, it makes over {most} alternatives")
                continue
            if self._expander.work > MAX_WORK * 0.8:  # the rest is for the schema's other parts
                raise Unenforceable("with the keywords beside it, it makes too many combinations")
            pending, rest = shape.pending[0], Shape(shape.parts, shape.pending[1:])
            if pending.negated:
                onward, are_all = self._without(rest, pending, sparing)
                inexact = inexact or (None if are_all else _cause(pending))
            else:
                onward = self._with(rest, pending)
            waiting += reversed(onward)
        if inexact and not settled:
            self._lost[start] = inexact
        return list(settled)

    def _with(self, shape: Shape, part: Subschema) -> list[Shape]:
        """The shapes that satisfy a subschema too. What that leaves pending is taken first."""
        joined = self._expander.intersect([Shape(shape.parts)], self._expander.shapes([part]), part)
        return [one & Shape((), shape.pending) for one in joined if self._emptiness.possible_types(one)]

    def _without(self, shape: Shape, negated: Subschema, sparing: bool) -> tuple[list[Shape], bool]:
        """The shapes that fail a subschema, and whether they hold all the values that do."""
        part, bare = negated.opposite(negated.cause), Shape(shape.parts)
        shared = self._expander.intersect([bare], self._expander.shapes([part], loosely=True), part)
        contested = set[str]().union(*map(self._emptiness.possible_types, shared))
        free = [kind for kind in shape.types if kind.replace("integer", "number") not in contested]
        if free == shape.types:
            return [shape], True
        found = []
        if free:
            found.append(shape & _of_types(free, negated))
            shape &= _of_types([kind for kind in shape.types if kind not in free], negated)
        is_closed = shape.lists_its_keys and not self._extra_keys
        writes_other_keys = not is_closed and False not in shape.values("additionalProperties")
        failures = Failures(
            shape,
            negated,
            self._expander,
            self._has_value,
            writes_other_keys=writes_other_keys or bool(shape.key_patterns),
            sparing=sparing or is_closed,
        )
        for way in failures.ways():
            found += self._with(shape, way)
        return found, failures.are_all

    def _has_value(self, parts: tuple[Subschema, ...]) -> bool:
        """False only if the grammar would write no value for these. In doubt it is true."""
        if parts not in self._has_values and self._depth < _DEPTH:
            self._has_values[parts] = True
            self._depth += 1
            with suppress(Unenforceable):
                resolved = (one for shape in self._expander.shapes(parts) for one in self._resolve(shape))
                self._has_values[parts] = any(map(self._emptiness.possible_types, resolved))
            self._depth -= 1
        return self._has_values.get(parts, True)


def _of_types(kinds: list[str], negated: Subschema) -> Shape:
    return Shape((negated.derived(tuple(kinds), {"type": kinds}, negated.cause),))


def _cause(pending: Subschema) -> Keyword:
    return pending.cause or Keyword("not", pending.path)
