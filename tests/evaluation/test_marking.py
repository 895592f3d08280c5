"""Finding a text's answer, and comparing it with the expected one."""

import math
import re
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lab
from lab.evaluation.marking.arithmetic import evaluated
from lab.evaluation.metrics.answers import checked_extractor, grade

# A text, the expected answers that make it correct, and some that must not.
CASES = [
    ("The answer is ) ].", [") ]", ")]"], [") ) ]", "]", ")"]),
    ("The answer is ) ) ].", [") ) ]"], [") ]"]),
    ("Answer: a ) )", ["a ) )"], ["a )", "a"]),
    ("Answer: !", ["!"], ["?", "*"]),
    ("Answer: C++", ["c++"], ["C"]),
    ("Answer: A*", ["A*"], ["A"]),
    (r"\boxed{4{,}200}", ["4200", "4,200"], ["4", "200"]),
    (r"\boxed{10,\!000}", ["10000"], ["10"]),
    (r"\boxed{2\sqrt{3}}", [r"2\sqrt3", r"\sqrt{12}", "2√3"], ["2", "3", "3.46"]),
    (r"\boxed{2\pi}", ["2π", r"\pi \cdot 2"], ["2"]),
    (r"\boxed{2^{10}}", ["1024"], ["2", "10"]),
    (r"\boxed{\dfrac12}", ["0.5", "1/2", r"\frac{2}{4}", "½", "50%"], ["1", "2", "12"]),
    (r"\boxed{1\frac{1}{2}}", ["1.5", "1 1/2", "3/2"], ["0.5", "1"]),
    (r"\boxed{\frac{1}{3}}", ["1/3"], ["0.333", "0.3333333333333333"]),
    (r"\boxed{\frac{\sqrt{\frac{1}{4}}}{2}}", ["0.25"], ["1", "4"]),
    (r"\boxed{(x+1)^2}", ["x^2 + 2x + 1"], ["x^2 + 1", "1", "2", "(y+1)^2"]),
    (r"\boxed{\left( 3, \frac{1}{2} \right)}", ["(3, 0.5)"], ["[3, 0.5)", "(0.5, 3)", "3"]),
    (r"\boxed{90^\circ}", ["90", "90°", "90 degrees"], ["9"]),
    (r"\boxed{5 \text{ cm}}", ["5", "5 cm", "5 centimetres"], ["5 m", "5 cm²"]),
    (r"\boxed{\$18.50}", ["18.5", "$18.50"], ["18"]),
    (r"\boxed{x = 3}", ["3", "x=3"], ["4"]),
    (r"\boxed{x = 3, y = 4}", ["x=3, y=4"], ["3", "4"]),
    (r"\boxed{3, 4}", ["3, 4", "3,4"], ["3", "4"]),
    (r"\boxed{5!}", ["5!"], ["5"]),
    ("The answer is 5!", ["5"], ["120"]),
    (r"\boxed{2ab}", ["2ba"], ["2"]),
    (r"\boxed{2 n}", ["2n"], ["2"]),
    (r"\boxed{f(2)}", ["f(2)"], ["2"]),
    (r"\boxed{|-2|}", ["|-2|"], ["-2"]),
    (r"\boxed{10_2}", ["10_2"], ["10", "2"]),
    ("The answer is ln 2.", ["ln 2"], ["2"]),
    ("The answer is the 3rd.", ["3"], ["4"]),
    ("The answer is $5 a day.", ["5"], ["1"]),
    (r"\boxed{\pm 2}", [r"\pm2"], ["2"]),
    (r"\boxed{1} no, \boxed{2}", ["2", r"So it is $\boxed{2}$."], ["1"]),
    ("The answer is 3 + 4 = 7.", ["7"], ["3", "4"]),
    ("The answer is 7 = 3 + 4.", ["7"], ["3", "4"]),
    ("The answer is 3 + 4.", ["3+4"], ["3", "4", "7"]),
    ("The answer is -$5.", ["-5", "−5", "$-5"], ["5"]),
    ("The answer is minus 5.", ["-5"], ["5"]),
    ("It lost money: -$5", ["-5"], ["5"]),
    ("The answer is 5 or 6.", [], ["5", "6"]),
    ("The answer is not 5.", [], ["5"]),
    ("The answer is less than 5.", [], ["5"]),
    ("The answer is x + 5.", ["5 + x"], ["5"]),
    ("The answer is 5x.", ["5x"], ["5"]),
    ("The answer is 5².", ["25"], ["5", "52"]),
    ("The answer is 5 million.", ["5000000", "5e6"], ["5"]),
    ("The answer is 3:45.", ["3:45"], ["3", "45"]),
    ("The answer is 2024-01-05.", ["2024-01-05"], ["2024", "2018", "2024-05-01"]),
    ("The answer is 3 hours 20 minutes.", [], ["3", "20"]),
    ("The answer is 18 eggs in 3 days.", ["18"], ["3"]),
    ("The answer is 5 oz.", ["5"], ["6"]),
    ("The answer is that she has **18** eggs.", ["18"], ["8"]),
    ("**The answer is 18.**", ["18"], ["8"]),
    ("**Answer:** 7 (3 + 4)", ["7"], ["3", "4"]),
    ("The answer is 1/3 ≈ 0.33.", ["1/3", "0.33"], ["1", "3"]),
    ("The final answer is 5. I hope this answer is correct.", ["5"], ["correct"]),
    ("The answer is:\n\\[\n42\n\\]", ["42"], ["4"]),
    ("The answer is 50%.", ["50", "0.5", "50 %"], ["5", "0.5%"]),
    ("So we get 2\\sqrt{3}", [r"\sqrt{12}"], ["2", "3"]),
    ("They are 1, 2, 3", ["3"], ["1", "123"]),
    ("- 5 apples", ["5"], ["-5"]),
    ("7, because 3 and 4 make that", ["7"], ["4"]),
    (" Twenty-one.", ["21"], ["20", "1"]),
    ("1200", ["1.2E+03", "1 200", "1\u202f200", "1'200", "1,200.00", "1.200,00", "1200.0", "+1200"], ["1.2"]),
    ("1200", ["$1,200", "1200 €", "USD 1200", "'1200", "01200", r"1.2 \times 10^3", "1200."], ["-1200"]),
    ("120000.5", ["1,20,000.5", "120 000,5", "120000,5", "1,200005E+05"], ["120000"]),
    ("1" * 300, ["1" * 300], ["1" * 299 + "2"]),
    (r"\boxed{\text{B}}", ["B", "b", "(B)", "B)"], ["A"]),
    (r"\boxed{\textbf{(B) } 12}", ["B"], ["A"]),
    ("Answer: B) Lisbon", ["B"], ["A", "L"]),
    ("The answer is B. Lisbon is its capital.", ["B"], ["A"]),
    ("The correct option is (C), Rome.", ["C"], ["A"]),
    ("The answer is Lisbon (B).", ["B", "Lisbon (B)"], ["A"]),
    ("B, because Lisbon is its capital", ["B"], ["A"]),
    ("B because A is in Spain", ["B"], ["A"]),
    ("**B**\n\nLisbon is its capital.", ["B"], ["A"]),
    ("B - Lisbon", ["B"], ["A"]),
    ("A city in Portugal", [], ["A"]),
    ("I think so", [], ["I"]),
    ("B is wrong", [], ["B"]),
    ("Answer: A or B", [], ["A", "B"]),
    ("Answer: A, B", [], ["A", "B"]),
    ("Answer: (A) or (B)", [], ["A", "B"]),
    ("A) Madrid\nB) Lisbon", [], ["A", "B"]),
    ("Yes, it is.", ["yes"], ["no"]),
    ("No one knows", [], ["no"]),
    ("Yes or no", [], ["yes", "no"]),
    ("The answer is St. Louis. It is in Missouri.", ["St. Louis"], ["Missouri"]),
    ("The answer is vitamin C. It prevents scurvy.", ["Vitamin C"], ["vitamin"]),
    ("The answer is Paris, because it is the capital.", ["Paris"], ["capital"]),
    ("The answer is Paris or Rome.", [], ["Paris", "Rome"]),
    ('Answer: "Cafe\u0301"', ["café"], ["cafe"]),
    ("cat", ["Cat"], ["act", "c a t"]),
]


