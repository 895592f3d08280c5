"""Expanding `$ref`, `allOf`, `anyOf` and `oneOf`, so that a schema becomes a list of alternative shapes.

Validators disagree on some values, and some keywords can only be approximated. So shapes come in two kinds.
Usually they hold only values that are surely valid. Taken `loosely`, they hold all that may be.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from lab.grammar.regexes.search import PatternSearch
from lab.grammar.schema.keywords import COMBINING, CONSTRAINING
from lab.grammar.schema.references import OtherDocument, References
from lab.grammar.schema.shapes.conditionals import closed_off, conditionals, has_unevaluated
from lab.grammar.schema.shapes.one_of import OneOfSeparator
from lab.grammar.schema.shapes.shape import ANY_VALUE, Shape
from lab.grammar.schema.subschema import Keyword, Subschema
from lab.grammar.schema.unenforced import Unenforced
from lab.grammar.schema.values import equality_key

MAX_WORK = 200_000
_Enclosing = tuple[Subschema, ...]
"""The subschemas that are being expanded already."""


class Expander:
    """Expands the subschemas of one conversion. Alternatives multiply, so they share a limit of work."""

    def __init__(self, unenforced: Unenforced) -> None:
        self.unenforced, self.work = unenforced, 0
        self._checked: set[Subschema] = set()
        self._expanded: dict[tuple[Subschema, bool, bool], list[Shape]] = {}
        self._constants: dict[Shape, dict[Hashable, Any]] = {}
        self._references_in = cache(References)
        self._one_of = OneOfSeparator(self)
        self._finds = cache(PatternSearch().finds)

    def spend(self, units: int, part: Subschema) -> None:
        """Count work towards the limit. If it is passed, the error names `part`."""
        self.work += units
        if self.work > MAX_WORK:
            raise Keyword("anyOf, oneOf, allOf or enum", part.path).refusal(
                f"together they make over {MAX_WORK:,} combinations. Use fewer alternatives"
            )

    def shapes(
        self, parts: Iterable[Subschema], enclosing: _Enclosing = (), *, loosely: bool = False
    ) -> list[Shape]:
        """The alternative ways to satisfy all these subschemas."""
        found = [ANY_VALUE]
        for part in parts:
            found = self.intersect(found, self._expand(part, enclosing, loosely), part)
        return found

    def intersect(self, ones: Sequence[Shape], others: Sequence[Shape], part: Subschema) -> list[Shape]:
        """Each of `ones` joined to each of `others`, without the pairs that share no type."""
        if ones:
            size = len(ones[0].parts) + len(ones[0].pending)
            self.spend(len(ones) * len(others) * (1 + size // 4), part)
        return [
            shape for shape in dict.fromkeys(one & other for one in ones for other in others) if shape.types
        ]

    def constants(self, shape: Shape) -> dict[Hashable, Any]:
        """The values that are in all of a shape's enums, by `equality_key`. It must have an enum."""
        if shape not in self._constants:
            self.spend(len(repr(shape.enums)) // 20, shape.parts[0])
            found = {equality_key(value): value for value in shape.enums[0]}
            for values in shape.enums[1:]:
                others = set(map(equality_key, values))
                found = {key: value for key, value in found.items() if key in others}
            self._constants[shape] = found
        return self._constants[shape]

    def finds(self, pattern: str, text: str, keyword: Keyword, *, wide: bool) -> bool | None:
        """Whether a pattern matches a key or a constant; None if that is left unenforced."""
        with self.unenforced.trying(keyword):
            return self._finds(pattern, text, wide=wide)
        return None

    def of_property(self, shape: Shape, name: str, *, loosely: bool = False) -> Iterator[Subschema]:
        """The subschemas for the value of a key: all that may apply or, `loosely`, those that surely do."""
        for part in shape.parts:
            is_declared = name in part.schema.get("properties", ())
            if is_declared:
                yield part.child("properties", name)
            keyword = part.keyword("patternProperties")
            for pattern in part.schema.get("patternProperties", ()):
                self.spend(1, part)
                if self.finds(pattern, name, keyword, wide=not loosely):
                    yield part.child("patternProperties", pattern)
                is_declared = is_declared or self.finds(pattern, name, keyword, wide=loosely) is not False
            if not is_declared and "additionalProperties" in part.schema:
                yield part.child("additionalProperties")

    def referred_to(self, part: Subschema) -> list[Subschema]:
        """The subschema that its `$ref` refers to, if it has one that can be followed."""
        for keyword in ("$dynamicRef", "$recursiveRef"):
            if keyword in part.schema:
                reason = "its target depends on the route to it. Use $ref"
                self.unenforced.add(part.keyword(keyword), reason, can_be_checked=False)
        if "$ref" not in part.schema:
            return []
        try:
            return [self._references_in(part.root or part).target(part)]
        except OtherDocument as error:
            self.unenforced.add(part.keyword("$ref"), str(error), can_be_checked=False)
        return []

    def _expand(self, part: Subschema, enclosing: _Enclosing, loosely: bool) -> list[Shape]:
        self.spend(len(part.path) // 1000, part)  # each subschema under a long key holds a copy of it
        if isinstance(part.schema, bool):
            return [ANY_VALUE] if part.schema != part.negated else []
        if part.negated:
            self._expand(part.opposite(None), enclosing, True)  # to find its mistakes, and any cycle
            return [Shape((), (part,))]
        if part in enclosing:
            raise enclosing[-1].refusal("$ref", "it leads back to itself before any value")
        if not part.derivation and part not in self._checked:
            self._checked.add(part)
            part.check_keywords()
        enclosing = (*enclosing, part)
        # What a conditional declares counts as evaluated, so under such a keyword it can't wait.
        at_once = any(map(has_unevaluated, enclosing))
        if (part, loosely, at_once) not in self._expanded:
            self._expanded[part, loosely, at_once] = self._find_shapes(part, enclosing, loosely, at_once)
        return self._expanded[part, loosely, at_once]

    def _find_shapes(
        self, part: Subschema, enclosing: _Enclosing, loosely: bool, at_once: bool
    ) -> list[Shape]:
        schema = part.schema
        all_of = [*part.children("allOf"), *self.referred_to(part)]
        if "not" in schema:
            all_of.append(part.child("not").opposite(part.keyword("not")))
        pending = tuple(conditionals(part))
        if at_once:
            all_of, pending = [*all_of, *pending], ()
        for conditional in pending:
            self._expand(conditional, enclosing, True)  # to find its mistakes, and any cycle
        constrains = any(key not in COMBINING and (key in CONSTRAINING or part.derivation) for key in schema)
        own = Shape((part,) if constrains else (), pending)
        found = self.intersect([own], self.shapes(all_of, enclosing, loosely=loosely), part)

        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                branches = [
                    self.intersect(found, self._expand(branch, enclosing, loosely), part)
                    for branch in part.children(keyword)
                ]
                if keyword == "oneOf" and not loosely:
                    branches = self._one_of.separate(branches, part)
                found = [shape for branch in branches for shape in branch]
        if has_unevaluated(part) and not loosely:
            found = [closed_off(shape, part) for shape in found]
        return found
