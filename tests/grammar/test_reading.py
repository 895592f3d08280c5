"""Reading GBNF: errors, warnings, limits and files."""

import pytest

import lab
from lab import Grammar
from lab.grammar.sources import bundled_grammars


@pytest.mark.parametrize(
    ("source", "line", "column", "message"),
    [
        ("root ::= my_rule", 1, 12, "underscore. Write my-rule"),
        ('root ::= "a"\n  | "b"', 2, 3, "End the line before with |"),
        ('root ::= itme\r\nitem ::= "a"', 1, 10, "no rule named itme. Did you mean item"),
        ('# note\rroot ::= "\\d"', 2, 11, "[0-9]"),
        ('root ::= "a', 1, 10, "never closed"),
        ("root ::= [a", 1, 10, "never closed"),
        ('root ::= ("a"\nnext ::= "b"', 1, 10, "parenthesis is never closed"),
        ('root ::= "a" |\nnext ::= "b"', 2, 6, "trailing |"),
        ('root ::= "a")', 1, 13, "closes nothing"),
        ("root ::= 'a'", 1, 10, "double quotes"),
        ("root ::= “a”", 1, 10, "straight double quotes"),
        ('root = "a"', 1, 6, "Expected ::="),
        ("root ::= *", 1, 10, "nothing before *"),
        ('root ::= "a"{2001}', 1, 13, "llama.cpp allows 2,000"),
        ('root ::= "a"{x}', 1, 14, "{2,5}"),
        ('start ::= "a"', 1, 1, "a rule named root"),
        ("", 1, 1, "a rule named root"),
        ('root ::= sum\nsum ::= sum "+" "1" | "1"', 2, 1, "(sum → sum)"),
        ('root ::= ws root "+" | "1"\nws ::= " "*', 1, 1, "(root → root)"),
        ('root ::= a{2}\na ::= b?\nb ::= root "x"', 1, 1, "(root → a → b → root)"),
    ],
)
def test_errors_point_at_the_cause(source, line, column, message):
    with pytest.raises(lab.GrammarError) as raised:
        Grammar(source)
    heading, _, caret = str(raised.value).split("\n")
    assert (raised.value.line, raised.value.column) == (line, column)
    assert message in heading
    assert caret == " " * (column + 1) + "^"


@pytest.mark.parametrize(
    ("source", "warning"),
    [
        ('root ::= "a"{0,3000}', "Line 1: llama.cpp drops a bound above 2000"),
        ('root ::= "b"\nroot ::= "a"', "Line 2: root is defined again, which replaces line 1"),
        ('\ufeffroot ::= "a"', "Line 1: llama.cpp refuses this byte-order mark"),
        ('root ::= "a"\nspare ::= "b"', "Line 2: spare is never used"),
        ('root ::= ("a" | )*', "Line 1: llama.cpp refuses to repeat what may be empty"),
        ('root ::= "a" [^] # see a.gbnf', "Line 1: An empty class is skipped"),
        ('root ::= "a" ws\nws ::= [ \\t\\n]*', "Line 2: The text can end in unlimited whitespace"),
        ('root ::= "a" ws\nws ::= | " " ws', "Line 2: The text can end in unlimited whitespace"),
        ('root ::= word "."?\nword ::= [a-z]+', "Line 2: The text can go on here without limit"),
        ('root ::= "a" | list\nlist ::= "b" list', "Line 2: list can never finish"),
        ("root ::= [az-a]", "Line 1: z-a runs backwards"),
    ],
)
def test_warnings(source, warning):
    grammar = Grammar(source)
    assert [text[: len(warning)] for text in grammar.warnings] == [warning]
    assert grammar.matches("a")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        pytest.param("#" * 250_001, "the limit is 250,000", id="size"),
        pytest.param("root ::= " + "(" * 100_000, "at most 256 deep", id="nesting"),
        pytest.param("root ::= " + '"a"{2000} ' * 300, "add up to over 200,000", id="copies"),
        pytest.param(
            f'root ::= "{"".join(map(chr, range(0x4E00, 0xA000)))}"', "20,000 different", id="alphabet"
        ),
    ],
)
def test_limits(source, message):
    with pytest.raises(lab.GrammarError, match=message):
        Grammar(source)


def test_depth_and_nested_counts_cost_no_more_than_their_text():
    chain = "\n".join(f"r{n} ::= r{n + 1}" for n in range(5000))
    assert Grammar(f'root ::= r0\n{chain}\nr5000 ::= "a"').matches("a")
    assert Grammar('root ::= "a"' + "+" * 5000).matches("aaa")
    billions = Grammar('root ::= a{2000}\na ::= b{2000}\nb ::= "b"{2000}')
    assert "unfinished" in billions.check("b" * 2500).reason


def test_loops_that_must_be_closed_and_the_bundled_grammars_give_no_warning():
    assert not Grammar('root ::= "-"* sign [a-z]* "."\nsign ::= "+" sign | "="').warnings
    assert [name for name in bundled_grammars() if Grammar(file=name).warnings] == ["react-broken"]


def test_a_large_grammar_and_deep_json_are_within_the_limits(model):
    words = " | ".join(f"w{n}" for n in range(900))
    rules = "\n".join(f'w{n} ::= "word{n}" [a-z]?' for n in range(900))
    large = Grammar(f'root ::= (word " "){{1,50}}\nword ::= {words}\n{rules}')
    assert len(large.source) > 20_000
    assert large.mask(model, model.tokenize("word12 word7"))[model.tokenize(" word")[0]]
    deep = model.tokenize('{"a":[' * 100 + "1")
    for grammar in (Grammar(file="json"), Grammar(schema={})):
        assert grammar.mask(model, deep)[model.tokenize("]}")[0]]
        assert len(grammar.inspect(model, deep).stacks[0].rules) > 200


def test_a_long_text_in_a_tangled_grammar_stops_at_a_limit(monkeypatch):
    monkeypatch.setattr("lab.grammar.matching.compiled._WORK_FOR_A_TEXT", 0)
    with pytest.raises(lab.GrammarError, match="The rule root can be matched in too many ways"):
        Grammar('root ::= "x" root root root | "x"').check("x" * 300)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_files_as_people_save_them(tmp_path, line_end, mark):
    path = tmp_path / "my grammár.gbnf"
    path.write_bytes(
        (mark + line_end.join(["# Title", "", "root ::= word  ", '\tword ::= "é"', "", ""])).encode()
    )
    assert Grammar(file=path).matches("é")


def test_files_that_cannot_be_read(tmp_path):
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        (tmp_path / "g.gbnf").write_text(
            'root ::= "é"' if encoding != "utf-16-le" else 'root ::= "e"', encoding=encoding
        )
        with pytest.raises(lab.GrammarError, match="Save it again as UTF-8"):
            Grammar(file=tmp_path / "g.gbnf")
    with pytest.raises(lab.GrammarError, match="Did you mean json"):
        Grammar(file="jsn")
    with pytest.raises(lab.GrammarError, match=r"Write Grammar\(file='json'\)"):
        Grammar("json")
    with pytest.raises(lab.GrammarError, match="either its rules"):
        Grammar()
    assert Grammar(file="JSON") == Grammar(file="json")
