import pytest

import lab
from lab.sampling.declaration.registry import DECODERS, STAGES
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
    bundled = [(registry, dict(registry)) for registry in (STAGES, DECODERS)]
    yield
    for registry, classes in bundled:
        registry.clear()
        registry.update(classes)


@pytest.fixture
def toy():
    return ToyModel()


@pytest.fixture
def caches(tmp_path, monkeypatch):
    return empty_caches(tmp_path, monkeypatch)
