"""Checking a finished text against its schema, for the keywords that the grammar doesn't enforce.

`jsonschema` does it. It is taught the spellings of older drafts, patterns get a time limit, multiples are
exact, and references stay within the document.
"""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import regex
from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from lab.errors import GrammarError, shorten
from lab.grammar.gbnf.writer import Unenforceable
from lab.grammar.regexes.dialect import in_pythons_syntax, read_pattern
from lab.grammar.regexes.search import MAX_SIZE
from lab.grammar.regexes.tree import unrolled_size
from lab.grammar.schema.formats import FORMATS
from lab.grammar.schema.references import OtherDocument, References
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.values import as_json, equality_key, is_multiple

MAX_SECONDS = 5.0
"""Processor time to check one value."""

_Errors = Iterator[ValidationError]
_STANDARD = Draft202012Validator.VALIDATORS
_MALFORMED = (AttributeError, TypeError, ValueError, LookupError, ArithmeticError)


def violation(value: Any, schema: Any) -> str | None:
    """How a value breaks a schema, as the rest of a sentence about it; None if it doesn't."""
    try:
        error = best_match(_Validation(schema).errors(value))
    except TimeoutError:
        raise GrammarError(f"Checking the text against its schema takes over {MAX_SECONDS:g} s.") from None
    except GrammarError:
        raise
    except (RecursionError, Unresolvable, re.error, *_MALFORMED) as cause:
        raise GrammarError(
            f"The text can't be checked against its schema: {shorten(repr(cause), 100)}."
        ) from None
    if error is None:
        return None
    keyword, place = error.validator or "its schema", shorten(error.json_path, 100)
    return f"breaks {keyword} at {place}: {shorten(error.message, 200)}"


class _Validation:
    """Each method that is named after a keyword takes what `jsonschema` gives a keyword's function."""

    def __init__(self, schema: Any) -> None:
        if isinstance(schema, dict):  # or a $ref to the root would switch to that draft's plain validator
            schema = {key: inner for key, inner in schema.items() if key != "$schema"}
        self._root = Subschema("#", schema)
        self._deadline = time.thread_time() + MAX_SECONDS
        self._compiled = cache(_compiled)

    def errors(self, value: Any) -> _Errors:
        keywords = {
            "$ref": self._reference,
            "$dynamicRef": lambda *_: (),
            "pattern": self._pattern,
            "format": self._format,
            "patternProperties": self._pattern_properties,
            "additionalProperties": self._additional_properties,
            "multipleOf": _multiple_of,
            "uniqueItems": _unique_items,
            "dependencies": Draft7Validator.VALIDATORS["dependencies"],
            "additionalItems": _additional_items,
            **{key: _in_either_draft(key) for key in ("items", "minimum", "maximum")},
            **{key: _unless_boolean(key) for key in ("exclusiveMinimum", "exclusiveMaximum")},
        }
        kind = validators.extend(Draft202012Validator, keywords)
        yield from kind(self._root.schema, registry=Registry()).iter_errors(value)

    @cached_property
    def _references(self) -> References:
        return References(self._root)

    def _seconds_left(self) -> float:
        if (left := self._deadline - time.thread_time()) <= 0:
            raise TimeoutError
        return left

    def _finds(self, pattern: str, text: str) -> bool | None:
        """None for a pattern that can't be read."""
        compiled = self._compiled(pattern)
        return compiled and bool(compiled.search(text, timeout=self._seconds_left()))

    def _reference(self, validator: Any, _: str, value: Any, schema: Any) -> _Errors:
        self._seconds_left()
        with suppress(OtherDocument):
            yield from validator.descend(value, self._references.target(Subschema("#", schema)).schema)

    def _pattern(self, _: Any, pattern: str, value: Any, __: Any) -> _Errors:
        if isinstance(value, str) and self._finds(pattern, value) is False:
            yield ValidationError(f"{shorten(as_json(value))} doesn't match {pattern}")

    def _format(self, validator: Any, name: str, value: Any, _: Any) -> _Errors:
        if not isinstance(value, str) or name not in FORMATS:
            return
        if not (self._finds(FORMATS[name].outline, value) and validator.FORMAT_CHECKER.conforms(value, name)):
            yield ValidationError(f"{shorten(as_json(value))} is not in the format {name}")

    def _pattern_properties(self, validator: Any, patterns: Any, value: Any, _: Any) -> _Errors:
        for key in value if isinstance(value, dict) else ():
            for pattern, inner in patterns.items():
                if self._finds(pattern, key):
                    yield from validator.descend(value[key], inner, path=key, schema_path=pattern)

    def _additional_properties(self, validator: Any, inner: Any, value: Any, schema: Any) -> _Errors:
        for key in value if isinstance(value, dict) else ():
            matches = (self._finds(pattern, key) for pattern in schema.get("patternProperties", ()))
            if key in schema.get("properties", ()) or any(found is not False for found in matches):
                continue
            if inner is False:
                yield ValidationError(f"the key {shorten(as_json(key))} is not allowed")
            else:
                yield from validator.descend(value[key], inner, path=key)


def _compiled(pattern: str) -> Any:
    """None if it can't be read. The library unrolls repeats with no limit, so they are measured first."""
    try:
        if unrolled_size(read_pattern(pattern, in_schema=False).items) > MAX_SIZE:
            raise GrammarError(
                f"The text can't be checked against {shorten(pattern)}: its counts are too large."
            )
        return regex.compile(in_pythons_syntax(pattern), regex.VERSION0, cache_pattern=False)
    except (Unenforceable, regex.error):
        return None


def _multiple_of(validator: Any, step: float, value: Any, _: Any) -> _Errors:
    if validator.is_type(value, "number") and not is_multiple(value, step):
        yield ValidationError(f"{value} is not a multiple of {step}")


def _unique_items(_: Any, is_wanted: bool, value: Any, __: Any) -> _Errors:
    seen = set()
    for item in value if is_wanted and isinstance(value, list) else ():
        if equality_key(item) in seen:
            yield ValidationError(f"{shorten(as_json(item))} comes twice")
        seen.add(equality_key(item))


def _additional_items(validator: Any, inner: Any, value: Any, schema: Any) -> _Errors:
    if isinstance(schema.get("items"), list):
        yield from Draft7Validator.VALIDATORS["additionalItems"](validator, inner, value, schema)


def _in_either_draft(keyword: str) -> Any:
    """Draft 4 has a list for `items`, and true beside a bound to exclude it."""

    def check(validator: Any, given: Any, value: Any, schema: Any) -> _Errors:
        is_old = isinstance(given, list) or schema.get(f"exclusive{keyword.title()}") is True
        yield from (Draft4Validator.VALIDATORS if is_old else _STANDARD)[keyword](
            validator, given, value, schema
        )

    return check


def _unless_boolean(keyword: str) -> Any:
    def check(validator: Any, bound: Any, value: Any, schema: Any) -> _Errors:
        if not isinstance(bound, bool):
            yield from _STANDARD[keyword](validator, bound, value, schema)

    return check
