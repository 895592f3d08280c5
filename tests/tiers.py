"""`pytest --quick` leaves out the tests that need llama.cpp or a browser. Workers share the cores."""

import os
import sys

import joblib
import pytest

LLAMA_FIXTURES = {"model", "tiny_gguf"}
# These can't even be imported without llama-cpp-python or Playwright.
SLOW_PATHS = [
    "browser",
    "model/test_model.py",
    "model/test_devices.py",
    "engines/test_against_engines.py",
    "grammar/test_native_masks.py",
    "samplers/test_native_parity.py",
]


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that need no llama.cpp or browser")


def pytest_configure(config):
    if config.getoption("quick"):
        sys.modules["llama_cpp"] = None  # so that a test in the wrong tier fails where it is installed too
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
    for item in items:
        if item.get_closest_marker("browser"):  # on one worker, which starts one server
            item.add_marker(pytest.mark.xdist_group("browser"))


def needs_llama(item):
    return bool(item.get_closest_marker("llama") or LLAMA_FIXTURES & set(item.fixturenames))
