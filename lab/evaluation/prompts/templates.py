"""Making prompts from a table's rows with a template, and putting worked examples before them."""

import json
import re
import string
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lab.errors import PromptError, did_you_mean, shorten
from lab.evaluation.prompts.cells import LISTS, as_json, list_in, text_in
from lab.evaluation.prompts.conversations import with_messages
from lab.evaluation.prompts.headings import plain_name
from lab.model.chat import Chat, Message

_FIELD = re.compile(r"(?P<name>.*?)(?:\[(?P<item>\d{1,9})\])?", re.DOTALL)


class _Part(NamedTuple):
    before: str
    column: str | None
    item: int | None


class Template:
    """A text with columns' names in braces, as `str.format` has them. It can reach nothing but the cells."""

    def __init__(self, source: str) -> None:
        if not isinstance(source, str):
            raise PromptError(f"template must be a text; got {shorten(repr(source))}.")
        try:
            fields = list(string.Formatter().parse(source))
        except ValueError as error:
            raise PromptError(f"The template can't be read: {error}. {_BRACES}") from None
        self._parts = []
        for before, name, spec, conversion in fields:
            if spec or conversion or name == "":
                raise PromptError(f"The template has braces around more or less than a name. {_BRACES}")
            field = None if name is None else _FIELD.fullmatch(name)
            item = int(field["item"]) if field and field["item"] else None
            self._parts.append(_Part(before, plain_name(field["name"]) if field else None, item))
        self.columns = list(dict.fromkeys(part.column for part in self._parts if part.column))
        if not self.columns:
            raise PromptError("The template names no column. Put one in single braces: 'Q: {question}'.")

    def check(self, columns: Sequence[str]) -> None:
        if missing := [name for name in self.columns if name not in columns]:
            raise PromptError(
                f"The template has {{{shorten(missing[0])}}}, which is no column."
                f"{did_you_mean(missing[0], columns)} The table has: {shorten(', '.join(columns), 300)}. "
                f"{_BRACES}"
            )

    def split(self, replies: Sequence[str]) -> tuple["Template", "Template | None"]:
        """What is asked, and what an example then replies: the rest, from the first of these columns on."""
        at = next((at for at, part in enumerate(self._parts) if part.column in replies), None)
        if at is None:
            return self, None
        before, column, item = self._parts[at]
        asked = self._of([*self._parts[:at], _Part(before.rstrip(" "), None, None)])
        if not asked.columns:
            raise PromptError(
                f"The template must name another column before {{{column}}}, where prompts end."
            )
        return asked, self._of([_Part("", column, item), *self._parts[at + 1 :]])

    @classmethod
    def _of(cls, parts: list[_Part]) -> "Template":
        made = object.__new__(cls)
        made._parts, made.columns = parts, [part.column for part in parts if part.column]
        return made

    def filled(self, row: Mapping[str, Any], place: str) -> str:
        cells = [
            _shown(row[column], column, item, place) if column else "" for _, column, item in self._parts
        ]
        if not any(cells):
            raise PromptError(f"{place}: it has no {' or '.join(self.columns)} for the template.")
        return "".join(part.before + cell for part, cell in zip(self._parts, cells, strict=True))

    def warn_of_gaps(self, rows: Sequence[Mapping[str, Any]], places: Sequence[str]) -> None:
        for column in dict.fromkeys(self.columns):
            if gaps := [place for row, place in zip(rows, places, strict=True) if not text_in(row[column])]:
                warnings.warn(
                    f"{gaps[0]} has no {column}, so the template is left blank there. Rows like it: "
                    f"{len(gaps):,}.",
                    stacklevel=3,
                )


_BRACES = "For a brace itself, write {{ or }}."


def _shown(cell: Any, column: str, item: int | None, place: str) -> str:
    if item is not None:
        if item >= len(items := list_in(cell) or []):
            raise PromptError(f"{place}: its {column} is not a list with an item {item}, counting from 0.")
        cell = items[item]
    if isinstance(cell, (*LISTS, Mapping)):
        return json.dumps(as_json(cell), ensure_ascii=False)
    return text_in(cell) or ""


def after_shots(prompt: Any, shots: Sequence[tuple[Any, str]]) -> Any:
    """A prompt after some others and their replies: in a chat as earlier turns, and else as paragraphs."""
    if isinstance(prompt, str) and all(isinstance(asked, str) for asked, _ in shots):
        return "\n\n".join([*(_joined(asked, reply) for asked, reply in shots), prompt]) if prompt else ""
    if not all(isinstance(one, str | Chat) for one in (prompt, *(asked for asked, _ in shots))):
        raise PromptError("Shots need prompts that are texts or chats, not token ids.")
    chat = prompt if isinstance(prompt, Chat) else Chat(prompt)
    turns: list[Message] = []
    for asked, reply in shots:
        messages = asked.messages if isinstance(asked, Chat) else Chat(asked).messages
        turns += [one for one in messages if one["role"] != "system"]
        turns.append({"role": "assistant", "content": reply.strip()})
    opening = 1 if chat.messages[0]["role"] == "system" else 0
    return with_messages(chat, [*chat.messages[:opening], *turns, *chat.messages[opening:]])


def _joined(asked: str, reply: str) -> str:
    space = "" if asked[-1:].isspace() or reply[:1].isspace() else " "
    return (asked + space + reply).rstrip("\n")
