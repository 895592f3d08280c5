"""A schema inside a JSON Schema document, with the path by which messages name it."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from lab.errors import GrammarError, shorten
from lab.grammar.schema.keywords import TYPE_OF_KEYWORD, is_well_formed, spelling_suggestion


class Keyword(NamedTuple):
    """One keyword at one place in a document."""

    name: str
    path: str

    def __str__(self) -> str:
        return f"{self.name} (at {shorten(self.path, 100)})"

    def refusal(self, reason: str, cure: str = "") -> GrammarError:
        return GrammarError(f"The grammar can't enforce {self}: {reason}.{cure}")


@dataclass(frozen=True)
class Subschema:
    """Two are equal if they have the same path, such as `#/properties/name`, and were derived alike."""

    path: str
    schema: Any = field(compare=False)
    root: "Subschema | None" = field(default=None, compare=False)
    """The whole document; None if this is it."""
    derivation: tuple[Hashable, ...] = ()
    """Where and how the converter derived it. Empty for one that the user wrote."""
    negated: bool = False
    """Whether it stands for the values that its schema does not allow."""
    cause: Keyword | None = field(default=None, compare=False)
    """The user's keyword for which it was derived or negated."""

    def child(self, *keys: str | int) -> "Subschema":
        schema, path = self.schema, self.path
        for key in keys:
            schema = schema[key]
            path += "/" + str(key).replace("~", "~0").replace("/", "~1")
        if isinstance(schema, Subschema):  # a derived schema holds the user's in this way
            return schema
        return Subschema(path, schema, self.root or self, self.derivation, cause=self.cause)

    def children(self, keyword: str) -> list["Subschema"]:
        """The subschemas in a keyword's list."""
        return [self.child(keyword, at) for at in range(len(self.schema.get(keyword, ())))]

    def derived(self, label: Hashable, schema: dict[Any, Any], cause: Keyword | None) -> "Subschema":
        """A schema of the converter's own. Its label must tell it from any other that is derived here."""
        return Subschema(
            self.path, schema, self.root or self, (*self.derivation, self.path, label), cause=cause
        )

    def opposite(self, cause: Keyword | None) -> "Subschema":
        return replace(self, root=self.root or self, negated=not self.negated, cause=cause)

    def keyword(self, name: str) -> Keyword:
        """What a message names for one of its keywords."""
        return self.cause if self.derivation and self.cause else Keyword(name, self.path)

    def refusal(self, keyword: str, reason: str) -> GrammarError:
        return self.keyword(keyword).refusal(reason)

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
            if not is_well_formed(key, value) and not self._is_idle(key):
                raise self.refusal(key, f"draft 2020-12 doesn't allow it to be {shorten(repr(value))}")
            is_openapis = key == "nullable" and value is True
            if suggestion := ' Add "null" to its type.' if is_openapis else spelling_suggestion(key):
                warnings.warn(
                    f"{key} (at {self.path}) is not a keyword, so it is ignored.{suggestion}", stacklevel=2
                )

    def _is_idle(self, keyword: str) -> bool:
        """Whether the schema's type, or the lack of another keyword, leaves this one with no meaning."""
        match keyword:
            case "then" | "else":
                return "if" not in self.schema
            case "minContains" | "maxContains":
                return "contains" not in self.schema
            case "additionalItems":
                return not isinstance(self.schema.get("items"), list)
        kinds = self.schema.get("type")
        # Draft 3 has "required": true beside any type, and that must not be ignored.
        if keyword not in TYPE_OF_KEYWORD or keyword == "required" or kinds is None:
            return False
        return TYPE_OF_KEYWORD[keyword] not in str(kinds).replace("integer", "number")
