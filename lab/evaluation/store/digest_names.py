"""How the lab's own classes and functions appear in a digest.

A digest must not change when the lab's code is moved or renamed, or a user's study would start again. So
it holds only public names and the labels here, which must stay as they are whatever the classes are called.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import lab
from lab.grammar.constraint import Constraint
from lab.model.second_model import SecondModel
from lab.samplers.mirostat import Mirostat
from lab.samplers.truncation import Truncation
from lab.sampling.declaration.declared import Declared
from lab.sampling.declaration.frozen import FrozenMap

_LABELS: dict[object, str] = {
    Constraint: "Constraint",
    Declared: "_Declared",
    FrozenMap: "FrozenMap",
    Mirostat: "Mirostat",
    SecondModel: "SecondModel",
    Truncation: "Truncation",
}


def name_of(definition: Any) -> str:
    """Of a class or a function."""
    return _LABELS.get(definition) or str(definition.__name__)


def lineage(kind: type) -> Iterator[str]:
    """The names of a class and its bases. A base that the lab adds for its own purposes is left out."""
    for base in kind.__mro__:
        if not _is_ours(base.__module__) or base in _LABELS or base.__name__ in lab.__all__:
            yield name_of(base)


def captured(function: Any) -> Iterator[Any]:
    """What a function closes over. Ours list it in `depends_on`, so their variables' names don't count."""
    if hasattr(function, "depends_on") and _is_ours(getattr(function, "__globals__", {}).get("__name__", "")):
        yield from function.depends_on
        return
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # a variable that has no value yet
            yield cell.cell_contents


def _is_ours(module: str) -> bool:
    return module.startswith("lab.")
