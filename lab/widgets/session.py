"""What a workbench holds, and what each event does to it. There is no widget or thread in here."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from lab.errors import LabError, ParameterError, PromptError, counted
from lab.generation.run import Run
from lab.generation.saved import reading
from lab.generation.saved.recomputing import recomputing
from lab.generation.tree import Node
from lab.model.chat import Chat
from lab.model.prompts import MAX_CHARACTERS_PER_TOKEN, Prompt
from lab.sampling.chain import Chain
from lab.sampling.declaration.literals import parse_value
from lab.sampling.declaration.validation import whole_number
from lab.sampling.stage import Stage
from lab.sampling.vocabulary import continuation
from lab.widgets import branches, chain_editor, finder
from lab.widgets.draws import Draws
from lab.widgets.duel import Duel
from lab.widgets.grammar_view import Questions
from lab.widgets.lens import Lens


class Session:
    def __init__(self, run: Run, max_tokens: int) -> None:
        self.run = run
        self.errors: dict[str, str] = {}
        """By the part of the workbench that shows them."""
        self.set_max_tokens(max_tokens)
        self.lens, self.duel, self.draws = Lens(), Duel(), Draws()
        self.found: list[tuple[str, list[int]]] = []
        """The token finder's results, in groups."""
        self.showing_prompt_tokens = False
        self.questions = Questions()
        self._last_chat = self.run.prompt if isinstance(self.run.prompt, Chat) else None
        self._stream: Iterator[object] | None = None
        """Work that is under way. It yields after each token."""
        self._stream_shown_at = "run"
        self._upload: list[str] = []

    @property
    def running(self) -> bool:
        return self._stream is not None

    def handle(self, event: Mapping[str, Any]) -> None:
        match event:
            case {"action": "prompt", "text": str(text), "chat": bool(chat), "system": str(system)}:
                with self.reporting("prompt"):
                    self.set_prompt(self._edited_chat(text, system) if chat else text)
            case {"action": "chain"}:
                with self.reporting("chain"):
                    self.set_chain(chain_editor.edited(self.run.chain, event))
            case {"action": "grammar", "source": str(source)}:
                with self.reporting("grammar"):
                    self.set_chain(chain_editor.with_grammar(self.run.chain, source))
                    self.questions.draft = None
            case {"action": "masking", "resample": bool(resample)}:
                self.set_chain(chain_editor.with_masking(self.run.chain, resample))
            case {"action": "ask", "about": "draft" | "test" | "token" | "rule" | "diagnosing" as about}:
                setattr(self.questions, about, event.get("value"))
                self._clear_errors("grammar")
            case {"action": "find", "text": str(text), "prompt": bool(prompt)}:
                with self.reporting("finder"):
                    self.found, self.showing_prompt_tokens = finder.search(self.run.model, text), prompt
            case {"action": "bias", "token": int(token), "change": str(change)}:
                with self.reporting("chain"):
                    self.set_chain(finder.biased(self.run.chain, self.run.model, token, change))
            case {"action": "seed", "value": str(text)}:
                with self.reporting("settings"):
                    self.set_seed(_number(text))
            case {"action": "max_tokens", "value": str(text)}:
                with self.reporting("settings"):
                    self.set_max_tokens(_number(text))
            case {"action": "draw"}:
                self.draws.wanted = True
            case {"action": "rival", "text": str(text)}:
                with self.reporting("duel"):
                    self.duel.rival = chain_editor.from_text(text, [*self.duel.rival, *self.run.chain])
            case {"action": "swap"}:
                self.duel.rival, rival = self.run.chain, self.duel.rival
                self.set_chain(rival)
                self._clear_errors("duel")
            case {
                "action": "upload",
                "name": str(name),
                "index": int(index),
                "text": str(text),
                "last": bool(last),
            }:
                with self.reporting("share"):
                    self._receive_file(name, index, text, last)
            case _:
                self._handle_text(event)

    def _handle_text(self, event: Mapping[str, Any]) -> None:
        match event:
            case {"action": "step" | "run" | "force" | "replay" | "duel"} if "prompt" in self.errors:
                pass  # the box no longer shows the prompt of this text
            case {"action": "step"}:
                self._step()
            case {"action": "run"}:
                self._rewind(self._kept_length)
                self._begin(self.run.stream(self.max_tokens))
            case {"action": "force", "token": int(given)} | {"action": "force", "text": str(given)}:
                shown = self.lens.position_shown(self.run)
                self._force(given, len(self.run.steps) if shown is None else shown, "run")
            case {"action": "replay", "text": str(text)}:
                self._force(text, 0, "replay")
            case {"action": "duel"} if "duel" not in self.errors:
                self._begin(self.duel.fight(self.run, self.max_tokens), "duel_run")
            case {"action": "stop"}:
                self._stream = None
            case {"action": "rewind", "position": int(position)}:
                self._rewind(position)
            case {"action": "branch", "index": int(index)} if index < len(
                found := branches.stretches(self.run)
            ):
                self._go_to(found[index].tip, found[index].nodes[0].step.situation.position)
            case {"action": "branch", "by": int(by)} if tip := branches.sideways(
                self.run, self.lens.position, by
            ):
                self._go_to(tip, self.lens.position)
            case {"action": "side", "index": int(index), "position": int(position)} if self.duel.runs:
                self._go_to(self.duel.runs[index].head, position)
            case _:
                self.lens.handle(event, len(self.run.steps))

    def advance(self) -> None:
        """Do one token's worth of the work that is under way."""
        stream, self._stream = self._stream, None
        with self.reporting(self._stream_shown_at):
            if stream is not None and next(stream, None):
                self._stream = stream

    def set_prompt(self, prompt: Prompt) -> None:
        """A new prompt starts a new text. One that is refused leaves the old text alone."""
        run = Run(self.run.model, prompt, self.run.chain, seed=self.run.seed, stop=self.run.stop)
        if run.prompt_tokens != self.run.prompt_tokens:
            self._look_ahead()
            self.run = run
            self.duel.clear()
            self._clear_errors("duel_run", "replay")
        if isinstance(run.prompt, Chat):
            self._last_chat = run.prompt
        self.run.prompt = run.prompt
        self._clear_errors("prompt")

    def set_run(self, run: Run) -> None:
        if not isinstance(run, Run) or run.model is not self.run.model:
            raise ParameterError("Give a Run of the workbench's own model.")
        self._look_ahead()
        if run.tree is not self.run.tree:
            self.duel.clear()
        if isinstance(run.prompt, Chat):
            self._last_chat = run.prompt
        self.run, self.lens.stage, self.questions.draft = run, None, None
        self.errors.clear()

    def set_seed(self, seed: int) -> None:
        self.run.seed = seed
        self._clear_errors("settings")

    def set_max_tokens(self, count: int) -> None:
        self.max_tokens = whole_number("The number of tokens", count, 1)
        self._clear_errors("settings")

    def set_chain(self, chain: Chain) -> None:
        if list(map(type, chain)) != list(map(type, self.run.chain)):
            self.lens.stage = None
        if chain_editor.grammar_box(chain)["source"] != chain_editor.grammar_box(self.run.chain)["source"]:
            self._clear_errors("grammar")
            self.questions.draft = None
        self.run.chain = chain
        self.lens.previewing = True
        self._clear_errors("chain", "run")

    def redeclare(self, stage: type[Stage]) -> None:
        with suppress(LabError):  # an error in B's box would block it until it was typed again
            self.duel.rival = chain_editor.redeclared(self.duel.rival, stage)
        if any(type(old).__name__ == stage.__name__ for old in self.run.chain):
            with self.reporting("chain"):
                self.set_chain(chain_editor.redeclared(self.run.chain, stage))

    @contextmanager
    def reporting(self, where: str) -> Iterator[None]:
        """An error here is shown in the workbench, where an exception would be lost in a log."""
        self._clear_errors(where)
        try:
            yield
        except LabError as error:
            self.errors[where] = str(error)
        except Exception as error:
            self.errors[where] = f"Unexpected {type(error).__name__}: {error}"

    def _clear_errors(self, *places: str) -> None:
        for place in places:
            self.errors.pop(place, None)

    @property
    def _kept_length(self) -> int:
        """How many tokens stand before the one being looked at."""
        length = len(self.run.steps)
        return length if self.lens.position is None else min(self.lens.position, length)

    def _rewind(self, length: int) -> None:
        self._look_ahead()
        self.run.rewind(min(length, len(self.run.steps)))

    def _step(self) -> None:
        old, steps, position = self.run.head, self.run.steps, self._kept_length
        self._rewind(position)
        with self.reporting("run"):
            if steps[position : position + 1] == (self.run.step(),):  # the same again, so the rest stands
                self._go_to(old, position + 1)

    def _tokens_of(self, text: str, kept: int) -> list[int]:
        model = self.run.model
        room = model.context - len(self.run.prompt_tokens) - kept
        tokens = continuation(model, text[: (room + 1) * MAX_CHARACTERS_PER_TOKEN])
        if not 0 < len(tokens) <= room:
            raise PromptError(
                f"The text is too long: the context has room for {counted(room, 'more token')}."
                if tokens
                else "Type or paste some text first."
            )
        return tokens

    def _force(self, given: int | str, kept: int, shown_at: str) -> None:
        self._stream = None
        with self.reporting(shown_at):
            first, *rest = [given] if isinstance(given, int) else self._tokens_of(given, kept)
            # On a fork, so that a refused click leaves the screen as it was.
            self._go_to(self.run.fork().rewind(kept).force([first]).head, None)
            if rest:
                self._begin((self.run.force([token]) for token in rest), shown_at)

    def _receive_file(self, name: str, index: int, text: str, last: bool) -> None:
        """In pieces, since Jupyter drops the connection on a large message."""
        self._upload[index:] = [text]
        if last:
            pieces, self._upload = self._upload, []
            self._begin(self._opening(reading.read("".join(pieces), name)), "share")

    def _opening(self, saved: Run) -> Iterator[Run]:
        for run in recomputing(saved, self.run.model):
            yield run
        self.set_run(run)

    def _begin(self, stream: Iterator[object], shown_at: str = "run") -> None:
        self._stream, self._stream_shown_at = stream, shown_at
        self._clear_errors(shown_at)

    def _go_to(self, tip: Node | None, position: int | None) -> None:
        self._look_ahead()
        self.lens.select(position, len(self.run.move_to(tip).steps))

    def _look_ahead(self) -> None:
        self._stream, self.lens.position = None, None
        self._clear_errors("run")

    def _edited_chat(self, text: str, system: str) -> Chat:
        """The boxes hold the system message and the last one. Any between come from the last chat."""
        if (old := self._last_chat) is None or not text:
            return Chat(text, system=system if text else None)
        earlier = old.messages[old.messages[0]["role"] == "system" : -1]
        last = {**old.messages[-1], "content": text}
        return Chat([*earlier, last], system=system, template_args=old.template_args)


def _number(text: str) -> Any:
    return parse_value(text, "Type a whole number.") if text.strip() else text
