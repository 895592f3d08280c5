"""A plain static host on the loopback address, and a visitor's first steps on the site that it serves."""

import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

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
    """Yields the server. `requests` lists the paths asked for, and `refuses` may be set to fail or hold some."""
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
