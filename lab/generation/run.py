"""One text, with every step kept."""

import copy
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

from lab import display
from lab.errors import LabError, ParameterError, shorten
from lab.generation.decoders.decoder import Decoder
from lab.generation.decoding import decode
from lab.generation.default_chain import DEFAULT_CHAIN
from lab.generation.logit_store import LogitStore, StoredLogits
from lab.generation.lookahead.bursts import extend_in_bursts
from lab.generation.lookahead.decoder import extend_looking_ahead
from lab.generation.parsing import parsed, violations
from lab.generation.reasoning import reasoning_and_answer
from lab.generation.search.in_a_run import go_to_hypothesis, search_rounds
from lab.generation.search.record import Search
from lab.generation.stops import overshoot, stop_strings
from lab.generation.text import StopReason, Text
from lab.generation.tree import MAX_BRANCHES, Node, Tree
from lab.model.prompts import Prompt, dated, encode
from lab.model.protocol import LanguageModel, RawLogits, schedule_of
from lab.sampling.arrays import TokenIds, token_ids
from lab.sampling.candidates import LN2
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.declaration.validation import whole_number
from lab.sampling.distribution import Distribution
from lab.sampling.fast.row import LARGE
from lab.sampling.rng import checked_seed
from lab.sampling.step import Step
from lab.sampling.vocabulary import checked_vocabulary, continuation, text_of

if TYPE_CHECKING:
    import pandas as pd

    from lab.generation.diagnosis.result import Diagnosis

_WHY_OVER = {"end": "the model ended the text", "context": "the context is full"}