@pytest.mark.parametrize(("text", "right", "wrong"), CASES, ids=[case[0][:30] for case in CASES])
def test_the_whole_marked_span_is_the_answer(text, right, wrong):
    assert [one for one in right + wrong if grade(text, one, True, None)[1] == "correct"] == right


@pytest.mark.parametrize(
    ("text", "outcome"),
    [(" B", "cut_off"), (" B) Lis", "correct"), (" B, because Lis", "correct"), (r"\boxed{B", "cut_off")],
)
def test_a_letter_in_a_text_that_was_cut_off(text, outcome):
    assert grade(text, "B", False, None)[1] == outcome


@pytest.mark.parametrize(
    ("text", "outcome"), [("NYC", "correct"), ("Answer: 5", "correct"), ("Boston", "wrong"), ("", "unparsed")]
)
def test_several_answers_are_accepted(text, outcome):
    assert grade(text, ["New York", "NYC", "5"], True, None)[1] == outcome


def combined(parts):
    return (
        st.tuples(parts, st.sampled_from("+-*/"), parts)
        .filter(lambda one: one[1] != "/" or one[2][1])
        .map(
            lambda one: {
                "+": lambda a, x, b, y: (f"({a} + {b})", x + y),
                "-": lambda a, x, b, y: (rf"\left({a}-{b}\right)", x - y),
                "*": lambda a, x, b, y: (rf"({a} \times {b})", x * y),
                "/": lambda a, x, b, y: (rf"\frac{{{a}}}{{{b}}}", x / y),
            }[one[1]](*one[0], *one[2])
        )
    )


