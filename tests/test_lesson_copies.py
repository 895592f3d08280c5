"""A user's copies of the notebooks, when the bundled ones change."""

import json
import shutil
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner

from lab import files
from lab.cli import main
from lab.errors import LabError

SAMPLE = Path(__file__).with_name("samples") / "notebook-versions-1.json"


def write(path, *sources):
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources))), path)


def read(folder):
    return {path.name: nbformat.read(path, 4).cells[0].source for path in folder.glob("*.ipynb")}


def copy(folder):
    """What it says about newer notebooks."""
    result = CliRunner().invoke(main, ["lessons", "--folder", str(folder)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stderr


@pytest.fixture
def bundled(tmp_path, monkeypatch):
    """The one lesson of a lab."""
    monkeypatch.setattr(files, "bundled", lambda *_: {"one": tmp_path / "one.ipynb"})
    write(tmp_path / "one.ipynb", "first")
    return tmp_path / "one.ipynb"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine").mkdir()
    return tmp_path / "mine"


def test_notebooks_are_copied_but_never_overwritten(folder):
    (folder / "workbench.ipynb").write_text("a student's work")
    copy(folder)
    names = {path.stem for path in folder.glob("*.ipynb")}
    assert names == {*files.bundled("notebooks", ".ipynb"), "workbench.new"}
    assert (folder / "workbench.ipynb").read_text() == "a student's work"


def test_work_in_a_copy_does_not_make_it_old(bundled, folder):
    assert copy(folder) == ""
    write(folder / "one.ipynb", "my answer")
    assert (copy(folder), read(folder)) == ("", {"one.ipynb": "my answer"})


def test_each_newer_version_goes_beside_the_last(bundled, folder):
    copy(folder)
    write(bundled, "second")
    assert all("one.new.ipynb" in copy(folder) for _ in range(2))
    write(folder / "one.new.ipynb", "my answer")
    assert copy(folder) == ""
    write(bundled, "third")
    assert "one.new2.ipynb" in copy(folder)
    assert read(folder) == {"one.ipynb": "first", "one.new.ipynb": "my answer", "one.new2.ipynb": "third"}


def test_an_offer_that_is_deleted_stays_away(bundled, folder):
    write(folder / "one.ipynb", "from a release that kept no record")
    assert "newer notebooks" in copy(folder)
    (folder / "one.new.ipynb").unlink()
    assert (copy(folder), list(read(folder))) == ("", ["one.ipynb"])


@pytest.mark.parametrize("record", ["", "[]", '{"version": 1, "notebooks": 3}'])
def test_a_copy_that_was_only_run_is_not_old_even_with_no_record(bundled, folder, record):
    write(folder / "one.ipynb", "first", "")
    (folder / ".versions.json").write_text(record)
    assert (copy(folder), list(read(folder))) == ("", ["one.ipynb"])


def test_a_stored_record_is_read(bundled, folder):
    write(folder / "one.ipynb", "my answer")
    shutil.copy(SAMPLE, folder / ".versions.json")
    assert json.loads(SAMPLE.read_text())["version"] == 1
    assert copy(folder) == ""


def test_a_folder_that_takes_no_more_files_still_opens(bundled, folder, monkeypatch):
    def refuse(path, data):
        raise LabError(f"Can't write {path}: Read-only file system.")

    write(folder / "one.ipynb", "older")
    monkeypatch.setattr(files, "write_whole", refuse)
    assert "newer notebooks than yours. Can't write" in copy(folder)
