"""A plain static host on the loopback address, and a visitor's first steps on the site that it serves."""

import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urljoin

from playwright.sync_api import expect

import lab
from lab.site.weights import write_parts

SUBFOLDER = "a course/week-3"
_KNOWN_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


class _Handler(SimpleHTTPRequestHandler):
    """It knows three types of file, and sends no other header of note."""

    def guess_type(self, path):
        return _KNOWN_TYPES.get(path.rpartition(".")[2], "application/octet-stream")

    def do_GET(self):
        self.server.requests.append(self.path)
        with suppress(ConnectionError):
            if self.server.refuses(self.path):
                self.send_error(503)
            else:
                super().do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def hosting(root):
    """Yields the server. `requests` lists the paths asked for, and `refuses` can fail or hold some."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=root)) as server:
        server.requests, server.refuses = [], lambda path: False
        server.url = f"http://127.0.0.1:{server.server_port}/{SUBFOLDER.replace(' ', '%20')}/"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def workbench_on(page):
    bench = page.locator(".sl-workbench")
    expect(bench).to_be_visible(timeout=120_000)
    return bench


def wait_for_model(page):
    expect(page.locator(".site-model")).to_have_attribute("data-state", "ready", timeout=180_000)


def build(root, *options):
    """Run the command, as a teacher would. Beside the site go its own scripts, for `load_bare_llama`."""
    command = [sys.executable, "-m", "lab", "site", str(root / SUBFOLDER), *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    shutil.copytree(Path(lab.__file__).parent / "site" / "static", root / "static")
    (root / "static" / "index.html").write_text('<!doctype html><link rel="icon" href="data:,">')


_LOAD = """async ([code, parts]) => {
  const [{ Llama }, script] = await Promise.all([import("./llama.js"), import(`${code}/wllama.js`)]);
  const binary = await (await fetch(`${code}/wllama.wasm`)).arrayBuffer();
  const blobs = await Promise.all(parts.map(async (part) => (await fetch(part)).blob()));
  window.llama = await Llama.load(script.default, binary, [blobs], 256);
}"""


def load_bare_llama(page, server, root, gguf):
    """The site's llama.cpp with no Python, as `llama` in an empty page."""
    (code,) = (root / SUBFOLDER / "lab").iterdir()
    parts = [f"/{part['path']}" for part in write_parts(gguf, root / "weights")]
    page.goto(urljoin(server.url, "/static/"))
    page.evaluate(_LOAD, [f"{server.url}lab/{code.name}", parts])
