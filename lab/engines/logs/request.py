"""The prompt of a logged request, as the engine that served it builds one."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from lab.engines import pasted
from lab.engines.engine import Engine
from lab.engines.llama_python import LlamaPython
from lab.engines.llama_server import LlamaServer
from lab.engines.logs.chunks import field, objects
from lab.engines.logs.llama_chat import as_llama_server
from lab.engines.logs.response import Response
from lab.engines.ollama import Ollama
from lab.errors import PromptError, shorten
from lab.model.chat import Chat
from lab.model.prompts import Prompt, encode
from lab.model.protocol import LanguageModel
from lab.sampling.declaration.literals import MAX_CHARACTERS

Request = Mapping[str, Any]
_NOT_TEXT = {
    **dict.fromkeys(["images", "image_data", "multimodal_data"], "holds an image or a sound"),
    **dict.fromkeys(["suffix", "input_prefix", "input_suffix"], "asks to fill in the middle of a text"),
    "context": "goes on from an earlier response's tokens",
}
_FIELDS = ("reasoning_content", "content")
_NOT_REPLAYED = {"lora": "adapters", **dict.fromkeys(["chat_template", "template"], "own template")}


def read_request(text: str) -> Request:
    """From JSON, a curl command or Python. Only JSON may be as long as a response."""
    if len(text) > MAX_CHARACTERS:
        with suppress(ValueError, RecursionError):
            if isinstance(found := json.loads(text.removeprefix("\ufeff")), dict):
                return pasted.Request(found)
    if not text.strip():
        raise PromptError("The request is empty.")
    request = pasted.mapping(pasted.checked(text), ("prompt", "messages"))
    request |= _with_lists(request)
    return request


def _with_lists(value: Any) -> Any:
    """The lists in Python source are read as tuples."""
    if isinstance(value, tuple):
        return list(map(_with_lists, value))
    return {key: _with_lists(one) for key, one in value.items()} if isinstance(value, dict) else value


def prompt_of(
    request: Request,
    engine: Engine | None = None,
    model: LanguageModel | None = None,
    notes: list[str] | None = None,
    date: datetime | None = None,
) -> Prompt:
    """A chat, a text or token ids. Without a `model`, the chat is as the request has it."""
    engine, notes = engine or LlamaServer(), [] if notes is None else notes
    for key, what in _NOT_TEXT.items():
        if request.get(key):
            raise PromptError(f"The request {what}, in {key}. Only a text or a chat can be replayed.")
    notes += [
        f"The request's {what}, in {key}, is not used."
        for key, what in _NOT_REPLAYED.items()
        if request.get(key)
    ]
    if messages := field(request, "messages", list, "request"):
        return _chat(request, [_template_message(message) for message in messages], engine, model, date)
    prompt = request.get("prompt")
    if isinstance(prompt, list) and prompt and all(isinstance(one, str | list) for one in prompt):
        notes += [f"The request has {len(prompt):,} prompts, and this is the first."] if prompt[1:] else []
        prompt = prompt[0]
    has_template = model is None or model.chat_template
    if isinstance(prompt, str) and isinstance(engine, Ollama) and has_template and not request.get("raw"):
        system = [{"role": "system", "content": request["system"]}] if request.get("system") else []
        return _chat(request, [*system, {"role": "user", "content": prompt}], engine, model, date)
    if isinstance(prompt, str):
        return prompt
    if isinstance(prompt, list) and prompt and all(type(one) in (int, str) for one in prompt):
        return _mixed(prompt, model) if model else prompt
    raise PromptError("The request has neither messages nor a prompt, as text or token ids.")


def _mixed(parts: list[int | str], model: LanguageModel) -> list[int]:
    """llama-server takes ids and texts in one list, and gives a start token only to a text that is first."""
    tokens: list[int] = []
    for place, part in enumerate(parts):
        if isinstance(part, int):
            tokens.append(part)
        else:
            tokens += encode(model, part).tolist() if part and not place else model.tokenize(part)
    return tokens


def _chat(
    request: Request, messages: list[Any], engine: Engine, model: LanguageModel | None, date: datetime | None
) -> Prompt:
    arguments = _template_arguments(request, engine)
    chat = Chat(messages, template_args=arguments, date=date)
    is_last_the_models = chat.messages[-1]["role"] == "assistant"
    if not isinstance(engine, LlamaServer):
        goes_on = is_last_the_models if isinstance(engine, Ollama) else request.get("continue_final_message")
        continues = bool(goes_on) and not isinstance(engine, LlamaPython)
        return Chat(messages, template_args=arguments, date=date, continue_final_message=continues)
    if model is None or model.chat_template is None:
        return Chat(messages, template_args=arguments, date=date, continue_final_message=is_last_the_models)
    return as_llama_server(
        chat, model, model.chat_template, bool(is_last_the_models or request.get("continue_final_message"))
    )


def _template_arguments(request: Request, engine: Engine) -> dict[str, Any]:
    arguments = {
        key: request[key] for key in ("add_generation_prompt", "documents") if request.get(key) is not None
    }
    if tools := objects(request, "tools", "request"):
        arguments["tools"] = tools
    effort = request.get("reasoning_effort", request.get("think") if isinstance(engine, Ollama) else None)
    if effort is not None:
        arguments["enable_thinking"] = effort not in (False, "none")
        arguments |= {"reasoning_effort": effort} if isinstance(effort, str) and effort != "none" else {}
    if not isinstance(engine, Ollama):
        arguments |= field(request, "chat_template_kwargs", dict, "request")
    return arguments


def _template_message(message: Any) -> Any:
    """A message as chat templates expect it, with its content as one string.

    OpenAI's format may give the content in parts, or as null beside a tool call.
    """
    if not isinstance(message, Mapping):
        return message
    if message.get("images"):
        raise PromptError("A message holds an image. Only text can be replayed.")
    if field(message, "tool_calls", list, "request"):
        message = {"content": None, **message}
    if reasoning := message.get("thinking") or message.get("reasoning"):  # Ollama's and vLLM's names
        message = {"reasoning_content": reasoning, **message}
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


def without_echo(response: Response, request: Request, model: LanguageModel) -> Response:
    """The response without the part of the request that it repeats.

    That is the prompt, with `echo`, or the message that was continued, in some versions of llama-server.
    A model may also repeat that itself, which only the server's count of tokens can tell.
    """
    messages = field(request, "messages", list, "request")
    if messages and messages[-1]["role"] == "assistant":
        begun = _template_message(messages[-1])
    else:
        begun = {"content": request.get("prompt")} if request.get("echo") else {}
    reasoning, content = (one if isinstance(one := begun.get(key), str) else "" for key in _FIELDS)
    shorter = replace(
        response,
        reasoning=response.reasoning.removeprefix(reasoning),
        content=response.content.removeprefix(content),
    )
    if shorter == response or response.is_stream:
        return response
    if "prompt" in request:  # its log-probabilities start with the prompt's
        return replace(shorter, tokens=response.tokens[-(response.length or 0) :])
    if response.length is None:
        return shorter

    def miscount(one: Response) -> int:
        return abs(len(model.tokenize(one.reasoning + one.content)) + one.ended - (response.length or 0))

    return min(shorter, response, key=miscount)