@settings(derandomize=True, deadline=None)
@given(st.recursive(st.integers(1, 99).map(lambda n: (str(n), Fraction(n))), combined, max_leaves=6))
def test_a_formula_has_the_value_that_fractions_give(formula):
    written, value = formula
    text = rf"\boxed{{\frac{{{written}}}{{1}}}}"
    assert grade(text, str(value), True, None)[1] == "correct"
    assert grade(text, str(value + Fraction(1, 10**12)), True, None)[1] == "wrong"


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2^-1", 0.5),
        (r"\sqrt[3]{27}", 3),
        ("sqrt(2)pi", math.sqrt(2) * math.pi),
    ],
)
def test_the_order_of_operations(formula, value):
    assert float(evaluated(formula)) == pytest.approx(value)


@pytest.mark.parametrize(
    "formula",
    [
        "9^9^9^9^9",
        "1/0",
        r"\sqrt{-1}",
        "1e9999*1e9999",
        "(" * 190 + "1",
        "1+" * 10**5,
        "exit(1)",
        "()",
        "2 3",
    ],
    ids=lambda formula: formula[:12],
)
def test_what_has_no_value_is_only_text(formula):
    assert evaluated(formula) is None
    assert grade(rf"\boxed{{{formula}}}", "7", True, None)[1] == "wrong"


FRAGMENTS = [
    *"0123456789 .,+-*/^=(){}[]$%\n\\'xB",
    r"\boxed{",
    r"\frac",
    r"\sqrt",
    "Answer: ",
    "e9",
    " million",
    "²",
]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(FRAGMENTS)).map("".join),
    st.sampled_from(["7", "B", "a b", "x+1"]),
    st.booleans(),
)
def test_any_text_gets_an_outcome_and_equals_itself(text, expected, ended):
    assert grade(text, expected, ended, None)[1] in ("correct", "wrong", "unparsed", "cut_off")
    if text.strip() and "boxed" not in text:
        assert grade(text, text, ended, str)[1] == "correct"


@pytest.mark.parametrize(
    "regex", ["a{99999999999999999999}", "(" * 5000 + ")" * 5000, b"a", re.compile(b"a"), 3], ids=range(5)
)
def test_a_regex_that_cannot_be_used(regex):
    with pytest.raises(lab.ParameterError, match="a function or a regex"):
        checked_extractor(regex)


def test_the_manuals_table_of_marks():
    page = (Path(__file__).parents[2] / "docs" / "tasks.md").read_text(encoding="utf-8")
    rows = page.split("| Is wrong for |\n")[1].split("\n\n")[0].splitlines()[1:]
    assert rows
    for row in rows:
        (text,), right, wrong = (re.findall("`(.*?)`", cell) for cell in row.split("|")[1:4])
        assert [one for one in right + wrong if grade(text, one, True, None)[1] == "correct"] == right
