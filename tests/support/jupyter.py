"""JupyterLab, started by the lab's own command, and Chromium to drive it."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat

from tests.support import pages

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]
QUIET_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}


def find_browser(playwright):
    """$CHROMIUM, else one on PATH, else the one that `playwright install chromium` fetched."""
    candidates = [
        os.environ.get("CHROMIUM"),
        *map(shutil.which, BROWSERS),
        playwright.chromium.executable_path,
    ]
    return next((path for path in candidates if path and Path(path).exists()), None)


def write_settings(home):
    """Returns their folder."""
    for plugin, settings in QUIET_SETTINGS.items():
        path = home / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    return home / "settings"


@contextmanager
def _launched(home, *arguments):
    """Yields the link that the command prints."""
    places = (
        "JUPYTER_RUNTIME_DIR",
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
        "IPYTHONDIR",
    )
    environment = os.environ | {name: str(home / name.lower()) for name in places}
    environment["JUPYTERLAB_SETTINGS_DIR"] = str(write_settings(home))
    command, log = [sys.executable, "-m", "lab", *arguments, "--no-browser"], home / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=home, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not (link := re.search(r"http://\S+token=\w+\s", log.read_text())):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield link[0].strip()
    finally:
        server.terminate()
        server.wait(60)


@contextmanager
def serving(home):
    """Yields the server's own record of itself: its URL, token and host, and the link that it printed."""
    # The default extension manager would ask PyPI for its list.
    with _launched(home, "open", "--LabApp.extension_manager=readonly") as link:
        record = next((home / "jupyter_runtime_dir").glob("jpserver-*.json"))
        yield json.loads(record.read_text()) | {"link": link}


def presenting(home, *options):
    return _launched(home, "present", *options)


def run_workbench(page, server):
    """Follow the printed link, with no work from an earlier visit. The workbench starts by itself."""
    Path(server["root_dir"], "workbench.json").unlink(missing_ok=True)
    page.goto(f"{server['link']}&reset")


def shut_down_kernels(page, server):
    page.goto("about:blank")
    sessions, token = f"{server['url']}api/sessions", {"Authorization": f"token {server['token']}"}
    for session in page.request.get(sessions, headers=token).json():
        page.request.delete(f"{sessions}/{session['id']}", headers=token)


@contextmanager
def open_notebook(page, server, name, code, kernel="python3"):
    """Write a notebook of one cell, and run it."""
    metadata = {"kernelspec": {"name": kernel, "display_name": kernel}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=metadata)
    nbformat.write(notebook, Path(server["root_dir"], name))
    page.goto(f"{server['url']}lab/tree/{name}?token={server['token']}&reset")
    try:
        pages.run_all(page)
        yield
    finally:
        shut_down_kernels(page, server)
