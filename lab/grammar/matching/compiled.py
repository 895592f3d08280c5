"""A compiled grammar. Stages with the same source share one, and so share its caches."""

import sys
from collections.abc import Sequence
from functools import cached_property, lru_cache

from lab.errors import GrammarError
from lab.grammar.analysis.endings import ending_warnings
from lab.grammar.analysis.lengths import Lengths
from lab.grammar.gbnf.checks import check
from lab.grammar.gbnf.parser import parse
from lab.grammar.gbnf.source import MAX_SOURCE, Source
from lab.grammar.gbnf.syntax import Character, CharacterSet
from lab.grammar.gbnf.unclosed import doubtful_marks, unclosed_mark
from lab.grammar.matching.automaton import DEAD, Automaton
from lab.grammar.matching.explanation import Explanation, explain_text
from lab.grammar.matching.masks import Masker
from lab.grammar.matching.position import Position
from lab.grammar.matching.program import Program
from lab.grammar.matching.stacks import BEGINNING, COMPLETE, Frame, Stacks
from lab.sampling.vocabulary import per_vocabulary

_WORK_FOR_A_TEXT, _WORK_FOR_A_CHARACTER = 3_000_000, 1000
_LOOK_AHEAD = 64  # characters: more than a token has


class Compiled:
    """A grammar's program and automaton, with a masker for each vocabulary."""

    def __init__(self, program: Program, notes: Sequence[str] = ()) -> None:
        self.program, self._notes = program, notes
        automaton = self._automaton = Automaton(program)
        with automaton.working():
            self.beginning = Position(automaton.settle([BEGINNING]))
        self.masker = per_vocabulary(lambda vocabulary: Masker(automaton, vocabulary))
        self.fixed_text = lru_cache(1024)(self._find_fixed_text)

    @cached_property
    def lengths(self) -> Lengths:
        return Lengths(self.program)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        return (*self._notes, *ending_warnings(self.program, self.lengths, self._notes))

    def start_of(self, rule: str) -> Position:
        """The position at the start of a rule, as if it were root, but with no end token allowed."""
        entry = self.program.entry_of(rule)
        with self._automaton.working():
            return Position(self._automaton.settle([(entry, Frame(frozenset([COMPLETE])))]) - {COMPLETE})

    def _find_fixed_text(self, position: Position) -> bytes:
        """The text that must come next, up to the grammar's next choice."""
        automaton, stacks, text = self._automaton, position.stacks, ""
        while len(text) < _LOOK_AHEAD and (character := self._only_character(stacks)):
            text += character
            with automaton.working():
                state = automaton.move(automaton.number(stacks), *automaton.classes_in(character))
                stacks = automaton.stacks(state)
        return text.encode(errors="replace")[len(position.pending) :]

    def _only_character(self, stacks: Stacks) -> str:
        """The character that every stack awaits, if there is one."""
        codes = set()
        for at, _ in stacks:
            match self.program.nodes[at].piece:
                case Character(allowed=CharacterSet([(code, last)], False)) if code == last <= sys.maxunicode:
                    codes.add(code)
                case _:
                    return ""
        return chr(*codes) if len(codes) == 1 else ""

    def read(self, text: str) -> Explanation:
        """Match a whole text character by character, which needs no model."""
        automaton, stacks = self._automaton, self.beginning.stacks
        left = _WORK_FOR_A_TEXT + _WORK_FOR_A_CHARACTER * len(text)
        for index, character_class in enumerate(automaton.classes_in(text)):
            with automaton.working(left) as budget:
                if (state := automaton.move(automaton.number(stacks), character_class)) == DEAD:
                    return explain_text(self.program, text, index, stacks)
                stacks = automaton.stacks(state)
            left -= budget.spent
        return explain_text(self.program, text, len(text), stacks)


@lru_cache(maxsize=8)
def compile_grammar(text: str) -> Compiled:
    if len(text) > MAX_SOURCE:
        raise GrammarError(f"The grammar has {len(text):,} characters; the limit is {MAX_SOURCE:,}.")
    source = Source(text)
    try:
        rules, warnings = parse(source)
        warnings += check(source, rules)
    except GrammarError as error:
        raise unclosed_mark(source, error) or error from None
    warnings += doubtful_marks(source)
    return Compiled(Program(source, rules), warnings)
