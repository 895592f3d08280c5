"""What each event from the page does to a session. Every action of the user's passes through `handle`."""

from lab.sampling.explanation.table import SCALES
from lab.sampling.vocabulary import token_label
from lab.widgets import Event
from lab.widgets.error_messages import collected_warnings
from lab.widgets.workbench import chain_editor, controls, text_actions
from lab.widgets.workbench.keeping.history import Gesture
from lab.widgets.workbench.selection import MOST_PINS
from lab.widgets.workbench.session import Session

_PASSIVE = ("models", "tab")
"""Actions that leave the notes on the screen, and that needn't wait for a run to open."""
_SLIDER_PAUSE_SECONDS = 1.0


def handle(session: Session, event: Event) -> None:
    action = event.get("action")
    if action not in _PASSIVE:
        session.notes = []
        session.errors.dismiss("unexpected")
    if session.opening and action == "stop":
        session.say(f"Opening {session.opening.name} was cancelled.")
    elif session.opening and action not in (*_PASSIVE, "notes_read"):
        session.say(f"Nothing can be changed while {session.opening.name} is opening. Wait, or cancel it.")
        return
    try:
        _offer(session, event)
    finally:
        session.settle(_gesture(event))


def _offer(session: Session, event: Event) -> None:
    """Offer the event to every part of the workbench. Each ignores the actions that are not its own."""
    _handle_keeping(session, event)
    controls.handle(session, event)
    session.models.handle(event)
    session.waiting.handle(event)
    _handle_chain(session, event)
    _handle_text(session, event)
    _handle_selection(session, event)
    for tab in session.tabs.values():
        tab.handle(event)


def _gesture(event: Event) -> Gesture | None:
    """A drag is undone as one change. So is typing in a box, with the event that puts its text to use."""
    match event:
        case {"action": "chain", "edit": "set", "index": index, "parameter": name, "value": str()}:
            return Gesture((index, name), _SLIDER_PAUSE_SECONDS)
        case {"action": "draft", "box": "system"}:
            return Gesture("prompt")
        case {"action": "draft", "box": str(box)} | {"action": "find" | "grammar_draft" as box}:
            return Gesture(box)
        case {"action": "ask", "about": "test"}:
            return Gesture("test")
        case {"action": "prompt" | "chain_b" as box} | {"action": "chain" as box, "edit": "text"}:
            return Gesture(box, is_last=True)
    return None


def _handle_keeping(session: Session, event: Event) -> None:
    match event:
        case {"action": "undo"}:
            session.history.undo()
        case {"action": "redo"}:
            session.history.redo()
        case {"action": "draft", "box": str(box), "text": str(text)}:
            session.drafts[box] = text


def _handle_chain(session: Session, event: Event) -> None:
    match event:
        case {"action": "chain", "edit": "preset", "name": str(name)}:
            with session.errors.shown_at("chain"):
                chain, notes = chain_editor.with_preset(session.run.chain, name, session.run.model)
                session.set_chain(chain)
                session.chain_notes = notes
        case {"action": "chain"}:
            with session.errors.shown_at("chain"):
                with collected_warnings() as notes:
                    chain = chain_editor.edited(session.run.chain, event, session.run.model)
                session.set_chain(chain)
                session.chain_notes = notes


def _handle_text(session: Session, event: Event) -> None:
    match event:
        case {"action": "step" | "run" | "force" | "run_both" | "replay"} if session.prompt_refused:
            session.say("The prompt in the box was refused. Correct it first, or press Undo.")
        case {"action": "step"}:
            text_actions.step(session)
        case {"action": "run"}:
            text_actions.generate(session)
        case {"action": "force", "token": int(token)}:
            text_actions.force(session, token)
        case {"action": "force", "text": str(text)}:
            text_actions.force(session, text)
        case {"action": "stop"}:
            session.stop()
        case {"action": "rewind", "position": int(position)}:
            text_actions.rewind(session, position)


def _handle_selection(session: Session, event: Event) -> None:
    selection = session.selection
    match event:
        case {"action": "select", "by": int(by)}:
            selection.move(by, len(session.run.steps))
        case {"action": "select", "position": position}:
            selection.select(position, len(session.run.steps))
        case {"action": "preview", "on": bool(on)}:
            selection.previewing = on
        case {"action": "stage", "index": int(index)}:
            selection.toggle_stage(index, session.run, on_card=bool(event.get("card")))
        case {"action": "scale", "value": str(scale)} if scale in SCALES:
            selection.scale = scale
        case {"action": "pin", "token": int(token)}:
            if (oldest := selection.toggle_pin(token)) is not None:
                label = token_label(session.run.model, oldest)
                session.say(f"Up to {MOST_PINS} tokens can be pinned, so “{label}” no longer is.")
        case {"action": "tab", "name": str(name)} if name in session.tabs:
            session.open_tab(name)
