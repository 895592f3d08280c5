"""What the commands and experiment files write, and what they must leave alone."""

import csv
import io
import os
import re
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import lab
from lab.cli import main
from lab.plots.exporting import _escape_formulas
from tests.support.toy import ToyModel

EXPERIMENT = """
prompts = "prompts.csv"
max_tokens = 2
store = "study.db"
[chains]
plain = { chain = "Temperature()", sweep = { t = [0.5, 1] } }
min-p = { chain = "MinP(0.1) | Temperature()", sweep = { t = [0.5, 1] } }
"""
CHART = '[chart]\nfile = "figure.svg"\nx = "t"\ny = "typicality"\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, toy):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lab, "load", lambda **_: toy)
    Path("prompts.csv").write_text("prompt\na\nb\n")
    Path("book.md").write_text("a b c " * 100)
    Path("e.toml").write_text(EXPERIMENT)
    return tmp_path


def command(line, status=0):
    done = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stderr


def texts_in(name):
    return set(re.findall(r">([^<>]+)</text>", Path(name).read_text("utf-8")))


def test_an_experiment_file_draws_its_chart(toy, folder, monkeypatch):
    Path("e.toml").write_text(EXPERIMENT + CHART)
    command("eval e.toml")
    assert {"plain", "min-p", "Typicality against Temperature"} <= texts_in("figure.svg")
    command("eval e.toml --chart other.svg --y kept")
    assert "Tokens kept against Temperature" in texts_in("other.svg")
    command("report study.db --chart again.svg --x t --y typicality")
    assert Path("again.svg").read_bytes() == Path("figure.svg").read_bytes()

    Path("e.toml").write_text(
        EXPERIMENT + '[[chart]]\nfile = "a.svg"\ny = "accuracy"\n[[chart]]\nfile = "b.pdf"'
    )
    monkeypatch.chdir(folder.parent)
    with pytest.warns(UserWarning, match=r"a\.svg was not written.*no measure accuracy"):
        assert len(lab.run_experiment(folder / "e.toml", model=toy, progress=False).samples) == 8
    assert (folder / "b.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("chart", "message"),
    [
        (CHART.replace('"t"', '"temperature"'), "No chain has a parameter temperature"),
        (CHART.replace("typicality", "acuracy"), "Did you mean accuracy"),
        (CHART.replace("figure.svg", "figure.jpg"), "must end in .pdf"),
        (CHART.replace("figure.svg", "absent/figure.svg"), "There is no folder"),
        (CHART.replace("y =", "z ="), "has no setting z"),
        (CHART.replace('"t"', "1"), "x must be one text"),
        ('[chart]\nx = "t"', "needs a file"),
        (CHART.replace("[chart]", "[[chart]]") * 2, "Two outputs"),
    ],
)
def test_a_mistake_in_a_chart_is_found_before_any_work(chart, message, toy):
    Path("e.toml").write_text(EXPERIMENT + chart)
    assert message in command("eval e.toml", 2)
    with pytest.raises(lab.LabError, match=message):
        lab.run_experiment("e.toml", model=toy)
    assert toy.decodes == 0


@pytest.mark.parametrize(
    "line",
    [
        "eval e.toml --chart study.db",
        "eval e.toml --export-texts prompts.csv",
        "eval e.toml --export ./linked.csv",
        "eval e.toml --store new.csv --export new.csv",
        "eval e.toml --export out.csv --export-texts out.csv",
        "eval --chain Greedy --prompts book.md --cut 1 --export book.md",
        "eval --chain Greedy --export-texts store.csv",
        "report study.db --export-texts prompts.csv",
        "report store.csv --export store.csv",
    ],
)
def test_no_output_replaces_an_input(line, folder, toy):
    lab.run_experiment("e.toml", model=ToyModel(), progress=False).save("store.csv")
    Path("linked.csv").hardlink_to("prompts.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert re.search("would replace it|Two outputs", command(line, 2))
    assert ({path: path.read_bytes() for path in folder.iterdir()}, toy.decodes) == (before, 0)


def test_nor_does_one_from_python(toy):
    result = lab.evaluate(toy, "Greedy", lab.load_prompts("prompts.csv")[:1], max_tokens=1, store="study.db")
    for one in (result, lab.Result.combine({"a": result})):
        with pytest.raises(lab.LabError, match="is an input"):
            one.export("prompts.csv", samples=True)
    with pytest.raises(lab.LabError, match="is a store"):
        lab.generate(toy, "a", max_tokens=1).save("study.db")
    assert len(lab.Result.load("study.db").samples) == 1


@contextmanager
def without_privileges():
    """Root can enter any folder."""
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.skipif(sys.platform == "win32", reason="permissions differ there")
def test_a_folder_that_cannot_be_entered(toy, folder):
    from lab.model.sources.resolve import obtain

    result = lab.evaluate(toy, ["Greedy", "TopK(9)"], ["a", "b"], max_tokens=3)
    for name in ("a.csv", "a.pdf"):  # so that nothing is left to import
        result.export(name)
    result.ballot("a.html")
    (closed := folder / "closed").mkdir(0)
    for use in (
        lambda: lab.evaluate(toy, "Greedy", ["a"], store=closed / "s.db"),
        lambda: lab.evaluate(toy, "Greedy", ["a"], store=closed / "inner" / "s.db"),
        lambda: lab.Result.load(closed / "s.db"),
        lambda: result.save(closed / "s.db"),
        lambda: result.export(closed / "a.csv"),
        lambda: result.export(closed / "inner" / "a.pdf"),
        lambda: result.ballot(closed / "a.html"),
        lambda: result.ratings(closed / "a.json"),
        lambda: lab.load_prompts(closed / "a.csv"),
        lambda: lab.cut_prompts(closed / "a.txt"),
        lambda: lab.cut_prompts(closed),
        lambda: lab.run_experiment(closed / "e.toml"),
        lambda: obtain(closed / "m.gguf"),
        lambda: obtain(closed),
    ):
        with pytest.raises(lab.LabError, match=r"(?i)permission"), without_privileges():
            use()
    closed.chmod(0o700)


@given(st.lists(st.text(';,\t\r\n "=+-@a', max_size=6), min_size=2, max_size=4))
def test_a_cell_stays_text_wherever_a_spreadsheet_splits_the_file(cells):
    written = (
        pd.DataFrame([cells, cells[::-1]]).map(_escape_formulas).to_csv(index=False, lineterminator="\r\n")
    )
    for separator in ",;\t":
        rows = csv.reader(io.StringIO(written, newline=""), delimiter=separator)
        assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    assert [cell.replace("'", "") for cell in list(csv.reader(io.StringIO(written, newline="")))[1]] == cells


def test_that_holds_for_a_chains_name_and_a_prompts_list(toy):
    prompts = [{"prompt": "a", "tags": ["b;=2+2"]}]
    lab.evaluate(toy, {"a;=1+1": "Greedy"}, prompts, max_tokens=1).export("t.csv", samples=True)
    assert re.findall(r";.?=", Path("t.csv").read_text("utf-8")) == [";'=", ";'="]
