"""Work along a text, or over a wide grammar, grows no faster than the text or the grammar."""

import gc
import pickle
import random
import weakref
from functools import partial

import numpy as np
import pytest

import lab
from lab import Grammar
from lab.grammar import history, triggers
from lab.grammar.analysis.examples import Examples
from lab.grammar.matching.position import WaitingPosition
from lab.grammar.matching.reader import Reader
from tests.support.toy import PIECES, ToyModel
from tests.tiers import scaled

NESTED = 'root ::= ("(" root ")" | [a-c])*'


def counted(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(1) or function(*given, **named))
    return calls


def applied(stage, toy, tokens):
    return stage.apply(np.zeros(toy.vocabulary_size), generated=tokens, vocabulary=toy)


ASKING = {
    "mask": (partial(Grammar, NESTED), Grammar.mask),
    "mask of an array": (partial(Grammar, NESTED), lambda stage, toy, ids: stage.mask(toy, np.array(ids))),
    "explain": (partial(Grammar, NESTED), lambda stage, toy, tokens: stage.explain(toy, tokens, 1)),
    "inspect": (partial(Grammar, NESTED), Grammar.inspect),
    "lazy": (partial(Grammar, NESTED, trigger_patterns="x+y"), Grammar.mask),
    "apply": (partial(Grammar, NESTED), applied),
    "enforcer": (partial(lab.FormatEnforcer, regex="[a-c()]*"), applied),
}


@pytest.mark.parametrize(("make", "ask"), ASKING.values(), ids=ASKING)
def test_walking_a_text_reads_each_token_once_and_keeps_no_model(make, ask, monkeypatch):
    toy, stage, follows = ToyModel(), make(), counted(monkeypatch, Reader, "follow")
    tokens = toy.tokenize("(a(c)b)" * 10)
    for index in range(len(tokens)):
        ask(stage, toy, tokens[:index])
    assert len(tokens) - 1 <= len(follows) <= 2 * len(tokens)
    reference = weakref.ref(toy)
    del toy
    gc.collect()
    assert reference() is None


def test_texts_that_take_turns_are_each_remembered(monkeypatch):
    toy, grammar, follows = ToyModel(), Grammar(NESTED), counted(monkeypatch, Reader, "follow")
    texts = [toy.tokenize("((" + letter * 100) for letter in "abc"]
    for index in range(100):
        for tokens in texts:
            grammar.mask(toy, tokens[:index])
    assert len(follows) < 330


