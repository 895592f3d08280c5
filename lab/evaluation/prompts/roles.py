"""Turning a table's columns into prompts, continuations and answers, and keeping the rest."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lab.errors import LabError, PromptError, shorten
from lab.evaluation.prompts import conversations
from lab.evaluation.prompts.cells import LISTS, is_missing, list_in, text_in
from lab.evaluation.prompts.expected import Expected, expected_answers, with_clear_numbers
from lab.evaluation.prompts.headings import CONVERSATIONS, HEADINGS, free_name, plain_name
from lab.evaluation.prompts.templates import Template
from lab.model.chat import Chat

ROLES = "roles"
"""In a table's `attrs`: for each column that has become a prompt, answer or the like, which."""


@dataclass(frozen=True)
class Layout:
    """How to read a table."""

    asked: Mapping[str, str | None]
    """For each role, the column that the user named."""
    template: Template | None
    chat: bool

    def headings(self, role: str) -> tuple[str, ...]:
        return HEADINGS[role] if (name := self.asked.get(role)) is None else (plain_name(name),)


class Rows:
    """A table's rows by role. `table` has the columns that `load_prompts` returns."""

    def __init__(self, given: pd.DataFrame, layout: Layout, is_from_file: bool) -> None:
        self._given, self._layout = given, layout
        self._names = [plain_name(column) for column in given.columns]
        self._places = [
            f"Prompt {number}" + (f" ({place})" if isinstance(place, str) else "")
            for number, place in enumerate(given.index, 1)
        ]
        self._columns = {role: name for role in HEADINGS if (name := self._heading(role))}
        self._kept: set[str] = set()
        """Columns with a role that hold more than the role takes from them."""
        self._notes: dict[str, str] = {}
        self._reply_template: Template | None = None
        found = {"prompt": self._prompts()}
        found |= self._continuations(found["prompt"])
        if "answer" in self._columns:
            answers = expected_answers(self._cells("answer"), self._columns["answer"], self._places)
            if is_from_file:
                answers = with_clear_numbers(answers, self._places, given.attrs.get("separator") == ";")
            found["answer"] = answers
        self.table = self._with_other_columns(found)
        for note, place in self._notes.items():
            warnings.warn(f"{place} {note}", stacklevel=3)

    def reply(self, at: int) -> str | None:
        """What follows a row's prompt when the row is a shot."""
        row = self.table.iloc[at]
        answer: Expected = row.get("answer")
        first = answer[0] if isinstance(answer, list) else answer
        if self._reply_template is None:
            return first or row.get("continuation")
        cells = dict(zip(self._names, self._given.iloc[at], strict=True))
        if "answer" in self._columns:
            cells[self._columns["answer"]] = first
        if not all(text_in(cells[name]) for name in self._reply_template.columns):
            return None
        return self._reply_template.filled(cells, self._places[at])

    def _heading(self, role: str) -> str | None:
        """The column that has this role. One that the user named is required, as is the prompt's."""
        layout, names = self._layout, self._names
        if role == "prompt" and layout.template:
            return None
        headings, is_asked = layout.headings(role), layout.asked.get(role) is not None
        if not is_asked:  # with prompt="answer", that column is not the answer too
            taken = {plain_name(name) for name in layout.asked.values() if name is not None}
            headings = tuple(name for name in headings if name not in taken or name in CONVERSATIONS)
        heading = next((heading for heading in headings if heading in names), None)
        if heading and names.count(heading) == 1:
            return heading
        if role == "prompt" and len(names) == 1 and not is_asked:
            return names[0]
        if role == "prompt" or is_asked or heading:
            raise PromptError(
                f"The table needs one column named {heading or layout.headings(role)[0]}; it has: "
                f"{shorten(', '.join(map(str, self._given.columns)), 300) or 'none'}. "
                f"To use another, name it: lab.load_prompts(source, {role}=...)."
            )
        return None

    def _cells(self, role: str) -> list[Any]:
        if role not in self._columns:
            return [None] * len(self._given)
        return self._column(self._columns[role])

    def _column(self, name: str) -> list[Any]:
        return self._given.iloc[:, self._names.index(name)].tolist()

    def _prompts(self) -> list[Any]:
        prompts = []
        for given, system, place in zip(
            self._given_prompts(), self._cells("system"), self._places, strict=True
        ):
            try:
                prompts.append(self._prompt(given, text_in(system), place))
            except LabError as error:
                raise PromptError(f"{place}: {error}") from None
        return prompts

    def _given_prompts(self) -> list[Any]:
        if template := self._layout.template:
            return self._filled(template)
        cells = self._cells("prompt")
        if self._columns["prompt"] == "instruction" and "input" in self._names:  # as in Alpaca's format
            self._kept.add("instruction")
            inputs = self._column("input")
            return [
                f"{cell}\n\n{more}" if text_in(cell) and text_in(more) else cell
                for cell, more in zip(cells, inputs, strict=True)
            ]
        return cells

    def _filled(self, template: Template) -> list[str]:
        template.check(self._names)
        replies = [self._columns[role] for role in ("answer", "continuation") if role in self._columns]
        asked, self._reply_template = template.split(replies)
        columns = {name: self._column(name) for name in asked.columns}
        if any(isinstance(cell, Chat) for cells in columns.values() for cell in cells):
            raise PromptError(
                "A template takes texts, and these prompts are chats. Give chat= with it instead."
            )
        rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
        prompts = list(map(asked.filled, rows, self._places))
        asked.warn_of_gaps(rows, self._places)
        return prompts

    def _prompt(self, given: Any, system: str | None, place: str) -> Any:
        if is_missing(given):
            return ""
        if turns := self._turns(given):
            given = self._chat(turns, place)
        elif isinstance(given, np.ndarray):
            given = given.tolist()
        if isinstance(given, str) and given and (self._layout.chat or system):
            return Chat(given, system=system)
        if system and isinstance(given, LISTS):
            raise PromptError("Token ids can't take a system message.")
        return conversations.with_system(given, system) if system and isinstance(given, Chat) else given

    def _turns(self, cell: Any) -> list[Any] | None:
        """The turns of a conversation, if the cell is one and not a text or token ids."""
        if isinstance(cell, str) and self._columns.get("prompt") not in CONVERSATIONS:
            return None
        turns = list(cell) if isinstance(cell, list | tuple) else list_in(cell)
        return turns if turns and isinstance(turns[0], (str, Mapping, *LISTS)) else None

    def _chat(self, turns: list[Any], place: str) -> Chat:
        heading = self._columns["prompt"]
        is_only_the_users = heading == "turns" or heading not in CONVERSATIONS
        if is_only_the_users and len(turns) > 1 and all(map(conversations.names_no_speaker, turns)):
            self._kept.add(heading)
            self._notes.setdefault(
                "has several turns of the user's. Only the first is asked, since the others follow a reply. "
                "If they alternate with the assistant's, name the column messages.",
                place,
            )
            turns = turns[:1]
        return Chat(conversations.messages_of(turns))

    def _continuations(self, prompts: list[Any]) -> dict[str, list[Any]]:
        """The continuations, if there are any. A conversation's last reply is taken out of its prompt."""
        is_shared = self._columns.get("continuation", "") == self._columns.get("prompt")
        replies = [None] * len(prompts)
        for at, (prompt, cell) in enumerate(zip(prompts, self._cells("prompt"), strict=True)):
            if isinstance(cell, Chat) or not conversations.ends_in_reply(prompt):
                continue
            # Stored studies have read such messages whole, so they are split only when that is asked for.
            last = cell[-1] if isinstance(cell, list | tuple | np.ndarray) else None
            was_read_whole = isinstance(last, Mapping) and "role" in last
            if was_read_whole and not is_shared and self._columns["prompt"] not in CONVERSATIONS[1:]:
                self._notes.setdefault(
                    "ends with the assistant's message, so the model writes a further one. To take that as "
                    f"the continuation, give continuation={self._columns['prompt']!r}.",
                    self._places[at],
                )
            else:
                replies[at] = prompt.messages[-1]["content"]
                prompts[at] = conversations.with_messages(prompt, prompt.messages[:-1])
        if is_shared or "continuation" not in self._columns:
            return {"continuation": replies} if any(replies) else {}
        given = list(map(_one_text, self._cells("continuation"), self._places))
        return {"continuation": given} | ({"reply": replies} if any(replies) else {})

    def _with_other_columns(self, found: dict[str, list[Any]]) -> pd.DataFrame:
        roles = {name: role for role, name in reversed(self._columns.items()) if name not in self._kept}
        for at, column in enumerate(self._given.columns):
            if self._names[at] not in roles:
                # A second reading of this table must give it no role.
                is_role = self._names[at] in HEADINGS
                name = free_name(self._names[at], HEADINGS) if is_role else str(column)
                found[free_name(name, found)] = self._given.iloc[:, at].tolist()
        table = pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in found.items()})
        renamed = {name: role for name, role in roles.items() if name != role or role == "system"}
        table.attrs = self._given.attrs | {ROLES: self._given.attrs.get(ROLES, {}) | renamed}
        return table.set_axis(self._given.index)


def _one_text(cell: Any, place: str) -> str | None:
    if isinstance(cell, (*LISTS, Mapping)):
        raise PromptError(f"{place}: its continuation must be one text; got {shorten(repr(cell))}.")
    return text_in(cell)


def other_columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    """The columns that have no role."""
    return {str(name): table[name].tolist() for name in table.columns if name not in HEADINGS}


def role_columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    """The continuation, and the columns that took a role, under the names that they had in the source."""
    found = {"continuation": table["continuation"].tolist()} if "continuation" in table else {}
    for name, role in table.attrs.get(ROLES, {}).items():
        if role in ("prompt", "system"):
            speaker = "user" if role == "prompt" else role
            found[name] = [
                prompt.messages
                if name in CONVERSATIONS and isinstance(prompt, Chat)
                else conversations.wording(prompt, speaker)
                for prompt in table["prompt"]
            ]
        elif role in table:
            found[name] = table[role].tolist()
    return found
