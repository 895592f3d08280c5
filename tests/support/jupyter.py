"""JupyterLab, started by the lab's own command, and Chromium to drive it."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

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


@contextmanager
def serving(home):
    """Yields the server's own record of itself: its URL, token and host."""
    for plugin, settings in QUIET_SETTINGS.items():
        path = home / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    places = (
        "JUPYTER_RUNTIME_DIR",
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
        "IPYTHONDIR",
    )
    environment = os.environ | {name: str(home / name.lower()) for name in places}
    environment["JUPYTERLAB_SETTINGS_DIR"] = str(home / "settings")
    # The default extension manager would ask PyPI for its list.
    command = [sys.executable, "-m", "lab", "open", "--no-browser", "--LabApp.extension_manager=readonly"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--allow-root")
    log = home / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=home, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while "is running at" not in log.read_text():
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield json.loads(next((home / "jupyter_runtime_dir").glob("jpserver-*.json")).read_text())
    finally:
        server.terminate()
        server.wait(60)


def run_notebook(page, server, name):
    """Open a notebook and choose Run All Cells, as its first cell tells a newcomer to."""
    page.goto(f"{server['url']}lab/tree/{name}?token={server['token']}&reset")
    page.get_by_text("(ipykernel) | Idle").wait_for(timeout=120_000)  # before that, running does nothing
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
