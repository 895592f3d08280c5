import json
import math
import os
import random
from pathlib import Path

import pytest
from hypothesis import assume, given

import lab
from lab import Grammar, Greedy, Mirostat2, Resample, TopK
from lab.generation.saved import reading, writing
from lab.generation.saved.recomputing import recomputing
from lab.generation.tree import MAX_BRANCHES
from lab.sampling.declaration.registry import STAGES
from lab.widgets.workbench.html_export import page
from tests.support.strategies import chains
from tests.support.toy import ToyModel
from tests.tiers import scaled

SAMPLE = Path(__file__).with_name("samples") / "run-1.json"


def branching_run(toy):
    """What samples/run-1.json holds."""
    run = lab.generate(toy, lab.Chat("ab"), TopK(5) | Mirostat2(2), max_tokens=3, seed=1, stop="yes")
    run.rewind(1).force("é<b>")
    run.chain, run.seed = Resample(Grammar("root ::= [a-c]+"), TopK(3)), 2
    return run.extend(2)


def contents(run):
    branches = [(branch.text, branch.chain, branch.seed) for branch in run.branches]
    frames = [
        one.to_frame().to_csv(float_format="%.9g")
        for branch in run.branches
        for one in (branch, *branch.steps)
    ]
    return (
        branches,
        frames,
        run.tokens,
        run.prompt,
        run.prompt_text,
        run.chain,
        run.seed,
        run.stop,
        run.stop_reason,
    )


@pytest.mark.parametrize("with_model", [False, True])
def test_a_run_of_version_1_opens_whole(toy, with_model):
    loaded = lab.Run.load(SAMPLE, toy if with_model else None)
    assert contents(loaded) == contents(branching_run(toy))
    assert ("recomputed" in loaded._repr_html_(), "recomputed" in loaded.steps[0]._repr_html_()) == (
        with_model,
    ) * 2


@given(chains())
def test_any_chain_saves_as_strict_json_and_goes_on_after_loading(chain):
    try:
        run = lab.generate(ToyModel(), "ab", chain, max_tokens=4)
        longer = lab.generate(ToyModel(), "ab", chain, max_tokens=6)
    except lab.StageError:
        assume(False)
    text = writing.as_json(run)
    json.loads(text, parse_constant=pytest.fail)
    saved = reading.read(text, "it")
    assert writing.as_json(saved) == text
    *_, live = recomputing(saved, ToyModel())
    assert live.extend(2).tokens == longer.tokens


def test_without_its_model_or_its_stages(toy, tmp_path):
    @lab.stage
    def passing(candidates, count: int = 3):
        return candidates.keep_top(count)

    run = lab.generate(toy, "a", passing(), max_tokens=3)
    run.save(tmp_path / "é run.json")
    del STAGES["passing"]
    saved = lab.Run.load(tmp_path / "é run.json")
    assert saved.steps[1].to_frame().equals(run.steps[1].to_frame())
    assert (str(saved.chain), saved.steps[0].stages[0].kept) == ("passing(3)", 3)
    for needs_more in (
        saved.step,
        lambda: saved.steps[0].probs,
        saved.diagnose,
        lambda: lab.Workbench(saved),
    ):
        with pytest.raises(lab.LabError, match=r"Run.load\(path, model\)"):
            needs_more()
    with pytest.raises(lab.StoreError, match="not declared"):
        lab.Run.load(tmp_path / "é run.json", toy)


def test_another_vocabulary_is_refused(model):
    with pytest.raises(lab.ModelError, match="other tokens"):
        lab.Run.load(SAMPLE, model)


def test_a_failed_write_leaves_the_old_file(toy, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "run.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(lab.LabError, match="No space"):
        branching_run(toy).save(path)
    assert ([*tmp_path.iterdir()], path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cut short"),
        ("[" * 100_000, "not JSON"),
        ("[]", "not a saved run"),
        ('{"format": "sampling-lab run", "version": 3}', "Upgrade"),
        ('{"format": "sampling-lab run", "version": 1}', "lacks 'model'"),
    ],
    ids=range(5),
)
def test_other_files(text, message):
    with pytest.raises(lab.StoreError, match=message):
        reading.read(text, "it")


def test_a_damaged_file_is_refused_or_shown_as_text(monkeypatch):
    monkeypatch.setattr("lab.widgets.assets.plotly_script", bytes)
    chance, refused = random.Random(0), 0
    for _ in range(scaled(400)):
        document = holder = json.loads(SAMPLE.read_text())
        key = chance.choice([*holder, *["steps"] * 12])
        while isinstance(holder[key], dict | list) and holder[key] and chance.random() < 0.9:
            holder = holder[key]
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = chance.choice([None, -1, 10**30, 1e308, "<img src=x>", [], {}, True])
        try:
            run = reading.read(json.dumps(document), "it")
        except lab.StoreError:
            refused += 1
        else:
            shown = [page(run).decode(), run._repr_html_(), *(step._repr_html_() for step in run.steps)]
            assert "<img" not in "".join(shown)
    assert scaled(100) < refused < scaled(400)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"forced":false', '"forced":"false"'),
        ('"chain":1', '"chain":-1'),
        ('"kept":5', '"kept":5.5'),
        ('"end_tokens":[0]', '"end_tokens":"0"'),
        ('"version":1', '"version":"1"'),
    ],
)
def test_a_value_of_the_wrong_type_is_not_misread(old, new):
    with pytest.raises(lab.StoreError, match="it is damaged"):
        reading.read(SAMPLE.read_text().replace(old, new), "it")


