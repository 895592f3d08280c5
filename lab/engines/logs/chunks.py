"""The JSON objects in a saved response: one body, or the chunks of a stream, with whatever curl added."""

import json
import re
from collections.abc import Mapping
from typing import Any

from lab.errors import PromptError, shorten

_HTTP_HEAD = re.compile(r"\s*+HTTP/[\d.]++ ++(\d{3})([^\n]*+)(?:\n[\w-]++:[^\n]*+)*+")
_BETWEEN = re.compile(
    r"""(?: \s++ | data: | \[DONE\]
          | ^(?:|event|id|retry):[^\n]*+      # the other lines of server-sent events
          | ^[*<>](?:\ [^\n]*+)?$ | ^[{}]\ \[\d++\ bytes\ data\]   # what curl -v prints
        )*+""",
    re.VERBOSE | re.MULTILINE,
)
_LAST_WORD = re.compile(r"[\w.+-]*+\s*+")
_DECODER = json.JSONDecoder()


def read_chunks(response: str, notes: list[str]) -> list[Mapping[str, Any]]:
    text = re.sub(r"\r\n?", "\n", response.removeprefix("\ufeff"))
    at, status = 0, ""
    while head := _HTTP_HEAD.match(text, at):  # there are two after "100 Continue"
        at, status = head.end(), "" if head[1] < "400" else f"{head[1]}{head[2]}"
    values: list[Any] = []
    while (at := _after_gap(text, at)) < len(text):
        try:
            value, at = _DECODER.raw_decode(text, at + len("error: ") * text.startswith("error: ", at))
        except (ValueError, RecursionError) as error:
            if not (values and "\n" not in text[at:].strip()):
                raise _unreadable(text, at, error, status) from None
            notes.append(f"The stream is cut off in line {_line(text, at):,}, which is left out.")
            break
        values += value if isinstance(value, list) else [value]
    chunks = [value for value in values if isinstance(value, Mapping)]
    _check_for_errors(chunks, status, notes)
    return chunks


def _after_gap(text: str, at: int) -> int:
    gap = _BETWEEN.match(text, at)
    return gap.end() if gap else at


def _line(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1


def _unreadable(text: str, at: int, error: Exception, status: str) -> PromptError:
    shown = repr(shorten(text[at : at + 200].partition("\n")[0]))
    if status:
        return PromptError(f"The server answered {shorten(status)}, so there is no text to replay: {shown}.")
    if not isinstance(error, json.JSONDecodeError):
        return PromptError(
            f"The response can't be read at line {_line(text, at):,}: {shorten(str(error), 100)}."
        )
    if not text.startswith(("{", "["), at):
        return PromptError(
            f"Line {_line(text, at):,} of the response is neither JSON nor part of a stream: {shown}. Save "
            "only what the server sent. For a plain text, use lab.replay."
        )
    if _LAST_WORD.fullmatch(text, error.pos) or error.msg.startswith("Unterminated"):
        return PromptError("The response is cut off in the middle of its JSON. Save it again, whole.")
    return PromptError(
        f"The response is not valid JSON at line {error.lineno:,}, column {error.colno:,}: {error.msg}."
    )


def _check_for_errors(chunks: list[Mapping[str, Any]], status: str, notes: list[str]) -> None:
    """An error in mid-stream leaves a text to replay. One at the start doesn't."""
    for index, chunk in enumerate(chunks):
        error = chunk.get("error") or (chunk if "message" in chunk and "code" in chunk else None)
        if error or status:
            message = shorten(
                str(error.get("message", error) if isinstance(error, Mapping) else error or chunk), 300
            )
            if not index:
                raise PromptError(
                    f"The server answered with an error, so there is no text to replay: {message}"
                )
            notes.append(f"The stream ends with an error from the server: {message}")
            del chunks[index:]
            return


def field(holder: Mapping[str, Any], key: str, kind: type, where: str = "response") -> Any:
    """A field that must be a list or an object, as `kind` says. A null or missing one is empty."""
    if not isinstance(value := holder.get(key), kind | None):
        wanted = "a list" if kind is list else "an object"
        raise PromptError(f"In the {where}, {key} must be {wanted}; got {shorten(repr(value))}.")
    return value or kind()


def objects(holder: Mapping[str, Any], key: str, where: str = "response") -> list[Mapping[str, Any]]:
    """A field that must be a list of objects."""
    listed: list[Any] = field(holder, key, list, where)
    for one in listed:
        if not isinstance(one, Mapping):
            raise PromptError(f"In the {where}, each of {key} must be an object; got {shorten(repr(one))}.")
    return listed
