"""One decoder's search for one text. It says which texts need logits, and keeps the record."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from lab.errors import ChainError, NoTokenLeft, shorten
from lab.generation.decoders.decoder import MAX_WIDTH, Decoder
from lab.generation.logit_store import LogitStore
from lab.generation.search.context import SearchContext
from lab.generation.search.hypothesis import Hypothesis, Lookahead, Place, TokenFigures
from lab.generation.search.record import Entry, Final, Round, Search
from lab.generation.search.rows import Rows
from lab.generation.stops import overshoot
from lab.generation.text import StopReason, Text
from lab.generation.tree import Node, Prefix, Tree
from lab.model.protocol import LanguageModel, RawLogits
from lab.sampling.candidates import LN2
from lab.sampling.distribution import Choice, Distribution
from lab.sampling.stage_errors import errors_naming
from lab.sampling.step import Step

MAX_STEP_BYTES = 2 * 2**30
"""Of logits and steps. Past this a search keeps only its record, and steps are computed when opened."""
_BYTES_FOR_A_STEP = 2048


class Goal(NamedTuple):
    """What is to be searched for."""

    decoder: Decoder
    text: Text
    seed: int
    max_tokens: int
    stop: tuple[str, ...] = ()


@dataclass
class Keeping:
    """Where a run wants the steps of its hypotheses."""

    tree: Tree
    head: Node | None
    store: LogitStore


class Searcher:
    def __init__(self, model: LanguageModel, goal: Goal, room: int, keeping: Keeping | None = None) -> None:
        self.model, self.decoder, self.seed = model, goal.decoder, goal.seed
        self._limit, self._stop, self._keeping = len(goal.text) + goal.max_tokens, goal.stop, keeping
        self.record = Search(goal.decoder, goal.decoder.view, tuple(goal.text.generated.tolist()))
        self.record.entries.append(Entry(None, None, goal.seed, 0.0, 0.0))
        self.figures: dict[int, TokenFigures] = {}
        """Of each hypothesis's last token."""
        # Its prefixes are its own: logits from a batch differ a little from those of a run's single text.
        place = Place(0, goal.text, Prefix(), keeping and keeping.head, is_buffer_taken=True)
        self.leader = Hypothesis(self, place, goal.seed)
        """The first that the decoder last yielded, and in the end the chosen one."""
        self._context = SearchContext(self, room, is_recorded=keeping is not None)
        self._rounds = goal.decoder.search(self.leader, self._context)
        self._rows = Rows(goal.decoder, {}, None)
        self._asked: list[Lookahead] = []
        self._wanted: dict[Prefix, Text] | None = None
        self._created: list[Hypothesis] = []
        self._ended: list[int] = []
        self._first_dead_end: str | None = None
        self._greedy_number, self._step_bytes = 0, 0

    # The decoding loop's side

    def waiting(self) -> list[Text] | None:
        if self._wanted is None:
            self._resume()
        return None if self.record.finished else list((self._wanted or {}).values())

    def advance(self, logits: Sequence[RawLogits]) -> None:
        if self._wanted:
            self.record.tokens_decoded += len(logits)
            self._step_bytes += sum(row.nbytes for row in logits)
            store = self._keeping.store if self._keeping and self.keeps_steps else None
            self._rows = Rows(self.decoder, dict(zip(self._wanted, logits, strict=True)), store)
        self._resume()

    @property
    def keeps_steps(self) -> bool:
        return self._keeping is not None and self._step_bytes <= MAX_STEP_BYTES

    def standings(self) -> list[Final]:
        """The finals of an unfinished search: the hypotheses under way, and then those that have ended."""
        under_way = [one.hypothesis.place.number for one in self._asked] or [0]
        numbers = dict.fromkeys([*under_way, *self._ended])
        return [Final(number, self.record.entries[number].score, None) for number in numbers]

    def close(self) -> None:
        if not self.record.finished:
            self.record.finals = self.standings()
        self._rows = Rows(self.decoder, {}, None)
        self._rounds.close()

    def _resume(self) -> None:
        try:
            with errors_naming(self.decoder):
                try:
                    asked, returned = next(self._rounds), None
                except StopIteration as end:
                    asked, returned = None, end
                self._follow_the_greedy_path()
        finally:
            self._end_round()
        if returned:
            self._finish(returned.value)
        else:
            self._ask(asked)

    def _ask(self, asked: Any) -> None:
        listed = self._listed(asked, "yield", (Hypothesis, Lookahead))
        lookaheads = [one if isinstance(one, Lookahead) else Lookahead(one, ()) for one in listed]
        self._wanted = {}
        for hypothesis, tokens in lookaheads:
            if hypothesis.finished:
                raise ChainError(f"{self.decoder.label} yielded {hypothesis!r}, which is finished.")
            prefix, text = hypothesis.place.prefix, hypothesis.place.text
            self._wanted[prefix] = text
            for token in tokens:
                prefix, text = prefix.after(token), text.branch(token, None)
                if self.why_over(text)[0]:
                    break
                self._wanted[prefix] = text
        if lookaheads:
            self._asked, self.leader = lookaheads, lookaheads[0].hypothesis

    def _end_round(self) -> None:
        entries, notes = self.record.entries, self._context.notes
        for one in self._created:
            if one.score is not None:
                entries[one.place.number] = entries[one.place.number]._replace(score=self._score(one))
            if one.place.stop_reason:
                self._ended.append(one.place.number)
        if self._wanted:
            decoded = tuple(dict.fromkeys(one.hypothesis.place.number for one in self._asked))
            created = tuple(one.place.number for one in self._created)
            self.record.rounds.append(Round(decoded, created, **{"figures": {}} | notes))
        self._created, self._context.notes = [], {}

    def _follow_the_greedy_path(self) -> None:
        """A tree shows where the greedy path was pruned, even if the decoder never made that hypothesis."""
        if not (self._wanted and self._context.is_recorded and self.decoder.view == "tree"):
            return
        tips = [one.hypothesis for one in self._asked if one.hypothesis.place.number == self._greedy_number]
        for token, _ in tips[0].likeliest(1) if tips else ():
            entries = ((one.place.number, self.record.entries[one.place.number]) for one in self._created)
            made = [number for number, one in entries if (one.parent, one.token) == (self._greedy_number, token)]
            self._greedy_number = made[0] if made else tips[0].then(token).place.number

    def _finish(self, returned: Any) -> None:
        texts = self._listed(returned, "return", (Hypothesis,))
        alive = [one for one in texts if not one.error]
        if not alive:
            if self._first_dead_end is None:
                raise ChainError(f"{self.decoder.label} returned no hypothesis.")
            raise NoTokenLeft(
                f"Every hypothesis of {self.decoder.label} reached a dead end. {self._first_dead_end}"
            )
        weights = [float(one.weight) for one in alive]
        if not (min(weights) >= 0 and 0 < (total := math.fsum(weights)) < math.inf):
            raise ChainError(f"{self.decoder.label} gave weights that can't be scaled to sum to 1.")
        finals = [self._final(one, weight / total) for one, weight in zip(alive, weights, strict=True)]
        self.record.finals = finals + [self._final(one, 0.0) for one in texts if one.error]
        self.leader, self.record.finished = alive[0], True

    def _listed(self, given: Any, verb: str, kinds: tuple[type, ...]) -> list[Any]:
        listed = [given] if isinstance(given, kinds) or not isinstance(given, Iterable) else list(given)
        if not all(isinstance(one, kinds) for one in listed):
            raise ChainError(
                f"{self.decoder.label} must {verb} a list of hypotheses; got {shorten(repr(given))}."
            )
        if len(listed) > MAX_WIDTH:
            raise ChainError(f"{self.decoder.label} may {verb} at most {MAX_WIDTH:,} hypotheses at once.")
        return listed

    def _final(self, hypothesis: Hypothesis, weight: float) -> Final:
        return Final(hypothesis.place.number, self._score(hypothesis), weight)

    def _score(self, hypothesis: Hypothesis) -> float:
        if hypothesis.error:
            return -math.inf
        with errors_naming(self.decoder):
            score = float(self.decoder.score_of(hypothesis) if hypothesis.score is None else hypothesis.score)
        if math.isnan(score):
            raise ChainError(f"{self.decoder.label} gave {hypothesis!r} a score of NaN.")
        return score

    # The hypotheses' side

    def distribution(self, hypothesis: Hypothesis) -> Distribution | None:
        """None at a dead end."""
        if hypothesis.place.stop_reason:
            raise ChainError(f"No token can follow {hypothesis!r}, which is finished.")
        if hypothesis.error:
            return None
        try:
            return self._rows.distribution(hypothesis)
        except NoTokenLeft as error:
            hypothesis.error = str(error)
            self._first_dead_end = self._first_dead_end or hypothesis.error
            entries, number = self.record.entries, hypothesis.place.number
            entries[number] = entries[number]._replace(stop_reason="error", error=hypothesis.error)
            return None

    def extend(self, parent: Hypothesis, token: int | None) -> Hypothesis:
        """For None, a token is drawn."""
        if (distribution := self.distribution(parent)) is None:
            return parent
        choice = distribution.choose(token, as_drawn=True)
        token, raw, final, before = choice.token, distribution.raw, distribution.final, parent.place
        grow = before.text.branch if before.is_buffer_taken else before.text.followed_by
        text, before.is_buffer_taken = grow(token, choice.state), True
        surprise = raw.quick_surprise(token)
        place = Place(len(self.record.entries), text, before.prefix.after(token), self._node(before, choice))
        place.logprob = before.logprob - LN2 * surprise
        place.chain_logprob = before.chain_logprob - LN2 * final.quick_surprise(token)
        place.stop_reason, place.cut = self.why_over(text)
        child = Hypothesis(self, place, parent.seed)
        is_favourite = final.logit(token) == final.top_logit
        figures = (place.logprob, self._score(child), is_favourite, place.stop_reason)
        self.name_tokens([token])
        self.record.entries.append(Entry(before.number, token, parent.seed, *figures, cut=place.cut))
        self.figures[place.number] = TokenFigures(surprise, raw.quick_entropy, len(final))
        if place.node:
            self.record.nodes[place.number] = place.node
        self._created.append(child)
        return child

    def why_over(self, text: Text) -> tuple[StopReason | None, int]:
        """Why no token is to follow a text, if none is, and the bytes that a stop string takes off."""
        is_new = len(text) > len(self.record.before)
        if is_new and (cut := overshoot(text, self._stop)):
            return "stop", cut
        return text.ending or ("max_tokens" if len(text) >= self._limit else None), 0

    def name_tokens(self, tokens: Iterable[int]) -> None:
        for token in tokens:
            if token not in self.record.pieces:
                self.record.pieces[token] = self.model.token_bytes(token)

    def _node(self, parent: Place, choice: Choice) -> Node | None:
        if not (self._keeping and (logits := self._rows.stored(parent.prefix))):
            return None
        self._step_bytes += _BYTES_FOR_A_STEP
        return self._keeping.tree.node_for(parent.node, Step.from_choice(choice, logits))
