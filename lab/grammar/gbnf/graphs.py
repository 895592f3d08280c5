"""Walking a graph without recursion, since a grammar's can be thousands deep."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Vertex = TypeVar("Vertex", bound=Hashable)


def reachable(starts: Iterable[Vertex], onward: Callable[[Vertex], Iterable[Vertex]]) -> set[Vertex]:
    """The starts, and all that `onward` leads to from them."""
    waiting, seen = list(starts), set[Vertex]()
    while waiting:
        if (vertex := waiting.pop()) not in seen:
            seen.add(vertex)
            waiting += onward(vertex)
    return seen
