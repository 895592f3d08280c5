"""A copy of a lesson that is older than the bundled one, in JupyterLab."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from lab.cli.lessons import copy_notebooks
from tests.support.jupyter import open_notebook

pytestmark = pytest.mark.browser


def test_an_old_copy_offers_the_newer_one(page, server):
    folder = Path(server["root_dir"])
    (folder / "1-tokens.ipynb").write_text("from a release that kept no record")
    (folder / ".versions.json").unlink()
    assert "1-tokens.new.ipynb" in copy_notebooks(folder)
    with open_notebook(page, server, "1-tokens.ipynb", "'my work'"):
        expect(page.get_by_text("A newer version of this notebook is beside it")).to_be_visible()
        page.get_by_role("button", name="Open it").click()
        expect(page.get_by_role("heading", name="Why does the same prompt give")).to_be_visible()
