import gc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lab
from lab import Greedy, MinP, Mirostat2, Temperature, TopK
from lab.generation.divergence import divergence
from lab.generation.tree import MAX_BRANCHES
from tests.support.toy import ToyModel


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(1, 3), st.sampled_from([1, 3, 20])), max_size=8))
def test_no_continuation_is_lost_or_rewritten(moves):
    run, seen = lab.Run(ToyModel(), "a"), []
    for length, count, k in moves:
        run.chain = TopK(k) | Mirostat2(3)
        seen.append(run.rewind(min(length, len(run.steps))).extend(count).steps)
    branches = [branch.steps for branch in run.branches]
    assert len(set(branches)) == len(branches)
    assert set(branches) <= set(seen)
    assert all(any(branch[: len(steps)] == steps for branch in branches) for steps in seen)


def test_the_same_steps_again_make_no_branch_and_no_forward_pass(toy):
    run = lab.generate(toy, "a", TopK(5), max_tokens=6)
    steps, decodes = run.steps, toy.decodes
    assert run.rewind(0).extend(6).steps == steps
    assert (len(run.branches), toy.decodes) == (1, decodes)


def test_a_branch_goes_on_as_it_would_have(toy):
    run = lab.generate(toy, "a", Mirostat2(2), max_tokens=5, seed=3)
    run.chain, run.seed = Greedy(), 9
    tokens = run.rewind(2).force("xy").tokens
    whole = lab.generate(toy, "a", Mirostat2(2), max_tokens=9, seed=3)
    assert run.branches[0].extend(4).to_frame().equals(whole.to_frame())
    assert run.tokens == tokens


def test_the_oldest_branches_go_and_nothing_waits_for_the_collector(toy):
    gc.disable()
    try:
        run = lab.generate(toy, "a", max_tokens=3)
        oldest = weakref.ref(run.steps[-1])
        for run.seed in range(1, MAX_BRANCHES + 1):
            run.rewind(0).step()
        assert (len(run.branches), oldest()) == (MAX_BRANCHES, None)
        latest = weakref.ref(run.steps[0])
        del run
        assert latest() is None
    finally:
        gc.enable()


def test_a_replay_names_the_stage_that_would_have_forbidden_each_token(toy):
    chain = TopK(20) | MinP(0.1)
    run = lab.replay(toy, "a", list(range(1, 30)), chain)
    for step, named in zip(run.steps, run.to_frame()["forbidden_by"], strict=True):
        rank, ratio = (step.raw > step.raw[step.token]).sum(), step.raw[step.token] / step.raw.max()
        assert named == ("TopK(20)" if rank >= 20 else "MinP(0.1)" if ratio < 0.1 else None)
    assert {step.forbidden_at for step in run.steps} == {None, 0, 1}


def test_a_divergence_is_explained_by_a_cut_or_by_the_odds(toy):
    kinds = set()
    for seed in range(40):
        a, b = (
            lab.generate(toy, "a", chain, max_tokens=30, seed=seed) for chain in (TopK(4), Temperature(1.5))
        )
        found = divergence(a.steps, b.steps)
        at = found.position
        assert (a.tokens[:at], a.tokens[at] != b.tokens[at]) == (b.tokens[:at], True)
        assert np.allclose(found.probs[1], a.steps[at].probs[[a.tokens[at], b.tokens[at]]])
        kinds.add(cut := found.probs[1][1] == 0)
        if cut:
            assert f"A could not draw “{found.labels[1]}”. TopK(4) removes" in found.explanation
        else:
            words = found.explanation.split()
            needed, enough, short = (
                float(words[at - 1]) for at, word in enumerate(words) if word.startswith("times")
            )
            assert short <= needed <= enough
    assert kinds == {True, False}
    assert divergence(a.steps, a.steps[:3]) is None
    with pytest.raises(lab.ParameterError):
        a.rewind(-1)


def test_a_branch_that_met_a_stop_string_still_ends_there(toy):
    run = lab.generate(toy, "a", lab.Grammar('root ::= "xy0xy1"'), stop="0")
    run.stop = "y0"
    branch = run.rewind(0).branches[0]
    assert (run.stop, branch.text, branch.stop_reason) == (("y0",), "x", "stop")
    assert branch.force("x").rewind(3).stop_reason is None


def test_a_divergence_over_a_token_that_only_a_redraw_could_reach(toy):
    grammar, redraws = lab.Grammar("root ::= [a-z]+"), 0
    for seed in range(40):
        a, b = (
            lab.generate(toy, "a", chain, max_tokens=30, seed=seed)
            for chain in (lab.Resample(grammar, TopK(4)), grammar | TopK(4))
        )
        if (found := divergence(a.steps, b.steps)) and not a.steps[found.position].figures["redrawn"]:
            assert f"A could have drawn “{found.labels[1]}” only in a redraw" in found.explanation
            redraws += 1
    assert redraws
