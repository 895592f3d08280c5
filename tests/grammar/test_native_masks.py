"""A grammar means here what it means in llama.cpp."""

import random
from pathlib import Path

import pytest

from lab.grammar.stage import bundled_grammars
from tests.support.grammar_oracle import compare
from tests.support.native import needs_oracle

pytestmark = needs_oracle
SHARED = Path(__file__).parents[3] / "shared" / "data" / "gbnf"

FEATURES = [
    r"root ::= [\U0001F600-\U0001F64F]+",
    r'root ::= ([一-龥] | "。")+',
    r"root ::= [^é一-丁a-y]+",
    r'root ::= "naïve " . . "\u20AC" .*',
    'root ::= <[100-200]> [a-z]+ !<[300,400-40000]> "x"',
    'root ::= "a"? <|endoftext|> | !<[500]>* <[500]> [0-9]+',
    'root ::= "(" root ")" | "(" root "]" | "x"',
    'root ::= ("ab"{2,3} | [c-e]{0,4} "f"{2,}){2} "g"{0,3000}',
    'root ::= ws* "a"\nws ::= " "*',
    'root ::= "a"\r\nroot ::= # the last wins\r\n  "b" |\r  "c" [] "" | \n',
    r"root ::= [-a\]\-^]+ [a-] [z-a0]",
]
BORDERLINE = [
    'root ::= "a"{2000}',
    'root ::= "a"{2001}',
    'root ::= "a"{50}{50}',
    'root ::= "a"{40}{50}',
    'root ::= ("a"{0,50}){0,50}',
    'root ::= ("a"{0,39}){0,50}',
    'root ::= ("a"{0,40}){0,50}',
    'root ::= ("a"{50}){50}',
    'root ::= (a b){1000}\na ::= "a"\nb ::= "b"',
    'a ::= "a"\nb ::= "b"\nroot ::= (a b){1000}',
    'root ::= "a"{3,2}',
    'root ::= "a"{,2}',
    'root ::= "a"{ 1 , 2 }',
    'root ::= "a"{0}*',
    'root ::= ""+',
    'root ::= "a"?*',
    'root ::= ("a" | )*',
    'root ::= ("a"?)*',
    'root ::= gap+\ngap ::= | " "',
    'root ::= "a"\n  | "b"',
    'root ::= "a\nb"',
    'root\n::= "a"',
    'root ::= my_rule\nmy_rule ::= "a"',
    r'root ::= "\d"',
    r'root ::= "\x4"',
    "root ::= <two tokens>",
    "root ::= <[5-1]>",
    'start ::= "a"',
    'root ::= root "a" | "b"',
    'root ::= "a"\nunused ::= unused "a"',
    "root ::=",
    *("root ::= " + "(" * depth + '"a"' + ")" * depth for depth in (255, 256, 257)),
    '\ufeffroot ::= "a"',
]


def random_grammar(chance):
    """Rules call only later ones before their first character, so there is no left recursion."""
    names = ["root", "one", "two", "three"]
    terminals = ['"a"', '"ab"', '" the"', '"é"', '"}"', "[a-f]", "[0-9 ]", '[^a-z"]', "[α-ω]", "[😀-🙏]", "."]  # noqa: RUF001

    def item(rule, depth):
        later = names[rule + 1 :]
        match chance.randrange(6):
            case 0 if depth < 2:
                text = f"({alternatives(rule, depth + 1)})"
            case 1 if later:
                text = chance.choice(later)
            case 2:
                text = f'("<" {chance.choice(names)})'
            case _:
                text = chance.choice(terminals)
        return text + chance.choice(["", "", "", "?", "*", "+", "{2}", "{1,3}"])

    def alternatives(rule, depth):
        sequences = (
            [item(rule, depth) for _ in range(chance.randint(1, 3))] for _ in range(chance.randint(1, 3))
        )
        return " | ".join(map(" ".join, sequences))

    return "\n".join(f"{name} ::= {alternatives(rule, 0)}" for rule, name in enumerate(names))


def assert_agreement(model, grammars, steps):
    results = compare(model.path, grammars, steps)
    for source, result in zip(grammars, results, strict=True):
        assert result["differences"] == [], source
        assert result["native_loads"] == (result["loads"] and not result["warned"]), (source, result)
    return results


def test_bundled_grammars_and_each_feature(model):
    results = assert_agreement(model, [*bundled_grammars().values()] * 2 + FEATURES, steps=20)
    assert all(result["compared"] for result in results)
    assert sum(result["partial"] for result in results) > 20


def test_we_load_and_refuse_the_same(model):
    results = assert_agreement(model, BORDERLINE, steps=2)
    assert 10 < sum(result["native_loads"] for result in results) < len(results) - 10


def test_random_grammars(model):
    chance = random.Random(0)
    results = assert_agreement(model, [random_grammar(chance) for _ in range(20)], steps=5)
    assert sum(result["compared"] for result in results) > 60


@pytest.mark.skipif(not SHARED.is_dir(), reason="other people's grammars are not beside this checkout")
def test_other_peoples_grammars(model):
    grammars = [path.read_bytes().decode() for path in sorted(SHARED.glob("*.gbnf"))]
    assert sum(result["loads"] for result in assert_agreement(model, grammars, steps=12)) >= 10
