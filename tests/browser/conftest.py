import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.jupyter import BROWSER_FLAGS, find_browser, run_workbench, serving, shut_down_kernels

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        if not (path := find_browser(playwright)):
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("Chromium was not found: install it, set CHROMIUM, or run `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("jupyter")) as record:
        yield record


@pytest.fixture
def page(browser):
    """A projector's width. Any error in the page fails the test."""
    page, errors = browser.new_page(viewport={"width": 1366, "height": 1300}), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def bench(page, server, model):
    """The workbench of the notebook that `sampling-lab` opens, on the default model, in a new kernel."""
    run_workbench(page, server)
    workbench = page.locator(".sl-workbench")
    expect(workbench.locator(".sl-flow svg")).to_be_visible(timeout=120_000)
    yield workbench
    shut_down_kernels(page, server)
