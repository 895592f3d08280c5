"""The `Grammar` stage, which applies the mask that `matching/masks.py` computes."""

import os
import warnings
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse, islice
from typing import Any, ClassVar, Literal

import numpy as np

from lab import display
from lab.errors import GrammarError, ParameterError, shorten
from lab.grammar.analysis.examples import Examples
from lab.grammar.analysis.inspection import Inspection, resumed_inspector
from lab.grammar.analysis.violations import first_violation
from lab.grammar.constraint import Constraint, constraint_mask
from lab.grammar.fast_forward import first_token
from lab.grammar.gbnf.syntax import Rule
from lab.grammar.history import histories
from lab.grammar.matching.compiled import Compiled, compile_grammar
from lab.grammar.matching.explanation import Explanation
from lab.grammar.matching.position import AnyPosition, OpeningPosition, Position
from lab.grammar.matching.reader import Reader
from lab.grammar.schema.options import JsonOptions
from lab.grammar.schema.unenforced import Recorded, recorded_in
from lab.grammar.sources import bundled_grammars, gbnf_source
from lab.grammar.triggers import Triggers
from lab.sampling.arrays import Ids, Mask, TokenIds
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context
from lab.sampling.declaration.definition import Definition
from lab.sampling.declaration.parameters import Tokens, parameter
from lab.sampling.declaration.validation import whole_number
from lab.sampling.vocabulary import (
    Vocabulary,
    checked_vocabulary,
    text_of,
    tokens_spelled,
)

_MOST_EXAMPLES = 100_000


