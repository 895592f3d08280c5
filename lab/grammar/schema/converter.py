"""Converting a JSON Schema, or the arguments of tools, to GBNF.

`shapes/` works out what a schema allows, and `rules/` writes that. The text is part of a grammar's digest,
so any change to it makes a stored study start again.
"""

import warnings
from collections.abc import Sequence
from typing import Any

from lab.grammar.gbnf.writer import TooLarge
from lab.grammar.schema.documents import is_pydantic, read_json
from lab.grammar.schema.options import JsonOptions
from lab.grammar.schema.rules.values import Values
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.tools import Tool
from lab.grammar.schema.wrappers import unwrapped


def schema_grammar(given: Any, options: JsonOptions) -> str:
    """GBNF for the JSON texts that satisfy a schema."""
    root = Subschema("#", unwrapped(read_json(given, "schema")))
    try:
        return Converter(options).schema_text(root, from_python=is_pydantic(given))
    except TooLarge:
        if options.extra_keys:
            raise
    return Converter(options, is_compact=True).schema_text(root, from_python=is_pydantic(given))


class Converter:
    """Writes one grammar: that of a schema, or one in which the arguments of tools are parts."""

    def __init__(self, options: JsonOptions, *, is_compact: bool = False) -> None:
        self._values = Values(options, is_compact=is_compact or options.extra_keys)
        self.writer, marks = self._values.writer, self._values.marks
        self.comma, self.pair, self.braced = marks.comma, marks.pair, marks.braced
        self._tools: dict[str, Any] = {}

    def schema_text(self, root: Subschema, *, from_python: bool) -> str:
        rule = self.document_rule([root], "document", from_python=from_python)
        if self._values.allows_everything(root):
            warnings.warn(
                "The schema constrains nothing, so the grammar allows any JSON. A schema has keywords such "
                "as type and properties.",
                stacklevel=2,
            )
        return self.text(rule, root.schema)

    def document_rule(self, parts: Sequence[Subschema], hint: str, *, from_python: bool = False) -> str:
        """The rule for a whole document. It is an error if no value satisfies it."""
        return self._values.document_rule(parts, hint, from_python=from_python)

    def arguments_rule(self, tool: Tool) -> str:
        self._tools[tool.name] = tool.parameters
        parts = [Subschema(f"{tool.name}#", tool.parameters), Subschema("an object", {"type": "object"})]
        if tool.parameters not in (True, {"properties": {}}) and self._values.allows_everything(parts[0]):
            warnings.warn(
                f"The schema of {tool.name}'s arguments constrains nothing. List them under properties.",
                stacklevel=2,
            )
        return self.document_rule(parts, f"{tool.name}-arguments", from_python=tool.from_python)

    def text(self, root: str, schema: Any = None) -> str:
        """The finished grammar, with comments on what it leaves unenforced."""
        unenforced = self._values.unenforced
        text = self.writer.text(root, unenforced.comments(schema, self._tools))
        unenforced.warn()
        return text
