"""The texts that the Grammar tab's editor can show: bundled grammars, and the user's rules and schemas."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from lab.errors import LabError
from lab.grammar.schema.documents import is_json_text
from lab.grammar.sources import bundled_grammars, json_argument
from lab.grammar.stage import Grammar
from lab.widgets.error_messages import collected_warnings

NONE, OWN, GIVEN = "", "custom", "given"
_STARTER = 'root ::= " yes" | " no"\n'


class Compiled(NamedTuple):
    grammar: Grammar | None = None
    """None for a blank text, or one with an error."""
    error: LabError | None = None
    warnings: tuple[str, ...] = ()
    """About a schema. The grammar has its own, about its rules."""


@lru_cache(maxsize=16)
def compiled(text: str) -> Compiled:
    """From GBNF, a JSON Schema or tools. A keyword that can't be enforced is a warning."""
    if not text.strip():
        return Compiled()
    try:
        with collected_warnings() as warnings:
            grammar = (
                Grammar(**json_argument(text), unsupported="warn") if is_json_text(text) else Grammar(text)
            )
    except LabError as error:
        return Compiled(error=error.with_traceback(None))
    return Compiled(grammar, warnings=tuple(warnings))


@dataclass(frozen=True)
class GrammarTexts:
    """Only typing in one of the user's texts changes it. Typing in any other makes a new one."""

    own: dict[str, str] = field(default_factory=dict)
    """The user's texts, by name."""
    given: str = ""
    """The latest rules that came with a chain, and not through the editor."""
    chosen: str = NONE

    @property
    def text(self) -> str:
        """What the editor shows."""
        return self._all().get(self.chosen, "")

    def choices(self) -> list[tuple[str, str]]:
        """The name and label of each entry in the menu."""
        labels = {NONE: "No grammar", GIVEN: "From the chain"}
        return [(name, labels.get(name, name.replace(OWN, "Your own"))) for name in self._all()]

    def choosing(self, name: str) -> "GrammarTexts":
        return replace(self, chosen=name) if name in self._all() else self

    def with_typed(self, text: str) -> "GrammarTexts":
        if text == self.text:
            return self
        name = self.chosen
        if name != OWN and name not in self.own:
            stem = OWN if name in (NONE, GIVEN) else f"{name}, edited"
            names = (stem if number == 1 else f"{stem} {number}" for number in count(1))
            name = next(one for one in names if one not in self.own)
        return replace(self, own=self.own | {name: text}, chosen=name)

    def showing(self, grammar: Grammar | None) -> "GrammarTexts":
        """With a text chosen that gives these rules."""
        if grammar is None:
            return self.choosing(NONE)
        for name, text in [(self.chosen, self.text), *self._all().items()]:
            if gives(text, grammar):
                return self.choosing(name)
        return replace(self, given=grammar.source, chosen=GIVEN)

    def _all(self) -> dict[str, str]:
        given = {GIVEN: self.given} if self.given else {}
        return {NONE: "", **bundled_grammars(), **given, OWN: _STARTER, **self.own}


def gives(text: str, grammar: Grammar | None) -> bool:
    """Whether applying a text would give just these rules, or none."""
    if grammar is None:
        return not text.strip()
    if is_json_text(text) and (made := compiled(text).grammar):
        return made.source == grammar.source
    return text.removeprefix("\ufeff") == grammar.source.removeprefix("\ufeff")
