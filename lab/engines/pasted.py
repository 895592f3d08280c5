"""Settings as people paste or save them: a shell command, JSON or Python. Nothing is executed."""

import ast
import json
import os
import re
import shlex
import textwrap
import warnings
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from lab import files
from lab.errors import ChainError, shorten
from lab.sampling.declaration.literals import MAX_CHARACTERS, plain_value

MAX_COMMAND = 300_000  # room for the largest grammar; shlex takes quadratic time
# The parts of a pasted command that shlex can't read as they are, and quoted strings, which must be skipped.
_SHELL = re.compile(
    r"""\$'(?P<escaped>(?:\\.|[^'\\])*+)'
      | (?P<quoted>'[^']*+'|"(?:\\.|[^"\\])*+")
      | (?P<gap>[\\^`][ \t]*\n | (?<!\S)\#[^\n]* | \xa0)
      | (?P<end>\|\|? | && | ;(?=\s|$) | \n(?=\s*[^\s\-\u2013\u2014]))
      | (?P<dash>(?<!\S)[\u2013\u2014]-?(?=[A-Za-z]))
      | (?P<curly>[\u201c\u2018][^\u201d\u2019\n]{0,200}[\u201d\u2019])
      | (?P<folder>\\(?=\w))
      | \\.""",
    re.VERBOSE | re.DOTALL,
)
_SEPARATOR = "\0"  # marks where one command ends; no real command can contain it
_REPLACEMENTS = {"gap": " ", "end": f" {_SEPARATOR} ", "dash": "--", "folder": "\\\\"}
WRAPPERS = ("params", "options", "extra_body", "sampling_params", "generation_config")
"""The names under which a request or a call holds more settings."""
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "'": "'", '"': '"', "\\": "\\"}


@dataclass(frozen=True, repr=False)
class Code:
    """A Python expression whose value can't be known without running it."""

    source: str

    def __repr__(self) -> str:
        return self.source


def text_of(given: str | os.PathLike[str], in_folder: str) -> str:
    """The given text, or that of the file that it names. For a folder, the file `in_folder` is read."""
    if not isinstance(given, str) or os.path.exists(os.path.expanduser(given)):  # noqa: PTH110, PTH111
        path = files.expanded(given)
        given = files.read_text(path / in_folder if path.is_dir() else path, MAX_CHARACTERS, ChainError)
        if not given.strip():
            raise ChainError(f"{path} is empty. For an engine's defaults, use lab.preset.")
    elif len(given) > MAX_CHARACTERS:
        raise ChainError(f"The settings have {len(given):,} characters; the limit is {MAX_CHARACTERS:,}.")
    elif re.fullmatch(r"(?i)[^\s={]*(\.(json|txt|sh|py)|modelfile)", given):
        raise ChainError(f"There is no file {shorten(given, 200)!r}.")
    return re.sub(r"\r\n?", "\n", given.removeprefix("\ufeff"))


def unescaped(text: str) -> str:
    """With `\\n`, `\\x41` and the like resolved, as both bash and llama.cpp do."""
    return re.sub(
        r"""\\(?:x([0-9a-fA-F]{2})|([nrt'"\\]))""",
        lambda found: chr(int(found[1], 16)) if found[1] else _ESCAPES[found[2]],
        text,
    )


def shell_commands(command: str) -> list[list[str]]:
    """Split a pasted shell text into commands, and each command into words.

    It tolerates Windows paths, and the typographic dashes and quotes of web pages.
    """

    def plain(found: re.Match[str]) -> str:
        match found.lastgroup:
            case "escaped":
                return shlex.quote(unescaped(found["escaped"]))
            case "curly":
                return shlex.quote(found[0][1:-1])
            case kind:
                return _REPLACEMENTS.get(kind or "", found[0])

    if len(command) > MAX_COMMAND:
        raise ChainError(f"The command has {len(command):,} characters; the limit is {MAX_COMMAND:,}.")
    try:
        words = shlex.split(_SHELL.sub(plain, command.rstrip().removesuffix("\\")))
    except ValueError as error:
        raise ChainError(f"Can't read the command: {str(error).lower()}.") from None
    groups = groupby(words, lambda word: word == _SEPARATOR)
    return [list(group) for is_separator, group in groups if not is_separator]


def mapping(text: str, known: Container[str]) -> dict[str, Any]:
    """Settings by name, from JSON, a curl command that sends JSON, or Python keywords, bare or in a call.

    `known` holds the names of the engine's settings.
    """
    text = re.sub(r"^GenerationConfig (?=\{)", "", textwrap.dedent(text).strip())  # as it is printed
    if re.match(r"(\$ )?curl\s", text):
        words = (re.sub(r"^(-d|--[\w-]+=)", "", word) for word in shell_commands(text)[0])
        bodies = [word for word in words if word.lstrip().startswith("{")]
        if not bodies:
            raise ChainError("That curl command holds no JSON. Paste the request's body.")
        text = bodies[-1]
    try:
        found = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        found = _from_python(text, known, error)
    if not isinstance(found, dict):
        raise ChainError(f'Expected settings by name, such as {{"top_k": 20}}; got {shorten(text)!r}.')
    return found


def _from_python(text: str, known: Container[str], as_json: Exception) -> Any:
    # As keywords first: Python would read top_k=5, top_p=0.9 as an assignment.
    for source in (f"settings({text}\n)", text, f"{{{text}\n}}"):
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        with suppress(RecursionError):
            return _PythonSource(tree, known).settings()
    cause = f"it is not valid JSON: {as_json}" if text.startswith("{") else "it is neither JSON nor Python"
    raise ChainError(f"Can't read {shorten(text)!r}: {shorten(cause, 200)}.")


class _PythonSource:
    """Finds the settings in Python source, by merging every call, dict and assignment that has one."""

    def __init__(self, tree: ast.Module, known: Container[str]) -> None:
        self._tree, self._known = tree, known
        self._variables: dict[str, Any] = {}
        for line in tree.body:
            if isinstance(line, ast.Assign):
                self._variables[ast.unparse(line.targets[0]).rpartition(".")[2]] = self._value(line.value)

    def settings(self) -> dict[Any, Any] | None:
        groups = [{name: value} for name, value in self._variables.items() if name.lower() in self._known]
        others = []  # calls and dicts with no known setting; the last is used if there is nothing better
        stack: list[ast.AST] = [self._tree]
        while stack:
            node = stack.pop()
            found = self._named_values(node)
            if any(str(key).lower() in self._known or key in WRAPPERS for key in found):
                groups.append(found)
            else:
                if found:
                    others.append(found)
                stack += ast.iter_child_nodes(node)
        merged: dict[Any, Any] = {}
        for group in groups or others[-1:]:
            for key, value in group.items():
                if merged.setdefault(key, value) != value and str(key).lower() in self._known:
                    raise ChainError(
                        f"The text gives {key} more than once, with different values. Keep one call."
                    )
        if groups or others:
            return merged
        is_call_without_arguments = ast.unparse(self._tree).endswith("())")
        return {} if is_call_without_arguments else None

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
                return self._variables[name]
            case ast.Dict() | ast.Call(args=[], keywords=[_, *_]):
                return self._named_values(node)
            case ast.Call(func=ast.Attribute(attr="from_string"), args=[ast.Constant(value=str(source)), *_]):
                return source
        try:
            return plain_value(node)
        except ChainError:
            return Code(ast.unparse(node))
