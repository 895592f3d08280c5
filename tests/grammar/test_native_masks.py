"""A grammar means here what it means in llama.cpp."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lab
from lab.grammar.sources import bundled_grammars
from tests.support.grammar_oracle import compare
from tests.support.native import needs_oracle
from tests.support.schemas import SCHEMAS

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


NAMES = ["root", "one", "two", "three"]
TERMINALS = ['"a"', '"ab"', '" the"', '"é"', '"}"', "[a-f]", "[0-9 ]", '[^a-z"]', "[α-ω]", "[😀-🙏]", "."]  # noqa: RUF001


def bodies(rule, depth=0):
    """Rules call only later ones before their first character, so there is no left recursion."""
    items = [st.sampled_from(TERMINALS + NAMES[rule + 1 :]), st.sampled_from(NAMES).map('("<" {})'.format)]
    items += [bodies(rule, depth + 1).map("({})".format)] if depth < 2 else []
    signs = st.sampled_from(["", "", "", "?", "*", "+", "{2}", "{1,3}"])
    sequences = st.lists(st.tuples(st.one_of(items), signs).map("".join), min_size=1, max_size=3).map(
        " ".join
    )
    return st.lists(sequences, min_size=1, max_size=3).map(" | ".join)


@pytest.fixture(scope="module")
def made_up():
    """Collected first, so that one process of the oracle serves them all."""
    grammars = []

    @settings(max_examples=30, suppress_health_check=list(HealthCheck))
    @given(st.tuples(*map(bodies, range(len(NAMES)))))
    def collect(drawn):
        grammars.append("\n".join(f"{name} ::= {body}" for name, body in zip(NAMES, drawn, strict=True)))

    collect()
    return grammars


@pytest.fixture(scope="module", params=["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def either(request):
    return lab.load(request.param)


def assert_agreement(model, grammars, steps):
    results = compare(model.path, grammars, steps)
    for source, result in zip(grammars, results, strict=True):
        assert result["differences"] == [], source
        assert result["native_loads"] == (result["loads"] and not result["warned"]), (source, result)
    return results


def test_bundled_grammars_and_each_feature(either):
    results = assert_agreement(either, [*bundled_grammars().values(), *FEATURES], steps=20)
    assert all(result["compared"] for result in results)
    assert sum(result["partial"] for result in results) > 20


def test_we_load_and_refuse_the_same(model):
    results = assert_agreement(model, BORDERLINE, steps=2)
    assert 10 < sum(result["native_loads"] for result in results) < len(results) - 10


def test_made_up_grammars(either, made_up):
    assert sum(result["compared"] for result in assert_agreement(either, made_up, steps=5)) > 60


def test_lazy_grammars(either):
    call, name = 'root ::= "<call>" [a-z]{2,9} "</call>"', 'root ::= "name" [0-9]+ "."'
    word = either.tokenize(" name")
    lazy = [
        ({"source": call, "triggers": ["<call>"]}, "Let me see. <call>ab"),
        ({"source": name, "triggers": ["never", "name"]}, "Its surname"),
        ({"source": 'root ::= " name" [0-9]+', "triggers": word}, "Its name"),
        ({"source": f"root ::= <[{word[0]}]> [0-9]+", "triggers": word}, "Its name"),
        ({"source": name, "trigger_patterns": [r"</think>\s*(x)?(name)"]}, "A name</think> name"),
        ({"source": name, "trigger_patterns": [r"^[\s\S]*?: (name\d)$"]}, "name1: name2"),
    ]
    cases = [settings | {"lead": either.tokenize(text)} for settings, text in lazy]
    for result in assert_agreement(either, cases, steps=12):
        assert 0 < result["masked"] < result["compared"] - 1


def test_llama_cpp_loads_what_we_make_from_schemas_and_regexes(model):
    made = [lab.Grammar(schema=schema) for schema in SCHEMAS]
    made += [lab.Grammar(regex=r"(\d{60}-){60}x{2500,4200}"), lab.Grammar(regex=r"(?i)[^\W_]+( é| 😀)?")]
    assert all(
        result["native_loads"] for result in assert_agreement(model, [one.source for one in made], steps=8)
    )


@pytest.mark.skipif(not SHARED.is_dir(), reason="other people's grammars are not beside this checkout")
def test_other_peoples_grammars(either):
    grammars = [path.read_bytes().decode() for path in sorted(SHARED.glob("*.gbnf"))]
    assert sum(result["loads"] for result in assert_agreement(either, grammars, steps=12)) >= 10
