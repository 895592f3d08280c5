import pytest
from hypothesis import settings

import lab
from tests.support.toy import ToyModel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def model():
    return lab.load()


@pytest.fixture
def toy():
    return ToyModel()