def test_any_order_of_questions_gets_the_answers_of_a_fresh_start(monkeypatch):
    monkeypatch.setattr(history, "_MARKS", 4)
    toy, grammar, chance, text = ToyModel(), Grammar(NESTED), random.Random(0), ""
    for _ in range(150):
        if chance.random() < 0.3:
            text = text[: chance.randint(len(text) // 2, len(text))]
        text += "".join(chance.choices("((ac)", k=chance.choice([0, 1, 1, 20])))
        tokens = toy.tokenize(text)
        if (refused_at := grammar.check(text).index) is not None:
            with pytest.raises(lab.GrammarError, match="does not follow"):
                grammar.mask(toy, tokens)
            text, tokens = text[:refused_at], tokens[:refused_at]
        fresh = ToyModel()
        assert (
            grammar._read(toy, chance.choice([list, tuple, np.array])(tokens))[1]
            == (grammar._read(fresh, tokens)[1])
        )
        assert grammar.inspect(toy, tokens) == grammar.inspect(fresh, tokens)


@pytest.mark.parametrize(
    "tokens", [[1.0, 1], [1, 1.0], [True, True], [1, 1, -1], [1, 1, 99], [1, 1, "a"], [np.ones(2), 1], "aa"]
)
def test_bad_tokens_are_refused_though_they_resemble_the_last_text(toy, tokens):
    grammar = Grammar(NESTED)
    grammar.mask(toy, [1, 1])
    with pytest.raises(lab.ParameterError):
        grammar.mask(toy, tokens)


def test_a_list_may_be_changed_between_questions(toy):
    grammar, tokens = Grammar(NESTED), toy.tokenize("(aa")
    assert grammar.mask(toy, tokens)[toy.id(")")]
    tokens[0] = toy.id("c")
    assert not grammar.mask(toy, tokens)[toy.id(")")]


PARTS = [
    *(
        "a",
        "b",
        "ab",
        "A",
        " ",
        r"\n",
        "é",
        ".",
        "[ab]",
        "[^a]",
        "[^A]",
        "[[:upper:]]",
        "[[:^lower:]]",
        r"\w",
    ),
    *(r"\W", r"[\s\S]", "^", "$", r"\b", r"\B", r"\Z", "(?=b)", "(?!a)", "(?<=a)", "(?<!a$)"),
]
FORMS = [
    *("{0}{1}", "{0}{1}{2}", "{0}{1}{2}", "({0}|{1})", "(?i:{0})", "(?s:{0})", "(?m:{0})", "(?>{0}|{1})"),
    *(f"(?:{{0}}){sign}" for sign in ("?", "*", "+", "*?", "{{2}}", "{{1,3}}", "++")),
]


def made_up_pattern(chance, depth=3):
    if not depth or chance.random() < 0.25:
        return chance.choice(PARTS)
    return chance.choice(FORMS).format(*(made_up_pattern(chance, depth - 1) for _ in range(3)))


SPOKEN = [
    PIECES.index(piece) for piece in (b"a", b"b", b"ab", b" ", b"\n", b" a", b"", b"\xc3", b"\xa9", b"<end>")
]


def test_a_trigger_fires_where_a_search_of_the_whole_text_first_finds_it(toy):
    for chance in map(random.Random, range(scaled(1500))):
        form = chance.choice(["{}", "{}", "a{}", "^{}$", "(?i){}", r"(a|b){}\1"])
        words = chance.choice([(), (), ("b a",)])
        check_firing(toy, triggers.Triggers(words, (form.format(made_up_pattern(chance)),), ""), chance)


def check_firing(toy, lazy, chance):
    for _ in range(8):
        waiting, text = WaitingPosition(), b""
        for token in chance.choices(SPOKEN, k=10):
            waiting, text = waiting.then(token), text + PIECES[token]
            if token in toy.end_tokens:  # a reader passes over it
                continue
            starts = [*map(text.find, lazy.words), triggers._start_of_match(*lazy.compiled, text)]
            start, unread = next((start for start in starts if start >= 0), None), lazy.fired(toy, waiting)
            assert (start is None) == (unread is None), (lazy, text)
            if unread is not None:
                assert b"".join(PIECES[one][skip:] for one, skip in unread) == text[start:]
                break


@pytest.mark.parametrize("pattern", [r"<b>\s*(x)", r"^[\s\S]*?<b>(x[\s\S]*)$", r"(?i)\b(X)", r"(?<=>)x"])
def test_waiting_searches_only_where_a_pattern_may_have_matched(toy, pattern, monkeypatch):
    searches = counted(monkeypatch, triggers, "_start_of_match")
    reader = Grammar('root ::= "xy"', trigger_patterns=pattern).reader(toy)
    position = reader.beginning
    for index, token in enumerate(toy.tokenize("yes no <b>" * 100 + "x")):
        position = reader.advance(pickle.loads(pickle.dumps(position)) if index == 300 else position, token)
    assert np.flatnonzero(reader.mask(position)).tolist() == [toy.id("y")]
    assert len(searches) == 1


def test_examples_take_each_of_thousands_of_alternatives():
    words = [f"w{number}" for number in range(5000)]
    assert Grammar("root ::= " + " | ".join(f'"{word}"' for word in words)).examples() == words


@pytest.mark.parametrize(("source", "count"), [('"a"{300}', 1), ('("a" | "b") "c"? "d"{100}', 4)])
def test_examples_stop_when_a_small_language_is_used_up(source, count, monkeypatch):
    attempts = counted(monkeypatch, Examples, "_attempt")
    assert len(Grammar(f"root ::= {source}").examples(1000)) == count
    assert len(attempts) <= 8 * count
