"""A mark that is left open, or a space that isn't one, is blamed on its own line."""

import re

import pytest

import lab
from lab import Grammar
from lab.grammar.sources import bundled_grammars

# Written apart from the parser: a comment, a literal, a class, or a closing bracket.
PIECE = re.compile(r'#.*|"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|[)}]')


def without_each_closing_mark(source):
    """The mark, the line and column at which its piece starts, and the source without it."""
    for piece in PIECE.finditer(source):
        if piece[0][0] != "#":
            at = piece.end() - 1
            line, column = source.count("\n", 0, at) + 1, piece.start() - source.rfind("\n", 0, at)
            yield source[at], line, column, source[:at] + source[at + 1 :]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", bundled_grammars())
def test_deleting_any_closing_mark_names_its_line_and_the_mark(name, line_end):
    wrong = []
    for mark, line, column, broken in without_each_closing_mark(bundled_grammars()[name]):
        try:  # [a-z [0-9] is a class, so a few still load
            said = " ".join(Grammar(broken.replace("\n", line_end)).warnings)
            is_right = re.search(f"Line {line}: This (class|literal)", said)
        except lab.GrammarError as error:
            said = str(error)
            is_right = error.line == line and f"End it with {mark}" in said
            if mark in '"]' and "or one before it" not in said:
                is_right = is_right and error.column == column
        if not is_right:
            wrong.append((broken.splitlines()[line - 1], said))
    assert not wrong, "\n".join(map("\n".join, wrong))


@pytest.mark.parametrize(
    ("source", "line", "column", "message"),
    [
        (
            'root ::= " " animal " who " verb "."\nanimal ::= "cat" | "dog\nverb ::= "sang" | "slept"',
            *(2, 20, "This literal"),
        ),
        ('root ::= "cat | "dog"\nverb ::= "sang"', 1, 10, "This literal"),
        ("root ::= digit [a-z\ndigit ::= [0-9]", 1, 16, "This class"),
        ('root ::= body <think\nbody ::= "a" </think>', 1, 15, "This token"),
        ('root ::= "\\" letter "."\nletter ::= "a"', 1, 10, "This literal"),
        ('root ::= (\n  "a" ("b" | "c"\n  "d"\n)\nnext ::= "e"', 2, 7, "This parenthesis"),
        ('root ::= "= | "<>" | "<" | ">="', 1, 18, "This literal, or one before it,"),
        ('root ::= "a"{2,3 "b"\nnext ::= "c"{2}', 1, 13, "This count"),
    ],
)
def test_the_caret_is_under_the_mark_that_was_left_open(source, line, column, message):
    with pytest.raises(lab.GrammarError, match=f"{message}.* never closed") as raised:
        Grammar(source)
    assert (raised.value.line, raised.value.column) == (line, column)


def test_a_class_that_swallows_the_next_loads_with_a_warning():
    assert "This class holds a [" in Grammar("root ::= [a-z_[0-9]{1,9}").warnings[0]
    assert not Grammar(r"root ::= [^[\]] [{[] [\n[a]").warnings


def test_a_closed_literal_is_not_blamed():
    with pytest.raises(lab.GrammarError, match="column 16: Unexpected"):
        Grammar(r'root ::= "## " \d+ "."')
    assert not Grammar('root ::= "one\ntwo"').warnings
    with pytest.raises(lab.GrammarError, match=r"Line 3.*no rule named thre"):
        Grammar('root ::= "one\ntwo" next\nnext ::= thre')


@pytest.mark.parametrize(
    ("space", "name"), [("\xa0", "a no-break space (U+00A0)"), ("\u200b", "a zero width space (U+200B)")]
)
def test_a_space_from_a_web_page_is_named_wherever_it_stands(space, name):
    source = " root ::= ( word | [0-9]{ 1, 2 } ) * \n word ::= <[5]> ? "
    for at in (found.start() for found in re.finditer(" ", source)):
        with pytest.raises(lab.GrammarError, match=re.escape(name)) as raised:
            Grammar(source[:at] + space + source[at + 1 :])
        assert raised.value.column == at - source.rfind("\n", 0, at)
    assert Grammar(f'root ::= "a{space}b" # {space}').matches(f"a{space}b")
    for schema in (f'{{"type":{space}"string"}}', f'{space}{{"type": "string"}}'):
        with pytest.raises(lab.GrammarError, match=re.escape(name)):
            Grammar(schema=schema)