class Run:
    """A prompt and the tokens after it. It can be continued, rewound and given another chain."""

    search: Search | None = None
    """The record of the latest search, if a decoder such as `Beam` has run."""

    def __init__(
        self,
        model: LanguageModel,
        prompt: Prompt,
        chain: ChainLike = DEFAULT_CHAIN,
        *,
        seed: int | None = 0,
        stop: str | Iterable[str] | None = None,
    ) -> None:
        checked_vocabulary(model)
        self.model = model
        self.prompt = dated(model, prompt)
        self._paused: StopReason | None = None
        self.chain = chain
        self.seed = seed
        self.stop = stop
        self._text = Text(model, encode(model, self.prompt))
        self.prompt_tokens: tuple[int, ...] = tuple(self._text.tokens.tolist())
        self._store = LogitStore(model.vocabulary_size)
        self.tree = Tree()  # before the steps and the head, so that pickle meets them in the tree's order
        self._steps: list[Step] = []
        """Only as many count as the text has tokens: an interrupt may leave one more."""
        self.head: Node | None = None

    @property
    def chain(self) -> Chain:
        """The chain for the next token. Each earlier step keeps the chain that drew it."""
        return self._chain

    @chain.setter
    def chain(self, chain: ChainLike) -> None:
        self._chain = as_chain(chain)
        if self._paused == "error":
            self._paused = None

    @property
    def seed(self) -> int:
        """Setting it to None picks a fresh one, so that a rewound run draws another text."""
        return self._seed

    @seed.setter
    def seed(self, seed: int | None) -> None:
        self._seed = checked_seed(seed)

    @property
    def stop(self) -> tuple[str, ...]:
        return self._stop

    @stop.setter
    def stop(self, stop: str | Iterable[str] | None) -> None:
        self._stop = stop_strings(stop)

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(self._steps[: len(self._text)])

    @property
    def tokens(self) -> list[int]:
        """The generated token ids, an end-of-generation token included."""
        return list(self._text.generated.tolist())

    @property
    def prompt_text(self) -> str:
        """The prompt as the model sees it, after any chat template."""
        return text_of(self.model, self.prompt_tokens)

    @property
    def text(self) -> str:
        """The generated text, up to the stop string that ended it, if one did."""
        data = self._text.text_bytes()
        cut = overshoot(self._text, self._stop) if self._paused == "stop" else 0
        return data[: len(data) - cut].decode(errors="replace")

    @property
    def reasoning(self) -> str:
        """The part of the text between markers such as <think> and </think>. Empty if there is none."""
        return reasoning_and_answer(self.steps, self.text)[0]

    @property
    def answer(self) -> str:
        """The text after its reasoning, or all of it if it has none."""
        return reasoning_and_answer(self.steps, self.text)[1]

    @property
    def parsed(self) -> Any:
        """The answer as an object: its tool calls, an instance of the schema's Pydantic class, or JSON."""
        return parsed(self)

    @property
    def logprob(self) -> float:
        """The log-probability of the generated tokens under the raw model, in nats."""
        return -LN2 * math.fsum(step.surprise for step in self.steps)

    @property
    def stop_reason(self) -> StopReason | None:
        """One of "end", "context", "stop", "max_tokens" or "error"; None while the run is simply open."""
        return "stop" if self._paused == "stop" else self._text.ending or self._paused

    @property
    def finished(self) -> bool:
        """No token can follow: the model ended the text, or the context is full."""
        return self._text.ending is not None

    def peek(self, chain: ChainLike | None = None) -> Step:
        """The step that this chain, or another, would take now. Only the first look needs a forward pass."""
        chain = self.chain if chain is None else as_chain(chain)
        (logits,) = self._forward([self._open_text()])
        return self._next_step(chain, logits)

    def step(self) -> Step:
        """Draw one token. A decoder searches for a text of one token."""
        if isinstance(self.chain, Decoder):
            self._open_text()
            return self.extend(1).steps[-1]
        (step,) = self._decode([None])
        return step

    def extend(self, max_tokens: int = 64) -> "Run":
        """Draw until there is a reason to stop. It warns if the text breaks an unenforced keyword."""
        self._extend(max_tokens)
        for violation in violations(self):
            warnings.warn(violation, stacklevel=2)
        return self

    def _extend(self, max_tokens: int) -> "Run":
        length = len(self._text) + whole_number("max_tokens", max_tokens, 0)
        # A subclass's own `stream` must see every step.
        may_guess = type(self).stream is Run.stream and not isinstance(self.chain, Decoder)
        for _ in self.stream(max_tokens):
            is_new_ground = self.tree.prefix_at(self.head).logits is None
            if may_guess and is_new_ground and len(self._text) < length:
                return self._extend_by_guessing(length)
        return self

    def _extend_by_guessing(self, length: int) -> "Run":
        with self._keeping_the_text():
            if schedule_of(self.model).overlap:
                extend_looking_ahead(self, length)
            elif self.model.vocabulary_size >= LARGE:
                extend_in_bursts(self, length)
        if self._paused != "stop":
            for _ in self.stream(length - len(self._text)):
                pass
        return self

    def stream(self, max_tokens: int = 64) -> Iterator[Step]:
        """Like `extend`, yielding each step as it is drawn. A decoder's steps come once it has chosen."""
        if isinstance(self.chain, Decoder) and max_tokens != 0:
            length = len(self._text)
            for _ in self.stream_search(max_tokens):
                pass
            yield from self.steps[length:]
        else:
            yield from self._decode(self._draws(whole_number("max_tokens", max_tokens, 0)))

    def stream_search(self, max_tokens: int = 64) -> Iterator[Search]:
        """Like `extend` with a decoder, yielding after each forward pass. The text is the leading one."""
        if not isinstance(self.chain, Decoder):
            raise ParameterError(
                f"Only a decoder such as lab.Beam searches; this run has {self.chain.label}."
            )
        max_tokens = whole_number("max_tokens", max_tokens, 1)
        if not self.finished:
            with self._keeping_the_text():
                yield from search_rounds(self, self.chain, max_tokens)

    def hypothesis(self, number: int) -> "Run":
        """A fork whose text is a hypothesis of `search`, with its steps."""
        fork = self.fork()
        for _ in go_to_hypothesis(fork, number):
            pass
        return fork

    def force(self, output: str | TokenIds) -> "Run":
        """Append text or token ids that were not drawn. Each still gets a step."""
        tokens = continuation(self.model, output) if isinstance(output, str) else output
        if isinstance(output, str) and (spelled := text_of(self.model, tokens)) != output:
            warnings.warn(f"This model can write that text only as {shorten(spelled)!r}.", stacklevel=2)
        return self._append_given(tokens, "output", as_drawn=False)

    def retrace(self, tokens: TokenIds) -> "Run":
        """Append token ids that this chain drew elsewhere. Unlike forced ones, they move Mirostat's mu."""
        return self._append_given(tokens, "tokens", as_drawn=True)

    def rewind(self, length: int) -> "Run":
        """Keep the first `length` generated tokens. The rest stay among the branches."""
        kept = whole_number("length", length, 0, len(self._text))
        if self.head and kept < len(self._text):
            # It is open, even just after a stop string that the text went past.
            self._move(self.head.path[kept - 1] if kept else None, may_stop=False)
        return self

    def move_to(self, node: Node | None) -> "Run":
        """Make the text end at a node of its tree, or at the prompt."""
        if node is not self.head:
            self._move(node, may_stop=True)
        return self

    def fork(self) -> "Run":
        """A run that goes on from here by itself. The two share their branches and logits."""
        twin, steps = object.__new__(type(self)), list(self.steps)
        vars(twin).update(vars(self), _text=self._text_after(steps), _steps=steps)
        return twin

    @property
    def branches(self) -> tuple["Run", ...]:
        """Every continuation that this run has had, each as a fork with the chain that drew its end."""
        tips = [node for node, is_tip in self.tree.walk(self.head) if is_tip]
        forks = tuple(self.fork().move_to(tip) for tip in tips)
        for fork, tip in zip(forks, tips, strict=True):
            fork.chain, fork.seed = tip.step.chain, tip.step.situation.seed
        return forks

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run and its branches as JSON. A file that is there is replaced only by a whole one."""
        from lab.generation.saved.writing import save

        save(self, path)

    @staticmethod
    def load(path: str | os.PathLike[str], model: LanguageModel | None = None) -> "Run":
        """With no model, the run as it was saved. With one it can go on, and its steps are recomputed."""
        from lab.generation.saved.reading import load
        from lab.generation.saved.recomputing import recomputed

        saved = load(path)
        return saved if model is None else recomputed(saved, model)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each token, with what the stages reported, such as mu."""
        from lab.generation.frame import step_frame

        return step_frame(self.model, self.steps)

    def plot(self) -> Any:
        """A Plotly chart of surprise by position, with Mirostat's tau and mu."""
        return display.surprise_chart(self.steps)

    def diagnose(self) -> "Diagnosis":
        """Why the text doesn't end: where it is stuck, the exit from there, and what blocks that."""
        from lab.generation.diagnosis.diagnose import diagnose

        return diagnose(self)

    def _decode(self, tokens: Iterable[int | None], as_drawn: bool = False) -> Iterator[Step]:
        """Take each of these tokens in turn. For None, draw one."""
        with self._keeping_the_text():
            yield from decode(_Continuation(self, tokens, as_drawn), self._forward)

    def _draws(self, count: int) -> Iterator[None]:
        """One for each token to draw, until there is a reason to stop."""
        for _ in range(count):
            if self.finished:
                return
            yield None
            if self._paused == "stop":
                return
        if self._paused != "stop":
            self._paused = "max_tokens"

    def _append_given(self, tokens: TokenIds, name: str, as_drawn: bool) -> "Run":
        with self._keeping_the_text():
            ids = token_ids(tokens, self.model.vocabulary_size, name)
        for _ in self._decode(ids.tolist(), as_drawn):
            pass
        return self

    def _open_text(self) -> Text:
        if ending := self._text.ending:
            raise LabError(f"No token can follow: {_WHY_OVER[ending]}. Rewind, or start a new run.")
        return self._text

    def _forward(self, texts: Sequence[Text]) -> list[RawLogits]:
        """The model is asked only if no branch has been here before."""
        (text,) = texts
        prefix = self.tree.prefix_at(self.head)
        if prefix.logits is None:
            prefix.logits = self._store.put(text.next_logits())
        return [prefix.logits()]

    def _next_step(
        self, chain: Chain, logits: RawLogits, given: int | None = None, as_drawn: bool = False
    ) -> Step:
        stored = cast(StoredLogits, self.tree.prefix_at(self.head).logits)
        return Step.from_choice(self._distribution(chain, logits).choose(given, as_drawn=as_drawn), stored)

    def _distribution(self, chain: Chain, logits: RawLogits) -> Distribution:
        return self._text.distribution(chain, logits, self.seed, self._store.put)

    def _take(self, step: Step) -> Step:
        node = self.tree.node_for(self.head, step)
        step = node.step  # the same step, if it has been taken here before
        self._steps[len(self._text) :] = [step]
        try:
            self._stand_at(node, self._text.followed_by(step.token, step.state), self._steps)
            self.tree.keep(node)
        except BaseException:
            if self.head is node:  # interrupted once the step counted
                self.tree.keep(node)
            raise
        return step

    def _move(self, node: Node | None, may_stop: bool) -> None:
        steps = [one.step for one in node.path] if node else []
        self._stand_at(node, self._text_after(steps), steps, may_stop)

    def _stand_at(self, head: Node | None, text: Text, steps: list[Step], may_stop: bool = True) -> None:
        """The only place where the text changes. It is one call into C, which Ctrl-C can't split."""
        paused = "stop" if may_stop and overshoot(text, self._stop) else None
        vars(self).update(head=head, _text=text, _steps=steps, _paused=paused)

    def _text_after(self, steps: Sequence[Step]) -> Text:
        tokens = [step.token for step in steps]
        return Text(self.model, self._text.prompt, tokens, steps[-1].state if steps else None)

    def _restore(self, head: Node | None, chain: Chain, seed: int, prompt: Prompt, stop_reason: Any) -> "Run":
        """Put a run whose tree has been loaded back as it was left."""
        self.move_to(head)
        self.tree.limit = MAX_BRANCHES
        self.chain, self.seed, self.prompt = chain, seed, prompt
        # The other reasons follow from the tokens and the model's context.
        self._paused = stop_reason if stop_reason in ("stop", "max_tokens", "error") else None
        return self

    @contextmanager
    def _keeping_the_text(self) -> Iterator[None]:
        try:
            yield
        except LabError as error:
            self._paused, error.run = "error", self
            raise

    def __copy__(self) -> "Run":
        """Unlike a fork, it has branches of its own. Steps and chains never change, so they are shared."""
        shared = [self.chain, self.prompt, *(node.step for node in self.tree.nodes())]
        return self.__deepcopy__({id(one): one for one in shared})

    def __deepcopy__(self, memo: dict[int, Any]) -> "Run":
        memo.setdefault(id(self.model), self.model)
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def _repr_html_(self) -> str:
        return display.run_html(self)

    def __repr__(self) -> str:
        return (
            f"<Run of {len(self._text)} tokens ({self.stop_reason or 'open'}): {shorten(self.text, 200)!r}>"
        )


