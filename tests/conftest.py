import pytest

import lab
from lab.sampling.declaration.registry import STAGES
from tests.support.caches import empty_caches
from tests.support.checkpoints import write_tiny_gguf
from tests.support.toy import ToyModel


@pytest.fixture(scope="session")
def model():
    return lab.load()


@pytest.fixture(scope="session")
def tiny_gguf(tmp_path_factory):
    return write_tiny_gguf(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(autouse=True)
def forget_declared_stages():
    bundled = dict(STAGES)
    yield
    STAGES.clear()
    STAGES.update(bundled)


@pytest.fixture
def toy():
    return ToyModel()


@pytest.fixture
def caches(tmp_path, monkeypatch):
    return empty_caches(tmp_path, monkeypatch)
