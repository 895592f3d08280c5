"""Reading the text form of a chain. It is Python's syntax, read with `ast` and never executed."""

import ast
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from lab.errors import ChainError
from lab.sampling.declaration.literals import (
    MAX_CHARACTERS,
    name_of,
    parse_expression,
    plain_value,
    quoted,
    source_of,
)
from lab.sampling.declaration.registry import WRAPPERS, Wrapper, decoder_named, stage_named
from lab.sampling.stage import Stage

if TYPE_CHECKING:
    from lab.sampling.chain import Chain

_EXAMPLE = "Write stages joined by |, such as TopK(40) | Temperature(0.8)."


class Parts(NamedTuple):
    """A chain's stages, and what they stand in, from the inside out."""

    stages: list[Stage]
    wrapper: Wrapper | None
    decoder: Callable[..., "Chain"] | None
    """It takes the rest as `chain=`."""


def parse_parts(text: str, held: Mapping[str, Stage] | None = None, limit: int = MAX_CHARACTERS) -> Parts:
    links = _links(parse_expression(text, _EXAMPLE, limit))
    decoder = None
    if links and (kind := _decoder(links[0])):
        decoder, links[:1] = _split_decoder(kind, _as_call(links[0]))
    wrapper = _wrapper(links[0]) if links else None
    if wrapper:
        links[:1] = _links_inside(cast(ast.Call, links[0]))
    misused = next(filter(None, map(_wrapper, links)), None) if links else wrapper
    if misused:
        raise ChainError(f"{misused.name} wraps a whole chain, as in {misused.example}.")
    if inner := next(filter(None, map(_decoder, links)), None):
        name = inner.__name__
        raise ChainError(f"{name} goes around all the rest, as in {name}(…, chain=TopK(40) | TopP(0.9)).")
    held = held or {}
    return Parts([held.get(name_of(link) or "") or _stage(link) for link in links], wrapper, decoder)


def _decoder(node: ast.expr) -> type["Chain"] | None:
    return decoder_named(name_of(_as_call(node).func) or "")


def _split_decoder(kind: type["Chain"], call: ast.Call) -> tuple[Callable[..., "Chain"], list[ast.expr]]:
    """The decoder with its own arguments, and the links of its chain."""
    if len(call.args) > 1:
        raise ChainError(f"{quoted(call)}: name every parameter after the first, as in chain=TopK(40).")
    keywords = _keywords(call)
    chain = keywords.pop("chain", None)
    is_raw = chain is None or (isinstance(chain, ast.Constant) and chain.value is None)
    values = {name: plain_value(value) for name, value in keywords.items()}
    return partial(kind, *map(plain_value, call.args), **values), [] if is_raw else _links(chain)


def _as_call(node: ast.expr) -> ast.Call:
    return node if isinstance(node, ast.Call) else ast.Call(node, [], [])


def _keywords(call: ast.Call) -> dict[str, Any]:
    keywords = {keyword.arg or "**": keyword.value for keyword in call.keywords}
    if len(keywords) < len(call.keywords):
        raise ChainError(f"{quoted(call)} gives a parameter twice.")
    return keywords


def _wrapper(node: ast.expr) -> Wrapper | None:
    return WRAPPERS.get((name_of(node.func) or "").lower()) if isinstance(node, ast.Call) else None


def _links_inside(call: ast.Call) -> list[ast.expr]:
    """Those of a wrapper's arguments. Its `chain=` comes last, wherever it is written."""
    keywords = sorted(call.keywords, key=lambda keyword: keyword.arg == "chain")
    arguments = [*call.args, *(keyword.value for keyword in keywords)]
    return [link for argument in arguments for link in _links(argument)]


def _links(node: ast.expr) -> list[ast.expr]:
    """The expressions that `|` joins, in order."""
    if isinstance(node, ast.Tuple) and not node.elts:
        return []
    links: list[ast.expr] = []
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
            waiting += [node.right, node.left]
        elif not _is_empty_chain(node):
            links.append(node)
    return links


def _is_empty_chain(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and name_of(node.func) == "Chain" and not (node.args or node.keywords)


def _stage(node: ast.expr) -> Stage:
    call = _as_call(node)
    if (name := name_of(call.func)) is None:
        raise ChainError(f"{quoted(node)} is not a stage. {_EXAMPLE}")
    stage = stage_named(name)
    if (
        stage.parameters[0].kind == "biases"
        and call.args
        and all(isinstance(a, ast.BinOp) for a in call.args)
    ):
        arguments: list[Any] = [" ".join(source_of(argument).replace(" ", "") for argument in call.args)]
    else:
        arguments = [plain_value(argument) for argument in call.args]
    return stage(*arguments, **{name: plain_value(value) for name, value in _keywords(call).items()})
