"""Whether a text is JSON that is valid under a schema. The check is the one that a `Grammar` makes."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from lab.errors import GrammarError, LabError, ParameterError, shorten
from lab.evaluation.prompts.cells import text_in
from lab.evaluation.prompts.headings import plain_name
from lab.grammar.gbnf.writer import Unenforceable
from lab.grammar.regexes.dialect import read_pattern
from lab.grammar.schema.documents import read_json
from lab.grammar.schema.strict_json import refuse_constant
from lab.grammar.schema.subschema import Subschema

_COLUMN = "schema"


class Schema:
    """A schema that has been checked, so that a fault in it is known before any text is made."""

    def __init__(self, document: Any) -> None:
        if not isinstance(document, dict | bool):
            raise ParameterError(f"A schema is a JSON object; got {shorten(repr(document))}.")
        try:
            _check_against_drafts(document)
            _check_nothing_is_skipped(document)
        except (GrammarError, RecursionError) as error:
            raise ParameterError(f"The schema can't be used: {shorten(str(error), 300)}") from None
        self.document = document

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


def _check_against_drafts(document: Any) -> None:
    """Any draft's spellings will do, whatever `$schema` says, since `violation` reads them all."""
    from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator

    drafts = (Draft202012Validator, Draft7Validator, Draft4Validator)
    errors = (next(draft(draft.META_SCHEMA).iter_errors(document), None) for draft in drafts)
    if (error := next(errors)) and all(errors):
        raise ParameterError(f"The schema is not valid at {error.json_path}: {shorten(error.message, 200)}.")


def _check_nothing_is_skipped(document: Any) -> None:
    """`violation` passes over what it can't check. Here that would raise the share of valid texts."""
    from lab.grammar.schema.references import OtherDocument, References

    if isinstance(document, bool):
        return
    references, waiting, seen = References(Subschema("#", document)), [document], set()
    while waiting:
        if not isinstance(schema := waiting.pop(), dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        for keyword in schema.keys() & {"$dynamicRef", "$recursiveRef"}:
            raise GrammarError(f"{keyword} is not followed. Write $ref.")
        for pattern in _patterns(schema):
            try:
                read_pattern(pattern, in_schema=False)
            except Unenforceable as error:
                raise GrammarError(f"of the pattern {shorten(repr(pattern))}, {error}.") from None
        if "$ref" in schema:
            try:
                waiting.append(references.target(Subschema("#", schema)).schema)
            except (OtherDocument, GrammarError):
                raise GrammarError(
                    f"its $ref {shorten(str(schema['$ref']))} leads to nothing in it, and nothing is fetched."
                ) from None
        waiting += _subschemas(schema)


def _patterns(schema: dict[str, Any]) -> Iterator[str]:
    if "pattern" in schema:
        yield schema["pattern"]
    if isinstance(patterns := schema.get("patternProperties"), dict):
        yield from patterns


def _subschemas(schema: dict[str, Any]) -> list[Any]:
    from referencing.jsonschema import DRAFT7, DRAFT202012

    try:
        return [*DRAFT202012.subresources_of(schema), *DRAFT7.subresources_of(schema)]
    except (AttributeError, TypeError) as error:  # a later keyword, in a schema that passed as an earlier draft
        raise GrammarError(f"a keyword has a value of the wrong kind ({error}).") from None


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
