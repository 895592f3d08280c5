"""What Step, Run, Rewind and forcing a token do to the text. Each goes on from the selected token."""

from lab.errors import PromptError, counted
from lab.generation.run import Run
from lab.model.prompts import MAX_CHARACTERS_PER_TOKEN
from lab.sampling.vocabulary import continuation
from lab.widgets.workbench.session import Session


def rewind(session: Session, length: int) -> None:
    """Keep the first `length` tokens. The rest stay as a branch."""
    session.stop_and_deselect()
    session.run.rewind(min(length, len(session.run.steps)))


def step(session: Session) -> None:
    """Draw one token. If that repeats the step that was there, the text after it is kept."""
    old_tip, old_steps = session.run.head, session.run.steps
    position = _tokens_before_selection(session)
    rewind(session, position)
    with session.errors.shown_at("run"):
        drawn = session.run.step()
        if position < len(old_steps) and drawn == old_steps[position]:
            session.go_to(old_tip, position + 1)


def generate(session: Session) -> None:
    """Start drawing tokens, up to the session's limit."""
    rewind(session, _tokens_before_selection(session))
    session.start(session.run.stream(session.max_tokens))


def force(session: Session, given: int | str) -> None:
    """Force a token id or some text at the step shown."""
    position = session.selection.position_shown(session.run)
    if position is None:
        position = len(session.run.steps)
    force_at(session, given, position, error_place="run")


def force_at(session: Session, given: int | str, position: int, error_place: str) -> None:
    """Force the first token at once, and the others as a task."""
    session.stop()
    with session.errors.shown_at(error_place):
        tokens = [given] if isinstance(given, int) else _tokenize(session.run, given, position)
        # On a fork, so that a refused token leaves the screen as it was.
        fork = session.run.fork().rewind(position).force(tokens[:1])
        session.go_to(fork.head, None)
        if len(tokens) > 1:
            session.start((session.run.force([token]) for token in tokens[1:]), error_place)


def _tokens_before_selection(session: Session) -> int:
    length, position = len(session.run.steps), session.selection.position
    return length if position is None else min(position, length)


def _tokenize(run: Run, text: str, position: int) -> list[int]:
    """The tokens of a text, which must fit in the context from `position` on."""
    room = run.model.context - len(run.prompt_tokens) - position
    # No more of a long text is tokenised than it takes to see that it won't fit.
    tokens = continuation(run.model, text[: (room + 1) * MAX_CHARACTERS_PER_TOKEN])
    if not tokens:
        raise PromptError("Type or paste some text first.")
    if len(tokens) > room:
        raise PromptError(f"The text is too long: the context has room for {counted(room, 'more token')}.")
    return tokens