class Grammar(Constraint):
    """Remove every token that would take the text outside a GBNF grammar.

    Instead of `source`, it takes a `file`, a JSON `schema`, a `regex` or a list of `tools`.
    """

    formula = "keep a token if the text can still be completed after it"
    citation = "llama.cpp, grammars/README.md"
    definition = Definition(constraint_mask)
    reports = {
        **Constraint.reports,
        "must_stop": "whether only an end token is allowed",
        "masked_mass": "the probability of the tokens that it forbids, before it removes them",
        "fixed": "how many bytes of the next text the grammar fixes",
    }

    source: str = parameter(default="", help="The rules, in GBNF. Matching starts at root.")
    after: str = parameter(default="", help="Start only after this text, such as </think>.")
    triggers: Tokens = parameter(default=(), help="Start only at one of these words or token ids.")
    trigger_patterns: Tokens = parameter(default=(), help="Start only at a match of one of these regexes.")
    fast_forward: bool = parameter(default=False, help="Append the text that it fixes, without sampling.")

    _given_schema: ClassVar[Any] = None
    """The `schema` argument, for `Run.parsed` and for engines that take no GBNF. A copy doesn't have it."""

    def __init__(
        self,
        source: str | None = None,
        *,
        file: str | os.PathLike[str] | None = None,
        schema: Any = None,
        regex: str | None = None,
        tools: Any = None,
        format: Any = None,
        parallel: bool = False,
        fixed_spacing: bool = False,
        extra_keys: bool = False,
        unsupported: Literal["error", "warn"] = "error",
        after: str = "",
        triggers: Tokens | str = (),
        trigger_patterns: Sequence[str] = (),
        fast_forward: bool = False,
        enabled: bool = True,
    ) -> None:
        """`fixed_spacing`, `extra_keys` and `unsupported` are for a schema or tools: see `JsonOptions`.

        `format` is how to write a call to one of the tools: a name such as "hermes", or the model itself.
        `parallel` allows several calls.
        """
        options = JsonOptions(fixed_spacing, extra_keys, unsupported)
        settings = {
            "source": gbnf_source(source, file, schema, regex, tools, options, format, parallel),
            "after": after,
            "triggers": [triggers] if isinstance(triggers, str | int) else triggers,
            "trigger_patterns": [trigger_patterns] if isinstance(trigger_patterns, str) else trigger_patterns,
            "fast_forward": fast_forward,
            "enabled": enabled,
        }
        self.__dict__.update(settings, _given_schema=schema)
        self.__post_init__()
        if self.after and (self.triggers or self.trigger_patterns):
            raise GrammarError("A grammar starts either after a text or at a trigger, not both.")
        _ = self._compiled, self._triggers.compiled, self._recorded  # a broken grammar fails now, not later

    @cached_property
    def _compiled(self) -> Compiled:
        return compile_grammar(self.source)

    @cached_property
    def _triggers(self) -> Triggers:
        return Triggers(tuple(self.triggers), tuple(map(str, self.trigger_patterns)), self.after)

    def __getstate__(self) -> dict[str, Any]:
        return {known.name: getattr(self, known.name) for known in self.parameters}

    @property
    def name(self) -> str | None:
        """The name of the bundled grammar that this is, if any."""
        return next((name for name, source in bundled_grammars().items() if source == self.source), None)

    @property
    def label(self) -> str:
        return f"Grammar({self.name})" if self.name else "Grammar"

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._compiled.warnings + self._triggers.warnings

    @property
    def unenforced(self) -> tuple[str, ...]:
        """The keywords of its schema that the rules don't enforce, each with its path."""
        return self._recorded.keywords

    @cached_property
    def _recorded(self) -> Recorded:
        return recorded_in(self.source)

    @property
    def rules(self) -> Mapping[str, Rule]:
        return self._compiled.program.rules

    @property
    def names_token_ids(self) -> bool:
        """Whether its rules hold ids, such as `<[13]>`, and so fit only one vocabulary."""
        return any(reference.ranges for reference in self._compiled.program.token_references)

    def check(self, text: str) -> Explanation:
        """Whether a text is complete, unfinished or rejected, and what was expected. Needs no model."""
        if not isinstance(text, str):
            raise ParameterError(f"text must be text; got {shorten(repr(text))}.")
        result = self._compiled_for_text().read(text)
        if result.allowed and (violation := self._violation(text)):
            return Explanation(False, violation, index=len(text) - 1)
        return result

    def violation(self, text: str) -> str | None:
        """How a finished text breaks a keyword in `unenforced`, as a sentence; None if it doesn't."""
        return self._violation(text.partition(self.after)[2] if self.after and self.after in text else text)

    def _violation(self, text: str) -> str | None:
        return first_violation(text, self.source, self._recorded) if self.unenforced else None

    def matches(self, text: str) -> bool:
        """Whether the whole text is in the grammar's language."""
        return self.check(text).allowed

    def examples(self, n: int | None = None) -> list[str]:
        """Strings of the language that between them take every alternative, and then others, up to n."""
        wanted = None if n is None else whole_number("n", n, 0, _MOST_EXAMPLES)
        maker = Examples(self._compiled_for_text().program, self._compiled.lengths)
        found = dict.fromkeys(filterfalse(self._violation, maker.covering()))
        if maker.cut_short or len(found) > (wanted or len(found)):
            needed = f"{len(found):,} strings"
            if maker.cut_short:
                needed = "longer or more strings than the limits allow"
            warnings.warn(f"These leave out some alternatives: taking them all needs {needed}.", stacklevel=2)
        if wanted and len(found) < wanted:
            misses = 0
            for text in maker.further():
                if text in found or self._violation(text):
                    misses += 1
                else:
                    found[text], misses = None, 0
                if len(found) == wanted or misses > 500:  # the language may be smaller than n
                    break
        return list(islice(found, wanted))

    def mask(self, model: Vocabulary, tokens: TokenIds = ()) -> Mask:
        """Booleans by token id: what may follow these generated tokens."""
        reader, position = self._read(model, tokens)
        return reader.mask(position)

    def explain(self, model: Vocabulary, tokens: TokenIds, token: int | str) -> Explanation:
        """Why a token, given by id or text, may or may not follow these generated tokens."""
        reader, position = self._read(model, tokens)
        if isinstance(token, str):
            token = tokens_spelled(model, token)[0]
        return reader.explain(position, whole_number("token", token, 0, model.vocabulary_size - 1))

    def inspect(self, model: Vocabulary, tokens: TokenIds = ()) -> Inspection:
        """After these generated tokens: the rule stacks, what may come next, and what no longer can."""
        reader, position = self._read(model, tokens)
        with resumed_inspector(reader) as inspector:
            return inspector.inspect(np.asarray(tokens, dtype=int).tolist(), position)

    def diagram(self, rule: str | None = None) -> Any:
        """Railroad diagrams, of one rule or of all, for a notebook."""
        if not isinstance(rule, str | None):
            raise ParameterError(f"rule must be one rule's name, or None for all; got {shorten(repr(rule))}.")
        return display.railroad_diagrams(self.rules, rule)

    def _repr_html_(self) -> str:
        return display.html("grammar", grammar=self)

    def reader(self, vocabulary: Vocabulary) -> Reader:
        """An object that follows this grammar token by token, for code that keeps the position itself."""
        return Reader(self._compiled, self._triggers, vocabulary)

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        vocabulary, position = context.require_vocabulary(), context.state.position
        allowed = self._mask_at(vocabulary, position)
        count, ends = int(np.count_nonzero(allowed)), int(allowed[list(vocabulary.end_tokens)].sum())
        if isinstance(position, Position) and not isinstance(position, OpeningPosition):
            complete, fixed = position.complete, self._compiled.fixed_text(position)
        else:
            complete, fixed = bool(ends), b""
        context.report(
            allowed=count,
            may_stop=complete,
            must_stop=complete and count == ends,
            masked_mass=candidates.quick_mass_outside(allowed),
            fixed=len(fixed),
        )
        kept = candidates.keep_ids(allowed)
        if self.fast_forward and fixed and (token := first_token(vocabulary, fixed, kept)) is not None:
            context.dictated.append(token)
            return kept.keep(kept.ids == token)
        return kept

    def why_removed(self, token: int, context: Context) -> str:
        explanation = self.reader(context.require_vocabulary()).explain(context.state.position, token)
        if explanation.allowed:
            return (
                f"{context.quote(token)} fits, but fast_forward appends {context.quote(*context.dictated)}."
            )
        if (skipped := context.state.start - context.prompt_length) > 0:
            return f"{explanation.reason} It started matching at token {skipped + 1}."
        return explanation.reason

    def why_idle(self, context: Context) -> str:
        started = isinstance(context.state.position, Position)
        return super().why_idle(context) if started else f"it is waiting for {self._triggers}"

    @property
    def _language(self) -> Hashable:
        return self.source, self._triggers

    def _beginning(self, vocabulary: Vocabulary, before: Sequence[int] | Ids = ()) -> AnyPosition:
        """It starts at once if the prompt ends with `after`, as a chat's does with thinking switched off."""
        reader, marker = self.reader(vocabulary), self.after.strip()
        prompt = text_of(vocabulary, before[-64:]) if marker else ""
        return reader.opening(prompt) if marker and prompt.rstrip().endswith(marker) else reader.beginning

    def _advance(self, vocabulary: Vocabulary, position: AnyPosition, token: int) -> AnyPosition:
        return self.reader(vocabulary).advance(position, token)

    def _mask_at(self, vocabulary: Vocabulary, position: AnyPosition) -> Mask:
        return self.reader(vocabulary).mask(position)

    def _read(self, model: Vocabulary, tokens: TokenIds) -> tuple[Reader, AnyPosition]:
        """A reader for the model, and the position after these generated tokens."""
        reader = self.reader(checked_vocabulary(model))
        history = histories(model)(self._language)
        return reader, history.position_after(tokens, lambda: reader.beginning, reader.advance)

    def _compiled_for_text(self) -> Compiled:
        if references := self._compiled.program.token_references:
            raise self._compiled.program.source.error(
                references[0].offset,
                "A token reference matches tokens, not text. Use grammar.explain(model, tokens, token).",
            )
        return self._compiled
