"""A thinking model's reasoning: telling it from the answer, cutting it short, and diagnosing it."""

import json

import pytest
from pydantic import BaseModel

import lab
from lab import Grammar, Greedy, ThinkingBudget
from lab.plots.markup import run_text
from tests.support.thinking import Thinker

ASKED = lab.Chat("Well?")  # its template opens the block
UNTHINKING = lab.Chat("Well?", template_args={"enable_thinking": False})
YES = 'root ::= "yes"'


def written(script, prompt="Q:", chain=Greedy(), max_tokens=200, **options):  # noqa: B008
    return lab.generate(Thinker(script), prompt, chain, max_tokens=max_tokens, **options)


@pytest.mark.parametrize(
    ("prompt", "text", "reasoning", "answer"),
    [
        ("Q:", "<think>\nHm.\n</think>\n\nNo.", "Hm.", "No."),
        ("Q:", "\n<think>Hm.</think>No.", "Hm.", "No."),
        (ASKED, "Hm.\n</think>\n\nNo.", "Hm.", "No."),
        (ASKED, "Hm, é", "Hm, é", ""),
        (UNTHINKING, "No.", "", "No."),
        ("Q:", "[THINK]Hm.[/THINK]No.", "Hm.", "No."),
        (
            "Q:",
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>No.",
            "Hm.",
            "No.",
        ),
        ("Q:", " No.", "", " No."),
        ("Q:", "Write <think> or </think>.", "", "Write <think> or </think>."),
        ("What does <think> mean?", "A tag.", "", "A tag."),
        ("<think>Hm.<|im_end|>Q:", "No.", "", "No."),
        (ASKED, "Hm.</think>End with </think>.", "Hm.", "End with </think>."),
    ],
)
def test_a_run_tells_its_reasoning_from_its_answer(prompt, text, reasoning, answer):
    run = written(text, prompt)
    assert (run.text, run.reasoning, run.answer) == (text, reasoning, answer)


def test_the_parts_follow_a_stop_string_a_rewind_and_a_saved_file(tmp_path):
    run = written("Hm.</think>No. Never.", ASKED, ThinkingBudget(50) | Greedy(), stop=" Nev")
    assert (run.reasoning, run.answer) == ("Hm.", "No.")
    run.save(tmp_path / "run.json")
    loaded = lab.Run.load(tmp_path / "run.json")
    assert (loaded.reasoning, loaded.answer, loaded.chain) == ("Hm.", "No.", run.chain)
    assert (run.rewind(2).reasoning, run.answer) == ("Hm", "")
    assert (run.rewind(0).reasoning, run.answer) == ("", "")


def test_the_text_tags_each_part_once():
    html = run_text(written("Hm.\n</think>\n\nNo.", ASKED))
    assert html.count('data-part="reasoning"') == html.count('data-part="answer"') == 1
    assert html.count("sl-reasoning") == len("Hm.\n") + 1
    assert "data-part" not in run_text(written("No."))


@pytest.mark.parametrize(
    ("prompt", "script", "budget", "start"),
    [
        ("Q:", "<think>abcdef", ThinkingBudget(3), "<think>abc</think>"),
        ("Q:", "<think>abcdef", ThinkingBudget(0), "<think></think>"),
        (ASKED, "abcdef", ThinkingBudget(3), "ab</think>"),  # the prompt's line break counts
        ("Q:", "<think>abcdef", ThinkingBudget(1, message=" So."), "<think>a So.</think>"),
        ("Q:", "<think>aéb", ThinkingBudget(2), "<think>aé</think>"),
        ("Q:", "[THINK]abcdef", ThinkingBudget(2, end="[/THINK]"), "[THINK]ab[/THINK]"),
        ("Q:", "abcdef", ThinkingBudget(2, end="So:"), "abSo:"),
        ("Q:", "a(bcdef", ThinkingBudget(2, opening="(", end=")"), "a(bc)"),
    ],
)
def test_a_budget_closes_the_block(prompt, script, budget, start):
    run = written(script, prompt, budget | Greedy())
    assert run.text.startswith(start)
    assert run.text.count(budget.end) == 1
    assert "".join(run.model.token_bytes(step.token).decode() for step in run.steps if step.forced) == (
        budget.message + budget.end
    )


@pytest.mark.parametrize(
    ("prompt", "script"), [("Q:", "<think>a</think>bcdefgh"), ("Q:", "abcdefgh"), (UNTHINKING, "abcdefgh")]
)
def test_a_budget_leaves_an_answer_alone(prompt, script):
    assert written(script, prompt, ThinkingBudget(3) | Greedy()).text == script


def test_a_budget_added_in_mid_text_counts_what_is_there():
    run = written("<think>abcdefgh", "Q:\n", max_tokens=5)
    run.chain = ThinkingBudget(6) | Greedy()
    assert run.extend(3).text == "<think>abcdef</think>"


