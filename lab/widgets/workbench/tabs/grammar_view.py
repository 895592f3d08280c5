"""What the Grammar tab shows: checks of the draft in its editor, and the grammar at the selected step."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from lab.errors import GrammarError, counted
from lab.grammar.analysis.inspection import Inspection, Inspector
from lab.grammar.matching.masks import Refusal
from lab.grammar.stage import Grammar
from lab.plots.markup import template
from lab.plots.railroad import diagram
from lab.sampling.step import Step
from lab.sampling.trace import Pass, Trace
from lab.sampling.vocabulary import continuation, text_of, token_label
from lab.widgets.workbench.tabs.grammar_texts import Compiled

_FAVOURITES, _TOKENS_OF_CONTEXT, _MOST_WARNINGS = 10, 12, 10


@dataclass
class Questions:
    """What the user has typed and chosen in the tab."""

    test: str = ""
    """A string to test against the rules in the editor."""
    token: str | int = ""
    """A text or token id, to explain why it is allowed or refused."""
    rule: str | None = None
    """The rule in the railroad diagram. None is whichever rule the text is in."""
    diagnosing: bool = False


class GrammarView:
    """Answers the questions. It keeps its slower results for as long as their inputs stay the same."""

    def __init__(self, questions: Questions) -> None:
        self._questions = questions
        self._trail: tuple[Hashable, Inspector] | None = None
        self._tested: tuple[Hashable, dict[str, Any]] | None = None

    def current(
        self, editor: Compiled, applied: Grammar | None, looked_at: tuple[Step, Trace] | None
    ) -> dict[str, Any]:
        """`applied` is the chain's grammar, if it has the editor's rules."""
        shown = applied or editor.grammar
        done = _grammar_pass(looked_at[1]) if looked_at else None
        inspection = self._inspect(done) if done else None
        # Positions in another source than the editor's would point at the wrong text.
        live = inspection if done and applied and applied.source == _grammar(done).source else None
        return {
            "draft": {
                "error": str(editor.error or ""),
                "line": editor.error.line if isinstance(editor.error, GrammarError) else None,
                "warnings": _first_few([*editor.warnings, *(shown.warnings if shown else ())]),
            },
            "spans": live.spans if live else (),
            "calls": live.calls if live else (),
            "test": self._test(shown),
            "railroad": self._railroad(shown, live),
            "step": self._at_step(done, inspection) if done and inspection else "",
            "answer": self._answer(done) if done else "",
        }

    def _test(self, grammar: Grammar | None) -> dict[str, Any]:
        text = self._questions.test
        if grammar is None or not text:
            return {}
        if not self._tested or self._tested[0] != (grammar.source, text):
            try:
                result = grammar.check(text)
                self._tested = (grammar.source, text), {"verdict": result.verdict, "reason": result.reason}
            except GrammarError as error:
                return {"verdict": "rejected", "reason": str(error)}
        return self._tested[1]

    def _railroad(self, grammar: Grammar | None, live: Inspection | None) -> dict[str, Any]:
        if grammar is None:
            return {"rules": [], "rule": "", "svg": ""}
        rules, name = grammar.rules, self._questions.rule
        if name is None or name not in rules:
            name = _innermost_shared(live) if live else "root"
        starts = {start for start, _ in (*live.spans, *live.calls)} if live else set()
        return {"rules": list(rules)[:500], "rule": name, "svg": diagram(rules[name], starts)}

    def _inspect(self, done: Pass) -> Inspection:
        context, start = done.context, done.context.state.start
        key = context.state.language, context.tokens[:start].tobytes()
        if not self._trail or self._trail[0] != key:
            self._trail = key, Inspector.of(_grammar(done), context)
        return self._trail[1].inspect(context.tokens[start:].tolist(), context.state.position)

    def _at_step(self, done: Pass, inspection: Inspection) -> str:
        context, vocabulary = done.context, done.context.require_vocabulary()
        allowed = _grammar(done).reader(vocabulary).mask(context.state.position)
        leading = done.before.leading(_FAVOURITES).tolist()
        if not allowed[leading].any():  # then also list the two likeliest tokens that are allowed
            leading[-2:] = done.before.keep(allowed[done.before.ids]).leading(2).tolist()
        first = context.state.start - context.prompt_length
        closings: dict[int, list[str]] = {}
        for rule, index in inspection.closed:
            closings.setdefault(first + index, []).append(rule)
        return template("grammar_step").render(
            inspection=inspection,
            size=context.vocabulary_size,
            figures=context.figures,
            so_far=text_of(vocabulary, context.generated[-_TOKENS_OF_CONTEXT:]),
            cut=context.position > _TOKENS_OF_CONTEXT,
            favourites=[
                (token, token_label(vocabulary, token), done.before.prob(token), bool(allowed[token]))
                for token in leading
            ],
            closings=[
                (position, token_label(vocabulary, int(context.generated[position])), rules)
                for position, rules in closings.items()
            ],
        )

    def _answer(self, done: Pass) -> str:
        """Why the token asked about is allowed or refused. Of several, the first refused is explained."""
        asked, vocabulary = self._questions.token, done.context.require_vocabulary()
        reader, place = _grammar(done).reader(vocabulary), done.context.state.position
        tokens = [asked] if isinstance(asked, int) else continuation(vocabulary, asked)
        for count, token in enumerate(tokens):
            after = reader.follow(place, token)
            if isinstance(after, Refusal) or len(tokens) == 1:
                lead = f"After {done.context.quote(*tokens[:count])}, " if count else ""
                return lead + reader.explain(place, token).reason
            place = after
        return f"{done.context.quote(*tokens)} is allowed, as {len(tokens)} tokens." if tokens else ""


def _first_few(warnings: list[str]) -> list[str]:
    if (more := len(warnings) - _MOST_WARNINGS) > 0:
        return [
            *warnings[:_MOST_WARNINGS],
            f"There {'is' if more == 1 else 'are'} {counted(more, 'more warning')}.",
        ]
    return warnings


def _grammar_pass(trace: Trace) -> Pass | None:
    return next(
        (done for done in trace.passes if isinstance(done.stage, Grammar) and done.stage.enabled), None
    )


def _grammar(done: Pass) -> Grammar:
    assert isinstance(done.stage, Grammar)
    return done.stage


def _innermost_shared(inspection: Inspection) -> str:
    """The innermost rule that all the parser's stacks have in common."""
    levels = zip(*(stack.rules for stack in inspection.stacks), strict=False)
    shared = list(takewhile(lambda names: len(set(names)) == 1, levels))
    return str(shared[-1][0]) if shared else "root"
