"""Walking a graph without recursion, since a grammar's can be thousands deep."""

from collections.abc import Callable, Hashable, Iterable, Sequence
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


def strong_components(onward: Sequence[Sequence[int]]) -> list[int]:
    """A label for each vertex. Two have the same one if each leads to the other (Kosaraju's algorithm)."""
    backward: list[list[int]] = [[] for _ in onward]
    for source, targets in enumerate(onward):
        for target in targets:
            backward[target].append(source)
    labels = [-1] * len(onward)
    for root in reversed(_finishing_order(onward)):
        if labels[root] < 0:
            for member in reachable([root], lambda at: (one for one in backward[at] if labels[one] < 0)):
                labels[member] = root
    return labels


def _finishing_order(onward: Sequence[Sequence[int]]) -> list[int]:
    """The vertices as a depth-first search leaves them."""
    finished, seen = [], set[int]()
    path = [(-1, iter(range(len(onward))))]  # from a root that leads to every vertex
    while path:
        vertex, targets = path[-1]
        if (target := next((one for one in targets if one not in seen), None)) is None:
            finished.append(vertex)
            path.pop()
        else:
            seen.add(target)
            path.append((target, iter(onward[target])))
    return finished[:-1]
