"""Loading a schema, or a list of tools, with limits on its size and depth."""

import json
import math
import os
from typing import Any

from lab import files
from lab.errors import GrammarError, shorten
from lab.grammar.gbnf.source import invisible_name
from lab.grammar.schema.strict_json import refuse_constant

MAX_CHARACTERS = 500_000
MAX_DEPTH = 128


def is_pydantic(given: Any) -> bool:
    """Whether it is a Pydantic model or a TypeAdapter."""
    return hasattr(given, "model_json_schema") or hasattr(given, "json_schema")


def read_json(given: Any, what: str) -> Any:
    """A JSON document from a dict or list, text, a file, or Pydantic. Messages call it `what`."""
    if is_pydantic(given):
        try:
            given = given.model_json_schema() if hasattr(given, "model_json_schema") else given.json_schema()
        except Exception as error:  # Pydantic's own, or whatever a model's hooks raise
            cause = shorten(str(error).partition("\n")[0], 200).rstrip(".")
            raise GrammarError(
                f"{shorten(repr(given))} gives no JSON Schema: {cause}. Give a subclass of BaseModel, or a "
                "TypeAdapter, whose fields JSON can hold."
            ) from error
    try:
        text = _text(given)
        if len(text) > MAX_CHARACTERS:
            raise GrammarError(f"The {what} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
        document = json.loads(
            text.removeprefix("\ufeff"), parse_constant=refuse_constant, parse_float=_finite
        )
    except GrammarError:
        raise
    except (TypeError, ValueError) as error:
        raise GrammarError(f"The {what} is not JSON: {_cause(error)}.") from None
    except RecursionError:
        raise _too_deep(what) from None
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        level = [item for one in level if isinstance(one, dict | list) for item in _children(one)]
    if level:
        raise _too_deep(what)
    return document


def is_json_text(text: str) -> bool:
    """Whether the first character that shows is an object's or an array's."""
    return next((one for one in text if not (one.isspace() or invisible_name(one))), "") in ("{", "[")


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError) and (
        name := invisible_name(error.doc[error.pos : error.pos + 1])
    ):
        return f"line {error.lineno} has {name} at column {error.colno}. Replace it with a plain space"
    return shorten(str(error), 200)


def _text(given: Any) -> str:
    if isinstance(given, str) and is_json_text(given):
        return given
    if isinstance(given, str | os.PathLike):
        return files.read_text(files.find(given, {}, GrammarError), MAX_CHARACTERS, GrammarError)
    return json.dumps(given, ensure_ascii=False)


def _children(value: dict[str, Any] | list[Any]) -> Any:
    return value.values() if isinstance(value, dict) else value


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise GrammarError(f"The number {shorten(text)} is too large for a float. Keep it within 1e308.")
    return number


def _too_deep(what: str) -> GrammarError:
    return GrammarError(f"The {what} is nested more than {MAX_DEPTH} deep. Use $ref for what recurs.")