class _Continuation:
    """The driver of a run. It reads the run anew each time, since a caller may change it between steps."""

    def __init__(self, run: Run, tokens: Iterable[int | None], as_drawn: bool) -> None:
        self._run, self._tokens, self._as_drawn = run, iter(tokens), as_drawn
        self._given: int | None = None

    def waiting(self) -> list[Text] | None:
        try:
            self._given = next(self._tokens)
        except StopIteration:
            return None
        return [self._run._open_text()]

    def advance(self, logits: Sequence[RawLogits]) -> Step:
        run = self._run
        return run._take(run._next_step(run.chain, logits[0], self._given, self._as_drawn))


def generate(
    model: LanguageModel,
    prompt: Prompt,
    chain: ChainLike = DEFAULT_CHAIN,
    *,
    max_tokens: int = 64,
    seed: int | None = 0,
    stop: str | Iterable[str] | None = None,
) -> Run:
    """Continue a prompt. If a step fails, the error's `run` holds the text so far.

    chain: stages, or a decoder such as `Beam`.
    seed: None picks a fresh one, which `run.seed` records.
    """
    return Run(model, prompt, chain, seed=seed, stop=stop).extend(max_tokens)


def replay(
    model: LanguageModel, prompt: Prompt, output: str | TokenIds, chain: ChainLike = DEFAULT_CHAIN
) -> Run:
    """A run over given text or token ids, to see what the chain makes of each. It can be continued."""
    return Run(model, prompt, chain).force(output)