def test_a_budget_after_a_cut_names_the_cure():
    with pytest.raises(lab.StageError, match="Put ThinkingBudget"):
        written("<think>abcdef", chain=lab.TopK(1) | ThinkingBudget(2))


def test_a_batch_keeps_to_the_budget(model):
    chain = ThinkingBudget(4, message=" So.") | Greedy()
    result = lab.evaluate(model, {"short": chain}, ["<think>\nLet me"], max_tokens=12)
    assert " So.</think>" in result.samples["text"][0]
    assert result.samples["text"][0] == lab.generate(model, "<think>\nLet me", chain, max_tokens=12).text


@pytest.mark.parametrize("engine", ["llama.cpp", "llama-server", "vllm"])
@pytest.mark.filterwarnings("error::lab.EngineWarning")
def test_a_budget_travels_to_the_engines_that_have_one(engine):
    (budget, _) = lab.from_engine(engine, lab.to_engine(ThinkingBudget(99) | lab.TopK(5), engine))
    assert (budget.budget, budget.markers) == (99, ThinkingBudget().markers)


@pytest.mark.parametrize("engine", ["ollama", "transformers", "llama-cpp-python"])
def test_the_other_engines_say_that_they_have_none(engine):
    with pytest.warns(lab.EngineWarning, match=r"ThinkingBudget\(99\) is left out"):
        lab.to_engine(ThinkingBudget(99), engine)


@pytest.mark.parametrize("gap", ["", "\n", "\n\n"])
@pytest.mark.parametrize("resampling", [False, True])
def test_a_grammar_after_the_reasoning_allows_the_blank_line(gap, resampling):
    grammar, text = Grammar(YES, after="</think>"), f"Hm.\n</think>{gap}yes"
    run = written(text, ASKED, lab.Resample(grammar, Greedy()) if resampling else grammar | Greedy())
    assert (run.text, run.answer, run.stop_reason) == (text, "yes", "end")


def test_the_blank_line_is_bounded():
    grammar = Grammar(YES, after="</think>")
    assert written("</think>" + "\n" * 30, ASKED, grammar | Greedy()).text.count("\n") <= 2
    assert written("\n\n\nyes", UNTHINKING, grammar | Greedy()).text == "yes"
    with pytest.raises(lab.GrammarError):
        lab.replay(Thinker(), "Q:", "So:\nyes", Grammar(YES, after="So:"))


def test_a_token_may_cross_the_end_of_the_reasoning():
    model, grammar = Thinker(), Grammar(schema={"type": "object"}, after="</think>")
    spelled = [model.id(letter) for letter in "</think"]
    assert (
        lab.replay(model, ASKED, [*spelled, model.id(">\n\n"), *model.tokenize("{}")], grammar).parsed == {}
    )
    assert lab.replay(model, ASKED, "</think>\n{}", grammar).parsed == {}


class Verdict(BaseModel):
    sure: bool


def test_the_manuals_recipe_on_a_real_vocabulary(model):
    chain = ThinkingBudget(5) | Grammar(schema=Verdict, after="</think>", fixed_spacing=True) | Greedy()
    run = lab.generate(model, "Is ice cold?\n<think>\n", chain, max_tokens=30)
    assert run.reasoning
    assert run.parsed == Verdict(**json.loads(run.answer))
    assert lab.replay(model, "<think>\n", 'Hm.\n</think>\n\n{"sure": true}', chain).parsed.sure


def test_a_grammar_from_the_first_token_is_parsed_though_the_prompt_opened_a_block():
    assert written('{"sure": true}', ASKED, Grammar(schema=Verdict) | Greedy()).parsed == Verdict(sure=True)


def test_a_text_with_no_answer_says_so():
    with pytest.raises(lab.LabError, match=r"only reasoning\. The run reached its token limit"):
        _ = written("Hm, hm", ASKED, max_tokens=3).parsed


@pytest.mark.parametrize("chain", [Greedy(), Grammar(YES, after="</think>") | Greedy()], ids=["free", "held"])
def test_a_loop_in_the_reasoning_is_diagnosed(chain):
    found = written("Hm. " + "Wait, no yes" * 30, ASKED, chain, max_tokens=34).diagnose()
    assert (found.span, found.repeats, found.start) == ("Wait, no yes", 10, 4)
    assert "reasoning" in found.summary
    assert "ThinkingBudget" in found.cure


def test_reasoning_that_does_not_repeat_is_not_called_a_loop():
    found = written("abcdefghijkl", ASKED, max_tokens=9).diagnose()
    assert "still in its reasoning, after 9 tokens" in found.summary
    assert not found.repeats


def test_a_loop_that_a_budget_cut_short_is_reported():
    run = written("Wait, no yes" * 4 + " ok", ASKED, ThinkingBudget(13) | Greedy())
    assert (run.answer, run.stop_reason) == ("ok", "end")
    assert "the reasoning repeats “Wait,␣no␣yes” 4 times" in run.diagnose().summary
