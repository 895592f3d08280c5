import os
import stat
import sys

import pytest

import lab
from lab import files

posix = pytest.mark.skipif(sys.platform == "win32", reason="modes, links and pipes differ there")


@pytest.mark.skipif(sys.platform == "win32", reason="there, any ~name is taken for a user's folder")
def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.write_whole("~story.json", b"{}")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("~story.json", b"{}")]


WRITERS = {
    "run.json": lambda toy, path: lab.generate(toy, "a", max_tokens=1).save(path),
    "run.html": lambda toy, path: lab.to_html(lab.generate(toy, "a", max_tokens=1), path),
    "table.csv": lambda toy, path: lab.evaluate(toy, "Greedy", ["a"], max_tokens=1).export(path),
    "store.db": lambda toy, path: lab.evaluate(toy, "Greedy", ["a"], max_tokens=1).save(path),
}


@posix
@pytest.mark.parametrize("name", WRITERS)
def test_a_private_file_behind_a_link_stays_both(name, toy, tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / name).symlink_to("real")
    WRITERS[name](toy, link)
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o600)
    assert (real.stat().st_size > 0, len([*tmp_path.iterdir()])) == (True, 2)


@posix
@pytest.mark.parametrize("mode", [0o400, 0o640, 0o777])
def test_the_data_is_never_more_open_than_the_old_file(mode, tmp_path, monkeypatch):
    (path := tmp_path / "old").touch()
    path.chmod(mode)
    seen = []
    monkeypatch.setattr(os, "fsync", lambda file: seen.append(stat.S_IMODE(os.fstat(file).st_mode)))
    files.write_whole(path, b"new")
    assert [*seen, stat.S_IMODE(path.stat().st_mode)] == [mode, mode]


@posix
def test_other_links_and_pipes_are_kept(tmp_path):
    (first := tmp_path / "first").write_text("a longer text")
    (second := tmp_path / "second").hardlink_to(first)
    (dangling := tmp_path / "dangling").symlink_to("new")
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        for path in (second, dangling, pipe):
            files.write_whole(path, b"new")
        assert [first.read_bytes(), (tmp_path / "new").read_bytes(), reader.read()] == [b"new"] * 3
    assert (tmp_path / "new").stat().st_mode == first.stat().st_mode
    (loop := tmp_path / "loop").symlink_to("loop")
    with pytest.raises(lab.LabError, match="Can't write"):
        files.write_whole(loop, b"new")
