"""A schema inside a JSON Schema document, with the path by which messages name it."""

import sys
import warnings
from dataclasses import dataclass, field
from typing import Any

from lab.errors import GrammarError, did_you_mean, shorten
from lab.grammar.schema.keywords import ALL_TYPES, ENFORCED, NOT_MISSPELT, REFUSED


@dataclass(frozen=True)
class Subschema:
    """Two are equal if they have the same path, such as `#/properties/name`."""

    path: str
    schema: Any = field(compare=False)
    root: "Subschema | None" = field(default=None, compare=False)
    """The whole document; None if this is it."""
    added: bool = False
    """Whether the converter added it, to keep the branches of a oneOf apart."""

    def child(self, *keys: str | int) -> "Subschema":
        schema, path = self.schema, self.path
        for key in keys:
            schema = schema[key]
            path += "/" + str(key).replace("~", "~0").replace("/", "~1")
        return Subschema(path, schema, self.root or self)

    def refusal(self, keyword: str, reason: str = "") -> GrammarError:
        """The error for a keyword here that the grammar can't enforce."""
        cause = f": {reason}" if reason else ". Remove it, and check it after generating"
        return GrammarError(f"The grammar can't enforce {keyword} (at {shorten(self.path, 100)}){cause}.")

    def warn_of_format(self) -> None:
        name = self.schema["format"]
        warnings.warn(f"The grammar takes the format {name} (at {self.path}) as a note only.", stacklevel=2)

    def check_keywords(self) -> None:
        """Refuse a keyword with a malformed value, and warn of a key that looks like a misspelt keyword."""
        if not isinstance(self.schema, dict):
            raise GrammarError(
                f"A schema is an object, true or false; {self.path} is {shorten(repr(self.schema))}."
            )
        for key, value in self.schema.items():
            if key in ENFORCED:
                if not _is_well_formed(key, value):
                    raise self.refusal(key, f"draft 2020-12 doesn't allow it to be {shorten(repr(value))}")
            elif suggestion := _spelling_suggestion(key):
                warnings.warn(
                    f"{key} (at {self.path}) is not a keyword, so it is ignored.{suggestion}", stacklevel=2
                )


def _spelling_suggestion(key: str) -> str:
    if key in REFUSED or key in NOT_MISSPELT or len(key) > 30:
        return ""
    return did_you_mean(key, ENFORCED, cutoff=0.85)


def _is_well_formed(keyword: str, value: Any) -> bool:
    if (types := ENFORCED[keyword]) and type(value) not in types:
        return False
    match keyword:
        case "type":
            kinds = [value] if isinstance(value, str) else value
            return len(kinds) <= len(ALL_TYPES) and all(kind in ALL_TYPES for kind in kinds)
        case "minItems" | "maxItems" | "minLength" | "maxLength":
            return bool(value >= 0 and value % 1 == 0)
        case "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum":
            return bool(abs(value) <= sys.float_info.max)
        case "required":
            return all(isinstance(name, str) for name in value)
    return True
