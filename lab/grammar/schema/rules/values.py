"""A rule for the values of each subschema."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from lab.errors import GrammarError, shorten
from lab.grammar.gbnf.writer import Writer, choice, literal, sequence
from lab.grammar.regexes.dfa import Automata
from lab.grammar.schema.keywords import CONSTRAINING, constrains_nothing
from lab.grammar.schema.options import JsonOptions
from lab.grammar.schema.rules.arrays import ArrayWriter
from lab.grammar.schema.rules.members import Punctuation
from lab.grammar.schema.rules.numbers import Numbers
from lab.grammar.schema.rules.objects import ObjectWriter
from lab.grammar.schema.rules.strings import Strings
from lab.grammar.schema.shapes.constants import ConstantChecker
from lab.grammar.schema.shapes.expansion import Expander
from lab.grammar.schema.shapes.resolution import Resolver
from lab.grammar.schema.shapes.shape import ANY_VALUE, Shape
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.unenforced import Unenforced
from lab.grammar.schema.values import as_json, equality_key

MAX_LISTED_INTEGERS = 200
_ALL_OF_TYPE: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}


class Values:
    """Writes the rules of one grammar. A `hint` is what to name a rule, if that name is free.

    If it `is_compact`, formats, and keys that must differ from the named ones, are written more briefly.
    """

    def __init__(self, options: JsonOptions, *, is_compact: bool) -> None:
        self.options, self.is_compact = options, is_compact
        self.writer, self.automata = Writer(), Automata()
        self.marks = Punctuation(self.writer, options.fixed_spacing)
        self.unenforced = Unenforced(tolerated=options.unsupported == "warn")
        self.expander = Expander(self.unenforced)
        self.constants = ConstantChecker(self.expander)
        self.resolver = Resolver(self.expander, self.constants, extra_keys=options.extra_keys)
        self.strings = Strings(self.writer, self.automata, self.unenforced, is_compact=is_compact)
        self._numbers = Numbers(self.writer, self.automata, self.unenforced)
        self._rules: dict[tuple[Shape, ...], str | None] = {}
        self._impossible: Subschema | None = None
        self._from_python = False

    def document_rule(self, parts: Sequence[Subschema], hint: str, *, from_python: bool) -> str:
        """The rule for a whole document. It is an error if no value satisfies it."""
        self._from_python = from_python
        try:
            rule = self.rule(parts, hint)
        except RecursionError:
            raise parts[0].refusal("$ref", "the references are nested too deeply") from None
        if rule is None:
            part = self._impossible or parts[0]
            keywords = (
                "false"
                if part.schema is False
                else ", ".join(key for key in part.schema if key in CONSTRAINING)
            )
            raise GrammarError(
                f"No value meets the schema. Look at {keywords} (at {shorten(part.path, 100)})."
            )
        return rule

    def rule(self, parts: Iterable[Subschema], hint: str) -> str | None:
        """A rule for the values that meet all the parts; None if there are none."""
        listed = list(parts)
        shapes = tuple(self.resolver.shapes(listed))
        if shapes not in self._rules:
            name = self._rules[shapes] = self.writer.reserve(_rule_name(shapes, hint))
            if options := [option for shape in shapes for option in self._options(shape, name)]:
                self.writer.define(name, choice(*options))
            else:
                self._rules[shapes] = None
        if self._rules[shapes] is None and not listed[0].derivation and not listed[0].negated:
            self._impossible = listed[0]
        return self._rules[shapes]

    def allows_everything(self, part: Subschema) -> bool:
        """Whether a subschema plainly constrains nothing."""
        with suppress(RecursionError):  # writing its rule says why
            return any(
                not shape.pending and all(constrains_nothing(one.schema) for one in shape.parts)
                for shape in self.expander.shapes([part])
            )
        return False

    def listed(self, parts: Iterable[Subschema]) -> list[Any] | None:
        """All the values that meet the parts, if they can be listed."""
        found = []
        for shape in self.resolver.shapes(parts):
            if shape.enums:
                found += self.constants.valid_constants(shape)
                continue
            for kind in shape.types:
                if (few := _few_of_type(kind, shape)) is None:
                    return None
                found += [value for value in few if self.constants.fits(value, shape)]
        return list({equality_key(value): value for value in found}.values())

    def constant(self, value: Any) -> str:
        if isinstance(value, dict):
            items = [
                self.marks.pair(literal(as_json(key)), self.constant(item)) for key, item in value.items()
            ]
        elif isinstance(value, list):
            items = list(map(self.constant, value))
        else:
            return literal(as_json(value))
        separated = items[:1]
        for item in items[1:]:
            separated += [self.marks.comma, item]
        return self.marks.braced(sequence(*separated), "{}" if isinstance(value, dict) else "[]")

    def leave_repeats(self, part: Subschema, reason: str) -> None:
        """For an unenforceable `uniqueItems`. Pydantic writes it for a set, and takes repeats in one."""
        leave = self.unenforced.tolerate if self._from_python else self.unenforced.add
        leave(part.keyword("uniqueItems"), reason)

    def _options(self, shape: Shape, name: str) -> Iterator[str]:
        """An alternative for each constant of a shape, or else for each of its types."""
        if shape.enums:
            yield from map(self.constant, self.constants.valid_constants(shape))
            return
        for kind in shape.types:
            match kind:
                case "object":
                    option = ObjectWriter(self, shape, name).expression()
                case "array":
                    option = ArrayWriter(self, shape, name).expression()
                case "string":
                    option = self.strings.of(shape)
                case "number" | "integer":
                    option = self._numbers.of(shape, whole=kind == "integer")
                case "boolean":
                    option = choice(
                        *(
                            self.constant(one)
                            for one in (True, False)
                            if equality_key(one) not in shape.excluded
                        )
                    )
                    option = option and self.writer.rule("boolean", option)
                case _:
                    option = None if equality_key(None) in shape.excluded else '"null"'
            if option:
                needs_no_name = len(shape.types) == 1 or kind == "null"
                yield option if needs_no_name else self.writer.rule(f"{name}-{kind}", option)


def _few_of_type(kind: str, shape: Shape) -> Sequence[Any] | None:
    """A short list that holds all the shape's values of a type; None if there is none."""
    lows, highs = shape.bounds("minimum"), shape.bounds("maximum")
    if kind == "integer" and lows and highs:
        first, last = math.ceil(max(lows)[0]), math.floor(min(highs)[0])
        return range(first, last + 1) if last - first < MAX_LISTED_INTEGERS else None
    return _ALL_OF_TYPE.get(kind)


def _rule_name(shapes: Sequence[Shape], hint: str) -> str:
    """A schema under `$defs` gives its rule its own name."""
    if shapes == (ANY_VALUE,):
        return "value"
    if len(shapes) == 1:
        parent, _, key = shapes[0].parts[0].path.rpartition("/")
        if parent.endswith(("$defs", "definitions")):
            return key
    return hint
