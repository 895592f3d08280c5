"""Resampling, lazy starts and fast-forwarding."""

import json
import pickle

import numpy as np
import pytest
from scipy import stats

import lab
from lab import Grammar, Resample, TopK


@pytest.fixture
def four(toy):
    """The probabilities .5, .3, .15 and .05 for a, b, c and x."""
    ids, logits = toy.tokenize("a") + toy.tokenize("bcx"), np.full(toy.vocabulary_size, -np.inf)
    logits[ids] = np.log([0.5, 0.3, 0.15, 0.05])
    return ids, lambda chain, **keywords: chain.apply(logits, vocabulary=toy, **keywords)


NOT_A = Grammar("root ::= [bcx]{1,9}")


def test_the_two_ways_give_their_own_distributions(four):
    ids, apply = four
    np.testing.assert_allclose(apply(NOT_A | TopK(2)).probs[ids], [0, 2 / 3, 1 / 3, 0])
    steps = [apply(Resample(NOT_A, TopK(2)), seed=seed) for seed in range(2000)]
    np.testing.assert_allclose(steps[0].probs[ids], [0, 19 / 24, 5 / 24, 0])
    counts = [sum(step.token == token for step in steps) for token in ids[1:3]]
    assert stats.chisquare(counts, 2000 * steps[0].probs[ids[1:3]]).pvalue > 0.001

    first, second = (
        next(step for step in steps if step.figures["redrawn"] is again) for again in (False, True)
    )
    assert first.figures["redraw_chance"] == second.figures["redraw_chance"] == pytest.approx(0.625)
    assert ([one.kept for one in first.stages], [one.kept for one in second.stages]) == ([4, 2], [3, 2])
    assert "only checks here" in first.stages[0].summary
    assert "is refused at “a”" in first.why("a")
    assert first.why("c").endswith("could still have come from a redraw under the mask.")
    assert first._repr_html_().count('sl-gone" colspan') == 3


def test_resampling_keeps_an_allowed_first_draw_and_advances_state_once(four):
    _, apply = four
    for seed in range(40):
        free, step = (
            apply(chain, seed=seed) for chain in (lab.Mirostat2(2), Resample(NOT_A, lab.Mirostat2(2)))
        )
        assert (step.token == free.token) == (not step.figures["redrawn"])
        surprise = -np.log2(step.stages[1].after[step.token])
        assert apply(step.chain, state=step.state).figures["mu"] == pytest.approx(4 - 0.1 * (surprise - 2))


def test_resample_as_a_chain(toy):
    chain = Resample(NOT_A, "TopK(2)") | lab.Temperature(2)
    assert chain == Resample(NOT_A, TopK(2) | lab.Temperature(2)) != NOT_A | TopK(2) | lab.Temperature(2)
    assert lab.Chain.parse(str(chain)) == pickle.loads(pickle.dumps(chain)) == chain
    assert lab.Chain.parse(str(Resample(NOT_A))) == Resample(NOT_A)
    assert all(map(NOT_A.matches, lab.evaluate(toy, chain, ["a"], samples=5, progress=False).samples.text))
    assert lab.replay(toy, "a", "xxb", chain).text == "xxb"
    assert (
        lab.generate(toy, "a", Resample(Grammar("root ::= [0]", enabled=False), TopK(3))).tokens
        == lab.generate(toy, "a", TopK(3)).tokens
    )
    for wrong in (
        lambda: TopK(1) | chain,
        lambda: Resample(TopK(1), NOT_A),
        lambda: lab.Chain.parse(f"Greedy | {chain}"),
    ):
        with pytest.raises(lab.ChainError, match="Resample"):
            wrong()


def test_a_grammar_starts_after_the_thinking_block(model):
    grammar = Grammar(schema={"enum": ["yes", "no"]}, after="</think>")
    run = lab.replay(model, "Is ice cold?", "<think>It is { frozen. </think", grammar)
    assert "Waiting for '</think>'" in repr(grammar.inspect(model, run.tokens))
    probs = run.peek().probs
    assert [bool(probs[model.tokenize(text)[0]]) for text in (">", '>"', "><", " cat", "<|im_end|>")] == [
        True,
        True,
        False,
        True,
        False,
    ]
    assert json.loads(run.force(">").extend().text.partition("</think>")[2]) in ("yes", "no")
    assert json.loads(lab.generate(model, "Is ice cold? <think>\n\n</think>\n\n", grammar).text) in (
        "yes",
        "no",
    )


