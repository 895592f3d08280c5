"""The workbench on a toy, and with a second opinion."""

import json

import lab
from lab.widgets.workbench.tabs import TABS
from lab.widgets.workbench.tabs.as_python import as_python
from tests.support.events import edit, open_tab, send
from tests.support.tables import AMATEUR, BOARD, MOODS
from tests.support.work import work_of


def assert_every_tab_can_be_sent(bench):
    for tab in TABS:
        open_tab(bench, tab.name)
        json.dumps(bench.get_state(), allow_nan=False, default=str)
        assert dict(bench._session.errors) == {}


def test_every_tab_takes_a_toy_even_after_an_impossible_word():
    bench = lab.Workbench(lab.Toy(BOARD))
    assert bench.prompt == "The"
    assert_every_tab_can_be_sent(bench)
    send(bench, "run_both")
    send(bench, "replay", text=" dog car")
    bench.run = bench.run.rewind(0).force(" dog car")
    bench.chain = lab.Grammar("root ::= [ a-z]+") | lab.Contrast(AMATEUR) | lab.Mirostat1(2) | lab.TopP(0.9)
    bench.run = bench.run.rewind(0).force(" dog car").extend()
    for position in range(3):
        for stage in (None, *range(4)):
            bench.show(position, stage=stage, pinned=[" car", " guy"], scale="logit" if stage else "probability")
            assert_every_tab_can_be_sent(bench)


def test_autosave_and_copy_as_python_bring_it_back(tmp_path):
    def opened():
        bench = lab.Workbench(lab.Toy(BOARD), autosave=tmp_path / "work.json")
        send(bench, "models")
        return bench

    bench = opened()
    bench.chain = lab.Contrast(AMATEUR) | lab.Guidance(negative="The car") | lab.TopK(2)
    send(bench, "run")
    bench.close()
    again = opened()
    assert work_of(again._session) == work_of(bench._session)
    again.close()
    namespace = {}
    exec(as_python(bench.run, bench._session.selection, 8), namespace)
    assert (namespace["run"].text, namespace["run"].chain) == (bench.run.text, bench.chain)


def test_someones_autosave_downloads_nothing(tmp_path, caches, monkeypatch):
    asked = []
    monkeypatch.setattr("lab.model.loading.load", lambda source, dtype: asked.append(source) or lab.Toy(AMATEUR))
    bench = lab.Workbench(lab.Toy(BOARD), chain="Contrast('someone/huge')", autosave=tmp_path / "work.json")
    send(bench, "run")
    bench.close()
    again = lab.Workbench(lab.Toy(BOARD), autosave=tmp_path / "work.json")
    send(again, "models")
    assert "downloads nothing" in again._session.errors["waiting"]
    assert asked == ["someone/huge"]
    again.close()


def test_the_cards():
    bench = lab.Workbench(lab.Toy(MOODS), chain=lab.TopK(2))
    send(bench, "chain", edit="add", name="Guidance")
    edit(bench, "set", 0, parameter="negative", value="Sad:")
    edit(bench, "set", 0, parameter="scale", value="2")
    send(bench, "chain", edit="add", name="Contrast")
    assert bench.chain == lab.Contrast(MOODS) | lab.Guidance(2, negative="Sad:") | lab.TopK(2)
    edit(bench, "set", 0, parameter="amateur", value="{'Happy:': {' sun': 0.9, ' the': 0.1}}")
    table = bench._inspection["table"]
    assert table.index("Raw") < table.index("Amateur") < table.index("Negative")
    assert "90.0%" in table
