"""An immutable mapping, so that stages and states can be hashed and shared."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class FrozenMap(Mapping[Key, Value]):
    def __init__(self, items: Mapping[Key, Value] | None = None) -> None:
        self._items = dict(items or {})

    def __getitem__(self, key: Key) -> Value:
        return self._items[key]

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def __iter__(self) -> Iterator[Key]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(frozenset(self._items.items()))

    def __repr__(self) -> str:
        return repr(self._items)


def frozen(value: Any) -> Any:
    """Lists as tuples and dicts as `FrozenMap`s, at any depth: what the text form reads back."""
    if type(value) in (list, tuple):
        return tuple(map(frozen, value))
    if type(value) is set:
        return tuple(sorted(value, key=repr))
    return FrozenMap({key: frozen(item) for key, item in value.items()}) if type(value) is dict else value


def thawed(value: Any) -> Any:
    """The reverse of `frozen`, for code that wants lists and dicts."""
    if isinstance(value, Mapping):
        return {key: thawed(item) for key, item in value.items()}
    return list(map(thawed, value)) if type(value) in (list, tuple) else value
