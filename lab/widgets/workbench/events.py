"""What each event from the page does to a session. Every action of the user's passes through `handle`."""

from lab.sampling.explanation.table import SCALES
from lab.widgets import Event
from lab.widgets.workbench import chain_editor, controls, text_actions
from lab.widgets.workbench.session import Session


def handle(session: Session, event: Event) -> None:
    """Offer the event to every part of the workbench. Each ignores the actions that are not its own."""
    controls.handle(session, event)
    session.models.handle(event)
    _handle_chain(session, event)
    _handle_text(session, event)
    _handle_selection(session, event)
    for tab in session.tabs.values():
        tab.handle(event)


def _handle_chain(session: Session, event: Event) -> None:
    match event:
        case {"action": "chain", "edit": "preset", "name": str(name)}:
            with session.errors.shown_at("chain"):
                chain, notes = chain_editor.with_preset(session.run.chain, name, session.run.model)
                session.set_chain(chain)
                session.chain_notes = notes
        case {"action": "chain"}:
            with session.errors.shown_at("chain"):
                session.set_chain(chain_editor.edited(session.run.chain, event))


def _handle_text(session: Session, event: Event) -> None:
    match event:
        case {"action": "step" | "run" | "force"} if session.prompt_refused:
            pass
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
            selection.toggle_stage(index)
        case {"action": "scale", "value": str(scale)} if scale in SCALES:
            selection.scale = scale
        case {"action": "pin", "token": int(token)}:
            selection.toggle_pin(token)
        case {"action": "tab", "name": str(name)} if name in session.tabs:
            session.open_tab(name)
