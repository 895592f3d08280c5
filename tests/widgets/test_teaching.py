"""Branches, A against B, replay, many draws and sharing, without a browser."""

import numpy as np
import pytest
from scipy import stats

import lab
from lab import Grammar, Greedy, LogitBias, Mirostat2, Resample, Temperature, TopK
from lab.generation.saved.writing import as_json
from tests.support.events import open_tab, send, tab_content
from tests.support.toy import ToyModel


def test_a_selected_token_is_where_the_text_goes_on(bench):
    open_tab(bench, "branches")
    send(bench, "run")
    first = bench.run.steps
    send(bench, "select", position=2)
    send(bench, "step")  # the same token again
    assert (bench.run.steps, bench._inspection["position"]) == (first, 3)
    send(bench, "force", token=5)
    send(bench, "force", text="yesno")
    assert (bench.run.steps[:3], bench.run.text[-6:]) == (first[:3], "yyesno")
    assert [(row["depth"], row["position"], row["current"]) for row in tab_content(bench, "branches")] == [
        (0, 0, True),
        (1, 3, False),
        (1, 3, True),
    ]
    send(bench, "branch", index=1)
    assert (bench.run.steps, bench._inspection["position"]) == (first, None)
    send(bench, "branch", by=1)
    assert bench.run.text.endswith("yesno")


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"action": "force", "token": 20}, "expects"),
        ({"action": "force", "text": "x" * 500}, "room for 197"),
        ({"action": "replay", "text": ""}, "paste some"),
        ({"action": "chain_b", "text": "TopKay"}, "Did you mean"),
        ({"action": "upload", "name": "x.json", "index": 0, "text": "{", "last": True}, "x.json is not"),
    ],
)
def test_what_is_refused_leaves_the_screen_as_it_was(bench, event, message):
    bench.chain = Grammar("root ::= [a-c]+")
    send(bench, "run")
    send(bench, "select", position=2)
    before = bench.run.steps, bench._inspection
    send(bench, **event)
    assert message in "".join(bench._errors.values())
    assert (bench.run.steps, bench._inspection) == before


def test_a_against_b(bench, toy):
    open_tab(bench, "duel")
    send(bench, "chain_b", text="Temperature(3)")
    send(bench, "run_both")
    a, b = (lab.generate(toy, "ab", chain, max_tokens=8).tokens for chain in (bench.chain, Temperature(3)))
    assert [branch.tokens for branch in bench.run.branches] == [a, b]
    assert tab_content(bench, "duel")["position"] == np.flatnonzero(np.subtract(a, b))[0]
    send(bench, "side", index=1, position=4)
    assert (bench.run.tokens, bench._inspection["position"]) == (b, 4)
    send(bench, "swap")
    assert (bench.chain, tab_content(bench, "duel")["chain_b"]) == (
        lab.Chain(Temperature(3)),
        "TopK(5) | TopP(0.9)",
    )
    bench.prompt = "x"
    assert tab_content(bench, "duel")["sides"] == []


def test_a_replay_stops_where_a_grammar_refuses(bench):
    open_tab(bench, "replay")
    bench.chain = Grammar("root ::= [xy0]+") | Greedy()
    send(bench, "replay", text="xy0xy1x")
    assert (bench.run.text, "“1”" in bench._errors["replay"]) == ("xy0xy", True)
    forbidden = sum(step.probs[step.token] == 0 for step in bench.run.steps)
    assert f"<b>Greedy</b> would have forbidden {forbidden}." in tab_content(bench, "replay")


def test_many_draws_follow_the_distribution_and_start_afresh_when_it_changes(bench):
    bench.chain = Temperature(2)
    open_tab(bench, "draws")
    for _ in range(5):
        send(bench, "draw")
    counts, probs = (
        tab_content(bench, "draws")["counts"],
        np.array([prob for _, prob in tab_content(bench, "draws")["rows"]]),
    )
    assert probs[:-1] == pytest.approx(np.sort(bench.run.peek().probs)[::-1][:8])
    assert stats.chisquare(counts, 5000 * probs).pvalue > 0.01
    bench.chain = TopK(2)
    assert (tab_content(bench, "draws")["counts"], bench.run.tokens) == ([0, 0], [])


def test_a_pinned_token_is_followed_at_any_rank_on_any_scale(bench):
    bench.chain = Temperature(0.5)
    logit = bench.run.peek().logits[0]
    bench.show(pinned="<end>", scale="logit")
    row = bench._inspection["table"].partition("sl-pinned")[2].partition("</tr>")[0]
    assert (f"{logit:.2f}" in row, f"{2 * logit:.2f}" in row, row.count("rank 41")) == (True, True, 3)
    for mistake in (
        {"position": 1},
        {"stage": 1},
        {"scale": "odds"},
        {"pinned": [99]},
        {"pinned": "aaa"},
        {"tab": "x"},
        {"pinned": 0.5},
    ):
        with pytest.raises(lab.ParameterError):
            bench.show(**mistake)


