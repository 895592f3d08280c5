"""The record of a search as JSON, and back. Every value is checked, since the file may come from anyone."""

import math
from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from lab.generation.search.record import Entry, Final, Round, Search, View
from lab.generation.tree import Node
from lab.sampling.chain import Chain
from lab.sampling.declaration.validation import whole_number

_FIELDS: dict[str, Any] = {
    "view": View,
    "before": tuple[int, ...],
    "entries": list[Entry],
    "rounds": list[Round],
    "finals": list[Final],
    "finished": bool,
    "tokens_decoded": int,
    "draft_tokens_decoded": int,
}
_hints = cache(get_type_hints)


def write_search(search: Search, step_numbers: Mapping[Node | None, int | None]) -> dict[str, Any]:
    """All but its decoder. Each entry, round and final is a list of its fields, in order."""
    steps = {number: step_numbers[node] for number, node in search.nodes.items() if node in step_numbers}
    pieces = {token: piece.hex() for token, piece in search.pieces.items()}
    return {name: getattr(search, name) for name in _FIELDS} | {"pieces": pieces, "steps": steps}


def read_search(
    saved: Mapping[str, Any], decoder: Chain, nodes: Mapping[int | None, Node | None], vocabulary_size: int
) -> Search:
    search = Search(decoder, **{name: _read(kind, saved[name]) for name, kind in _FIELDS.items()})
    for token, piece in saved["pieces"].items():
        search.pieces[whole_number("token", int(token), 0, vocabulary_size - 1)] = bytes.fromhex(piece)
    _check_references(search)
    for number, step in saved["steps"].items():
        hypothesis = whole_number("hypothesis", int(number), 0, len(search.entries) - 1)
        node, token = nodes[step], search.entries[hypothesis].token
        if node is None or token not in (None, node.step.token):
            raise ValueError("a hypothesis doesn't fit its step")
        search.nodes[hypothesis] = node
    return search


def _check_references(search: Search) -> None:
    start, *others = search.entries
    if start.parent is not None or not search.finals:
        raise ValueError("its search has no start, or no text")
    for number, entry in enumerate(others):
        whole_number("a hypothesis's parent", entry.parent, 0, number)
    tokens: list[int | None] = [entry.token for entry in others]
    hypotheses = [final.hypothesis for final in search.finals]
    for one in search.rounds:
        hypotheses += [*one.decoded, *one.created, *(particle.hypothesis for particle in one.particles)]
        for ancestor in one.ancestors:
            whole_number("a particle's ancestor", ancestor, 0, len(one.particles) - 1)
        for draft in one.drafts:
            tokens += [draft.token, *(share.token for share in draft.shares)]
            tokens += [] if draft.replacement is None else [draft.replacement]
    for number in hypotheses:
        whole_number("hypothesis", number, 0, len(others))
    if missing := set(tokens) - set(search.pieces):
        raise ValueError(f"its search lacks the text of token {missing.pop()}")


def _read(kind: Any, saved: Any) -> Any:
    """A value of the annotated type, or an error."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):  # only `X | None`
        return None if saved is None else _read(arguments[0], saved)
    if origin in (tuple, list):
        return origin(_read(arguments[0], part) for part in saved)
    if origin is dict:
        return {name: _read(arguments[1], part) for name, part in saved.items()}
    if origin is Literal:
        return arguments[arguments.index(saved)]
    if issubclass(kind, tuple):
        return kind(*(_read(field, part) for field, part in zip(_hints(kind).values(), saved, strict=True)))
    if type(saved) is not kind and (kind, type(saved)) != (float, int):
        raise TypeError(f"a {type(saved).__name__} stands where a {kind.__name__} belongs")
    if kind is float and math.isnan(saved):
        raise ValueError("a figure is NaN")
    return kind(saved)
