"""What a prompt and a chain become under another model, where the same id is another token."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from lab.errors import counted
from lab.grammar.stage import Grammar
from lab.model.chat import Chat
from lab.model.prompts import Prompt
from lab.model.protocol import LanguageModel
from lab.samplers.bias import LogitBias
from lab.samplers.callbacks import AllowedTokens
from lab.sampling.chain import Chain
from lab.sampling.stage import Stage
from lab.sampling.vocabulary import text_of, token_label, tokens_by_bytes

_MOST_NAMED = 5


class ModelChange:
    """A token becomes the new model's token with the same text. `notes` says what did not carry over."""

    def __init__(self, old: LanguageModel, new: LanguageModel) -> None:
        self.old, self.new = old, new
        self.notes: list[str] = []

    @cached_property
    def _same_tokens(self) -> bool:
        return tokens_by_bytes(self.old) == tokens_by_bytes(self.new)

    def token(self, token: int) -> int | None:
        if self._same_tokens:
            return token
        text = self.old.token_bytes(token) if 0 <= token < self.old.vocabulary_size else b""
        found = tokens_by_bytes(self.new).get(text) if text else None
        # Of a letter and its byte token, the letter comes later, and is the one that a model draws.
        return found[-1] if found else None

    def pins(self, pinned: tuple[int, ...]) -> tuple[int, ...]:
        if lost := [token for token in pinned if self.token(token) is None]:
            self.notes.append(f"{self._lacks(lost)}, which is no longer pinned.")
        return tuple(dict.fromkeys(new for token in pinned if (new := self.token(token)) is not None))

    def prompt(self, prompt: Prompt, tokens: tuple[int, ...]) -> Prompt:
        if isinstance(prompt, str | Chat) or self._same_tokens:
            return prompt
        self.notes.append("The prompt was token ids, and is now their text.")
        return text_of(self.old, tokens[1:] if tokens[0] == self.old.start_token else tokens)

    def chain(self, chain: Chain) -> Chain:
        return chain.with_stages(map(self._stage, chain))

    def _stage(self, stage: Stage) -> Stage:
        if isinstance(stage, Grammar) and stage.names_token_ids and stage.enabled and not self._same_tokens:
            self.notes.append(f"{stage.label} is switched off: its rules name tokens by id.")
            stage = replace(stage, enabled=False)
        for known in stage.parameters:
            value = getattr(stage, known.name)
            if known.kind == "biases" and value:
                stage = _with(stage, known.name, self._biases(stage, value))
            elif known.kind == "tokens" or (isinstance(stage, AllowedTokens) and isinstance(value, tuple)):
                stage = self._with_tokens(stage, known.name, value)
            elif known.kind == "prompt" and isinstance(value, tuple) and not self._same_tokens:
                self.notes.append(f"{stage.label}'s {known.name} prompt was token ids, and is now their text.")
                stage = _with(stage, known.name, text_of(self.old, value))
            elif callable(value) and stage.enabled and not self._same_tokens:
                self.notes.append(
                    f"{type(stage).__name__} runs your function, which now gets other token ids."
                )
        return stage

    def _biases(self, stage: Stage, biases: dict[int | str, float]) -> dict[int | str, float]:
        one_token_each = isinstance(stage, LogitBias) and not stage.each_piece
        carried: dict[int | str, float] = {}
        lost = []
        for name, bias in biases.items():
            new = self.token(name) if isinstance(name, int) else name
            if isinstance(name, str) and one_token_each and not self._same_tokens:
                new = name if name.encode(errors="surrogatepass") in tokens_by_bytes(self.new) else None
            if new is None:
                lost.append(name)
            else:
                carried[new] = carried.get(new, 0.0) + bias
        if lost:
            self.notes.append(f"{self._lacks(lost)}, which is taken out of {type(stage).__name__}.")
        self._note_new_ids(stage, {name for name in biases if name not in lost} != carried.keys())
        return carried

    def _with_tokens(self, stage: Stage, name: str, tokens: tuple[int | str, ...]) -> Stage:
        """A list that lacks a token can mean something else: a grammar with no trigger starts at once."""
        carried = tuple(self.token(token) if isinstance(token, int) else token for token in tokens)
        if lost := [token for token, new in zip(tokens, carried, strict=True) if new is None]:
            self.notes.append(f"{self._lacks(lost)}, so {type(stage).__name__} is switched off.")
            return replace(_with(stage, name, [new for new in carried if new is not None]), enabled=False)
        self._note_new_ids(stage, carried != tokens)
        return stage if carried == tokens else _with(stage, name, carried)

    def _note_new_ids(self, stage: Stage, changed: bool) -> None:
        if changed:
            self.notes.append(f"{type(stage).__name__} names the same tokens by their new ids.")

    def _lacks(self, tokens: list[int] | list[int | str]) -> str:
        named = ", ".join(f"“{self._label(token)}”" for token in tokens[:_MOST_NAMED])
        if len(tokens) > _MOST_NAMED:
            named += f" or {counted(len(tokens) - _MOST_NAMED, 'other')}"
        return f"{self.new.name} has no token {named}"

    def _label(self, token: int | str) -> str:
        if isinstance(token, str):
            return token
        return token_label(self.old if 0 <= token < self.old.vocabulary_size else None, token)


def _with(stage: Stage, name: str, value: Any) -> Stage:
    return replace(stage, **{name: value})
