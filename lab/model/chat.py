"""Conversations, and the template that turns one into a prompt."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from lab.errors import PromptError, shorten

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
    """

    messages: list[Message]
    template_args: dict[str, Any]

    def __init__(
        self,
        messages: str | Sequence[Message],
        *,
        system: str | None = None,
        template_args: Mapping[str, Any] | None = None,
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
        given = {"bos_token": self.bos_token, "eos_token": self.eos_token, "add_generation_prompt": True}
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
        sandbox.globals.update(
            raise_exception=_refuse, strftime_now=lambda form: datetime.now().strftime(form)
        )
        source = _GENERATION_TAG.sub(
            lambda tag: f"{{%{tag[1]} {'endif' if tag[2] else 'if true'} {tag[3]}%}}", self.source
        )
        return sandbox.from_string(source)


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)
