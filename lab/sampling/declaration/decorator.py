"""`@lab.stage`: a function as a stage."""

import dataclasses
import inspect
import typing
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lab.errors import ParameterError, shorten
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context
from lab.sampling.stage import Stage

_SHAPE = "def my_stage(candidates, strength: float = 1.0)"


def stage(function: Callable[..., Any] | None = None) -> type[Stage]:
    """Declare a stage with a function. Its parameters after the first become the stage's.

    The first receives the `Candidates`. If it is named `logits` or `scores`, it receives a copy of the
    logits by token id instead, with minus infinity for the tokens that are gone. A parameter named
    `context` receives the `Context`. Return candidates, new logits, or booleans for what to keep.
    """
    if not inspect.isfunction(function) or not function.__name__.isidentifier():
        raise ParameterError(
            f"@lab.stage goes, without parentheses, above a def, such as {_SHAPE}; got "
            f"{shorten(repr(function))}."
        )
    name = function.__name__
    first, *others = _parameters(function)
    wants_context = any(other.name == "context" for other in others)
    settings = [other for other in others if other.name != "context"]

    def apply(self: Stage, candidates: Candidates, context: Context) -> Any:
        by_id = first.name in ("logits", "scores")
        keywords = {setting.name: getattr(self, setting.name) for setting in settings}
        if wants_context:
            keywords["context"] = context
        return function(candidates.logits_by_id(context.vocabulary_size) if by_id else candidates, **keywords)

    # A store's digests hold these, in this order.
    apply.depends_on = (first, function, settings, wants_context)  # type: ignore[attr-defined]
    given = {setting.name: setting.default for setting in settings if setting.default is not setting.empty}
    namespace = {
        "__module__": function.__module__,
        "__qualname__": function.__qualname__,
        "__doc__": function.__doc__,
        "__annotations__": {setting.name: _annotation(function, setting) for setting in settings},
        "__wrapped__": staticmethod(function),
        "apply": apply,
    }
    return type(name, (Stage,), given | namespace)


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    name, listed = function.__name__, list(inspect.signature(function).parameters.values())
    if not listed or listed[0].name == "context" or listed[0].default is not listed[0].empty:
        raise ParameterError(f"{name} must take the candidates, or the logits, first: {_SHAPE}.")
    if listed[0].name == "input_ids":
        raise ParameterError(
            f"{name} looks like a logits processor. Leave out @lab.stage: lab.Processor({name})."
        )
    if listed[0].name in ("probs", "probabilities"):
        raise ParameterError(f"{name}: a stage returns logits. Take candidates, and read candidates.probs.")
    if any(one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD, one.POSITIONAL_ONLY) for one in listed[1:]):
        raise ParameterError(f"{name} must name each parameter, so that each can have a control: {_SHAPE}.")
    return listed


def _annotation(function: Callable[..., Any], setting: inspect.Parameter) -> Any:
    if setting.annotation is not setting.empty:
        # Only this one: the others may name types that are imported for a type checker alone.
        holder = type("Holder", (), {"__annotations__": {setting.name: setting.annotation}})
        with suppress(NameError):
            return typing.get_type_hints(holder, function.__globals__, {})[setting.name]
    default = setting.default.default if isinstance(setting.default, dataclasses.Field) else setting.default
    return type(default) if type(default) in (bool, int, float, str) else Any
