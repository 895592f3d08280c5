"""The autosave file: what comes back from it, and what is never done to it."""

import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lab
from lab import Grammar, LogitBias, Mirostat2, TopK
from lab.widgets.workbench.keeping import work_format
from tests.support.events import edit, open_tab, post, send, tab_content
from tests.support.toy import ToyModel
from tests.support.work import work_of

SAMPLE = Path(__file__).with_name("samples") / "workbench-1.json"
SCHEMA = '{"enum": ["a", "b"]}'


@pytest.fixture
def file(tmp_path):
    return tmp_path / "work.json"


def opened(file, model=None, prompt="ab"):
    bench = lab.Workbench(model or ToyModel(), prompt, TopK(5), max_tokens=4, autosave=file)
    send(bench, "models")  # as the page would, this lets the opening finish
    return bench


def work_in(file, tmp_path):
    """From a copy, so that the file is left as it is."""
    return work_of(opened(shutil.copy(file, tmp_path / "copy"))._session)


def saved_files(file):
    return sorted(file.parent.glob("work*.json"))


def do_some_work(bench):
    bench.prompt = lab.Chat("ab", system="x")
    bench.chain = LogitBias({"x": -math.inf}) | Mirostat2(3)
    send(bench, "run_both")
    send(bench, "replay", text="yes no")
    send(bench, "grammar", source=SCHEMA)
    send(bench, "run")
    send(bench, "grammar_draft", text=SCHEMA[:-1])
    send(bench, "draft", box="prompt", text="half a th")
    bench.seed = 2**70
    bench.show(1, stage=1, pinned=["y"], scale="logit", tab="duel")


def test_the_workbench_comes_back_as_it_was_left(file):
    bench = opened(file)
    do_some_work(bench)
    bench.close()
    again = opened(file)
    assert work_of(again._session) == work_of(bench._session)
    for trait in ("_tab_content", "_selection", "_working", "_controls", "_editor", "_tokens", "_drafts"):
        assert getattr(again, trait) == getattr(bench, trait)
    assert (again._history["undo"], again._notices["notes"], again._saving["news"]) == ("", [], "")


def test_the_text_that_a_new_prompt_replaced_is_one_undo_away_even_days_later(file):
    bench = opened(file)
    do_some_work(bench)
    before, bench.prompt = work_of(bench._session), "x"
    for seed in (1, 2):
        bench.close()
        bench = opened(file)
        bench.seed = seed
    after = work_of(bench._session)
    for action in ("undo", "undo"):
        send(bench, action)
    assert (work_of(bench._session), bench._history["undo"]) == (before, "")
    for action in ("redo", "redo"):
        send(bench, action)
    assert work_of(bench._session) == after


def test_the_sample_of_version_1_opens(file):
    bench, expected = opened(shutil.copy(SAMPLE, file)), lab.Workbench(ToyModel(), "ab", max_tokens=4)
    do_some_work(expected)
    assert work_of(bench._session) == work_of(expected._session)
    assert (bench._selection, bench._inspection["position"]) == (expected._selection, 1)


def test_only_a_change_is_written_and_a_slider_goes_through_no_step(file, monkeypatch):
    bench = opened(file)
    assert not file.exists()
    send(bench, "run")
    data = file.read_bytes()
    assert (opened(file).run.tokens, file.read_bytes()) == (bench.run.tokens, data)
    monkeypatch.setattr(work_format, "WrittenSteps", None)
    edit(bench, "set", 0, parameter="k", value="2")
    assert json.loads(file.read_text())["works"][0]["run"]["chain"] == "TopK(2)"


def test_while_work_is_opening_it_shows_progress_and_nothing_disturbs_it(file):
    send(first := opened(file), "run")
    data, bench = file.read_bytes(), lab.Workbench(ToyModel(), "ab", TopK(5), max_tokens=4, autosave=file)
    post(bench, "advance")
    post(bench, "step")
    assert bench._notices["opening"] == {"name": "your work", "steps": 4, "done": 1}
    assert "while your work is opening" in bench._notices["notes"][0]
    assert (bench.run.tokens, file.read_bytes()) == (first.run.tokens, data)  # a cell waits for it


def test_work_whose_opening_is_cancelled_stays_in_the_file(file):
    send(first := opened(file), "run")
    first.close()
    bench = lab.Workbench(ToyModel(), "ab", TopK(5), max_tokens=4, autosave=file)
    send(bench, "stop")
    bench.prompt = "x"
    bench.close()
    again = opened(file)
    assert (again.prompt, again._notices["waiting"]) == (
        "x",
        ["Saved with toy, and not open: a text of 4 tokens."],
    )
    send(again, "open_waiting", index=0)
    assert (again.run.tokens, again._notices["waiting"]) == (first.run.tokens, [])


def test_other_arguments_are_one_undo_away_and_that_loses_nothing(file):
    send(first := opened(file), "run")
    first.close()
    bench = opened(file, prompt="xy")
    assert (bench.prompt, "Undo gives the prompt" in bench._notices["notes"][0]) == ("ab", True)
    send(bench, "undo")
    assert (bench.prompt, len(json.loads(file.read_text())["works"])) == ("xy", 2)


