"""The settings in Python source, which is parsed and never run."""

import ast
import warnings
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from lab.errors import ChainError, shorten
from lab.sampling.declaration.literals import plain_value

_GROWTH = 20
"""How many times larger than the text its values may be, with each variable written out where it is used."""


@dataclass(frozen=True, repr=False)
class Code:
    """A Python expression whose value can't be known without running it."""

    source: str

    def __repr__(self) -> str:
        return self.source


def from_python(text: str, known: Container[str], as_json: Exception) -> Any:
    # As keywords first: Python would read top_k=5, top_p=0.9 as an assignment.
    for source in (f"settings({text}\n)", text, f"{{{text}\n}}"):
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        with suppress(RecursionError):
            return _PythonSource(tree, known, _GROWTH * (len(text) + 1000)).settings()
    cause = f"it is not valid JSON: {as_json}" if text.startswith("{") else "it is neither JSON nor Python"
    raise ChainError(f"Can't read {shorten(text)!r}: {shorten(cause, 200)}.")


class _PythonSource:
    """Finds the settings by merging every call, dict and assignment that has one."""

    def __init__(self, tree: ast.Module, known: Container[str], most_work: int) -> None:
        self._tree, self._known = tree, known
        self._work, self._most_work = 0, most_work
        self._variables: dict[str, Any] = {}
        self._sizes: dict[str, int] = {}
        for name, node in _assignments(tree):
            before = self._work
            self._variables[name] = self._value(node)
            self._sizes[name] = self._work - before

    def settings(self) -> dict[Any, Any] | None:
        # A variable that holds more settings, such as options = {...}, is found as the dict that it is.
        groups = [
            {name.lower(): value}
            for name, value in self._variables.items()
            if self._is_known(name) and not (isinstance(value, dict) and any(map(self._is_known, value)))
        ]
        others = []  # calls and dicts with no known setting; the last is used if there is nothing better
        stack: list[ast.AST] = [self._tree]
        while stack:
            node = stack.pop()
            found = self._named_values(node)
            if any(map(self._is_known, found)):
                groups.append(found)
                stack += [node.func, *node.args] if isinstance(node, ast.Call) else []
            else:
                if found:
                    others.append(found)
                stack += ast.iter_child_nodes(node)
        merged: dict[Any, Any] = {}
        for group in groups or others[-1:]:
            for key, value in group.items():
                if merged.setdefault(key, value) != value and self._is_known(key):
                    raise ChainError(
                        f"The text gives {key} more than once, with different values. Keep one call."
                    )
        if groups or others:
            return merged
        is_call_without_arguments = ast.unparse(self._tree).endswith("())")
        return {} if is_call_without_arguments else None

    def _is_known(self, key: Any) -> bool:
        return str(key).lower() in self._known

    def _named_values(self, node: ast.AST) -> dict[Any, Any]:
        """The keywords of a call, or the items of a dict. Empty for any other node."""
        match node:
            case ast.Call(keywords=keywords):
                pairs: list[Any] = [(keyword.arg, keyword.value) for keyword in keywords]
            case ast.Dict(keys=keys, values=values):
                pairs = [(key and self._key(key), value) for key, value in zip(keys, values, strict=True)]
            case _:
                return {}
        found = {}
        for key, given in pairs:
            value = self._value(given)
            if key is not None:
                found[key] = value
            elif isinstance(value, dict):
                found |= value
            elif "input" not in ast.unparse(given):  # **inputs holds the prompt
                found[f"**{ast.unparse(given)}"] = value
        return found

    def _key(self, node: ast.expr) -> Any:
        value = self._value(node)
        hashable = isinstance(value, str | int) or (isinstance(node, ast.Tuple) and "{" not in repr(value))
        return value if hashable else repr(value)

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name) if name in self._variables:
                self._count(self._sizes[name])
                return self._variables[name]
            case ast.Dict() | ast.Call(args=[], keywords=[_, *_]):
                self._count(1)
                return self._named_values(node)
            case ast.Call(func=ast.Attribute(attr="from_string"), args=[ast.Constant(value=str(source)), *_]):
                self._count(len(source))
                return source
        try:
            value = plain_value(node)
        except ChainError:
            value = Code(ast.unparse(node))
        self._count(len(repr(value)))
        return value

    def _count(self, work: int) -> None:
        self._work += work
        if self._work > self._most_work:
            raise ChainError(
                f"With its variables and nested calls written out, the code is over {_GROWTH} times as long. "
                "Paste only the call that has the settings."
            )


def _assignments(tree: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    """In the text's order. `config.top_k` and `config["top_k"]` both count as top_k."""
    lines = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.AnnAssign)]
    for line in sorted(lines, key=lambda line: (line.lineno, line.col_offset)):
        match line.targets[0] if isinstance(line, ast.Assign) else line.target:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(str(name))):
                if line.value:
                    yield name, line.value
