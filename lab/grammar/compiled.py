"""A grammar's source, read once and shared by every stage that holds the same text."""

from functools import lru_cache

from lab.errors import GrammarError
from lab.grammar.automaton import DEAD, Automaton
from lab.grammar.checks import check
from lab.grammar.explanation import Explanation, explain_text
from lab.grammar.masks import Masker, Position
from lab.grammar.parser import parse
from lab.grammar.program import Program
from lab.grammar.source import Source
from lab.grammar.stacks import BEGINNING
from lab.sampling.vocabulary import per_vocabulary

MAX_SOURCE = 250_000


class Compiled:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_SOURCE:
            raise GrammarError(f"The grammar has {len(text):,} characters; the limit is {MAX_SOURCE:,}.")
        source = Source(text)
        rules, warnings = parse(source)
        self.warnings = (*warnings, *check(source, rules))
        self.program = Program(source, rules)
        automaton = self._automaton = Automaton(self.program)
        with automaton.working():
            self.beginning = Position(automaton.settle([BEGINNING]))
        self.masker = per_vocabulary(lambda vocabulary: Masker(automaton, vocabulary))

    def read(self, text: str) -> Explanation:
        """Match a whole text character by character, which needs no model."""
        automaton, stacks = self._automaton, self.beginning.stacks
        for index, character_class in enumerate(automaton.classes_of([*map(ord, text)]).tolist()):
            with automaton.working():
                if (state := automaton.move(automaton.number(stacks), character_class)) == DEAD:
                    return explain_text(self.program, text, index, stacks)
                stacks = automaton.stacks(state)
        return explain_text(self.program, text, len(text), stacks)


@lru_cache(maxsize=8)
def compile_grammar(text: str) -> Compiled:
    return Compiled(text)
