"""Chat templates that print the date."""

import json
import shutil
from pathlib import Path

import pytest

import lab
from lab import Chat, TopK
from lab.widgets.workbench import controls
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.tabs.as_python import as_python
from tests.support.dated import MONDAY, TUESDAY, DatedModel, set_clock

# The first release wrote this on MONDAY, with a study for each model named below. It recorded no dates.
RELEASED = Path(__file__).with_name("samples") / "store-1-dated.db"
PROMPTS = [Chat("on 01 Jan 1999"), Chat("b"), Chat("c")]
DAY, TIME = "strftime_now('%d %b %Y')", "strftime_now('%B %-d, %y') ~ strftime_now(' at %I:%M:%S %p')"


def evaluate(model, store=None, prompts=PROMPTS, more=None, **settings):
    chains = {"k": TopK(5)} | (more or {})
    return lab.evaluate(model, chains, prompts, max_tokens=3, store=store, progress=False, **settings)


@pytest.mark.parametrize("printed", [DAY, TIME])
def test_a_study_keeps_its_date(printed, monkeypatch, tmp_path):
    set_clock(monkeypatch, MONDAY, seconds_a_look=1)
    first = evaluate(DatedModel(printed), store := tmp_path / "s.db")
    (date,) = {prompt.split("[")[0] for prompt in first.samples["prompt"]}
    set_clock(monkeypatch, TUESDAY.replace(day=20))
    again = evaluate(model := DatedModel(printed), store)
    assert (model.decodes, again.settings, len(lab.Result.studies(store))) == (0, first.settings, 1)
    assert model.chat_template.render(Chat("b", date=first.settings["date"])).startswith(date)
    assert first.settings["date"] in first.to_markdown()
    grown = evaluate(model, store, [*PROMPTS, Chat("d")], {"other": TopK(2)})
    assert model.decodes <= 5 * 3
    assert {prompt.split("[")[0] for prompt in grown.samples["prompt"]} == {date}
    assert grown.run(model, 0).prompt_text == first.samples["prompt"][0]


def test_other_prompts_or_a_given_date_start_afresh(monkeypatch, tmp_path):
    set_clock(monkeypatch, MONDAY)
    evaluate(model := DatedModel(), store := tmp_path / "s.db")
    set_clock(monkeypatch, TUESDAY)
    assert evaluate(model, store, [Chat("new")]).settings["date"] == str(TUESDAY)
    given = evaluate(model, store, [*PROMPTS, Chat("d", date="2001-02-03")], date="2020-05-06")
    assert [prompt[:11] for prompt in given.samples["prompt"]] == ["06 May 2020"] * 3 + ["03 Feb 2001"]
    assert evaluate(model, store).settings["date"] == str(MONDAY)
    with pytest.raises(lab.ParameterError, match="date must be"):
        evaluate(model, date="tomorrow")
    with pytest.warns(UserWarning, match="changes nothing"):
        assert "date" not in evaluate(DatedModel("''"), date="2020-05-06").settings


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "printed"), [("day", DAY), ("midnight", DAY), ("time", TIME)])
def test_a_released_store_resumes_with_its_date(name, printed, monkeypatch, tmp_path):
    store, model = shutil.copy(RELEASED, tmp_path), DatedModel(printed, name)
    set_clock(monkeypatch, TUESDAY.replace(year=2027))
    for _ in range(2):
        assert evaluate(model, store).settings["date"].startswith("2025-03-31")
    assert (model.decodes, len(lab.Result.studies(store))) == (0, 5)
    assert evaluate(model, store, more={"other": TopK(2)}).samples["prompt"].nunique() == 3
    assert 0 < model.decodes <= 3 * 3


def test_a_date_that_cannot_be_read_back_is_no_reason_to_start_again(tmp_path):
    model = DatedModel("strftime_now('%Y%m%d') | reverse", "unreadable")
    store = shutil.copy(RELEASED, tmp_path)
    for _ in range(2):
        with pytest.warns(UserWarning, match="used as they were stored"):
            assert (evaluate(model, store).settings["date"], model.decodes) == ("unknown", 0)


def test_a_released_judges_scores_are_kept(tmp_path):
    judge = DatedModel(name="judge")
    with pytest.warns(UserWarning, match="judge saw"):
        evaluate(DatedModel("''", "undated"), shutil.copy(RELEASED, tmp_path), judge=judge)
    assert judge.decodes == 0


@pytest.mark.parametrize("printed", [DAY, "''"])
def test_the_judge_sees_the_studys_date(printed, monkeypatch, tmp_path):
    def scores(store, **settings):
        result = evaluate(DatedModel(printed), store, judge=DatedModel(name="judge"), **settings)
        return result.samples["judge_cross_entropy"].tolist()

    more = {"other": TopK(50)}
    set_clock(monkeypatch, MONDAY)
    on_monday = scores(None, more=more)
    scores(store := tmp_path / "s.db")
    set_clock(monkeypatch, TUESDAY)
    assert scores(store, more=more) == on_monday
    assert scores(store, more=more, date=TUESDAY) == scores(None, more=more) != on_monday


def test_an_experiment_file_may_give_the_date(tmp_path):
    (path := tmp_path / "e.toml").write_text('date = 2020-05-06\nmax_tokens = 1\n[chains]\ndate = "Greedy"')
    result = lab.run_experiment(path, model=DatedModel(), prompts=PROMPTS, progress=False)
    assert result.settings["date"] == "2020-05-06 00:00:00"


@pytest.mark.parametrize("recorded", [True, False])
def test_a_run_keeps_its_date_in_a_file_and_in_the_workbench(recorded, monkeypatch, tmp_path):
    set_clock(monkeypatch, MONDAY)
    run = lab.generate(model := DatedModel(), chat := Chat("a"), max_tokens=2)
    assert (run.prompt.date, chat.date) == (MONDAY, None)
    run.save(path := tmp_path / "run.json")
    if not recorded:
        path.write_text(json.dumps(json.loads(path.read_text()) | {"date": None}))
    set_clock(monkeypatch, TUESDAY)
    session = Session(lab.Run.load(path, model), 5, [])
    controls.handle(session, {"action": "prompt", "text": "a", "chat": True, "system": ""})
    assert (session.run.prompt_text, session.run.tokens) == ("31 Mar 2025 [a]", run.tokens)
    assert "date='2025-03-31 " in as_python(session.run, session.selection, 5)
