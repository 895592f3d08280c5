import ast
import gc
import json
import re
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lab
from lab import Grammar, Temperature, TopK
from lab.grammar.matching import automaton
from tests.support.toy import PIECES, ToyModel

JSON = Grammar(file="json")


def allowed(grammar, toy, *pieces):
    return {PIECES[token] for token in np.flatnonzero(grammar.mask(toy, [toy.id(piece) for piece in pieces]))}


def combine(parts):
    """(GBNF, regular expression) pairs that mean the same."""
    signs = st.sampled_from(["?", "*", "+", "{2}", "{0,2}", "{2,}"])
    return (
        st.tuples(parts, parts).map(lambda two: (f"{two[0][0]} {two[1][0]}", two[0][1] + two[1][1]))
        | st.tuples(parts, parts).map(
            lambda two: (f"({two[0][0]} | {two[1][0]})", f"({two[0][1]}|{two[1][1]})")
        )
        | st.tuples(parts, signs).map(lambda two: (f"({two[0][0]}){two[1]}", f"({two[0][1]}){two[1]}"))
    )


ATOMS = st.sampled_from(
    [('"a"', "a"), ('"ab"', "ab"), ("[b-c]", "[b-c]"), ("[^a]", "[^a]"), (".", "."), ('"é"', "é")]
)
REGULAR = st.recursive(ATOMS, combine, max_leaves=6)


@given(REGULAR, st.lists(st.text("abcé", max_size=6), min_size=10, max_size=10))
def test_matching_agrees_with_regular_expressions(pair, texts):
    grammar = Grammar(f"root ::= {pair[0]}")
    assert [grammar.matches(text) for text in texts] == [bool(re.fullmatch(pair[1], text)) for text in texts]


@given(REGULAR, st.randoms())
def test_the_mask_and_the_explanations_agree(pair, chance):
    grammar, toy, tokens = Grammar(f"root ::= {pair[0]}"), ToyModel(), []
    for _ in range(4):
        mask = grammar.mask(toy, tokens)
        assert mask.tolist() == [grammar.explain(toy, tokens, token).allowed for token in range(len(PIECES))]
        if not mask[1:].any():
            break
        tokens.append(chance.choice((np.flatnonzero(mask[1:]) + 1).tolist()))


JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**15), 10**15)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.text(), values, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(st.text(), JSON_VALUES, max_size=3), st.sampled_from([None, 2]), st.booleans())
def test_the_json_grammar_takes_what_python_writes(value, indent, ascii_only):
    assert JSON.matches(json.dumps(value, indent=indent, ensure_ascii=ascii_only))


@pytest.mark.parametrize(
    "text", ['{"a":01}', '{"a":1,}', "{a:1}", '{"a":"\n"}', '{"a":"\\x"}', "{} ", "[]", '{"a":1.}']
)
def test_the_json_grammar_refuses(text):
    assert not JSON.matches(text)


@pytest.mark.parametrize(
    ("name", "prompt", "valid"),
    [
        ("json", "Give a JSON object with a cat's name and age.", json.loads),
        ("list", "List three fruits, one word each.", re.compile(r"(- .+\n)+").fullmatch),
        ("arithmetic", "What is 12 times 3?", lambda text: ast.parse(text.replace("=", "=="))),
    ],
)
def test_a_real_model_keeps_to_each_bundled_grammar(model, name, prompt, valid):
    grammar = Grammar(file=name)
    assert grammar.warnings == ()
    chain = grammar | lab.LogitBias(dict.fromkeys(model.end_tokens, 5)) | Temperature(0.7)
    runs = [lab.generate(model, lab.Chat(prompt), chain, max_tokens=80, seed=seed) for seed in range(4)]
    finished = [run.text for run in runs if run.stop_reason == "end"]
    assert finished
    assert all(valid(text) is not None and grammar.matches(text) for text in finished)
    assert all(grammar.check(run.text.removesuffix("\ufffd")).index is None for run in runs)


def test_the_end_is_allowed_exactly_when_the_text_is_complete(toy):
    grammar = Grammar('root ::= "ab" "c"?')
    assert allowed(grammar, toy) == {b"a", b"ab", b"abc"}
    assert allowed(grammar, toy, "ab") == {b"c", b"<end>"}
    assert allowed(grammar, toy, "abc") == {b"<end>"}


