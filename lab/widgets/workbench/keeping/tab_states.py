"""A tab's state as JSON, and back. Its annotations say how, so a tab declares nothing else."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from lab.generation.saved.outline import Numbers
from lab.generation.tree import Node
from lab.sampling.chain import Chain
from lab.sampling.declaration.validation import whole_number


def nodes_in(value: Any) -> Iterator[Node]:
    """The steps that a state refers to. They are saved even if their branch has been dropped."""
    if isinstance(value, Node):
        yield value
    elif isinstance(value, tuple):
        for part in value:
            yield from nodes_in(part)
    elif dataclasses.is_dataclass(value) and not isinstance(value, Chain):
        yield from nodes_in(tuple(vars(value).values()))


def write_state(value: Any, numbers: Numbers) -> Any:
    if isinstance(value, Node):
        return numbers[value]
    if isinstance(value, Chain):
        return str(value)
    if isinstance(value, tuple):
        return [write_state(part, numbers) for part in value]
    if dataclasses.is_dataclass(value):
        return {name: write_state(part, numbers) for name, part in vars(value).items()}
    return value


def read_state(kind: Any, saved: Any, nodes: Sequence[Node], parse: Callable[[str], Chain]) -> Any:
    """A value of the type `kind`, or an error. A dataclass's field that is missing keeps its default."""

    def read(kind: Any, saved: Any) -> Any:
        if get_origin(kind) is UnionType:  # only `X | None`
            return None if saved is None else read(get_args(kind)[0], saved)
        if get_origin(kind) is tuple:
            return tuple(read(get_args(kind)[0], part) for part in saved)
        if get_origin(kind) is dict:
            return {name: read(get_args(kind)[1], part) for name, part in saved.items()}
        if kind is Node:
            return nodes[whole_number("a step's number", saved, 0, len(nodes) - 1)]
        if kind is Chain:
            return parse(read(str, saved))
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            kinds = get_type_hints(kind)
            return kind(**{name: read(kinds[name], part) for name, part in saved.items()})
        if type(saved) is not kind:
            raise TypeError(f"a {type(saved).__name__} stands where a {kind.__name__} belongs")
        return saved

    return read(kind, saved)
