"""The search under way. Step takes it one round further, and Run takes it to its end."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, cast

from lab.generation.decoders.decoder import Decoder
from lab.generation.run import Run
from lab.generation.search.in_a_run import go_to_hypothesis
from lab.generation.search.record import Search

if TYPE_CHECKING:
    from lab.widgets.workbench.session import Session


class _Live:
    """A search that can go on, with its cache.

    The run is given a copy of its record after each round, so undo and autosave never see one change.
    """

    def __init__(self, run: Run, max_tokens: int) -> None:
        self.run, self._settings = run, (run.chain, run.seed, max_tokens)
        self._head = run.head
        self.rounds = cast(Generator[Search], run.stream_search(max_tokens))
        self.record: Search | None = None
        self.copy = run.search

    def advance(self) -> bool:
        """False once there is nothing more to do."""
        run = self.run
        if self.record is None and not isinstance(run.chain, Decoder):
            return False  # the decoder was taken off before its first round
        run.search = self.record or run.search
        try:
            return next(self.rounds, None) is not None
        finally:
            self._head = run.head
            if run.search is not None and run.search is not self.copy:
                self.record = run.search
                self.copy = run.search = self.record.as_it_stands()

    def is_as_left(self, session: "Session") -> bool:
        """The user has changed nothing, but perhaps to open another of its hypotheses."""
        run = session.run
        if (run, run.search, (run.chain, run.seed, session.max_tokens)) != (
            self.run,
            self.copy,
            self._settings,
        ):
            return False
        return run.head is self._head or bool(self.record and self.record.hypothesis_of(run.steps))

    def has_done(self, rounds: int | None) -> bool:
        """A search that has chosen has yet to make its choice the text."""
        record = self.record
        return bool(rounds and record and len(record.rounds) >= rounds and not record.finished)


class Searching:
    """Between presses of Step the search is paused. One that was stopped, undone or saved is made again."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self._live: _Live | None = None
        self._task: Iterator[object] | None = None
        self._goal: int | None = None
        """The number of rounds after which to pause."""

    @property
    def is_running(self) -> bool:
        return self._task is not None and self._session.is_doing(self._task)

    @property
    def is_under_way(self) -> bool:
        """Whether Step and Run would go on with a search, rather than begin one."""
        run, position = self._session.run, self._session.selection.position
        if position not in (None, len(run.steps) - 1):
            return False
        return self._stopped is not None or (self._live is not None and self._live.is_as_left(self._session))

    @property
    def _stopped(self) -> Search | None:
        """The run's search, if it is unfinished, has the present settings, and the text is one of its own."""
        run = self._session.run
        if (search := run.search) is None or search.finished or search.hypothesis_of(run.steps) is None:
            return None
        return search if (search.decoder, search.entries[0].seed) == (run.chain, run.seed) else None

    def go_on(self, one_round: bool) -> None:
        """With the search under way, or else with a new one from the end of the text."""
        session, run, live = self._session, self._session.run, self._live
        if live is None or not live.is_as_left(session):
            search = self._stopped
            session.stop()
            run.rewind(len(search.before) if search else len(run.steps))
            _let_go_of_pruned_steps(run)
            live, done = _Live(run, session.max_tokens), len(search.rounds) if search else 0
        elif self.is_running and self._goal:  # presses of Step can come faster than rounds
            done = self._goal
        else:
            done = len(live.record.rounds) if live.record else 0
        self._goal = done + 1 if one_round else None
        session.selection.position = None
        self._task = self._advancing(live)
        self._start(self._task, live)

    def open(self, hypothesis: int) -> None:
        """Make a hypothesis the text, and select its last step. A search that is running is paused."""
        self._start(self._opening(hypothesis), self._live)

    def close(self) -> None:
        """Free the cache. The hypotheses under way become branches."""
        live, self._live = self._live, None
        if live:
            live.rounds.close()

    def _start(self, task: Iterator[object], live: _Live | None) -> None:
        self._live = None  # starting a task would close it
        self._session.start(task)
        self._live = live

    def _advancing(self, live: _Live) -> Iterator[object]:
        while not live.has_done(self._goal):
            self._live = None  # as it stays if the search ends or fails
            if not live.advance():
                return
            self._live = live
            yield live

    def _opening(self, hypothesis: int) -> Iterator[object]:
        session = self._session
        session.selection.position = None
        yield from go_to_hypothesis(session.run, hypothesis)
        length = len(session.run.steps)
        session.selection.select(length - 1, length)
        session.open_tab("flow")


def _let_go_of_pruned_steps(run: Run) -> None:
    """The history keeps the last search. Its hypotheses that are on no branch can be computed again."""
    nodes, kept = run.search.nodes if run.search else {}, run.tree.children(run.head)
    for number in [number for number, node in nodes.items() if number and node not in kept]:
        del nodes[number]