def test_work_waits_for_its_stage_its_context_or_its_model(file):
    def declare():
        @lab.stage
        def mine(candidates):
            return candidates.keep_top(2)

        return mine()

    held, first = lab.Processor(lambda ids, scores: scores), opened(file)
    first.chain = declare() | held
    send(first, "run")
    first.close()
    del lab.sampling.declaration.registry.STAGES["mine"]
    assert "the context holds 3" in opened(file, ToyModel(context=3))._errors["waiting"]
    other = ToyModel()
    other.name = "other"
    send(bench := opened(file, other), "open_waiting", index=0)
    assert "It needs toy" in bench._errors["waiting"]

    bench = opened(file)
    assert ("Declare your own stages" in bench._errors["waiting"], bench.run.tokens) == (True, [])
    declare()
    bench.chain = held
    send(bench, "open_waiting", index=0)
    assert (bench.run.tokens, bench._errors) == (first.run.tokens, {})


@pytest.mark.parametrize("opened_later", [False, True])
def test_two_open_workbenches_never_overwrite_each_other(file, tmp_path, opened_later):
    first = opened(file)
    second = None if opened_later else opened(file)
    send(first, "run")
    second = second or opened(file)
    for bench, prompt in [(second, "x"), (first, "y"), (second, "c"), (first, "a")]:
        bench.prompt = prompt
        send(bench, "step")
        works = [work_in(path, tmp_path) for path in saved_files(file)]
        assert len(works) == 2
        assert work_of(first._session) in works
        assert work_of(second._session) in works
    assert {first._saving["file"], second._saving["file"]} == set(map(str, saved_files(file)))
    assert "Another workbench" in second._saving["news"]


def test_a_workbench_that_has_left_the_page_hands_its_file_on(file):
    first = opened(file)
    post(first, "view_opened")
    send(first, "run")
    post(first, "view_closed")
    send(second := opened(file), "step")
    assert (len(second.run.tokens), saved_files(file), second._saving["news"]) == (5, [file], "")


def test_a_process_that_ends_right_after_a_change_has_saved_it_and_is_no_longer_open(file):
    code = "import lab, sys; from tests.support.toy import ToyModel as Toy\n"
    code += "lab.Workbench(Toy(), 'ab', autosave=sys.argv[1]).seed = 5"
    subprocess.run([sys.executable, "-c", code, file], check=True, cwd=Path(__file__).parents[2])
    send(bench := opened(file), "step")
    assert (bench.seed, saved_files(file)) == (5, [file])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"works"', '"works', "not JSON"),
        ("sampling-lab workbench", "sampling-lab run", "not a workbench's"),
        ('"version":1', '"version":3', "needs a later"),
        ('"writer":"', '"writer":"../', "damaged"),
        ('"steps":[[null', '"steps":[[7', "damaged"),
        ('"pieces"', '"peaces"', "lacks 'pieces'"),
    ],
)
def test_a_file_that_cannot_be_read_is_kept_aside(file, old, new, cause):
    data = SAMPLE.read_text().replace(old, new)
    for name in ("work-unreadable.json", "work-unreadable-2.json"):
        file.write_text(data)
        send(bench := opened(file), "step")
        assert (cause in bench._saving["news"], name in bench._saving["news"]) == (True, True)
        assert file.with_name(name).read_text() == data
    assert opened(file).run.tokens == bench.run.tokens


def test_nothing_in_the_file_is_executed_and_no_other_file_is_taken_in(file, tmp_path):
    (rules := tmp_path / "rules.gbnf").write_text('root ::= "a"')
    for chain in (f"open({str(tmp_path / 'made')!r}, 'w')", f"Grammar(file={str(rules)!r})"):
        document = json.loads(SAMPLE.read_text())
        document["works"][0]["run"]["chain"] = chain
        file.write_text(json.dumps(document))
        bench = opened(file)
        assert ("can't be opened" in bench._errors["waiting"], bench.chain) == (True, lab.Chain(TopK(5)))
    assert not (tmp_path / "made").exists()


def test_a_failure_to_write_is_shown_until_it_is_over(tmp_path):
    bench = opened(tmp_path / "folder" / "work.json")
    (tmp_path / "folder").write_text("in the way")
    send(bench, "step")
    assert "not being saved" in bench._saving["failure"]
    (tmp_path / "folder").unlink()
    bench.chain = Grammar(file="json")
    assert (bench._saving["failure"], opened(bench._saving["file"]).chain) == ("", bench.chain)
    for wrong in (tmp_path, 3, ""):
        with pytest.raises(lab.ParameterError):
            opened(wrong)


def test_a_schema_and_its_unapplied_edit_come_back(file):
    bench = opened(shutil.copy(SAMPLE, file))
    open_tab(bench, "grammar")
    editor = tab_content(bench, "grammar")["editor"]
    assert (editor["text"], editor["applied"]) == (SCHEMA[:-1], False)
