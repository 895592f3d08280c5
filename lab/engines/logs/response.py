"""A logged request and its response, as a prompt and an output to replay."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from lab.errors import PromptError, shorten
from lab.model.chat import Chat
from lab.model.prompts import Prompt

_NOT_DATA = (":", "event:", "id:", "retry:")  # the other lines of server-sent events
_ENDINGS = {
    "finish_reason": ("stop", "tool_calls", "function_call"),
    "done_reason": ("stop",),
    "stop_type": ("eos", "word"),
    **dict.fromkeys(["stopped_eos", "stopped_word"], (True,)),
}


class Response(NamedTuple):
    output: str | list[int]
    ended: bool
    """Whether the response says that the text ended, as opposed to being cut off."""


def prompt_of(request: Mapping[str, Any]) -> Prompt:
    """The prompt of a logged request: a chat, a text or token ids."""
    if messages := _field(request, "messages", list, "request"):
        arguments = dict(_field(request, "chat_template_kwargs", dict, "request"))
        if tools := _field(request, "tools", list, "request"):
            arguments["tools"] = tools
        return Chat([_template_message(message) for message in messages], template_args=arguments or None)
    match request.get("prompt"):
        case str(text) | [str(text)]:
            return text
        case [int(), *_] as tokens:
            return list(tokens)
    raise PromptError("The request has neither messages nor a prompt, as text or token ids.")


def _field(holder: Mapping[str, Any], key: str, kind: type, where: str = "response") -> Any:
    """A field that must be a list or an object, as `kind` says. A null or missing one is empty."""
    if not isinstance(value := holder.get(key), kind | None):
        wanted = "a list" if kind is list else "an object"
        raise PromptError(f"In the {where}, {key} must be {wanted}; got {shorten(repr(value))}.")
    return value or kind()


def _template_message(message: Any) -> Any:
    """A message as chat templates expect it, with its content as one string.

    OpenAI's format may give the content in parts, or as null beside a tool call.
    """
    if not isinstance(message, Mapping):
        return message
    if calls := _field(message, "tool_calls", list, "request"):
        message = {"content": None, **message, "tool_calls": [_with_parsed_arguments(call) for call in calls]}
    match message:
        case {"content": None}:
            return {**message, "content": ""}
        case {"content": list(parts)}:
            return {**message, "content": "\n".join(map(_text_part, parts))}
    return message


def _text_part(part: Any) -> str:
    match part:
        case {"type": "text", "text": str(text)}:
            return text
    raise PromptError(
        f"A message holds an image, a sound or the like: {shorten(repr(part))}. Only text can be replayed."
    )


def _with_parsed_arguments(call: Any) -> Any:
    match call:
        case {"function": {"arguments": str(arguments)} as function}:
            with suppress(ValueError, RecursionError):
                return {**call, "function": {**function, "arguments": json.loads(arguments)}}
    return call


def read_response(response: str) -> Response:
    """The output in a logged response, which is one JSON body or the lines of a stream."""
    chunks = [chunk for chunk in _chunks(response.removeprefix("\ufeff")) if isinstance(chunk, Mapping)]
    parts = [_first_choice(chunk) for chunk in chunks]
    if (output := _output(parts)) is None:
        raise PromptError(
            f"The response has no tokens, content, text or response: {shorten(response.strip())!r}."
        )
    return Response(
        output, any(part.get(key) in values for part in parts for key, values in _ENDINGS.items())
    )


def _output(parts: list[Mapping[str, Any]]) -> str | list[int] | None:
    """The response's token ids, which are exact, or else its text. None if it has neither."""
    ids = (_field(part, "tokens", list) or _field(part, "token_ids", list) for part in parts)
    if tokens := [token for listed in ids for token in listed]:
        if not_ids := [token for token in tokens if type(token) is not int]:
            raise PromptError(f"In the response, tokens must be token ids; got {shorten(repr(not_ids[0]))}.")
        return tokens
    bodies = [_field(part, "message", dict) or _field(part, "delta", dict) or part for part in parts]
    if any(body.get("tool_calls") or body.get("function_call") for body in bodies):
        raise PromptError(
            "The response holds tool calls that the server has parsed, and the raw text that the model wrote "
            "can't be recovered from them. Log the token ids too, or replay the raw completion."
        )
    texts = [text for body in bodies if isinstance(text := _text(body), str)]
    return "".join(texts) if texts else None


def _chunks(response: str) -> list[Any]:
    try:
        whole = json.loads(response)
    except (ValueError, RecursionError) as error:
        lines = (line.strip() for line in response.split("\n"))
        data = (line.removeprefix("data:").strip() for line in lines if not line.startswith(_NOT_DATA))
        try:
            return [json.loads(line) for line in data if line not in ("", "[DONE]")]
        except (ValueError, RecursionError):
            raise PromptError(f"The response is neither JSON nor a stream of it: {error}.") from None
    return whole if isinstance(whole, list) else [whole]


def _first_choice(chunk: Mapping[str, Any]) -> Mapping[str, Any]:
    choice = next(iter(_field(chunk, "choices", list)), chunk)
    if not isinstance(choice, Mapping):
        raise PromptError(f"In the response, each of choices must be an object; got {shorten(repr(choice))}.")
    return choice


def _text(body: Mapping[str, Any]) -> Any:
    return next((body[key] for key in ("content", "text", "response") if key in body), None)
