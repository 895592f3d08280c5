"""What a diagnosis may and may not say, on a model with fixed logits."""

import numpy as np
import pytest

import lab
from lab import Grammar, TopK
from tests.support.toy import ToyModel

JSON = Grammar(file="json")


class FixedLogits(ToyModel):
    """It gives the same logits at every step: 0, but for the tokens named."""

    def __init__(self, preferred=None, context=2000):
        super().__init__(context)
        self.row = np.zeros(self.vocabulary_size, dtype=np.float32)
        for text, logit in (preferred or {}).items():
            self.row[self.id(text)] = logit

    def logits(self, tokens, prompt_length=None):
        return self.row.copy()


def diagnose(text, chain, preferred=None):
    return lab.replay(FixedLogits(preferred), "x", text, chain).diagnose()


def scrambled(length):
    return "".join(np.random.default_rng(0).choice(list("xy012+-="), length))


@pytest.mark.parametrize("wrap", [lab.Chain, lab.Resample])
@pytest.mark.parametrize("text", ['{"a": 1}', '{"a": [1,1,1,1,1,1,1,1,1]}'])
def test_a_complete_text_must_stop(wrap, text):
    found = diagnose(text, wrap(JSON), {"<end>": -30})
    assert (found.holder, found.cure) == (None, "")
    assert "complete, and must stop" in found.summary


def test_an_end_is_judged_where_the_text_stands():
    found = diagnose("ab", Grammar('root ::= "ab" "c"?'))
    assert (found.holder, found.way_out["Final"]) == (None, pytest.approx(0.5))
    assert "may stop" in found.summary
    assert "inconclusive" in diagnose("ab", lab.Chain(), {"<end>": -30}).cause


@pytest.mark.parametrize("wrap", [lab.Chain, lab.Resample])
@pytest.mark.parametrize(("text", "end"), [("abc", 9), ("abc", -30), ("xy" * 9, 0)])
def test_a_grammar_that_is_still_waiting(wrap, text, end):
    found = diagnose(text, wrap(Grammar(file="json", after="</think>")), {"<end>": end})
    assert (found.holder, found.way_out["Final"]) == ("grammar", 0)
    assert "waiting for '</think>'" in found.cause


def test_a_lazy_grammar_holds_nothing_before_its_trigger():
    found = diagnose("abc", Grammar(file="json", triggers="{"), {"<end>": 9})
    assert found.holder is None
    assert "waiting for '{'" in found.summary


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_grammars_the_unfinished_one_counts(order):
    both = lab.Chain(*[Grammar("root ::= .*"), Grammar('root ::= body "+"\nbody ::= [xy]*')][::order])
    found = diagnose("xy" * 9, both, {"<end>": 9, "x": 5, "y": 5})
    assert (found.holder, found.rule, found.exits) == ("grammar", "body", ("+",))
    assert f"{'Grammar #2' if order == 1 else 'Grammar'} refused" in found.cause
    assert diagnose("xy" * 9, both, {"x": 9, "y": 9}).holder == "model"


def test_a_second_grammar_that_forbids_the_exit():
    found = diagnose(
        "xy" * 9, Grammar('root ::= [xy]* "+"') | Grammar('root ::= [xy]* "-"'), {"x": 9, "y": 9}
    )
    assert (found.holder, found.way_out["Grammar #2"]) == ("grammar", 0)
    assert "Grammar #2 takes the exit" in found.cause


@pytest.mark.parametrize("since", [" 1", " 1,", " 1," * 2, " 1," * 9])
def test_a_grammar_added_in_mid_repeat(since):
    run = lab.replay(FixedLogits(), "x", " 1," * 9, TopK(40))
    run.chain = Grammar('root ::= (" 1,")+ " and so on to the end of the list"') | TopK(40)
    found = run.force(since).diagnose()
    assert (found.span, found.rule) == (" 1,", "root" if len(since) > 3 else None)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ('{"a": ' * 12, "object"),
        ('{"a": ' + "[" * 20, "array"),
        ('{"a": {"a": 1}, "b": ' + '{"x": 1, "y": ' * 6, "object"),
        ("".join(f'{{"{key}": ' for key in "abcxy012-+"), "object"),
    ],
)
def test_endless_nesting(text, rule):
    found = diagnose(text, JSON, {"{": 8, "[": 8, " ": 8})
    assert (found.rule, found.holder) == (rule, "model")
    assert found.cure.startswith(f"Limit how deeply {rule} nests")
    assert found.exits
    assert not {"{", "[", '":', "␣"} & set(found.exits)


def test_closing_brackets_are_progress():
    found = diagnose('{"a": ' + "[" * 20 + "]" * 12, JSON)
    assert (found.holder, found.cure) == (None, "Allow more tokens.")


@pytest.mark.parametrize(("count", "held"), [(1, False), (3, False), (12, True)])
def test_a_list_of_records_is_the_loop_and_not_its_last_record(count, held):
    records = "".join(f'{{"a": 1, "b": "{scrambled(30)[at : at + 2]}", "c": 2}}, ' for at in range(count))
    found = diagnose('{"x": 0, "y": [' + records + '{"a": 1, "b": "xy", "c":', JSON, {",": 9})
    assert (found.rule, found.holder is not None) == ("array", held)
    assert "]" in found.exits


