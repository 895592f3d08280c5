"""The parameters of a study's chains. Those that vary are columns, and the axes of curves.

They are read from the chains themselves, so a sweep that was written by hand has them too.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from lab.errors import ParameterError, did_you_mean
from lab.evaluation.store.digests import digest
from lab.sampling.chain import Chain
from lab.sampling.declaration.literals import written

_LONGEST_VALUE = 60
WHOLE_CHAIN = -1

Value = bool | int | float | str | None | tuple[str]
"""A function, or a long value such as a grammar, is a tuple that holds its digest."""


class Key(NamedTuple):
    """One parameter of a chain."""

    index_in_chain: int
    """Of its stage, or -1 if it is the chain's own."""
    owner: str
    owner_number: int
    """Two classes may have the same name."""
    name: str

    def is_called(self, name: str) -> bool:
        return refers_to(name, self.index_in_chain, self.owner, self.name)

    @property
    def full_name(self) -> str:
        return f"{self.owner}.{self.name}"


Values = dict[Key, Value]


def owners_in(chain: Chain) -> dict[int, Any]:
    """Whatever may have parameters, by index: the stages, and a decoder or `Resample` around them."""
    return ({} if type(chain) is Chain else {WHOLE_CHAIN: chain}) | dict[int, Any](enumerate(chain))


def refers_to(name: str, index: int, owner: str, parameter: str) -> bool:
    """Whether a name such as "p", "TopP.p" or "0.p" means this parameter of the stage at this index."""
    prefix, _, wanted = str(name).rpartition(".")
    spellings = ("", str(index), owner.replace("_", "").lower())
    return wanted == parameter and prefix.replace("_", "").lower() in spellings


class Parameters:
    """Every parameter's value in each of some named chains."""

    def __init__(self, values: Mapping[str, Values]) -> None:
        self.values = values

    @classmethod
    def of(cls, chains: Mapping[str, Chain]) -> "Parameters":
        numbers: dict[tuple[type, type], int] = {}

        def values(chain: Chain) -> Iterator[tuple[Key, Value]]:
            for index, owner in owners_in(chain).items():
                inner = type(getattr(owner, "chain", None))  # a decoder may hold a `Resample`
                kind = index, type(owner).__name__, numbers.setdefault((type(owner), inner), len(numbers))
                held = {one.name: getattr(owner, one.name) for one in getattr(owner, "parameters", ())}
                for name, value in (held | {"enabled": held.get("enabled", True)}).items():
                    if not isinstance(value, Chain):  # its stages are listed already
                        yield Key(*kind, name), _plain(value)

        return cls({name: dict(values(chain)) for name, chain in chains.items()})

    @classmethod
    def combined(cls, parts: Mapping[str, "Parameters"]) -> "Parameters":
        """With a prefix before each part's names. Chains of two parts are never of one family."""
        values: dict[str, Values] = {}
        first = 0
        for prefix, part in parts.items():
            for chain, held in part.values.items():
                numbered = (key._replace(owner_number=first + key.owner_number) for key in held)
                values[prefix + chain] = dict(zip(numbered, held.values(), strict=True))
            first += 1 + max((key.owner_number for held in part.values.values() for key in held), default=0)
        return cls(values)

    def to_json(self) -> dict[str, list[list[Any]]]:
        return {chain: [[*key, value] for key, value in held.items()] for chain, held in self.values.items()}

    @classmethod
    def from_json(cls, stored: Mapping[str, list[list[Any]]]) -> "Parameters":
        return cls(
            {
                chain: {Key(*key): tuple(value) if isinstance(value, list) else value for *key, value in rows}
                for chain, rows in stored.items()
            }
        )

    @cached_property
    def _varying(self) -> dict[tuple[Key, ...], Counter[Key]]:
        """For each set of chains with the same stages, how many values each varying parameter takes."""
        alike = defaultdict(list)
        for held in self.values.values():
            alike[tuple(held)].append(held)
        counts = {
            keys: {key: len({held[key] for held in chains}) for key in keys} for keys, chains in alike.items()
        }
        return {keys: Counter({key: n for key, n in each.items() if n > 1}) for keys, each in counts.items()}

    def varying(self, chain: str) -> Counter[Key]:
        """Those that vary among the chains with the same stages as this one, and how many values each has."""
        return self._varying[tuple(self.values[chain])]

    @cached_property
    def _varying_names(self) -> set[str]:
        return {key.full_name for keys in self._varying.values() for key in keys}

    def table(self, taken: Collection[str] = ()) -> pd.DataFrame:
        """A row for each chain, and a column for each parameter that varies.

        A column has the shortest name that `sweep` takes for it, and that is not in `taken`.
        """
        names: dict[str, None] = {}
        for keys, varying in self._varying.items():
            for key in varying:
                spellings = key.name, key.full_name, f"{key.index_in_chain}.{key.name}"
                clear = (one for one in spellings if sum(other.is_called(one) for other in keys) == 1)
                if name := next((one for one in clear if one not in taken), None):
                    names[name] = None
        columns = {
            name: [self.value(chain, name) for chain in self.values]
            for name in names
            if not any(isinstance(self.value(chain, name), tuple) for chain in self.values)
        }
        return pd.DataFrame(columns, index=pd.Index(self.values, name="chain"))

    def value(self, chain: str, name: str) -> Value:
        """None if the chain has no such parameter, or several."""
        keys = self.called(chain, name)
        return self.values[chain][keys[0]] if len(keys) == 1 else None

    def called(self, chain: str, name: str) -> list[Key]:
        """The chain's parameters of this name. Where top-p's p is swept, "p" doesn't mean min-p's."""
        named = [key for key in self.values[chain] if key.is_called(name)]
        if not any(key.is_called(name) for keys in self._varying.values() for key in keys):
            return named
        varying = [key for key in named if key in self.varying(chain)]
        return varying or [key for key in named if key.full_name in self._varying_names]

    def check_axis(self, name: str, others: Collection[str] = ()) -> None:
        """Refuse a name that means no parameter, or two in one chain. `others` may have been meant."""
        found = [self.called(chain, name) for chain in self.values]
        if keys := next((keys for keys in found if len(keys) > 1), None):
            options = " or ".join(f"'{key.index_in_chain}.{key.name}' ({key.owner})" for key in keys)
            raise ParameterError(
                f"Several stages have {name}. Name one, by its class or its index: {options}."
            )
        if not any(found):
            columns = list(self.table().columns)
            varied = (
                f"Those that vary are: {', '.join(columns)}." if columns else "None varies: use lab.sweep."
            )
            raise ParameterError(
                f"No chain has a parameter {name}.{did_you_mean(str(name), [*columns, *others])} {varied}"
            )


def _plain(value: Any) -> Value:
    if isinstance(value, bool | int | float | None):
        return value
    text = value if isinstance(value, str) else written(value)
    holds_function = callable(value) or (isinstance(value, tuple) and any(map(callable, value)))
    return (digest(value),) if holds_function or len(text) > _LONGEST_VALUE else text
