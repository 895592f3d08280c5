"""Converting a JSON Schema, or a list of tools, to GBNF.

The text is part of a grammar's digest, so any change to it makes a stored study start again.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from lab.errors import GrammarError, shorten
from lab.grammar.gbnf.writer import EMPTY, Unenforceable, Writer, choice, literal, optional, sequence
from lab.grammar.regexes.converter import PatternConverter
from lab.grammar.schema.constants import ConstantChecker
from lab.grammar.schema.documents import read_json
from lab.grammar.schema.expansion import Expander
from lab.grammar.schema.keywords import ENFORCED, FORMATS
from lab.grammar.schema.numbers import number_range
from lab.grammar.schema.options import JsonOptions
from lab.grammar.schema.shapes import ANY_VALUE, Shape
from lab.grammar.schema.strings import QUOTE, Strings, spelled
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.tools import Tool
from lab.grammar.schema.values import as_json
from lab.grammar.schema.wrappers import unwrapped

_INTEGER = '"-"? ("0" | [1-9] [0-9]{0,15})'


def schema_grammar(given: Any, options: JsonOptions) -> str:
    """GBNF for the JSON texts that satisfy a schema."""
    converter = Converter(options)
    schema = unwrapped(read_json(given, "schema"))
    return converter.text(converter.document_rule([Subschema("#", schema)], "document"))


class Converter:
    """Writes a rule for each subschema. A `hint` is what to name a rule, if that name is free."""

    def __init__(self, options: JsonOptions) -> None:
        fixed_spacing = options.fixed_spacing
        self.writer = Writer()
        self._strings, self._expander = Strings(self.writer), Expander()
        self._constants = ConstantChecker(self._expander)
        self._rules: dict[tuple[Shape, ...], str | None] = {}
        self._impossible: Subschema | None = None
        # Whitespace is bounded: a model whose likeliest token is masked would otherwise write it for ever.
        self._gap = EMPTY if fixed_spacing else self.writer.rule("gap", r'(" " | "\n" [ \t]{0,24})?')
        self.comma = '", "' if fixed_spacing else sequence('","', self._gap)
        self._colon = '": "' if fixed_spacing else '":" " "?'

    def text(self, root: str) -> str:
        return self.writer.text(root)

    def arguments_rule(self, tool: Tool) -> str:
        parts = [Subschema(f"{tool.name}#", tool.parameters), Subschema("an object", {"type": "object"})]
        return self.document_rule(parts, f"{tool.name}-arguments")

    def document_rule(self, parts: Sequence[Subschema], hint: str) -> str:
        """The rule for a whole document. It is an error if no value satisfies it."""
        try:
            rule = self._value(parts, hint)
        except RecursionError:
            raise parts[0].refusal("$ref", "the references are nested too deeply") from None
        if rule is None:
            part = self._impossible or parts[0]
            if part.schema is False:
                keywords = "false"
            else:
                keywords = ", ".join(key for key in part.schema if key in ENFORCED)
            raise GrammarError(
                f"No value meets the schema. Look at {keywords} (at {shorten(part.path, 100)})."
            )
        return rule

    def pair(self, key: str, value: str) -> str:
        return sequence(key, self._colon, value)

    def braced(self, inside: str, brackets: str = "{}", *, may_be_empty: bool = False) -> str:
        if inside != EMPTY:
            inside = sequence(inside, self._gap)
        if may_be_empty:
            inside = optional(self.writer.rule_if_long("members", inside))
        return sequence(literal(brackets[0]), self._gap, inside, literal(brackets[1]))

    def _value(self, parts: Iterable[Subschema], hint: str) -> str | None:
        """A rule for the values that meet all the parts; None if there are none."""
        listed = list(parts)
        shapes = tuple(self._expander.shapes(listed))
        if shapes not in self._rules:
            name = self._rules[shapes] = self.writer.reserve(_rule_name(shapes, hint))
            if options := [option for shape in shapes for option in self._options(shape, name)]:
                self.writer.define(name, choice(*options))
            else:
                self._rules[shapes] = None
        if self._rules[shapes] is None:
            self._impossible = listed[0]
        return self._rules[shapes]

    def _options(self, shape: Shape, name: str) -> Iterator[str]:
        """An alternative for each constant of a shape, or else for each of its types."""
        shape.check_enforceable()
        if shape.enums:
            yield from map(self._constant, self._constants.valid_constants(shape))
            return
        for kind in shape.types:
            match kind:
                case "object":
                    option = self._object(shape, name)
                case "array":
                    option = self._array(shape, name)
                case "string":
                    option = self._string(shape)
                case "number" | "integer":
                    option = self._number(shape, whole=kind == "integer")
                case "boolean":
                    option = self.writer.rule("boolean", '"true" | "false"')
                case _:
                    option = '"null"'
            if option:
                needs_no_name = len(shape.types) == 1 or kind == "null"
                yield option if needs_no_name else self.writer.rule(f"{name}-{kind}", option)

    def _constant(self, value: Any) -> str:
        if isinstance(value, dict):
            items = [self.pair(literal(as_json(key)), self._constant(item)) for key, item in value.items()]
        elif isinstance(value, list):
            items = list(map(self._constant, value))
        else:
            return literal(as_json(value))
        separated = items[:1]
        for item in items[1:]:
            separated += [self.comma, item]
        return self.braced(sequence(*separated), "{}" if isinstance(value, dict) else "[]")

    def _number(self, shape: Shape, *, whole: bool) -> str | None:
        lows, highs = shape.bounds("minimum"), shape.bounds("maximum")
        if lows or highs:
            with _refusing(shape, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"):
                return number_range(lows, highs, whole)
        integer = self.writer.rule("integer", _INTEGER)
        fraction = '("." [0-9]{1,20})? ([eE] [-+]? [0-9]{1,2})?'
        return integer if whole else self.writer.rule("number", f"{integer} {fraction}")

    def _string(self, shape: Shape) -> str | None:
        least, most = shape.size("Length")
        if most is not None and least > most:
            return None
        patterns = list(dict.fromkeys(shape.values("pattern")))
        any_length = least == 0 and most is None
        if len(patterns) > 1:
            raise shape.having("pattern")[1].refusal("pattern", "a string can have only one")
        for part in shape.having("format"):
            if (name := part.schema["format"]) in FORMATS and any_length and not patterns:
                patterns = [FORMATS[name]]
            else:
                part.warn_of_format()
        with _refusing(shape, "pattern", "minLength"):
            if patterns:
                pattern = PatternConverter(
                    patterns[0], self.writer, self._strings.one_of, spelled, in_schema=True
                )
                inside = pattern.expression(least, most)
            else:
                inside = self.writer.repeat(self._strings.any_character(), least, most)
        if not inside:
            return None
        text = sequence(QUOTE, inside, QUOTE)
        return self.writer.rule("string", text) if any_length and not patterns else text

    def _array(self, shape: Shape, name: str) -> str | None:
        least, most = shape.size("Items")
        prefix = max(map(len, shape.values("prefixItems")), default=0)
        items: list[str] = []  # a rule for each item of the prefix, and one for all that follow it
        for index in range(prefix + 1 if most is None else min(prefix + 1, most)):
            if item := self._value(shape.of_item(index), f"{name}-item"):
                items.append(item)
            else:
                most = index
                break
        if most is not None and least > most:
            return None
        tail = EMPTY
        if len(items) > prefix:
            least_more = max(least - len(items), 0)
            most_more = None if most is None else most - len(items)
            with _refusing(shape, "minItems"):
                tail = self.writer.repeat(
                    sequence(self.comma, items[-1]), least_more, most_more, hint=f"{name}-next"
                )
        for index in range(len(items) - 1, 0, -1):
            tail = sequence(self.comma, items[index], tail)
            if index >= least:
                tail = optional(self.writer.rule(f"{name}-rest", tail))
        return self.braced(sequence(*items[:1], tail), "[]", may_be_empty=not least)

    def _object(self, shape: Shape, name: str) -> str | None:
        required, pairs = set(shape.required), []
        for key in shape.names:
            if value := self._value(shape.of_property(key), key):
                pairs.append((self.pair(literal(as_json(key)), value), key in required))
            elif key in required:
                return None
        extra = self._extra_pair(shape, name)
        tail = self.writer.repeat(sequence(self.comma, extra), 0, None) if extra else EMPTY
        first = next((at for at, (_, needed) in enumerate(pairs) if needed), None)
        if first is not None:
            # A comma follows each pair before the first required one, and precedes each pair after it.
            members = [optional(sequence(pair, self.comma)) for pair, _ in pairs[:first]]
            members.append(pairs[first][0])
            for pair, needed in pairs[first + 1 :]:
                member = sequence(self.comma, pair)
                members.append(member if needed else optional(member))
            return self.braced(sequence(*members, tail))
        # With no required key, any pair may come first, and that one takes no comma.
        starts = [sequence(extra, tail)] if extra else []
        for at, (pair, _) in reversed(list(enumerate(pairs))):
            starts.append(sequence(pair, tail))
            if at:
                tail = self.writer.rule(f"{name}-rest", sequence(optional(sequence(self.comma, pair)), tail))
        return self.braced(choice(*reversed(starts)) or EMPTY, may_be_empty=True)

    def _extra_pair(self, shape: Shape, name: str) -> str | None:
        """The rule for an undeclared key and its value. Beside `properties`, the schema must ask for it."""
        if shape.having("properties") and not shape.having("additionalProperties"):
            return None
        if not (value := self._value(shape.of_property(None), f"{name}-extra")):
            return None
        if shape.names:
            with _refusing(shape, "additionalProperties", "required"):
                key = sequence(QUOTE, self._strings.none_of(shape.names), QUOTE)
        else:
            key = self._string(ANY_VALUE) or EMPTY
        return self.writer.rule(f"{name}-pair", self.pair(key, value))


def _rule_name(shapes: Sequence[Shape], hint: str) -> str:
    """A schema under `$defs` gives its rule its own name."""
    if shapes == (ANY_VALUE,):
        return "value"
    if len(shapes) == 1:
        parent, _, key = shapes[0].parts[0].path.rpartition("/")
        if parent.endswith(("$defs", "definitions")):
            return key
    return hint


@contextmanager
def _refusing(shape: Shape, *keywords: str) -> Iterator[None]:
    """Turn `Unenforceable` into an error that names the first of these keywords that the shape has."""
    try:
        yield
    except Unenforceable as error:
        keyword = next((keyword for keyword in keywords if shape.having(keyword)), keywords[0])
        raise (shape.having(keyword) or shape.parts)[0].refusal(keyword, str(error)) from None
