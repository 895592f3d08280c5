"""Settings by name, from a text or a file."""

import json
import os
import re
import textwrap
from collections.abc import Container
from typing import Any

from lab import files
from lab.engines.pasted.python_source import from_python
from lab.engines.pasted.shell import shell_commands
from lab.errors import ChainError, shorten
from lab.sampling.declaration.literals import MAX_CHARACTERS

_SUFFIXES = (".json", ".txt", ".sh", ".py", ".yaml", ".yml", "modelfile")


class Request(dict[str, Any]):
    """Settings that were JSON, and so reach the engine as they are, with no client library between."""

    address = ""
    """Where they were sent, if a curl command says."""


def text_of(given: str | os.PathLike[str], in_folder: str) -> str:
    """The given text, or that of the file that it names. For a folder, the file `in_folder` is read."""
    if not isinstance(given, str) or os.path.exists(os.path.expanduser(given)):  # noqa: PTH110, PTH111
        path = files.expanded(given)
        given = files.read_text(path / in_folder if path.is_dir() else path, MAX_CHARACTERS, ChainError)
        if not given.strip():
            raise ChainError(f"{path} is empty. For an engine's defaults, use lab.preset.")
    elif given.lower().endswith(_SUFFIXES) and not re.search(r"[\s={]", given):
        raise ChainError(f"There is no file {shorten(given, 200)!r}.")
    return checked(given)


def checked(text: str) -> str:
    """A text that is within the limit, with plain line ends and no Markdown fence around it."""
    if len(text) > MAX_CHARACTERS:
        raise ChainError(f"The settings have {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    fenced = re.fullmatch(r"(?s)```\w*+(\n.*)```", text.strip())
    return fenced[1] if fenced else text


def mapping(text: str, known: Container[str]) -> dict[str, Any]:
    """From JSON, a curl command that sends JSON, or Python keywords, bare or in a call.

    `known` holds the names of the engine's settings, and those under which it takes more of them.
    """
    text = re.sub(r"^GenerationConfig (?=\{)", "", textwrap.dedent(text).strip())  # as it is printed
    address = ""
    if re.match(r"(\$ )?curl(\.exe)?\s", text):
        text, address = _body_and_address(text)
    try:
        found = json.loads(text or "{}")
        is_request = True
    except (ValueError, RecursionError) as error:
        found, is_request = from_python(text, known, error), bool(address)
    if not isinstance(found, dict):
        raise ChainError(f'Expected settings by name, such as {{"top_k": 20}}; got {shorten(text)!r}.')
    if not is_request:
        return found
    request = Request(found)
    request.address = address
    return request


def _body_and_address(command: str) -> tuple[str, str]:
    curls = [words for words in shell_commands(command) if {"curl", "curl.exe"} & set(words[:2])]
    if len(curls) > 1:
        raise ChainError("The text holds several curl commands. Give one.")
    words = [re.sub(r"^(-d|--[\w-]++=)", "", word) for word in curls[0]]
    if not (bodies := [word for word in words if word.lstrip().startswith("{")]):
        raise ChainError("That curl command holds no JSON. Paste the request's body.")
    addresses = (word for word in words if re.search(r"/(v1|api)/", word) and not re.search(r"[\s{]", word))
    return bodies[-1], next(addresses, "")
