"""Whether a text is JSON that is valid under a schema, with `jsonschema` as the judge."""

import json
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pandas as pd

from lab.errors import LabError, ParameterError, shorten
from lab.evaluation.prompts.cells import text_in
from lab.evaluation.prompts.headings import plain_name
from lab.grammar.regexes.tree import parse_regex
from lab.grammar.schema.documents import read_json
from lab.grammar.schema.strict_json import refuse_constant
from lab.grammar.regexes.tree import unrolled_size

_COLUMN = "schema"
_PATTERN_SECONDS = 1.0
_MOST_UNROLLED = 100_000


class Schema:
    """A schema that has been checked, so that a fault in it is known before any text is made."""

    def __init__(self, document: Any) -> None:
        import jsonschema
        from referencing import Registry

        self.document = document
        if not isinstance(document, dict | bool):
            raise ParameterError(f"A schema is a JSON object; got {shorten(repr(document))}.")
        try:
            draft = jsonschema.validators.validator_for(document, jsonschema.Draft202012Validator)
            draft.check_schema(document)
            _check_references(document)
        except jsonschema.SchemaError as error:
            raise ParameterError(
                f"The schema is not valid at {error.json_path}: {shorten(error.message, 200)}."
            ) from None
        except (OverflowError, RecursionError, TypeError, AttributeError, ValueError) as error:
            raise ParameterError(f"The schema can't be used: {shorten(str(error), 200)}.") from None
        timed = jsonschema.validators.extend(draft, {"pattern": _pattern})
        # With an empty registry, no reference is fetched.
        self._validator = timed(document, registry=Registry(), format_checker=draft.FORMAT_CHECKER)

    def fault(self, text: str) -> str | None:
        """Why a text is not valid, or None if it is."""
        from jsonschema.exceptions import best_match

        try:
            value = json.loads(text, parse_constant=refuse_constant)
        except (ValueError, RecursionError) as error:
            return f"Not JSON: {shorten(str(error), 200)}"
        try:
            found = best_match(self._validator.iter_errors(value))
        except Exception as error:  # a pattern that takes too long, or references that go round in a circle
            raise LabError(
                f"validate failed on {shorten(text)!r}: {error} ({type(error).__name__})."
            ) from error
        return None if found is None else f"At {found.json_path}: {shorten(found.message, 200)}"


def _check_references(document: Any) -> None:
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    root = Resource.from_contents(document, DRAFT202012)
    waiting: list[tuple[Any, Any]] = [(root, Registry().resolver_with_root(root))]
    while waiting:
        resource, resolver = waiting.pop()
        if isinstance(resource.contents, dict) and isinstance(target := resource.contents.get("$ref"), str):
            try:
                resolver.lookup(target)
            except Unresolvable:
                raise ValueError(
                    f"its $ref {target} leads to nothing in it, and nothing is fetched"
                ) from None
        waiting += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]


def _pattern(validator: Any, pattern: str, value: Any, _: Any) -> Iterator[Any]:
    """The keyword as `jsonschema` has it, with a time limit: a pattern can backtrack for years."""
    from jsonschema import ValidationError

    if validator.is_type(value, "string") and not _compiled(pattern).search(value, timeout=_PATTERN_SECONDS):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    import regex

    if unrolled_size(parse_regex(pattern).items) > _MOST_UNROLLED:  # the library would write them all out
        raise ValueError(
            f"with its repeats written out, {shorten(pattern)} has over {_MOST_UNROLLED:,} parts"
        )
    return regex.compile(pattern, regex.VERSION0)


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