def test_a_file_that_an_editor_saved_again(toy, tmp_path):
    text = json.dumps(json.loads(SAMPLE.read_text()), indent=2, sort_keys=True, ensure_ascii=False)
    (path := tmp_path / "run.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert contents(lab.Run.load(path, toy)) == contents(branching_run(toy))
    with pytest.raises(lab.StoreError, match="Give the path"):
        lab.Run.load(toy, path)


def test_loading_into_another_context(tmp_path):
    lab.generate(ToyModel(context=5), "a").save(path := tmp_path / "run.json")
    assert lab.Run.load(path, ToyModel(context=5)).stop_reason == "context"
    assert lab.Run.load(path, ToyModel(context=6)).stop_reason is None
    with pytest.raises(lab.ModelError, match="context=5"):
        lab.Run.load(path, ToyModel(context=4))


def test_redrawn_tokens_are_loaded_as_redrawn(toy, tmp_path):
    run = lab.generate(toy, "a", Resample(Grammar("root ::= [a-z]+"), Mirostat2(4)), max_tokens=20)
    run.save(tmp_path / "run.json")
    assert run.to_frame()["redrawn"].any()
    assert lab.Run.load(tmp_path / "run.json", toy).extend(5).to_frame().equals(run.extend(5).to_frame())


def test_other_logits_keep_the_saved_tokens(toy, tmp_path):
    class Requantised(ToyModel):
        def logits(self, tokens, prompt_length=None):
            return super().logits([*tokens, 1])

    run = lab.generate(toy, "a", TopK(20), max_tokens=20)
    run.save(tmp_path / "run.json")
    loaded = lab.Run.load(tmp_path / "run.json", Requantised())
    assert loaded.tokens == run.tokens
    assert {(step.forced, step.forbidden_by) for step in loaded.steps} == {(False, None), (True, "TopK(20)")}


def test_a_run_is_saved_again_unchanged_without_its_stages(toy):
    @lab.stage
    def passing(candidates):
        return candidates

    text = writing.as_json(lab.generate(toy, "a", Resample(Grammar('root ::= "x"'), passing())))
    del STAGES["passing"]
    assert writing.as_json(reading.read(text, "it")) == text


def test_a_users_stage_may_report_a_text_under_any_name(toy):
    @lab.stage
    def telling(candidates, context):
        context.report(allowed="yes")
        return candidates

    text = writing.as_json(lab.generate(toy, "a", telling(), max_tokens=1))
    assert reading.read(text, "it").steps[0].figures == {"allowed": "yes"}


def test_the_limit_is_far_above_200_branches_of_240_tokens(toy):
    size = len(writing.as_json(lab.generate(toy, "a", max_tokens=10)))
    assert 4 * (200 * 24 * size) < reading.MAX_BYTES == writing.MAX_BYTES == 2 * 2**30
    script = Path(lab.__file__).parent / "widgets/workbench/tabs/static/share.js"
    assert "MOST_BYTES = 2 * 2 ** 30;" in script.read_text(encoding="utf-8")


def test_what_could_not_be_opened_is_not_written(toy, tmp_path, monkeypatch):
    (run := branching_run(toy)).save(path := tmp_path / "run.json")
    for name in ("generation.saved.writing.MAX_BYTES", "widgets.workbench.html_export.MAX_CHARACTERS"):
        monkeypatch.setattr(f"lab.{name}", path.stat().st_size - 1)
    path.write_text("old")
    with pytest.raises(lab.StoreError, match="more than can be loaded"):
        run.save(path)
    with pytest.raises(lab.ParameterError, match="browser can't open"):
        lab.to_html(run, path)
    assert path.read_text() == "old"


def test_a_text_on_a_dropped_branch_costs_no_other_branch(toy):
    run = lab.generate(toy, "a", Greedy(), max_tokens=1)
    other = run.fork()
    run.rewind(0).force("x").force("y")
    other.force("a")
    for other.seed in range(MAX_BRANCHES):
        other.rewind(0).step()
    saved = reading.read(writing.as_json(run), "it")
    *_, live = recomputing(saved, toy)
    assert [len(one.branches) for one in (run, saved, live)] == [MAX_BRANCHES + 1] * 3


def test_template_arguments_that_json_lacks(toy):
    kept = {"limit": math.inf, "low": [-math.inf], 'say "Infinity"': "Infinity"}
    run = lab.Run(toy, lab.Chat("a", template_args=kept | {"odd": {(1, 2): math.nan}}))
    with pytest.warns(UserWarning, match="saved as text"):
        text = writing.as_json(run)
    json.loads(text, parse_constant=pytest.fail)
    assert reading.read(text, "it").prompt.template_args == kept | {"odd": {"(1, 2)": "nan"}}


def test_a_forced_token_loads_where_a_drawn_one_would_fail(toy):
    chain = Grammar('root ::= "x"', triggers=["a"]) | lab.LogitBias({"a": 99})
    *_, live = recomputing(reading.read(writing.as_json(lab.replay(toy, "a", "b", chain)), "it"), toy)
    assert live.text == "b"


def test_a_chain_too_long_to_type_is_loaded(toy):
    run = lab.Run(toy, "a", lab.LogitBias({"a" * 1_000_000: 1}))
    assert reading.read(writing.as_json(run), "it").chain == run.chain
