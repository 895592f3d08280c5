"""`lab.Toy`: a language model that fits on a blackboard."""

import copy
import hashlib
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

from lab import display
from lab.errors import ModelError, ParameterError, PromptError, did_you_mean, shorten
from lab.model.protocol import RawLogits, Schedule
from lab.model.token_search import TokenList, find_tokens
from lab.model.toy_table import Table, continuations, read_table, starts
from lab.model.uncached import UncachedSequences
from lab.sampling.arrays import TokenIds, token_ids
from lab.sampling.vocabulary import text_of
from lab.sampling.words import END, Words

_NAME = "toy"
_LEAST_CONTEXT, _USUAL_SLOTS = 1024, 64


class Toy(Words):
    """A model made from a table, with its words as tokens.

    `Toy({"The": {" dog": 0.6, " cat": 0.4}, "The dog": {" runs": 0.9, "<end>": 0.1}})`

    Each key is the whole text so far, prompt included. A text that is no key ends there.
    """

    device, schedule = "NumPy", Schedule()
    start_token = chat_template = None

    def __init__(self, table: Mapping[str, Mapping[str, Any]], *, name: str = _NAME) -> None:
        if not isinstance(name, str) or not name:
            raise ParameterError(f"name must be text; got {shorten(repr(name))}.")
        self.name = name
        self._table = read_table(table)
        self._reached = frozenset(continuations(self._table))
        self.prompts = tuple(starts(self._table))
        """The keys that no word leads to."""
        super().__init__(_vocabulary(self._table, self.prompts))
        self.context = _LEAST_CONTEXT + max(map(len, self._table))
        self.identity = self._digest()

    @property
    def table(self) -> Table:
        """A copy of the table as it was read."""
        return copy.deepcopy(self._table)

    def logits(self, tokens: TokenIds, *, prompt_length: int | None = None) -> RawLogits:
        """The logarithms of the table's probabilities, in float64."""
        text = "".join(self.words[token] for token in token_ids(tokens, self.vocabulary_size).tolist())
        return cast(RawLogits, self.logits_of(self._table.get(text, {END: 1.0})))

    def usual_slots(self, length: int, *, processes: int = 1) -> int:
        return _USUAL_SLOTS

    @contextmanager
    def sequences(self, slots: int, length: int) -> Iterator[UncachedSequences]:
        yield UncachedSequences(self, slots)

    def tokenize_prompt(self, text: str) -> list[int]:
        """Like `tokenize`, but it names a prompt that the table knows nothing of."""
        tokens = self.spell(text) if text else [self._ids[""]] if "" in self._ids else []
        if tokens is not None and (text in self._table or text in self._reached or not text):
            return tokens
        near = did_you_mean(repr(text), map(repr, self._table), cutoff=0.8)
        cure = near or f" Start from {shorten(' or '.join(map(repr, self.prompts)), 200)}."
        if tokens is None:
            raise PromptError(f"{shorten(repr(text))} is not a key of the toy's table.{cure}")
        warnings.warn(
            f"{shorten(repr(text))} is not a key of the toy's table, so the text ends there.{cure}",
            stacklevel=2,
        )
        return tokens

    def prompt_tokens(self, prompt: str) -> TokenList:
        return TokenList.of(self, self.tokenize_prompt(prompt))

    def detokenize(self, tokens: TokenIds) -> str:
        return text_of(self, tokens)

    def find_tokens(self, text: str) -> TokenList:
        """The words that contain a text in any case, the closest first."""
        return TokenList.of(self, find_tokens(self, text))

    def numbered_like(self, other: "Toy") -> "Toy":
        """The same table, with another toy's token ids."""
        words = dict.fromkeys(word for row in self._table.values() for word in row)
        if strange := [word for word in words if word not in other._ids]:
            raise ModelError(
                f"The second toy has words that the first lacks: {shorten(', '.join(map(repr, strange)))}. "
                "Add them to the first toy's table, with a probability of 0 if need be."
            )
        twin = object.__new__(Toy)
        vars(twin).update(vars(self), context=max(self.context, other.context))
        Words.__init__(twin, other.words)
        twin.identity = twin._digest()
        return twin

    def _digest(self) -> str:
        return hashlib.sha256(ascii((self.words, self._table)).encode()).hexdigest()

    def __copy__(self) -> "Toy":
        return self

    def __deepcopy__(self, _memo: object) -> "Toy":
        return self

    def _repr_html_(self) -> str:
        return display.html("toy", table=self._table)

    def __repr__(self) -> str:
        return f"Toy({self._table!r}{'' if self.name == _NAME else f', name={self.name!r}'})"


def _vocabulary(table: Table, prompts: tuple[str, ...]) -> list[str]:
    """The words that only the prompts need, then the table's own, then the end."""
    drawn = Words(word for row in table.values() for word in row if word != END)
    # An empty prompt is one token with no text.
    unspelled = (prompt for prompt in prompts if not drawn.spell(prompt))
    opening = [word for prompt in unspelled for word in re.findall(r"\s*\S+|\s+|^$", prompt)]
    return [*(word for word in opening if word not in drawn._ids), *drawn.words, END]
