"""What the command refuses, and what it leaves alone. tests/browser/test_site.py builds a whole site."""

import io
import tarfile

import pytest
from click.testing import CliRunner

import lab
from lab.cli import main
from lab.site import build, runtimes, weights


def refusal(*arguments):
    done = CliRunner().invoke(main, ["site", *map(str, arguments)])
    assert done.exit_code == 2
    return done.stderr


def test_a_folder_with_its_own_page_is_left_alone(tmp_path):
    (page := tmp_path / "index.html").write_text("My course")
    assert "has its own index.html" in refusal(tmp_path)
    assert "is a file" in refusal(page)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["My course"]


def test_a_missing_node_is_named_before_anything_is_made(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "needs Node.js" in refusal(tmp_path / "site")
    assert list(tmp_path.iterdir()) == []


def test_building_again_replaces_only_the_old_sites_files(tmp_path):
    def make(folder, *names):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(folder.name)
        return folder

    own = ["CNAME", "lab/notes.txt", "model/licence.txt"]
    new = ["index.html", f"lab/{'b' * 12}/page.js", f"model/{'b' * 24}.bin"]
    folder = make(tmp_path / "old", *own, "index.html", f"lab/{'a' * 12}/page.js", f"model/{'a' * 24}.bin")
    build._move_into_place(make(tmp_path / "new", *new), folder)
    found = {
        path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()
    }
    assert found == dict.fromkeys(own, "old") | dict.fromkeys(new, "new")


def test_a_package_with_another_hash_is_refused(tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "other.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("package/pyodide.mjs"), io.BytesIO())
    monkeypatch.setattr(runtimes, "program", str)
    monkeypatch.setattr(runtimes, "run", lambda *_: "other.tgz\n")
    with pytest.raises(lab.LabError, match="not the one that the lab was made with"):
        runtimes.fetch_runtimes(tmp_path / "code", tmp_path)


def test_a_model_that_no_browser_can_load_is_refused(tmp_path):
    with (file := tmp_path / "large.gguf").open("wb") as sparse:
        sparse.truncate(2_000_000_000)
    with pytest.raises(lab.ModelError, match=r"Large has 2\.0 GB, and a browser can load 1\.5 GB"):
        weights.check_size("Large", [file])
