import pytest

from lab.model.convert.checkpoint import Checkpoint
from lab.model.convert.writer import convert
from tests.support.checkpoints import write_checkpoint


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache of converted models."""
    monkeypatch.setenv("SAMPLING_LAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def tiny_gguf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    convert(Checkpoint(write_checkpoint(folder / "source"), "tiny"), folder / "tiny.gguf", "f32")
    return folder / "tiny.gguf"
