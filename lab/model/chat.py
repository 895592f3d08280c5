"""Conversations, and the template that turns one into a prompt."""

import copy
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from lab.errors import PromptError, shorten
from lab.model.dates import DateLike, as_moment
from lab.samplers.thinking.markers import markers_in
from lab.sampling.declaration.parameters import Parameter
from lab.sampling.vocabulary import Vocabulary, text_of

if TYPE_CHECKING:
    import jinja2

Message = Mapping[str, Any]
# transformers' own tag, which only marks the assistant's text for training.
_GENERATION_TAG = re.compile(r"\{%(-?)\s*(end)?generation\s*(-?)%\}")
_MARK = "THE-TEXT-GOES-HERE"
_QUESTION = {"role": "user", "content": "?"}


@dataclass(init=False)
class Chat:
    """A prompt that goes through the model's chat template.

    Give one message from the user, or a list of `{"role": ..., "content": ...}`.
    `tools` are described to the model in its template's words. They may be in any form that `Grammar` takes.
    With `continue_final_message`, the model goes on with the last message, and starts no new one.
    `template_args` are passed to the template: `{"enable_thinking": False}`, say.
    `date` is what a template that prints the date or time is told. By default it reads the clock.
    """

    messages: list[Message]
    template_args: dict[str, Any]
    """As for transformers, they include any `tools` and `continue_final_message`."""
    date: datetime | None = field(default=None, compare=False, repr=False)

    def __init__(
        self,
        messages: str | Sequence[Message],
        *,
        system: str | None = None,
        template_args: Mapping[str, Any] | None = None,
        date: DateLike | None = None,
        tools: Any = None,
        continue_final_message: bool = False,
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
        if tools not in (None, [], ()):
            if self.tools:
                raise PromptError("Give the tools as tools= or in template_args, not both.")
            from lab.grammar.schema.tools import read_tools

            self.template_args["tools"] = [tool.as_openai() for tool in read_tools(tools)]
        if Parameter("continue_final_message", "bool").check(continue_final_message, "Chat"):
            self.template_args["continue_final_message"] = True

    @property
    def tools(self) -> list[Any]:
        """As the template gets them, in OpenAI's form."""
        return self.template_args.get("tools") or []

    @property
    def continue_final_message(self) -> bool:
        return bool(self.template_args.get("continue_final_message"))

    def on(self, date: DateLike) -> "Chat":
        """The same chat on another date."""
        twin = copy.copy(self)
        twin.date = as_moment(date)
        return twin


def now() -> datetime:
    return datetime.now().replace(microsecond=0)


def _with_parsed_calls(messages: Sequence[Message]) -> tuple[list[Message], list[Any]]:
    """The messages with each call's arguments as an object, and the objects that were text until now."""
    objects = []

    def parsed(call: Any) -> Any:
        match call:
            case {"function": {"arguments": str(arguments)} as function}:
                with suppress(ValueError, RecursionError):
                    objects.append(json.loads(arguments))
                    return {**call, "function": {**function, "arguments": objects[-1]}}
        return call

    changed = [
        {**message, "tool_calls": list(map(parsed, calls))}
        if isinstance(calls := message.get("tool_calls"), list)
        else message
        for message in messages
    ]
    return changed, objects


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
        chat = chat if chat.date else chat.on(now())
        text = self._continuing(chat) if chat.continue_final_message else self._render(chat)
        if chat.tools and not self._describes_tools(chat):
            warnings.warn(
                "This model's chat template leaves out the tools, so the model isn't told of them. Describe "
                "them in a message, or load a model that was trained to call tools.",
                stacklevel=1,
            )
        return text

    def with_reply(self, reply: Message, **template_args: Any) -> str:
        """A question, and this message of the model's after it."""
        messages = [_QUESTION, {"role": "assistant", **reply}]
        return self._render(Chat(messages, template_args=template_args), add_generation_prompt=False)

    def text_of_calls(self, calls: Sequence[Mapping[str, Any]], vocabulary: Vocabulary) -> str:
        """What the model writes for tool calls in OpenAI's form: no reasoning, and no end of its turn."""
        empty = {"description": "A tool.", "parameters": {"type": "object", "properties": {}}}
        names = dict.fromkeys(call["function"]["name"] for call in calls)
        tools = [{"type": "function", "function": {"name": name, **empty}} for name in names]
        whole = self.with_reply({"content": "", "tool_calls": list(calls)}, tools=tools)
        before, _, after = self.with_reply({"content": _MARK}, tools=tools).partition(_MARK)
        asking = self._render(Chat([_QUESTION]), tools=tools)
        if not (prompt := next(filter(whole.startswith, [asking, before]), None)):
            raise PromptError("It starts a reply with tool calls otherwise than any other.")
        tails = (after[tag.start() :] for tag in re.finditer("^|<", after))  # what follows any reply
        text = whole[len(prompt) :].removesuffix(next(filter(whole.endswith, tails), ""))
        for ending in filter(None, (text_of(vocabulary, [token]) for token in vocabulary.end_tokens)):
            text = text.partition(ending)[0]
        if markers := markers_in(self.source):
            text = text.rpartition(markers.end)[2]
        return text.strip("\n")

    def _continuing(self, chat: Chat) -> str:
        """The chat up to the end of its last text. As in transformers, a template may trim that text."""
        *earlier, last = chat.messages
        key = "reasoning_content" if last.get("reasoning_content") and not last.get("content") else "content"
        if last.get("tool_calls") or not isinstance(begun := last.get(key) or "", str):
            raise PromptError("Only text can be continued, and the last message has tool calls or parts.")
        messages = [*earlier, {**last, key: f"{begun}{_MARK} "}]
        text, mark, rest = self._render(chat, messages=messages, add_generation_prompt=False).rpartition(
            _MARK
        )
        if not mark:
            raise PromptError(
                f"The chat template leaves out the last message's {key}, so it can't be continued."
            )
        return text if rest.startswith(" ") or not begun.strip() else text.rstrip()

    def _describes_tools(self, chat: Chat) -> bool:
        with suppress(PromptError):  # a template that can't do without them does read them
            return self._render(chat) != self._render(chat, tools=None)
        return True

    def date_formats(self, chat: Chat) -> list[str]:
        """The formats in which it asks for the date or time when it renders this chat."""
        moment, asked = chat.date or now(), []

        def noting(form: str) -> str:
            asked.append(form)
            return moment.strftime(form)

        if "strftime_now" in self.source:
            self._render(chat, strftime_now=noting)
        return list(dict.fromkeys(asked))

    def __getstate__(self) -> dict[str, Any]:
        """A compiled template can't be pickled."""
        return {name: value for name, value in vars(self).items() if name != "_template"}

    def _render(self, chat: Chat, **changes: Any) -> str:
        """OpenAI's form has a call's arguments as text, beside null content. Most templates want neither."""
        parsed, objects = _with_parsed_calls(changes.get("messages", chat.messages))
        with_text = [{**message, "content": message.get("content") or ""} for message in parsed]
        for messages in (parsed, with_text) if objects else ():
            with suppress(PromptError):
                text = self._render_as_given(chat, **changes | {"messages": messages})
                if not any(one and isinstance(one, dict) and repr(one) in text for one in objects):
                    return text
        return self._render_as_given(chat, **changes)

    def _render_as_given(self, chat: Chat, **changes: Any) -> str:
        moment = chat.date or now()
        given = {
            "bos_token": self.bos_token,
            "eos_token": self.eos_token,
            "add_generation_prompt": True,
            "strftime_now": lambda form: moment.strftime(form),
        }
        try:
            return self._template.render(given | chat.template_args | {"messages": chat.messages} | changes)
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
