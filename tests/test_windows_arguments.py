import os
import platform
import sys
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

from lab.cli import main


@pytest.fixture
def received(tmp_path, monkeypatch):
    """What `generate` is given on Windows, in a folder that has files."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").touch()
    monkeypatch.setenv("NAME", "value")
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    monkeypatch.setattr(main.commands["generate"], "callback", lambda **given: given)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sampling-lab", "generate", *arguments])
        return main(standalone_mode=False)

    return run


@pytest.mark.parametrize("text", ["*", "?.txt", "[a].txt", "$NAME", "%NAME%", "~", "~/"])
def test_text_arrives_as_typed(received, text):
    given = received(text, "--stop", text)
    assert (given["prompt"], given["stop"]) == (text, (text,))


def test_a_path_can_still_start_in_the_home_folder(received):
    assert str(Path.home() / "model.gguf") in received("Hi", "--model", "~/model.gguf").values()
