"""A result's chains, grouped into curves: along each, one parameter changes and all else stays the same."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from lab.evaluation.figures.parameters import Key, Parameters, Value


@dataclass(frozen=True)
class Curve:
    name: str
    points: Mapping[str, Value]
    """Each chain's value of the parameter that changes."""
    along: Key | None
    """None for a lone chain that has no such parameter."""
    is_sweep: bool = False
    """Whether it has several chains, and the user gave none of them a name of its own."""


def group_into_curves(
    parameters: Parameters, descriptions: Mapping[str, Mapping[str, Any]], x: str | None = None
) -> list[Curve]:
    """The curves along `x`. By default, each family's run along its parameter with the most values."""
    groups: dict[Any, dict[str, Value]] = defaultdict(dict)
    for chain, description in descriptions.items():
        along = _axis(parameters, chain, x)
        if along is None:
            groups[None, None, None, chain][chain] = None
            continue
        values = parameters.values[chain]
        rest = tuple((key, value) for key, value in values.items() if key != along)
        grammar = "Grammar | " if description.get("takes_schemas") else ""
        groups[along, _title(chain, description), grammar, rest][chain] = values[along]

    titles = Counter(title for _, title, _, _ in groups)
    found = []
    for (along, title, grammar, _), points in groups.items():
        name = first = next(iter(points))
        if len(points) > 1:
            if title and titles[title] == 1:
                name = title.removesuffix(": ")
            else:
                name = (title or "") + grammar + " | ".join(_stage_labels(parameters, first, along))
        found.append(Curve(name, points, along, len(points) > 1 and title is not None))
    return list(_numbered(found))


def _axis(parameters: Parameters, chain: str, x: str | None) -> Key | None:
    if chain not in parameters.values:
        return None
    if x is not None:
        return next(iter(parameters.called(chain, x)), None)
    varying = parameters.varying(chain)
    return max(reversed(varying), key=varying.__getitem__, default=None)


def _title(chain: str, description: Mapping[str, Any]) -> str | None:
    """What stands before the chain's label in its name, as "min-p: " does. None if it has no label in it."""
    labels = (label for label in (description["label"], description["text"]) if label in chain)
    return next((chain.rpartition(label)[0] for label in labels), None)


def _stage_labels(parameters: Parameters, chain: str, along: Key) -> Iterator[str]:
    """Each stage with its first parameter, and any others that tell this curve from the next."""
    values, varying = parameters.values[chain], parameters.varying(chain)
    for (_, owner), keys in groupby(values, lambda key: (key.index_in_chain, key.owner)):
        arguments = []
        for place, key in enumerate(keys):
            value = values[key]
            if key == along or isinstance(value, tuple):
                continue
            if place == 0 and isinstance(value, int | float) and not isinstance(value, bool):
                arguments.append(f"{value:.12g}")
            elif key in varying or (key.name == "enabled" and not value):
                arguments.append(f"{key.name}={value}")
        yield f"{owner}({', '.join(arguments)})" if arguments else owner


def _numbered(found: list[Curve]) -> Iterator[Curve]:
    """Curves may differ in something that no name shows, such as a grammar's rules."""
    seen: Counter[str] = Counter()
    for curve in found:
        seen[curve.name] += 1
        yield curve if seen[curve.name] == 1 else replace(curve, name=f"{curve.name} ({seen[curve.name]})")
