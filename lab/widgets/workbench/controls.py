"""The boxes at the top of the workbench: the prompt, the system message, the seed and the token limit."""

from typing import Any

from lab.model.chat import Chat
from lab.sampling.declaration.literals import parse_value
from lab.widgets import Event
from lab.widgets.workbench.session import Session


def handle(session: Session, event: Event) -> None:
    match event:
        case {"action": "prompt", "text": str(text), "chat": bool(chat), "system": str(system)}:
            with session.errors.shown_at("prompt"):
                session.set_prompt(_edited_chat(session.last_chat, text, system) if chat else text)
        case {"action": "seed", "value": str(text)}:
            with session.errors.shown_at("settings"):
                session.set_seed(_number(text))
        case {"action": "fresh_seed"}:
            session.set_seed(None)
        case {"action": "max_tokens", "value": str(text)}:
            with session.errors.shown_at("settings"):
                session.set_max_tokens(_number(text))


def view(session: Session) -> dict[str, Any]:
    run, prompt = session.run, session.run.prompt
    chat = prompt if isinstance(prompt, Chat) else session.last_chat
    system = ""
    if chat is not None and chat.messages[0]["role"] == "system":  # it waits for Chat to be ticked again
        system = chat.messages[0]["content"]
    if isinstance(prompt, Chat):
        text = prompt.messages[-1].get("content", "")
    elif isinstance(prompt, str):
        text = prompt
    else:
        text = run.prompt_text
    return {
        "model": f"Running on {run.model.device}",
        "has_template": run.model.chat_template is not None,
        "text": text,
        "chat": isinstance(prompt, Chat),
        "system": system,
        "seed": str(run.seed),  # as text: JavaScript rounds large integers
        "max_tokens": str(session.max_tokens),
    }


def _edited_chat(old: Chat | None, text: str, system: str) -> Chat:
    """The boxes hold the system message and the last message. Those between come from the old chat."""
    if not text:
        return Chat(text)  # which is refused as empty, whatever the system message
    if old is None:
        return Chat(text, system=system)
    first = 1 if old.messages[0]["role"] == "system" else 0
    last = {**old.messages[-1], "content": text}
    messages = [*old.messages[first:-1], last]
    return Chat(messages, system=system, template_args=old.template_args, date=old.date)


def _number(text: str) -> Any:
    """An empty box stays text, for the setting's own check to refuse."""
    return parse_value(text, "Type a whole number.") if text.strip() else text
