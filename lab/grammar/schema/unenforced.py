"""The keywords that a grammar leaves unenforced, and how its source records them.

They stand in comments after the rules, with the schema against which a finished text is checked. So they
go wherever the source goes: into a saved run, a chain's text form, a file or another engine's request.
"""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from lab.errors import GrammarError
from lab.grammar.gbnf.writer import Unenforceable
from lab.grammar.regexes.dialect import Unreadable
from lab.grammar.schema.subschema import Keyword
from lab.grammar.schema.values import as_json

_KEYWORD = "# Not enforced: "
_SCHEMA = "# Checked on the finished text: "
_TOOLS = "# Checked on each finished call: "
_WORDS_ONLY = ("title", "description", "$comment", "$schema")
_CURE = ' With unsupported="warn" it is checked on the finished text instead.'


class Unenforced:
    """Collects the keywords of one conversion that can't be enforced, or refuses the first."""

    def __init__(self, tolerated: bool) -> None:
        self._tolerated = tolerated
        self.reasons: dict[Keyword, str] = {}

    def add(self, keyword: Keyword, reason: str, *, can_be_checked: bool = True) -> None:
        if not self._tolerated:
            raise keyword.refusal(reason, _CURE if can_be_checked else "")
        self.tolerate(keyword, reason, can_be_checked=can_be_checked)

    def tolerate(self, keyword: Keyword, reason: str, *, can_be_checked: bool = True) -> None:
        outcome = "It is checked on the finished text" if can_be_checked else "It is not checked either"
        self.reasons.setdefault(keyword, f"{reason}. {outcome}")

    @contextmanager
    def trying(self, keyword: Keyword) -> Iterator[None]:
        """If the block finds the keyword unenforceable, it is added and the code after the block goes on."""
        try:
            yield
        except Unenforceable as error:
            self.add(keyword, str(error), can_be_checked=not isinstance(error, Unreadable))

    def warn(self) -> None:
        for keyword, reason in self.reasons.items():
            warnings.warn(f"The grammar doesn't enforce {keyword}: {reason}.", stacklevel=2)

    def comments(self, schema: Any, tools: dict[str, Any]) -> str:
        """The lines that follow the rules of a schema, or of some tools."""
        if not self.reasons:
            return ""
        lines = [_KEYWORD + as_json(str(keyword))[1:-1] for keyword in self.reasons]
        if tools:
            lines.append(_TOOLS + as_json({name: _bare(arguments) for name, arguments in tools.items()}))
        else:
            lines.append(_SCHEMA + as_json(_bare(schema)))
        return "".join(f"{line}\n" for line in lines)


class Recorded(NamedTuple):
    """What the comments of a grammar's source say."""

    keywords: tuple[str, ...]
    schema: Any
    tools: dict[str, Any]


def recorded_in(source: str) -> Recorded:
    def after(opening: str) -> list[str]:
        return re.findall(f"(?m)^{opening}([^\r\n]*)", source)

    try:
        schema, tools = (json.loads([*after(opening), "{}"][0]) for opening in (_SCHEMA, _TOOLS))
        return Recorded(tuple(after(_KEYWORD)), schema, dict(tools))
    except (ValueError, TypeError, RecursionError):
        raise GrammarError(
            "The comment that starts with “# Checked on” must hold a JSON Schema. Remove it, or convert the "
            "schema again."
        ) from None


def _bare(schema: Any) -> Any:
    """Without the words that are there for people."""
    if isinstance(schema, list):
        return list(map(_bare, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: value if key in ("enum", "const") else _bare(value)
        for key, value in schema.items()
        if not (key in _WORDS_ONLY and isinstance(value, str))
    }
