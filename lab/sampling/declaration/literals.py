"""The values in a chain's text form. They are Python's literals, read with `ast` and never executed."""

import ast
import math
import re
import warnings
from typing import Any

from lab.errors import ChainError, shorten

MAX_CHARACTERS = 1_000_000  # room for the largest grammar, escaped
_FUNCTION_LABEL = re.compile(r"[(=\[]\s*(<\w+>)\s*[,)\]]")
_KEYS = (ast.Constant, ast.UnaryOp)
_CONSTANTS = {"inf": math.inf, "true": True, "false": False, "null": None}


def written(value: Any) -> str:
    """A value in the text form. A function gets a label, which can't be read back."""
    if callable(value):
        name = getattr(value, "__name__", type(value).__name__)
        return f"<{name.strip('<>')}>"
    if type(value) is tuple and any(map(callable, value)):
        return f"[{', '.join(map(written, value))}]"
    return repr(value)


def parse_value(text: str, hint: str) -> Any:
    """One argument, such as `{' the': -inf}`, or a number as people type it: Python refuses 007."""
    if re.fullmatch(r"-?[0-9]{1,100}", text):
        return int(text)
    return plain_value(parse_expression(text, hint))


def parse_expression(text: str, hint: str, limit: int = MAX_CHARACTERS) -> ast.expr:
    if not isinstance(text, str):
        raise ChainError(f"Expected text; got {shorten(repr(text))}. {hint}")
    if len(text) > limit:
        raise ChainError(f"The text has {len(text):,} characters; the limit is {limit:,}.")
    bare = text.removeprefix("\ufeff").strip()
    try:
        with warnings.catch_warnings(action="ignore"):  # Python's remarks on escapes such as "\d"
            # The parentheses let a chain run over several lines.
            return ast.parse(f"({bare}\n)", mode="eval").body
    except (SyntaxError, ValueError) as error:
        if label := _FUNCTION_LABEL.search(bare):
            raise ChainError(
                f"{label[1]} stands for a Python function or object, which text can't carry. Pass the chain "
                "itself, or declare the function as a stage with @lab.stage."
            ) from None
        reason = error.msg.partition(". ")[0] if isinstance(error, SyntaxError) else str(error)
        raise ChainError(f"Can't read {shorten(bare)!r}: {reason}. {hint}") from None
    except (RecursionError, MemoryError):
        raise ChainError(f"Can't read {shorten(bare)!r}: it is nested too deeply. {hint}") from None


def name_of(node: ast.expr) -> str | None:
    """`TopK`, with or without the `lab.` that Python code may have before it."""
    match node:
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="lab" | "math" | "np"), attr=name):
            return name
    return None


def plain_value(node: ast.expr) -> Any:
    """A literal, or a name for infinity, truth or nothing."""
    match node:
        case ast.Constant(value=value):
            return value
        case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand) if not isinstance(operand, ast.UnaryOp):
            if isinstance(number := plain_value(operand), int | float):
                return -number if isinstance(node.op, ast.USub) else number
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value="inf" | "-inf" as word)]):
            return float(word)
        case ast.Call(func=callee, args=[messages], keywords=named) if name_of(callee) == "Chat":
            return {"messages": plain_value(messages)} | {one.arg: plain_value(one.value) for one in named}
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return tuple(map(plain_value, items))
        case ast.Dict(keys=keys, values=values) if all(isinstance(key, _KEYS) for key in keys):
            return {
                plain_value(key): plain_value(value) for key, value in zip(keys, values, strict=True) if key
            }
        case _ if (name := (name_of(node) or "").lower()) in _CONSTANTS:
            return _CONSTANTS[name]
    raise ChainError(f"{quoted(node)} is not a plain value. Use numbers, quoted text, lists and dicts.")


def quoted(node: ast.expr) -> str:
    return shorten(source_of(node))


def source_of(node: ast.expr) -> str:
    try:
        return ast.unparse(node)
    except RecursionError:
        return "A deeply nested expression"