@pytest.mark.parametrize("sampler", [TopK(40), lab.Greedy()])
def test_a_healthy_object_is_at_fault_on_nothing(sampler):
    found = diagnose('{"a": "xy", "b": 2, "c": "no", "x":', JSON | sampler, {",": 3})
    assert found.holder is None
    assert found.cure.startswith("Allow more tokens")


@pytest.mark.parametrize(("most", "length"), [(500, 30), (1500, 30), (5000, 30), (5000, 1030)])
def test_the_bound_of_a_long_string(most, length):
    schema = {"type": "object", "properties": {"abc": {"type": "string", "maxLength": most}}}
    found = diagnose('{"abc": "' + scrambled(length), Grammar(schema=schema), {'"': -9, '":': -9})
    assert (found.rule, found.holder) == ("abc", "model")
    assert found.cure.startswith(f"Lower the {'bound of 500' if most == 500 else 'bounds'} in abc")
    assert "maxLength" in found.cure


@pytest.mark.parametrize(
    ("text", "grammar"),
    [
        ("0" * 20, Grammar("root ::= [0-9]{40}")),
        ("012021102201120", Grammar("root ::= [0-9]{40}")),
        ("[" + "1, " * 12, Grammar(schema={"type": "array", "items": {"type": "integer"}, "minItems": 30})),
    ],
    ids=["repeating", "varied", "minItems"],
)
def test_iterations_that_the_grammar_requires_need_only_tokens(text, grammar):
    found = diagnose(text, grammar)
    assert (found.holder, found.cure) == (None, "Allow more tokens.")


def test_the_bound_suggested_fits_the_loop():
    assert "{0,10}" in diagnose('{"a": [' + '"xy", ' * 12 + '"x', JSON).cure
    assert "{0,200}" in diagnose('{"a": "' + "xy" * 12, JSON).cure
    assert "{1,10}" in diagnose("xy," * 12, Grammar('root ::= "xy,"+ "0"')).cure
    for group in ("[xy]{3}", "[xy]{1,3}"):
        assert (
            "the repetition in root (line 1), as in"
            in diagnose("xy" * 12, Grammar(f'root ::= a* "0"\na ::= {group}')).cure
        )


def test_an_exit_that_begins_like_another_iteration():
    found = diagnose(" 1," * 12, Grammar('root ::= " 1,"* " 1]"'), {",": 9})
    assert (found.exits, found.way_out["Final"] < 0.001) == (("]",), True)


def test_an_exit_of_several_tokens_is_not_held_against_the_model():
    grammar, preferred = Grammar('root ::= ("x" " "?)* "]"'), {"x": 9}
    assert diagnose("x" * 12, grammar, preferred).holder == "model"
    found = diagnose("x" * 12, grammar, preferred | {" ": 9})
    assert (found.holder, "inconclusive" in found.cause) == (None, True)


def test_a_grammar_that_refuses_much_but_leaves_the_exit_likely():
    found = diagnose("x" * 12, Grammar('root ::= "x"* "]"'), {"y": 9})
    assert (found.holder, found.way_out["Final"]) == (None, pytest.approx(0.5))


def test_a_full_context_needs_a_larger_one():
    run = lab.generate(FixedLogits(context=10), "x", Grammar("root ::= [0-9]{40}"))
    assert run.diagnose().cure == "Load the model with a larger context."


@pytest.mark.parametrize(
    ("chain", "holder", "words"),
    [
        (TopK(1) | Grammar('root ::= "xxy"'), "sampler", "Put Grammar before TopK(1)"),
        (TopK(1) | Grammar('root ::= "y"'), "sampler", "Put Grammar before TopK(1)"),
        (Grammar('root ::= "xz"'), "grammar", "Loosen it"),
    ],
)
def test_a_run_that_an_error_stopped(chain, holder, words):
    with pytest.raises(lab.StageError) as caught:
        lab.generate(FixedLogits({"x": 5}), "x", chain)
    found = caught.value.run.diagnose()
    assert (found.holder, found.summary.startswith("An error stopped"), words in found.cure) == (
        holder,
        True,
        True,
    )


def test_an_error_that_drawing_would_not_repeat():
    with pytest.raises(lab.GrammarError) as caught:
        diagnose("{]", JSON)
    assert "only that error's message" in caught.value.run.diagnose().cause


@pytest.mark.parametrize("ending", [[], [0]], ids=["open", "ended"])
@pytest.mark.parametrize(
    ("first", "at_fault"), [('"xy"', False), ("[xy]+", False), ('"xy" " "*', False), ('"xy"*', True)]
)
def test_only_a_list_is_at_fault_for_closing_off_an_alternative(first, at_fault, ending):
    model, grammar = FixedLogits({"yes": 9}), Grammar(f'root ::= {first} | answer\nanswer ::= "yes"')
    found = lab.replay(model, "x", [*model.tokenize("xy"), *ending], grammar).diagnose()
    assert ("answer", 0) in found.closed
    assert (found.holder == "grammar", "closed off the rule answer" in found.cause) == (at_fault, at_fault)


def test_distortion_where_the_prompt_has_started_the_grammar():
    grammar = Grammar('root ::= "yes" | "no"', after="<b>")
    assert set(lab.distortion(FixedLogits(), "<b>", grammar, max_passes=12).table.index) == {"yes", "no"}
