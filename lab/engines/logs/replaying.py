"""Replaying a log: the engine's prompt and chain, with every token that the model wrote."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from lab.engines.engine import Engine
from lab.engines.llama_server import LlamaServer
from lab.engines.logs.agreement import Agreement, agreement
from lab.engines.logs.output import output_tokens
from lab.engines.logs.request import prompt_of, read_request, without_echo
from lab.engines.logs.response import read_response
from lab.engines.logs.spacing import reasoning_markers
from lab.engines.translate import chain_with_notes, engine_named
from lab.errors import GrammarError, LabError, PromptError, counted
from lab.generation.diagnosis.diagnose import diagnose
from lab.generation.diagnosis.result import Diagnosis
from lab.generation.reasoning import Reasoning
from lab.generation.run import Run
from lab.grammar.schema.strict_json import ANY_JSON
from lab.grammar.stage import Grammar
from lab.model.protocol import LanguageModel
from lab.samplers.thinking.budget import ThinkingBudget
from lab.sampling.chain import Chain
from lab.sampling.stage import Stage
from lab.sampling.step import Step

if TYPE_CHECKING:
    import pandas as pd

MAX_LOG = 50_000_000  # bytes: a stream spends hundreds on each token
# llama-server lets a chat's JSON stand in a Markdown fence.
_ANY_JSON = ANY_JSON.replace("root ::= ws value ws", 'root ::= ws (value | "```json" ws value ws "```") ws')
_RECORDED_APART = ("grammar", "grammar_lazy", "grammar_triggers", "logit_bias")


class Log:
    """A request and its response. Reading them needs no model, so a mistake is found before one is loaded."""

    def __init__(self, request: str, response: str, engine: str | None = None) -> None:
        """With no `engine`, it is the one that the response looks to be from."""
        self.request = read_request(request)
        asked = self.request.get("n") or self.request.get("n_cmpl")
        self.response = read_response(response, asked if type(asked) is int else 1)
        self.engine: Engine = engine_named(engine or self.response.engine or "llama-server")
        self.notes = list(self.response.notes)
        if self.engine.name == "Ollama" and self.response.engine == "Ollama/v1":
            self.engine = engine_named("Ollama/v1")
        if not engine and self.response.engine:
            self.notes.append(
                f"The response looks like {self.engine.name}'s, so the request is read as it would."
            )

    def chain(self, model: LanguageModel | None) -> tuple[Chain, list[str]]:
        """llama-server may list the samplers that it used, which include those on its command line."""
        recorded = {key: value for key, value in self.response.settings.items() if key not in _RECORDED_APART}
        return chain_with_notes(self.engine, self.request, model, recorded)


class Difference(NamedTuple):
    """A token that the engine wrote and our grammar refuses."""

    position: int
    reason: str


@dataclass(frozen=True)
class Report:
    notes: tuple[str, ...]
    """What had to be assumed, or could not be carried over."""
    differences: tuple[Difference, ...]
    agreement: Agreement | None
    diagnosis: Diagnosis

    @property
    def findings(self) -> list[str]:
        """All but the diagnosis, in sentences."""
        marks = [
            f"At token {one.position + 1} our grammar differs from the engine's: {one.reason}"
            for one in self.differences
        ]
        if marks:
            marks.append(
                "Under another grammar than the engine's, a stage may cut a token that it kept there."
            )
        return [*self.notes, *marks, *([str(self.agreement)] if self.agreement else [])]


class LogReplay:
    """`run` starts at the prompt, and `steps` takes it through the logged text."""

    def __init__(self, model: LanguageModel, log: Log, chain: Chain | None = None, seed: int = 0) -> None:
        self._log, self._notes = log, list(log.notes)
        self.differences: list[Difference] = []
        prompt = list(log.response.prompt_tokens) or prompt_of(
            log.request, log.engine, model, self._notes, log.response.date
        )
        self.run = Run(model, prompt, seed=seed)
        self._response = without_echo(log.response, log.request, model)
        self.tokens = output_tokens(model, self.run.prompt_tokens, self._response, self._notes)
        self._check_lengths()
        if chain is None:
            chain, notes = log.chain(model)
            self._notes += notes
            chain = chain.with_stages(map(self._for_this_model, chain))
        self.chain = self.run.chain = chain

    def steps(self) -> Iterator[Step]:
        for position, token in enumerate(self.tokens):
            assert token.id is not None
            try:
                self._take(position, token.id)
            except LabError as error:
                raise LabError(f"The replay stopped at token {position + 1}. {error}") from None
            yield self.run.steps[-1]

    def report(self) -> Report:
        diagnosis = diagnose(self.run, logged_end=self._response.ended, exact_chain=not self.differences)
        found = agreement(self.run.steps, self.tokens)
        return Report(tuple(dict.fromkeys(self._notes)), tuple(self.differences), found, diagnosis)

    def to_frame(self) -> "pd.DataFrame":
        """The run's table, with the log's own figure for each token and where our grammar differs."""
        frame: Any = self.run.to_frame()
        marked = {difference.position for difference in self.differences}
        return frame.assign(  # type: ignore[no-any-return]
            forbidden_by=[step.forbidden_by for step in self.run.steps],
            logged_logprob=[token.logprob for token in self.tokens[: len(frame)]],
            grammar_differs=[position in marked for position in range(len(frame))],
        )

    def _check_lengths(self) -> None:
        model, prompt, theirs = self.run.model, len(self.run.prompt_tokens), self._response.prompt_length
        if (length := prompt + len(self.tokens)) > model.context:
            raise PromptError(
                f"The log has {length:,} tokens with its prompt, but the context holds {model.context:,}. "
                f"Load the model with a context of {length + 1} or more."
            )
        if theirs and theirs != prompt:
            self._notes.append(
                f"The server's prompt had {counted(theirs, 'token')}, and ours has {prompt:,}: the model or "
                "the chat template is not the one served."
            )

    def _for_this_model(self, stage: Stage) -> Stage:
        """A server knows its model's reasoning, and holds only the answer to a schema."""
        model = self.run.model
        if isinstance(stage, ThinkingBudget) and "reasoning_budget_start_tag" not in self._log.request:
            return replace(stage, end=reasoning_markers(model).end)
        if not isinstance(stage, Grammar) or stage.triggers or stage.trigger_patterns:
            return stage
        reasoning = Reasoning(model, self.run.prompt_tokens, ())
        for token in self.tokens:
            reasoning.read(token.id or 0)
        is_left_free = self._response.reasoning or not reasoning.is_open
        from_the_start = isinstance(self._log.engine, LlamaServer) and self._log.request.get("grammar")
        if reasoning.markers and is_left_free and not from_the_start:
            return replace(stage, after=reasoning.markers.end + reasoning.markers.before_answer)
        return stage

    def _take(self, position: int, token: int) -> None:
        """Where our grammar refuses the token, go on under a looser one, or under none."""
        try:
            self.run.retrace([token])
        except GrammarError as error:
            grammar = next((one for one in self.run.chain if isinstance(one, Grammar) and one.enabled), None)
            if not grammar:
                raise
            looser, words = next(
                (one for one in self._looser(grammar) if self._allows(one[0], token)),
                (replace(grammar, enabled=False), "with no grammar"),
            )
            reason = str(error).partition("does not follow the grammar: ")[2] or str(error)
            self.differences.append(Difference(position, f"{reason} The replay goes on {words}."))
            self.run.chain = self.run.chain.with_stages(
                looser if one is grammar else one for one in self.run.chain
            )
            self._take(position, token)

    def _looser(self, grammar: Grammar) -> Iterator[tuple[Grammar, str]]:
        """For a schema, which each engine converts in its own way."""
        if "document" not in grammar.rules or self._log.request.get("grammar"):
            return
        if isinstance(own := self._response.settings.get("grammar"), str) and own:
            try:
                yield Grammar(own), "under the server's own grammar"
            except GrammarError:
                self._notes.append("The grammar that the response records can't be read.")
        yield replace(grammar, source=_ANY_JSON), "under a grammar for any JSON"

    def _allows(self, grammar: Grammar, token: int) -> bool:
        try:
            return grammar.explain(self.run.model, self.run.tokens, token).allowed
        except GrammarError:
            return False
