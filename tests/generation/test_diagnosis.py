"""Texts that don't end, and how masking distorts, on the default model."""

import itertools

import numpy as np
import pytest
from scipy.special import softmax

import lab
from lab import Grammar, TopK
from tests.support.toy import ToyModel

LOOSE = Grammar(r"""root ::= object
object ::= "{" ws (pair ("," ws pair)*)? "}"
pair   ::= string ws ":" ws value ws
value  ::= object | array | string | [0-9]+
array  ::= "[" ws (value ("," ws value)*)? "]"
string ::= "\"" [^"\n]* "\""
ws     ::= [ \t\n]*""")
RECURSIVE = Grammar(LOOSE.source.replace(r"[ \t\n]*", r"([ \t\n] ws)?"))
CAT = lab.Chat("Describe a cat in JSON")


@pytest.mark.parametrize("grammar", [LOOSE, RECURSIVE], ids=["repetition", "recursion"])
def test_whitespace_in_mid_object(model, grammar):
    found = lab.replay(
        model, "Hello, my name is", '{"name"' + " \n\t \n  \n" * 5, grammar | TopK(40)
    ).diagnose()
    assert (found.rule, found.line, found.holder, found.span.strip()) == ("ws", 7, "grammar", "")
    assert all(":" in label for label in found.exits)
    assert "Bound the repetition in ws" in found.cure


def test_an_unclosed_string(model):
    run = lab.replay(model, CAT, '{"name": "Tom", "story": "He is ' + "very " * 40, LOOSE | TopK(40))
    found = run.diagnose()
    assert (found.rule, found.span, found.repeats, found.holder) == ("string", " very", 40, "model")
    assert list(found.way_out) == ["Raw", "Grammar", "TopK(40)", "Final"]
    quoted = np.isin(np.arange(model.vocabulary_size), model.find_tokens('"').ids)
    closing = [(step.raw * quoted)[step.stages[0].after > 0].sum() for step in run.steps[-32:]]
    assert found.way_out["Raw"] == pytest.approx(np.mean(closing))


def test_a_sampler_that_holds_a_string_open(model):
    text = '{"name": "Tom", "story": "Tom is a cat. He likes fish. He is grey. At night he hunts. He is five.'
    no_quotes = lab.LogitBias(dict.fromkeys(model.find_tokens('"').ids, -9))
    found = lab.replay(model, CAT, text, LOOSE | no_quotes).diagnose()
    assert (found.rule, found.holder, found.repeats) == ("string", "sampler", 0)
    assert found.cure.startswith("Loosen LogitBias")


@pytest.mark.parametrize("wrap", [lab.Chain, lab.Resample])
def test_an_endless_array(model, wrap):
    found = lab.replay(
        model, CAT, '{"a": [' + ", ".join(map(str, range(1, 30))), wrap(LOOSE) | lab.Greedy()
    ).diagnose()
    assert (found.rule, found.way_out["Final"]) == ("array", 0)
    assert all("]" in label for label in found.exits)
    assert "array" in found._repr_html_()


@pytest.mark.parametrize(
    ("text", "chain", "words"),
    [
        ("", LOOSE, "no text yet"),
        ('{"a": 1', LOOSE, "at least 1 more character"),
        ('{"a": 1}<|im_end|>', LOOSE, "did end"),
        ('{"a": ' + "[" * 30, LOOSE, "The exit is “]"),
        ("bb", Grammar('root ::= "a" | list\nlist ::= "b" list'), "Line 2: list can never finish"),
        ("I am a cat. " * 6, lab.Greedy(), "could not have drawn"),
        ("The cat is grey.", lab.IgnoreEos(), "IgnoreEos takes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_texts(model, text, chain, words):
    assert words in str(lab.replay(model, lab.Chat("Say: the cat is grey."), text, chain).diagnose())


def test_greedy_decoding_in_a_circle(model):
    found = lab.generate(model, "I am a cat. I am a cat. I am a cat.", lab.Greedy(), max_tokens=30).diagnose()
    assert (found.holder, found.span, found.rule, found.way_out["Final"]) == (
        "sampler",
        " I am a cat.",
        None,
        0,
    )


def test_distortion_against_every_token_sequence():
    toy, grammar = ToyModel(end_logit=0), Grammar('root ::= "ab" "c"? | "x"')
    found = lab.distortion(toy, "y", grammar)
    raw, masked = dict.fromkeys(["ab", "abc", "x"], 0.0), dict.fromkeys(["ab", "abc", "x"], 0.0)
    for length in (1, 2, 3):
        for pieces in itertools.product(["a", "b", "c", "x", "ab", "abc"], repeat=length):
            if (text := "".join(pieces)) in raw:
                tokens = [*map(toy.id, pieces), 0]
                run = lab.replay(toy, "y", tokens, grammar)
                raw[text] += np.prod([softmax(step.logits)[step.token] for step in run.steps])
                masked[text] += np.prod([step.probs[step.token] for step in run.steps])
    table = found.table
    assert table["masked"].to_dict() == pytest.approx(masked)
    assert table["model"].to_dict() == pytest.approx(
        {text: p / sum(raw.values()) for text, p in raw.items()}, rel=1e-5
    )
    assert (table["tokenisations"]["abc"], found.masked_left_out, found.model_left_out) == (3, 0, 0)

    partial = lab.distortion(toy, "y", grammar, max_passes=3)
    assert partial.table["masked"].sum() + partial.masked_left_out == pytest.approx(1)
    assert partial.model_left_out >= 1 - partial.table["raw"].sum() / table["raw"].sum() > 0
    assert "not followed" in partial._repr_html_()
    assert len(found.plot().data) == 2


def test_masking_can_favour_a_string_that_the_model_would_hardly_write(model):
    grammar = Grammar('root ::= "No" | "Yes, it is a potato."')
    table = lab.distortion(model, lab.Chat("Is ice cold?"), grammar, max_passes=60).table
    assert table["masked"]["Yes, it is a potato."] > 10 * table["model"]["Yes, it is a potato."]