def assert_copies(bench, monkeypatch):
    tab = bench._selection["tab"]
    open_tab(bench, "share")
    monkeypatch.setattr(lab, "load", lambda *_, **__: ToyModel())
    exec(tab_content(bench, "share"), made := {})
    open_tab(bench, tab)
    assert made["run"].to_frame().equals(bench.run.to_frame())
    for trait in ("_inspection", "_working", "_tab_chart", "_selection", "_tokens", "_editor", "_controls"):
        assert getattr(made["bench"], trait) == getattr(bench, trait)


def test_copy_as_python_gives_the_same_screen(toy, monkeypatch):
    bench = lab.Workbench(
        toy, lab.Chat("a", system="b"), LogitBias({"x": -np.inf}) | Mirostat2(2), max_tokens=3
    )
    send(bench, "run")
    send(bench, "force", text='"yes\n')
    send(bench, "force", token=toy.id(b"\xc3"))
    bench.chain, bench.seed = Resample(Grammar("root ::= [a-c]+"), TopK(9)), 4
    send(bench, "run")
    bench.chain = lab.Chain()
    bench.show(1, stage=1, pinned=["x"])
    assert_copies(bench, monkeypatch)


def test_copy_as_python_of_an_ended_text_whose_chain_has_changed(toy, monkeypatch):
    bench = lab.Workbench(lab.generate(toy, "a", Resample(Grammar('root ::= "xy"'))))
    assert_copies(bench, monkeypatch)
    bench.chain = TopK(9) | TopK(3)
    send(bench, "stage", index=1)
    open_tab(bench, "tail")
    assert_copies(bench, monkeypatch)
    send(bench, "select", position=0)  # whose chain has no such stage
    assert_copies(bench, monkeypatch)


def test_opening_a_saved_run_in_pieces(bench, toy):
    run = lab.generate(toy, "xy", Mirostat2(3), max_tokens=4).rewind(1).force("no")
    text = as_json(run)
    for index, piece in enumerate([text[:100], text[100:]]):
        send(bench, "upload", name="a.json", index=index, text=piece, last=bool(index))
    assert (bench.run.text, bench.prompt, bench.chain, bench._status["branches"]) == (
        run.text,
        "xy",
        run.chain,
        2,
    )
    assert "recomputed" in bench._status["text"]


def test_a_long_text_is_sent_in_pages():
    bench = lab.Workbench(ToyModel(context=400), "a", max_tokens=300)
    send(bench, "run")
    assert (len(bench._earlier_tokens), len(bench._tokens)) == (256, 44)
    send(bench, "rewind", position=130)
    assert ['position="127"' in bench._earlier_tokens[-1], 'position="128"' in bench._tokens[0]] == [
        True,
        True,
    ]


@pytest.mark.parametrize("given", [{"token": 4}, {"text": "x"}])
def test_forcing_on_an_ended_text_replaces_its_last_token(given):
    bench = lab.Workbench(lab.replay(ToyModel(), "a", "yes<end>"))
    send(bench, "force", **given)
    assert (bench.run.text, bench._errors, bench._status["branches"]) == ("yesx", {}, 2)


def test_a_refused_click_keeps_the_preview(bench):
    send(bench, "run")
    send(bench, "select", position=2)
    bench.chain = Grammar("root ::= [a-c]+")
    before = bench._inspection, bench._status
    send(bench, "force", token=20)
    assert (bench._inspection, bench._status, list(bench._errors)) == (*before, ["run"])


def test_at_a_dead_end_there_are_no_draws_and_the_other_side_still_runs(bench, toy):
    favourite = int(bench.run.peek().raw.argmax())
    bench.chain = Greedy() | LogitBias({favourite: -np.inf})
    open_tab(bench, "draws")
    send(bench, "run_both")
    assert tab_content(bench, "draws") is None
    assert any("No token is left" in error for error in bench._errors.values())
    assert bench.run.branches[-1].tokens == lab.generate(toy, "ab", Greedy(), max_tokens=8).tokens


def test_a_stage_may_report_under_a_name_that_a_grammar_uses(toy):
    @lab.stage
    def mending(candidates, context):
        context.report(fixed=None)
        return candidates

    assert "fixed by the grammar" not in lab.generate(toy, "ab", mending(), max_tokens=2)._repr_html_()
