"""The base of a class that lists its parameters as annotated fields, such as a stage."""

import dataclasses
import functools
import inspect
import typing
from collections.abc import Callable
from typing import Any, ClassVar, dataclass_transform

from lab.errors import ParameterError, did_you_mean
from lab.sampling.declaration.literals import written
from lab.sampling.declaration.parameters import Parameter, parameter

HOW_TO_DECLARE = "Give each parameter a type and a plain default, such as strength: float = 0.5."


@dataclass_transform(frozen_default=True, field_specifiers=(parameter,))
class Declared:
    """Turns each subclass into a frozen dataclass whose parameters after the first are keyword-only."""

    parameters: ClassVar[tuple[Parameter, ...]] = ()

    def __init_subclass__(cls) -> None:
        hints = typing.get_type_hints(cls)
        own = [name for name in inspect.get_annotations(cls) if not _is_class_variable(hints[name])]
        inherited = [known for known in cls.parameters if known.name not in own]
        position_taken = any(known.positional for known in inherited)
        for name in own:
            declared = cls.__dict__.get(name, dataclasses.MISSING)
            if not isinstance(declared, dataclasses.Field):
                declared = parameter(declared)
            declared.kw_only = position_taken or declared.kw_only is True
            position_taken = position_taken or not declared.kw_only
            setattr(cls, name, declared)
        dataclasses.dataclass(frozen=True, repr=False, init="__init__" not in cls.__dict__)(cls)
        cls.__init__ = _explaining_mistakes(cls.__init__)  # type: ignore[method-assign]
        fields = {field.name: field for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
        added = [Parameter.from_field(fields[name], hints[name]) for name in own]
        cls.parameters = tuple(sorted([*added, *inherited], key=lambda known: not known.positional))

    def __post_init__(self) -> None:
        for declared in self.parameters:
            value = declared.check(getattr(self, declared.name), type(self).__name__)
            object.__setattr__(self, declared.name, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._written_arguments().values())})"

    def _written_arguments(self) -> dict[str, str]:
        """For the text form, by name: the first parameter, then those that differ from their defaults."""
        arguments = {}
        for declared in self.parameters:
            value = getattr(self, declared.name)
            if declared.positional:
                arguments[declared.name] = written(value)
            elif declared.required or written(value) != written(declared.check(declared.default)):
                arguments[declared.name] = f"{declared.name}={written(value)}"
        return arguments


def _explaining_mistakes(initialise: Callable[..., None]) -> Callable[..., None]:
    """The same `__init__`, whose errors name the valid parameters."""
    signature = inspect.signature(initialise)

    @functools.wraps(initialise)
    def checked(self: Declared, /, *arguments: Any, **keywords: Any) -> None:
        try:
            signature.bind(self, *arguments, **keywords)
        except TypeError as error:
            declared = [known.name for known in self.parameters]
            accepted = list(signature.parameters)[1:]  # all but self
            names = list(dict.fromkeys(declared + accepted))
            unknown = [name for name in keywords if name not in names]
            cause = f"has no parameter {unknown[0]!r}" if unknown else f"can't take that ({error})"
            cure = did_you_mean(unknown[0], names) if unknown else " Name every parameter after the first."
            if str(error).startswith("missing"):
                cause, cure = f"is {error}", ""
            raise ParameterError(f"{type(self).__name__} {cause}. It has {', '.join(names)}.{cure}") from None
        try:
            initialise(self, *arguments, **keywords)
        except dataclasses.FrozenInstanceError:
            raise ParameterError(f"{type(self).__name__} needs no __init__. {HOW_TO_DECLARE}") from None

    return checked


def _is_class_variable(annotation: Any) -> bool:
    return annotation is ClassVar or typing.get_origin(annotation) is ClassVar
