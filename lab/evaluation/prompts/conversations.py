"""A conversation, in the forms in which data sets keep one."""

import copy
from collections.abc import Mapping
from typing import Any

from lab.errors import PromptError, shorten
from lab.evaluation.prompts.headings import plain_name
from lab.model.chat import Chat, Message

_SHAREGPT_ROLES = {
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "assistant", "model"), "assistant"),
    "system": "system",
}


def is_message(item: Any) -> bool:
    """As OpenAI or ShareGPT writes one."""
    return isinstance(item, Mapping) and ("role" in item or {"from", "value"} <= set(map(plain_name, item)))


def names_no_speaker(turn: Any) -> bool:
    return isinstance(turn, str) or (isinstance(turn, Mapping) and list(turn) == ["content"])


def messages_of(turns: list[Any]) -> list[Message]:
    """Turns that name no speaker alternate between the user and the assistant."""
    return [_message(turn, "assistant" if at % 2 else "user") for at, turn in enumerate(turns)]


def _message(turn: Any, speaker: str) -> Message:
    if names_no_speaker(turn):
        return {"role": speaker, "content": turn if isinstance(turn, str) else turn["content"]}
    if isinstance(turn, Mapping) and "role" in turn:
        return turn
    if is_message(turn):
        named = {plain_name(key): value for key, value in turn.items()}
        turn = named["from"], named["value"]
    if not isinstance(turn, list | tuple) or len(turn) != 2:
        raise PromptError(f"A turn is a text, or has a role and a content; got {shorten(repr(turn))}.")
    if plain_name(turn[0]) not in _SHAREGPT_ROLES:
        raise PromptError(
            f"A turn is from {shorten(repr(turn[0]))}, which is none of {', '.join(_SHAREGPT_ROLES)}."
        )
    return {"role": _SHAREGPT_ROLES[plain_name(turn[0])], "content": turn[1]}


def ends_in_reply(prompt: Any) -> bool:
    """Whether it is a chat whose last message is a text that the assistant wrote in answer to another."""
    if not isinstance(prompt, Chat) or len(prompt.messages) < 2:
        return False
    return prompt.messages[-1]["role"] == "assistant" and isinstance(prompt.messages[-1].get("content"), str)


def with_system(chat: Chat, system: str) -> Chat:
    first = chat.messages[0]
    if first["role"] != "system":
        return with_messages(chat, [{"role": "system", "content": system}, *chat.messages])
    if first.get("content") != system:
        raise PromptError("It has two system messages, in its messages and beside them. Keep one.")
    return chat


def with_messages(chat: Chat, messages: list[Message]) -> Chat:
    """With the same date and template arguments."""
    twin = copy.copy(chat)
    twin.messages = messages
    return twin


def wording(prompt: Any, role: str = "user") -> Any:
    """A text itself, or what a chat's last message in this role says."""
    if not isinstance(prompt, Chat):
        return prompt if role == "user" else None
    return next((one.get("content") for one in reversed(prompt.messages) if one["role"] == role), None)
