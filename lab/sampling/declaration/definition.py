"""A sampler's algorithm in a few lines of plain NumPy, which a user can read and call."""

import inspect
from collections.abc import Callable
from typing import Any

# In floating point 0.4 + 0.3 falls short of 0.7. A cut must land where it does on paper.
ROUNDING = 1e-12


class Definition:
    """It prints as the source of some functions, and calling it calls the first."""

    def __init__(self, *functions: Callable[..., Any]) -> None:
        self.functions = functions
        self.__wrapped__ = functions[0]  # so that help and tab completion show its arguments

    def __set_name__(self, owner: Any, name: str) -> None:
        self._owner = owner

    def __get__(self, instance: object, owner: Any) -> "Definition | None":
        """A subclass with an `apply` of its own does something else, so it doesn't inherit this."""
        return self if owner.apply is self._owner.apply else None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.functions[0](*arguments, **keywords)

    def __repr__(self) -> str:
        """Python that needs only `import numpy as np`."""
        source = "\n\n\n".join(map(_without_annotations, self.functions))
        return f"ROUNDING = {ROUNDING}\n\n\n{source}" if "ROUNDING" in source else source

    def _repr_markdown_(self) -> str:
        return f"```python\n{self}\n```"


def _without_annotations(function: Callable[..., Any]) -> str:
    _, _, body = inspect.getsource(function).partition(":\n")
    return f"def {function.__name__}({', '.join(inspect.signature(function).parameters)}):\n{body.rstrip()}"
