"""lm-format-enforcer as a stage, for constraints that no context-free grammar states compactly."""

import importlib.util
import json
import warnings
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from lab.errors import GrammarError, LabError, shorten
from lab.grammar.constraint import Constraint, constraint_mask
from lab.grammar.matching.position import AnyPosition
from lab.grammar.schema.documents import read_json
from lab.grammar.schema.strict_json import ANY_JSON
from lab.grammar.schema.wrappers import is_tools, unwrapped
from lab.grammar.stage import Grammar
from lab.sampling.arrays import Ids
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context
from lab.sampling.declaration.definition import Definition
from lab.sampling.declaration.parameters import parameter
from lab.sampling.vocabulary import Vocabulary, token_label

if TYPE_CHECKING:
    from lab.grammar.enforcer.parsers import ParserPosition

MAX_CHARACTERS = 250_000
_NOT_ENFORCED = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "not", "if", "format"),
    *("uniqueItems", "contains", "prefixItems", "minProperties", "maxProperties", "patternProperties"),
    *("propertyNames", "dependentRequired", "dependentSchemas"),
}
_ANY_TEXT = "root ::= .*"
_grammar = cache(Grammar)


class EnforcerPosition(NamedTuple):
    """The positions in the library's parser, and in the grammar that runs beside it."""

    parser: "ParserPosition"
    syntax: AnyPosition


class FormatEnforcer(Constraint):
    """Hold the text to a JSON Schema, with its keys in any order and each once, or to a regular expression.

    It needs the `enforcer` extra.
    """

    calls_out = True
    formula = "keep a token if lm-format-enforcer's parser takes each of its characters"
    citation = "lm-format-enforcer"
    definition = Definition(constraint_mask)

    schema: str = parameter(
        default="", help="A JSON Schema: its text, a file, a dict or a Pydantic model. With none, any JSON."
    )
    regex: str = parameter(default="", help="A regular expression, in place of a schema.")

    def __post_init__(self) -> None:
        if not importlib.util.find_spec("lmformatenforcer"):
            raise LabError('FormatEnforcer needs lm-format-enforcer: pip install "sampling-lab[enforcer]".')
        from lab.grammar.enforcer.parsers import make_parser

        object.__setattr__(self, "schema", _as_text(self.schema))
        super().__post_init__()
        if self.schema and self.regex:
            raise GrammarError("Give FormatEnforcer a schema or a regex, not both.")
        if (size := len(self.schema + self.regex)) > MAX_CHARACTERS:
            raise GrammarError(f"That has {size:,} characters; the limit is {MAX_CHARACTERS:,}.")
        make_parser(self.schema, self.regex)  # a broken one fails now, not at its first token
        nodes = list(_subschemas(json.loads(self.schema or "{}")))
        for node in nodes:
            _check_values(node)
        if ignored := sorted({keyword for node in nodes for keyword in node} & _NOT_ENFORCED):
            warnings.warn(
                f"lm-format-enforcer does not enforce {', '.join(ignored)}, so the text may not validate.",
                stacklevel=4,
            )

    @property
    def _language(self) -> Hashable:
        return self.schema, self.regex

    @property
    def _syntax(self) -> Grammar:
        """A grammar to run beside the library, which allows a trailing comma and a bare tab in a string."""
        return _grammar(_ANY_TEXT if self.regex else ANY_JSON)

    def _beginning(self, vocabulary: Vocabulary, before: Sequence[int] | Ids = ()) -> EnforcerPosition:
        from lab.grammar.enforcer.parsers import beginning

        return EnforcerPosition(
            beginning(self.schema, self.regex, vocabulary), self._syntax._beginning(vocabulary)
        )

    def _advance(self, vocabulary: Vocabulary, position: EnforcerPosition, token: int) -> EnforcerPosition:
        if token in vocabulary.end_tokens:
            parser = position.parser if position.parser.complete else None
        else:
            parser = position.parser.follow(vocabulary.token_bytes(token))
        if parser is None or not self._syntax._mask_at(vocabulary, position.syntax)[token]:
            reason = _why_not(vocabulary, position.parser, token)
            raise GrammarError(
                f"The text does not follow {self.label}: “{token_label(vocabulary, token)}” {reason}."
            )
        return EnforcerPosition(parser, self._syntax._advance(vocabulary, position.syntax, token))

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        parser, syntax = context.state.position
        allowed = parser.mask() & self._syntax._mask_at(context.require_vocabulary(), syntax)
        context.report(allowed=int(allowed.sum()), may_stop=parser.complete and syntax.complete)
        return candidates.keep_ids(allowed)

    def why_removed(self, token: int, context: Context) -> str:
        reason = _why_not(context.require_vocabulary(), context.state.position.parser, token)
        return f"{self.label} removes {context.quote(token)}: it {reason}."


def _why_not(vocabulary: Vocabulary, parser: "ParserPosition", token: int) -> str:
    """Why a token is refused, as the rest of a sentence that starts with the token."""
    if token in vocabulary.end_tokens:
        return "would end the text, which is not complete"
    data = vocabulary.token_bytes(token)
    for taken in range(len(data)):
        if not (after := parser.follow(data[taken : taken + 1])):
            if not taken:
                return f"doesn't fit: the parser expects {parser.expected}"
            fitting = data[:taken].decode(errors="ignore")
            return f"fits as far as {fitting!r}, and then the parser expects {parser.expected}"
        parser = after
    return "would make the text ill-formed"


def _as_text(schema: Any) -> str:
    if schema == "":
        return ""
    if isinstance(document := read_json(schema, "schema"), dict) and is_tools(document):
        raise GrammarError("That defines tools. Use Grammar(tools=...), or give the schema of the arguments.")
    return json.dumps(unwrapped(document), ensure_ascii=False)


def _check_values(node: dict[str, Any]) -> None:
    """Refuse constants that the library would write without JSON's escapes, or fail on in mid-text."""
    listed = node.get("enum")  # inside an annotation, it may be anything
    values = [("enum", value) for value in listed] if isinstance(listed, list) else []
    if "const" in node:
        values.append(("const", node["const"]))
    for keyword, value in values:
        plain = isinstance(value, str) and json.dumps(value, ensure_ascii=False) == f'"{value}"'
        if not plain and not (keyword == "enum" and type(value) in (int, float)):
            raise GrammarError(
                f"lm-format-enforcer can't enforce {shorten(json.dumps(value))} in {keyword}. Use "
                "Grammar(schema=...)."
            )


def _subschemas(schema: Any) -> Iterator[dict[str, Any]]:
    waiting = [schema]
    while waiting:
        match waiting.pop():
            case list(items):
                waiting += items
            case dict(node):
                yield node
                for keyword, value in node.items():
                    if keyword in ("properties", "$defs", "definitions") and isinstance(value, dict):
                        waiting += value.values()
                    elif keyword not in ("enum", "const", "default", "examples"):
                        waiting.append(value)
