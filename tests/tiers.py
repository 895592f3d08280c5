"""The two tiers of tests, and how parallel workers share the machine.

`pytest --quick` leaves out what needs llama.cpp or a browser, and gives randomised tests a fifth of their
cases.
"""

import os
import sys

import joblib
import pytest
from hypothesis import settings

USUAL_EXAMPLES = 150
LLAMA_FIXTURES = {"model", "tiny_gguf"}
# These can't even be imported without llama-cpp-python or Playwright.
SLOW_PATHS = [
    "model/test_architectures.py",
    "model/test_batch_size.py",
    "model/test_lifetime.py",
    "browser",
    "model/test_model.py",
    "model/test_devices.py",
    "engines/test_against_engines.py",
    "grammar/test_native_masks.py",
    "samplers/test_native_parity.py",
]


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that need no llama.cpp or browser")


def scaled(count):
    """How many random cases a test should try: all of these, or a fifth in the quick tier."""
    return count * settings.default.max_examples // USUAL_EXAMPLES


def examples(count):
    """Settings for a property test that wants another number of examples than the usual."""
    return settings(max_examples=scaled(count))


def pytest_configure(config):
    count = USUAL_EXAMPLES // 5 if config.getoption("quick") else USUAL_EXAMPLES
    settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=count)
    settings.load_profile("seeded")
    if config.getoption("quick"):
        sys.modules["llama_cpp"] = None  # so that a test in the wrong tier fails where it is installed too
    sys.modules["rfc3987_syntax"] = None  # jsonschema's optional check of IRIs, which takes seconds to import
    if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
        # llama.cpp's threads spin, so it crawls if there are more than cores. joblib reads this variable.
        os.environ["LOKY_MAX_CPU_COUNT"] = str(max(joblib.cpu_count() // int(workers), 1))


def pytest_ignore_collect(collection_path, config):
    slow = [config.rootpath / "tests" / path for path in SLOW_PATHS]
    return True if config.getoption("quick") and collection_path in slow else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if needs_llama(item)])
        items[:] = [item for item in items if not needs_llama(item)]
    # The lessons take minutes each. Started last, they would leave the other workers idle.
    items.sort(key=lambda item: item.path.name != "test_notebooks.py")
    for item in items:
        if item.get_closest_marker("browser"):  # on one worker, which starts one server
            item.add_marker(pytest.mark.xdist_group("browser"))


def needs_llama(item):
    return bool(item.get_closest_marker("llama") or LLAMA_FIXTURES & set(item.fixturenames))
