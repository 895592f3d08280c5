"""Conversations, and the template that turns one into a prompt."""

import copy
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from lab.errors import PromptError, shorten
from lab.model.dates import DateLike, as_moment

if TYPE_CHECKING:
    import jinja2

Message = Mapping[str, Any]
# transformers' own tag, which only marks the assistant's text for training.
_GENERATION_TAG = re.compile(r"\{%(-?)\s*(end)?generation\s*(-?)%\}")


@dataclass(init=False)
class Chat:
    """A prompt that goes through the model's chat template.

    Give one message from the user, or a list of `{"role": ..., "content": ...}`.
    `template_args` are passed to the template: `{"enable_thinking": False}`, say.
    `date` is what a template that prints the date or time is told. By default it reads the clock.
    """

    messages: list[Message]
    template_args: dict[str, Any]
    date: datetime | None = field(default=None, compare=False, repr=False)

    def __init__(
        self,
        messages: str | Sequence[Message],
        *,
        system: str | None = None,
        template_args: Mapping[str, Any] | None = None,
        date: DateLike | None = None,
    ) -> None:
        given = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        if not isinstance(given, Sequence) or not all(map(_is_message, given)):
            raise PromptError(
                "A chat is one text, or a list of messages such as {'role': 'user', 'content': 'Hi'}; "
                f"got {shorten(repr(messages))}."
            )
        if not any(message.get("content") for message in given):
            raise PromptError("The chat is empty. Write a message for the model to answer.")
        if not isinstance(template_args, Mapping | None):
            raise PromptError(f"template_args must be a dict; got {shorten(repr(template_args))}.")
        opening = [{"role": "system", "content": system}] if system else []
        self.messages = [*opening, *map(dict, given)]
        self.template_args = dict(template_args or {})
        self.date = None if date is None else as_moment(date)

    def on(self, date: DateLike) -> "Chat":
        """The same chat on another date."""
        twin = copy.copy(self)
        twin.date = as_moment(date)
        return twin


def now() -> datetime:
    return datetime.now().replace(microsecond=0)


def _is_message(message: object) -> bool:
    return (
        isinstance(message, Mapping) and "role" in message and bool({"content", "tool_calls"} & set(message))
    )


@dataclass(frozen=True)
class ChatTemplate:
    """A model's Jinja template. It comes with the model file, so it runs in a sandbox."""

    source: str
    bos_token: str = ""
    eos_token: str = ""

    def render(self, chat: Chat) -> str:
        moment = chat.date or now()
        return self._render(chat, lambda form: moment.strftime(form))

    def date_formats(self, chat: Chat) -> list[str]:
        """The formats in which it asks for the date or time when it renders this chat."""
        moment, asked = chat.date or now(), []

        def noting(form: str) -> str:
            asked.append(form)
            return moment.strftime(form)

        if "strftime_now" in self.source:
            self._render(chat, noting)
        return list(dict.fromkeys(asked))

    def __getstate__(self) -> dict[str, Any]:
        """A compiled template can't be pickled."""
        return {name: value for name, value in vars(self).items() if name != "_template"}

    def _render(self, chat: Chat, strftime_now: Callable[[str], str]) -> str:
        given = {
            "bos_token": self.bos_token,
            "eos_token": self.eos_token,
            "add_generation_prompt": True,
            "strftime_now": strftime_now,
        }
        try:
            return self._template.render(given | chat.template_args, messages=chat.messages)
        except Exception as error:  # a template can raise anything
            raise PromptError(
                f"The model's chat template refused this chat: {error}. Change the messages, or use raw text."
            ) from error

    @cached_property
    def _template(self) -> "jinja2.Template":
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        # Templates are written for transformers, so these are its settings and helpers.
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.filters["tojson"] = lambda value, **options: json.dumps(
            value, **{"ensure_ascii": False, **options}
        )
        sandbox.globals.update(raise_exception=_refuse)
        source = _GENERATION_TAG.sub(
            lambda tag: f"{{%{tag[1]} {'endif' if tag[2] else 'if true'} {tag[3]}%}}", self.source
        )
        return sandbox.from_string(source)


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)
