"""A stage's parameter, declared once: default, valid range and help."""

import dataclasses
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from lab.sampling.declaration.frozen import frozen
from lab.sampling.declaration.validation import (
    Bounds,
    as_biases,
    as_bool,
    as_real,
    as_text,
    as_tokens,
    as_whole,
    refusal,
)

Biases = Mapping[int | str, float]
"""A number for each of some tokens, given by id or by text."""

Tokens = Iterable[int | str]
"""Some tokens, given by id or by text."""

AnyPrompt = str | Any
"""Text, a chat or token ids. The stage checks it."""

Kind = Literal["int", "float", "bool", "choice", "text", "prompt", "biases", "tokens", "other"]
_KINDS: dict[object, Kind] = {
    int: "int",
    float: "float",
    bool: "bool",
    str: "text",
    AnyPrompt: "prompt",
    Biases: "biases",
    Tokens: "tokens",
}


def parameter(
    default: Any = dataclasses.MISSING,
    *,
    help: str = "",
    low: float | None = None,
    above: float | None = None,
    high: float | None = None,
    slider: tuple[float, float, float] | None = None,
    kw_only: bool = False,
) -> Any:
    """Declare a field of a stage.

    `low` and `high` bound the value, inclusive; `above` is an exclusive lower bound.
    `slider` is the (start, stop, step) worth exploring. A typed value may lie outside it.
    """
    metadata = {"help": help, "low": low, "above": above, "high": high, "slider": slider}
    return dataclasses.field(default=frozen(default), metadata=metadata, kw_only=kw_only)


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    default: Any = None
    positional: bool = False
    help: str = ""
    low: float | None = None
    above: float | None = None
    high: float | None = None
    slider: tuple[float, float, float] | None = None
    choices: tuple[Any, ...] = ()

    @classmethod
    def from_field(cls, field: dataclasses.Field[Any], annotation: Any) -> "Parameter":
        choices = typing.get_args(annotation) if typing.get_origin(annotation) is Literal else ()
        kind: Kind = "choice" if choices else _KINDS.get(annotation, "other")
        return cls(field.name, kind, field.default, not field.kw_only, choices=choices, **field.metadata)

    @property
    def required(self) -> bool:
        return self.default is dataclasses.MISSING

    @property
    def valid(self) -> str:
        """The valid values, in words."""
        return {
            "int": f"a whole number{self._bounds}",
            "float": f"a number{self._bounds}",
            "bool": "True or False",
            "choice": " or ".join(map(repr, self.choices)),
            "text": "text",
            "prompt": "text, a chat or a list of token ids",
            "biases": "a dict from token id or text to a number or -inf, such as {' the': -2, 13: -inf}, "
            "or llama.cpp's spelling, such as '29905-inf 13+2'",
            "tokens": "a list of token ids or texts, such as ['.', ',']",
            "other": "anything",
        }[self.kind]

    def check(self, value: Any, owner: str = "") -> Any:
        """The value in its plain, hashable form, or an error that gives the valid range."""
        try:
            return self._plain(value)
        except (TypeError, ValueError, OverflowError):
            subject = f"{owner}: {self.name}" if owner else self.name
            raise refusal(subject, self.valid, value) from None

    def _plain(self, value: Any) -> Any:
        match self.kind:
            case "int":
                return self._bounds.check(as_whole(value))
            case "float":
                return self._bounds.check(as_real(value))
            case "bool":
                return as_bool(value)
            case "choice":
                return self.choices[self.choices.index(value)]
            case "text":
                return as_text(value)
            case "biases":
                return as_biases(value)
            case "tokens":
                return as_tokens(value)
        return frozen(value)

    @property
    def _bounds(self) -> Bounds:
        return Bounds(self.low, self.above, self.high)
