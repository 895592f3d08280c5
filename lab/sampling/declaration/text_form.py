"""Reading the text form of a chain. It is Python's syntax, read with `ast` and never executed."""

import ast
from collections.abc import Mapping
from typing import Any, cast

from lab.errors import ChainError
from lab.sampling.declaration.literals import (
    MAX_CHARACTERS,
    name_of,
    parse_expression,
    plain_value,
    quoted,
    source_of,
)
from lab.sampling.declaration.registry import WRAPPERS, Wrapper, stage_named
from lab.sampling.stage import Stage

_EXAMPLE = "Write stages joined by |, such as TopK(40) | Temperature(0.8)."


def parse_stages(
    text: str, held: Mapping[str, Stage] | None = None, limit: int = MAX_CHARACTERS
) -> tuple[list[Stage], Wrapper | None]:
    """The stages, and the wrapper that they stand in, if any."""
    links = _links(parse_expression(text, _EXAMPLE, limit))
    wrapper = _wrapper(links[0]) if links else None
    if wrapper:
        links[:1] = _links_inside(cast(ast.Call, links[0]))
    misused = next(filter(None, map(_wrapper, links)), None) if links else wrapper
    if misused:
        raise ChainError(f"{misused.name} wraps a whole chain, as in {misused.example}.")
    held = held or {}
    return [held.get(name_of(link) or "") or _stage(link) for link in links], wrapper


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
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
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
    keywords = {keyword.arg or "**": plain_value(keyword.value) for keyword in call.keywords}
    if len(keywords) < len(call.keywords):
        raise ChainError(f"{quoted(node)} gives a parameter twice.")
    return stage(*arguments, **keywords)
