"""Rule stacks, closed rules, examples and diagrams."""

import re
from xml.etree import ElementTree

import pytest

import lab
from lab import Grammar
from lab.grammar.sources import bundled_grammars


def test_the_stack_names_the_rule_that_really_called(toy):
    grammar = Grammar(
        'root ::= left | right\nleft ::= "x" tail\nright ::= "y" tail\ntail ::= [0-2]{2} more\nmore ::= "a" '
        'more | ""'
    )
    seen = grammar.inspect(toy, toy.tokenize("y0"))
    assert [(stack.rules, stack.expected) for stack in seen.stacks] == [
        (("root", "right", "tail"), ("[0-2]",))
    ]
    assert [grammar.source[slice(*span)] for span in (*seen.spans, *seen.calls)] == ["[0-2]", "right", "tail"]
    assert (seen.allowed, seen.may_stop, seen.closed) == (3, False, (("left", 0),))
    later = grammar.inspect(toy, toy.tokenize("y00" + "a" * 150))
    assert (later.stacks[0].rules, later.may_stop, later.must_stop) == (
        ("root", "right", "tail", "more"),
        True,
        False,
    )


def test_the_token_that_closed_a_rule_off(model):
    tokens = model.tokenize("Thought: add\nAction: calculate[1]\nObservation: 1\n")
    assert Grammar(file="react-broken").inspect(model, tokens).closed == (("answer", 0),)
    repaired = Grammar(file="react")
    assert not repaired.inspect(model, tokens).closed
    done = repaired.inspect(model, tokens + model.tokenize("Final Answer: 1\n"))
    assert (done.must_stop, dict(done.closed)["turn"]) == (True, len(tokens))


@pytest.mark.parametrize("name", bundled_grammars())
def test_examples_are_in_the_language_and_diagrams_are_svg(name):
    grammar = Grammar(file=name)
    examples = grammar.examples(60)
    assert len(set(examples)) == 60
    assert all(map(grammar.matches, examples))
    covering = "".join(grammar.examples())
    words = re.findall(r'"([A-Za-z]{3,})"', grammar.source)
    assert all(word in covering for word in words)
    drawn = re.findall(r"<svg.*?</svg>", grammar.diagram()._repr_html_(), re.DOTALL)
    assert len([ElementTree.fromstring(svg) for svg in drawn]) == len(grammar.rules)


def test_examples_reach_every_alternative_however_deep():
    rules = "\n".join(f'r{n} ::= "<{n}>" | "-" r{n + 1}' for n in range(100))
    examples = Grammar(f'root ::= r0\n{rules}\nr100 ::= "end" | never\nnever ::= "x" never').examples()
    assert {text.lstrip("-") for text in examples} == {"end", *(f"<{n}>" for n in range(100))}


def test_examples_say_when_they_fall_short():
    small = Grammar('root ::= "a" | "b" | "c"')
    assert small.examples(10) == ["a", "b", "c"]
    with pytest.warns(UserWarning, match="needs 3 strings"):
        assert small.examples(2) == ["a", "b"]
    with pytest.warns(UserWarning, match="than the limits allow"):
        assert Grammar('root ::= "a" | b{2000}\nb ::= c{2000}\nc ::= "c"{2000}').examples() == ["a"]
    with pytest.raises(lab.GrammarError, match="Did you mean root"):
        small.diagram("rot")