def test_triggers(toy):
    lazy = Grammar('root ::= "(" [0-2] ")"', triggers="(")
    assert lab.Chain.parse(str(lazy))[0] == pickle.loads(pickle.dumps(lazy)) == lazy
    run = lab.replay(toy, "(", "xy(", lazy).extend()
    assert lazy.matches(run.text[2:])
    assert run.steps[0].stages[0].summary.endswith("it is waiting for '('.")
    with pytest.raises(lab.GrammarError, match="reads its own trigger"):
        lab.replay(toy, "a", "x", Grammar('root ::= "a"', triggers="x"))
    with pytest.raises(lab.GrammarError, match="pattern can't be read"):
        Grammar(file="json", trigger_patterns="(")


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (["(?:(?:a{1000}){1000}){1000}"], "over 50,000 parts"),
        (["a{10000000}"], "over 50,000 parts"),
        (["(" * 40 + "a" + ")+" * 40], "over 50,000 parts"),
        (["a{30000}", "b{30000}"], r"Lower the counts in 'b\{"),
        (["[[:alpha:][](a{1000}){1000}]"], "over 50,000 parts"),
        (["(?x)a{1 000 000}"], "verbose"),
        (["a" * 10_001], "over 10,000 bytes"),
        (["(?R)"], "can't be read"),
        (["(?u)a"], "can't be read"),
        (["\ud800"], "can't be read.*surrogates"),
        (["[a"], "can't be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_trigger_pattern_is_refused_at_load(patterns, message):
    with pytest.raises(lab.GrammarError, match=message):
        Grammar('root ::= "a"', trigger_patterns=patterns)


@pytest.mark.parametrize("pattern", ["[[:digit:]]{2}", r"(?<n>[^]x[]\d)", "{e<=1}|12"])
def test_the_syntax_of_a_trigger_pattern(toy, pattern):
    lazy = Grammar('root ::= "12" "0"', trigger_patterns=pattern)
    assert lab.replay(toy, "a", "x12", lazy).extend().text == "x120"


def test_a_trigger_pattern_that_splits_a_character_is_told():
    def told(pattern):
        return " ".join(Grammar('root ::= "é!"', trigger_patterns=pattern).warnings)

    assert "[éè] stands for one byte" in told("[éè]")
    assert "last byte of é" in told("é+")
    assert not told(r"(?:é|è)+\[é][\x80-\xff]")


def test_a_diagram_takes_one_name():
    with pytest.raises(lab.ParameterError, match="one rule's name"):
        Grammar(file="json").diagram(["root"])


def test_a_trigger_pattern_cannot_hang(toy, monkeypatch):
    monkeypatch.setattr("lab.grammar.triggers._TIMEOUT", 0.01)
    with pytest.raises(lab.GrammarError, match="takes too long"):
        lab.replay(
            toy, "a", "x" * 150 + "y", Grammar(file="json", trigger_patterns=r"^(x|xx)+(x|xx)+\1\2$z$")
        )


@pytest.mark.parametrize("wrap", [lab.Chain, Resample])
def test_fast_forward_appends_what_the_grammar_fixes(model, wrap):
    grammar = Grammar('root ::= "Sentiment of the 😀 review: " ("good" | "bad") "."', fast_forward=True)
    run = lab.generate(model, "Review: I love it.\n", wrap(grammar) | lab.Mirostat2(3), seed=1)
    fixed = model.tokenize("Sentiment of the 😀 review: ")
    assert grammar.matches(run.text)
    assert run.tokens[: len(fixed)] == fixed
    assert [step.forced for step in run.steps[: len(fixed) + 1]] == [True] * len(fixed) + [False]
    assert run.steps[len(fixed)].figures["mu"] == 6
    assert "fast_forward appends" in run.steps[0].why("S")
