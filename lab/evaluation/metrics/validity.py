"""Whether a text is JSON that is valid under a schema. The check is the one that a `Grammar` makes."""

import json
import os
import re
import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

from lab.errors import GrammarError, LabError, ParameterError, shorten
from lab.evaluation.prompts.cells import text_in
from lab.evaluation.prompts.headings import plain_name
from lab.grammar.gbnf.writer import Unenforceable
from lab.grammar.regexes.dialect import read_pattern
from lab.grammar.schema.documents import read_json
from lab.grammar.schema.keywords import COMBINING, constrains_nothing, is_well_formed, spelling_suggestion
from lab.grammar.schema.strict_json import refuse_constant
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.wrappers import is_tools, unwrapped

_COLUMN = "schema"
_WITH_SCHEMAS = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
}
_WITH_NAMED_SCHEMAS = {"properties", "patternProperties", "dependentSchemas"}


class Schema:
    """A schema that has been checked, so that a fault in it is known before any text is made."""

    def __init__(self, document: Any) -> None:
        if not isinstance(document, dict | bool):
            raise ParameterError(f"A schema is a JSON object; got {shorten(repr(document))}.")
        if is_tools(document):
            raise ParameterError(
                "This is a tool's definition, not a schema. Give the schema of its arguments."
            )
        self.document = schema = unwrapped(document)
        if isinstance(schema, dict):
            _check(Subschema("#", schema))
            if COMBINING.isdisjoint(schema) and constrains_nothing(schema):
                warnings.warn("The schema constrains nothing, so any JSON counts as valid.", stacklevel=2)

    def fault(self, text: str) -> str | None:
        """Why a text is not valid, or None if it is."""
        from lab.grammar.schema.validation import violation  # it loads jsonschema

        try:
            value = json.loads(text, parse_constant=refuse_constant)
        except (ValueError, RecursionError) as error:
            return f"Not JSON: {shorten(str(error), 200)}"
        try:
            found = violation(value, self.document)
        except GrammarError as error:
            raise LabError(f"validate failed on {shorten(text)!r}. {error}") from None
        return found and f"It {found}"


def _check(root: Subschema) -> None:
    """Refuse what `violation` would pass over or trip on, which would make the share of valid texts wrong."""
    from lab.grammar.schema.references import OtherDocument, References

    references, waiting, seen = References(root), [root], set()
    while waiting:
        if isinstance((part := waiting.pop()).schema, bool) or id(part.schema) in seen:
            continue
        seen.add(id(part.schema))
        _check_keywords(part)
        waiting += _subschemas(part)
        if "$ref" in part.schema:
            try:
                waiting.append(references.target(part))
            except (OtherDocument, GrammarError):
                target = shorten(part.schema["$ref"])
                raise _fault(
                    part, f"its $ref {target} leads to nothing in it, and nothing is fetched"
                ) from None


def _check_keywords(part: Subschema) -> None:
    if not isinstance(schema := part.schema, dict):
        raise _fault(part, f"a schema is a JSON object; got {shorten(repr(schema))}")
    for key, value in schema.items():
        if key in ("$dynamicRef", "$recursiveRef"):
            raise _fault(part, f"{key} is not followed. Write $ref")
        if not is_well_formed(key, value):
            raise _fault(part, f"{key} can't be {shorten(repr(value))}")
        if suggestion := spelling_suggestion(key):
            warnings.warn(
                f"{key} (at {part.path}) is not a keyword, so it is ignored.{suggestion}", stacklevel=2
            )
    for pattern in (schema.get("pattern", ""), *schema.get("patternProperties", ())):
        try:
            read_pattern(pattern, in_schema=False)
        except Unenforceable as error:
            raise _fault(part, f"it has the pattern {shorten(pattern)}, but {error}") from None


def _subschemas(part: Subschema) -> Iterator[Subschema]:
    for key, value in part.schema.items():
        if key in _WITH_NAMED_SCHEMAS:
            yield from (part.child(key, name) for name in value)
        elif key == "dependencies":  # each is a schema, or a list of names
            yield from (part.child(key, name) for name in value if isinstance(value[name], dict))
        elif key in _WITH_SCHEMAS:
            yield from part.children(key) if isinstance(value, list) else [part.child(key)]


def _fault(part: Subschema, reason: str) -> ParameterError:
    return ParameterError(f"The schema can't be used at {shorten(part.path, 100)}: {reason}.")


def schemas_of(prompts: pd.DataFrame, validate: Any) -> list[Schema | None]:
    """Each prompt's schema: its own, or else the one that `validate` gives."""
    columns = {plain_name(name): name for name in prompts.columns}
    column, common = _COLUMN, None
    if validate is False:
        return [None] * len(prompts)
    if isinstance(validate, str) and plain_name(validate) in columns:
        column = plain_name(validate)
    elif validate is True and _COLUMN not in columns:
        raise ParameterError(
            "The prompts have no column named schema. Give validate= a schema, or a column's name."
        )
    elif validate is not None and validate is not True:
        if isinstance(validate, str) and re.fullmatch(r"[\w ]+", validate) and not os.path.exists(validate):  # noqa: PTH110
            raise ParameterError(
                f"validate names neither a file nor a column: {shorten(validate)}. The prompts have: "
                f"{shorten(', '.join(columns), 300)}."
            )
        common = Schema(read_json(validate, "schema"))
    cells = prompts[columns[column]].tolist() if column in columns else [None] * len(prompts)
    is_asked_for = validate is True or (validate is not None and common is None)
    if not is_asked_for and not any(map(_is_schema, cells)):  # it may hold a database's tables, say
        return [common] * len(prompts)
    known: dict[str, Schema] = {}
    return [
        _own_schema(cell, number, known) if text_in(cell) else common for number, cell in enumerate(cells, 1)
    ]


def _is_schema(cell: Any) -> bool:
    return isinstance(cell, dict | type) or (isinstance(cell, str) and cell.lstrip().startswith("{"))


def _own_schema(cell: Any, number: int, known: dict[str, Schema]) -> Schema:
    try:
        if isinstance(cell, str) and not _is_schema(cell):  # a cell names no file
            raise ParameterError(f"A schema is a JSON object; got {shorten(repr(cell))}.")
        document = read_json(cell, "schema")
        if (key := json.dumps(document)) not in known:
            known[key] = Schema(document)
    except LabError as error:
        raise ParameterError(f"Prompt {number}: {error} To use no schemas, give validate=False.") from None
    return known[key]
