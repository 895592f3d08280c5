"""What Step, Run, Rewind and forcing a token do to the text. Each goes on from the selected token."""

from collections.abc import Iterator

from lab.errors import PromptError, counted, shorten
from lab.generation.decoders.decoder import Decoder
from lab.model.prompts import MAX_CHARACTERS_PER_TOKEN
from lab.sampling.vocabulary import continuation, text_of
from lab.widgets.workbench.session import Session


def rewind(session: Session, length: int) -> None:
    """Keep the first `length` tokens. The rest stay as a branch."""
    session.stop_and_deselect()
    session.run.rewind(min(length, len(session.run.steps)))


def step(session: Session) -> None:
    """Draw one token. If that repeats the step that was there, the text after it is kept."""
    if isinstance(session.run.chain, Decoder):
        _search(session, one_round=True)
        return
    old_tip, old_steps = session.run.head, session.run.steps
    position = _tokens_before_selection(session)
    rewind(session, position)
    if _is_over(session):
        return
    with session.errors.shown_at("run"):
        drawn = session.run.step()
        if position < len(old_steps) and drawn == old_steps[position]:
            session.go_to(old_tip, position + 1)


def generate(session: Session) -> None:
    """Start drawing tokens, up to the session's limit."""
    if isinstance(session.run.chain, Decoder):
        _search(session, one_round=False)
        return
    rewind(session, _tokens_before_selection(session))
    if not _is_over(session):
        session.start(_drawing(session))


def _drawing(session: Session) -> Iterator[object]:
    """It follows each edit of the chain, but a decoder can't take over in the middle."""
    run = session.run
    steps = run.stream(session.max_tokens)
    while not isinstance(run.chain, Decoder) and (drawn := next(steps, None)):
        yield drawn


def _search(session: Session, one_round: bool) -> None:
    if not session.searching.is_under_way:
        rewind(session, _tokens_before_selection(session))
        if _is_over(session):
            return
    session.searching.go_on(one_round)


def force(session: Session, given: int | str) -> None:
    """Force a token id or some text at the step shown."""
    position = session.selection.position_shown(session.run)
    if position is None:
        position = len(session.run.steps)
    session.stop()
    with session.errors.shown_at("run"):
        tokens = [given] if isinstance(given, int) else tokenize(session, given, position)
        task = forcing(session, tokens, position)
        next(task)
        if len(tokens) > 1:
            session.start(task)


def forcing(session: Session, tokens: list[int], position: int) -> Iterator[object]:
    """A task that forces tokens from a position on."""
    # On a fork, so that a refused token leaves the screen as it was.
    fork = session.run.fork().rewind(position).force(tokens[:1])
    session.selection.select(None, position)
    session.errors.dismiss("run")
    yield session.run.move_to(fork.head)
    for token in tokens[1:]:
        yield session.run.force([token])


def _is_over(session: Session) -> bool:
    """Whether no token can follow. If so, the user is told."""
    run = session.run
    if run.finished:
        full = f"The context of {run.model.context:,} tokens is full."
        cause = (
            full if len(run.prompt_tokens) + len(run.steps) >= run.model.context else "The text has ended."
        )
        session.say(f"{cause} To go on, click an earlier token, or press Reset.")
    return run.finished


def _tokens_before_selection(session: Session) -> int:
    length, position = len(session.run.steps), session.selection.position
    return length if position is None else min(position, length)


def tokenize(session: Session, text: str, position: int) -> list[int]:
    """The tokens of a text, which must fit in the context from `position` on."""
    run = session.run
    room = run.model.context - len(run.prompt_tokens) - position
    # No more of a long text is tokenised than it takes to see that it won't fit.
    tokens = continuation(run.model, text[: (room + 1) * MAX_CHARACTERS_PER_TOKEN])
    if not tokens:
        raise PromptError("Type or paste some text first.")
    if len(tokens) > room:
        raise PromptError(f"The text is too long: the context has room for {counted(room, 'more token')}.")
    if (spelled := text_of(run.model, tokens)) != text:
        session.say(f"This model can write that text only as {shorten(spelled)!r}.")
    return tokens
