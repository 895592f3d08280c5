"""The private parts of other libraries that the lab relies on. Each is used in one function.

A failure here means that an upgrade has changed one. The message names the function to adapt.
"""

import re
from contextlib import contextmanager

import pytest

from lab.engines.constraints import llama_grammar_source
from lab.grammar.regexes import tree


@contextmanager
def relying_on(interface, function):
    try:
        yield
    except Exception as error:
        pytest.fail(f"{interface} has changed, so {function} must be adapted. {error!r}")


A, B = tree.Literal(ord("a")), tree.Literal(ord("b"))
ONE = tree.Width(1, 1)


@pytest.mark.parametrize(
    ("pattern", "items"),
    [
        (r"^a.$", [tree.START, A, tree.Dot(), tree.END]),
        (r"\A\Z", [tree.START, tree.END]),
        (r"[^a]", [tree.CharacterClass(((97, 97),), negated=True)]),
        (r"[^a-cx\d]", [tree.CharacterClass(((97, 99), (120, 120)), (("DIGIT", False),), negated=True)]),
        (r"[\W\s]", [tree.CharacterClass((), (("WORD", True), ("SPACE", False)))]),
        (r"ab|b", [tree.Group([[A, B], [B]])]),
        (r"(?<name>a)", [tree.Group([[A]])]),
        (r"a*", [tree.Repeat(0, tree.UNBOUNDED, [A], ONE, possessive=False)]),
        (r"a{2,3}?", [tree.Repeat(2, 3, [A], ONE, possessive=False)]),
        (r"a?+", [tree.Repeat(0, 1, [A], ONE, possessive=True)]),
        (r"\b", [tree.Unsupported(tree.MISPLACED_ANCHOR, [])]),
        (r"(?>a)", [tree.Unsupported(tree.POSSESSIVE, [[A]])]),
        (r"(?i:a)", [tree.Unsupported("flags on a group", [[A]])]),
        (r"(?<!a)", [tree.Unsupported("a look-ahead or look-behind", [[A]])]),
        (r"(a)\1", [tree.Group([[A]]), tree.Unsupported("a back-reference", [])]),
        (r"(a)(?(1)a|b)", [tree.Group([[A]]), tree.Unsupported("a back-reference", [[A], [B]])]),
    ],
)
def test_pythons_regex_parser_gives_each_construct(pattern, items):
    with relying_on("re._parser", "lab.grammar.regexes.tree.parse_regex"):
        assert tree.parse_regex(pattern).items == items


def test_pythons_regex_parser_gives_flags_and_widths():
    with relying_on("re._parser", "lab.grammar.regexes.tree.parse_regex"):
        parsed = tree.parse_regex("(?s)ab{2,5}")
        assert parsed.flags & re.DOTALL
        assert (parsed.width, parsed.item_widths) == ((3, 6), [(1, 1), (2, 5)])
        assert tree.parse_regex("é", as_bytes=True).width == (2, 2)


def test_lm_format_enforcers_walk_of_its_token_trie():
    library = pytest.importorskip("lmformatenforcer")
    with relying_on("TokenEnforcer._collect_allowed_tokens", "lab.grammar.enforcer.parsers.allowed_tokens"):
        from lab.grammar.enforcer.parsers import allowed_tokens

        tokens = [(token, text, False) for token, text in enumerate(["a", "b", "ab", "ba", '"'])]
        data = library.TokenEnforcerTokenizerData(tokens, lambda _: "", [5], False, 6)
        assert sorted(allowed_tokens(data, library.RegexParser("ab+"))) == [0, 2]
        # Inside a JSON string it takes a short cut.
        in_string = library.JsonSchemaParser({"type": "string"}).add_character('"')
        assert set(allowed_tokens(data, in_string)) == {0, 1, 2, 3, 4}


@pytest.mark.llama
def test_the_source_of_a_llama_grammar():
    from lab.model.llamacpp.native import llama_grammar

    with relying_on("LlamaGrammar._grammar", "lab.engines.constraints.llama_grammar_source"):
        assert llama_grammar_source(llama_grammar('root ::= "a"')) == 'root ::= "a"'


@pytest.mark.parametrize(
    ("library", "functions"),
    [("ggml", ["count", "get"]), ("ggml-base", ["type", "name", "description", "memory"])],
)
@pytest.mark.llama
def test_llama_cpp_pythons_handle_reaches_ggml(library, functions):
    from lab.model.llamacpp.native import shared_library

    with relying_on("llama_cpp.llama_cpp._lib", "lab.model.llamacpp.native.shared_library"):
        for name in functions:
            assert getattr(shared_library(library), f"ggml_backend_dev_{name}")