def test_a_character_may_span_tokens(toy):
    grammar = Grammar('root ::= "é" | "😀"')
    assert allowed(grammar, toy) == {"é".encode(), b"\xc3", b"\xf0\x9f"}
    assert allowed(grammar, toy, b"\xc3") == {b"\xa9"}
    assert allowed(grammar, toy, b"\xf0\x9f") == {b"\x98"}
    assert allowed(grammar, toy, b"\xf0\x9f", b"\x98", b"\x80") == {b"<end>"}
    assert allowed(Grammar("root ::= .*"), toy).isdisjoint({b"", b"\xff", b"\xa9"})
    assert b"<end>" not in allowed(Grammar("root ::= .*"), toy, b"\xc3")


def test_explanations(toy):
    grammar = Grammar('root ::= word "!"\nword ::= "a" [x-z]')
    why = grammar.explain(toy, [], "abc")
    assert (why.allowed, why.index) == (False, 1)
    assert [(option.text, option.rule, option.line) for option in why.expected] == [("[x-z]", "word", 2)]
    assert str(why) == "“abc” is refused at “b” after “a”. The grammar expects [x-z] (word, line 2)."
    assert "not complete yet" in grammar.explain(toy, [], 0).reason
    assert "‹C3›" in grammar.explain(toy, [], toy.id(b"\xc3")).reason
    assert grammar.explain(toy, [toy.id("a")], "x")
    assert [grammar.check(text).reason.split(".")[0] for text in ("ax!", "ax", "ab")] == [
        "The text is complete",
        "The text is unfinished",
        "The text is rejected at character 2, “b”",
    ]
    with pytest.raises(lab.GrammarError, match="does not follow the grammar: “b” is refused"):
        grammar.mask(toy, toy.tokenize("b"))


def test_token_references(toy):
    grammar = Grammar("root ::= <b> .+ <b>")
    assert allowed(grammar, toy) == {b"<b>"}
    assert b"<b>" not in allowed(grammar, toy, "<b>")
    assert b"<b>" in allowed(grammar, toy, "<b>", "a")
    with pytest.raises(lab.GrammarError, match="matches tokens, not text"):
        grammar.matches("<b>a<b>")


def test_ambiguity_and_depth_stay_cheap():
    grammar = Grammar('root ::= "(" root ")" | "(" root "]" | "x"')
    assert grammar.matches("(" * 400 + "x" + ")]" * 200)
    assert JSON.matches('{"a":' + "[" * 3000 + "]" * 3000 + "}")


def test_a_repeated_choice_of_thousands_is_within_the_work_limit(model):
    names = " | ".join(f'"{chr(code)}"' for code in range(0x4E00, 0x4E00 + 8000))
    assert Grammar(f"root ::= ({names})+").mask(model)[model.tokenize("一")[0]]


def test_a_mask_that_passes_the_work_limit_names_the_rule_and_keeps_the_text(toy, monkeypatch):
    grammar = Grammar('root ::= tangle\ntangle ::= "x" tangle tangle tangle | "x"')
    run = lab.Run(toy, "a", grammar).force("xxx")
    monkeypatch.setattr(automaton, "MAX_WORK", 2000)
    with pytest.raises(lab.GrammarError, match="The rule tangle can be matched in too many ways") as raised:
        run.extend(190)
    assert raised.value.run.text.startswith("xxx")


def test_positions_outlive_the_table(toy, monkeypatch):
    expected = lab.generate(toy, "a", JSON, seed=4).tokens
    monkeypatch.setattr(automaton, "_MAX_TABLE_WORK", -1)
    assert lab.generate(toy, "a", Grammar(JSON.source + "# not cached"), seed=4).tokens == expected


def test_top_k_before_a_grammar_can_starve_it(toy):
    logits = np.zeros(toy.vocabulary_size)
    logits[toy.id("a")] = 5
    with pytest.raises(
        lab.StageError, match=r"TopK\(1\) removed every token.*Put Grammar\(json\) before TopK\(1\)"
    ):
        (TopK(1) | JSON).apply(logits, vocabulary=toy)


def test_with_no_state_a_grammar_reads_the_generated_tokens(toy):
    step = Grammar('root ::= "ab"').apply(
        np.zeros(toy.vocabulary_size), generated=toy.tokenize("a"), vocabulary=toy
    )
    assert (step.token, step.figures["allowed"], step.figures["may_stop"]) == (toy.id("b"), 1, False)


def test_a_grammar_does_not_keep_a_model_alive():
    toy = ToyModel()
    JSON.mask(toy)
    reference = weakref.ref(toy)
    del toy
    gc.collect()
    assert reference() is None
