"""What llama-server does to a chat before and after the model's template."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lab.engines.logs.spacing import spacing_of, template_markers
from lab.errors import PromptError
from lab.model.chat import Chat, ChatTemplate, now
from lab.model.protocol import LanguageModel

_SYSTEM = "THE-SYSTEM-MESSAGE"


def as_llama_server(chat: Chat, model: LanguageModel, template: ChatTemplate, continues: bool) -> Chat | str:
    """A `Chat` wherever one gives the same prompt, and else the prompt's text."""
    arguments = _arguments(chat, template)
    messages = _with_system_message(chat.messages, template)
    if not continues:
        return Chat(messages, template_args=arguments, date=chat.date)
    *earlier, last = messages
    if last.get("tool_calls"):
        raise PromptError("The last message is the assistant's, with tool calls, which can't be continued.")
    opened = Chat(earlier, template_args=arguments | {"add_generation_prompt": True}, date=chat.date)
    text = _prefilled(template.render(opened), last, model)
    continued = Chat(messages, template_args=arguments, date=chat.date, continue_final_message=True)
    with suppress(PromptError):
        if template.render(continued) == text:
            return continued
    return text


def _arguments(chat: Chat, template: ChatTemplate) -> dict[str, Any]:
    moment = chat.date or now()
    usual = {"enable_thinking": True, "date_string": f"{moment:%d %b %Y}", "datetime": f"{moment:%b %d %Y}"}
    arguments = {name: value for name, value in usual.items() if name in template.source} | chat.template_args
    return arguments | ({"tools": [_plain_tool(tool) for tool in chat.tools]} if chat.tools else {})


def _plain_tool(tool: Mapping[str, Any]) -> dict[str, Any]:
    """It keeps three fields of a function, in its own order."""
    if not isinstance(function := tool.get("function"), Mapping):
        raise PromptError('In the request, each tool must be {"type": "function", "function": {...}}.')
    usual = {"name": "", "description": "", "parameters": {}}
    return {"type": "function", "function": {key: function.get(key, value) for key, value in usual.items()}}


def _with_system_message(given: list[Any], template: ChatTemplate) -> list[Any]:
    """Only gpt-oss knows the role "developer". With no role "system", that text goes before the user's."""
    roles = {} if "<|channel|>" in template.source else {"developer": "system"}
    messages = [{**message, "role": roles.get(str(message["role"]), message["role"])} for message in given]
    if messages[0]["role"] != "system" or not messages[1:]:
        return messages
    with suppress(PromptError):
        if _SYSTEM in template.render(Chat("?", system=_SYSTEM)):
            return messages
    system, first, *rest = messages
    return [{**first, "content": f"{system.get('content')}\n{first.get('content')}"}, *rest]


def _prefilled(opened: str, last: Mapping[str, Any], model: LanguageModel) -> str:
    """It opens a new turn and adds the text, with a block of reasoning first if the model has those."""
    content, reasoning = str(last.get("content") or ""), str(last.get("reasoning_content") or "")
    if not (markers := template_markers(model)) or not (content or reasoning):
        return opened + content
    before, found, rest = opened.rpartition(markers.start)
    is_in_this_turn = found and not rest.replace(markers.end, "").strip()
    spacing = spacing_of(model, markers, guess=False)
    text = (before if is_in_this_turn else opened) + markers.start + spacing.before_reasoning + reasoning
    closing = spacing.after_reasoning + markers.end + markers.before_answer + spacing.before_answer
    return text + closing + content if content else text
