"""A stand-in for the Hugging Face hub on the loopback address, serving the folders under a root.

A revision other than main is the folder REPOSITORY@REVISION, with _ for any slash.
"""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" * 6 + "c0de"
ROUTE = re.compile(
    r"/api/models/(?P<listed>[^/]+/[^/]+)(?:/revision/(?P<listed_at>[^/]+))?"
    r"|(?:/datasets)?/(?P<read>[^/]+/[^/]+)/resolve/(?P<read_at>[^/]+)/(?P<file>.+)"
)


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.wfile.write(self.answer())

    def answer(self):
        self.server.requests.append((self.command, self.path))
        route = ROUTE.fullmatch(urlsplit(self.path).path)
        repository = (route["listed"] or route["read"]) if route else "absent"
        folder = self.server.root / repository
        if repository.endswith("gated"):
            return self.reply(403, b"{}", {"X-Error-Code": "GatedRepo"})
        if not folder.is_dir():
            return self.reply(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        revision, commit = unquote(route["listed_at"] or route["read_at"] or "main"), COMMIT
        if revision not in ("main", COMMIT):
            folder = folder.with_name(f"{folder.name}@{revision.replace('/', '_')}")
            commit = hashlib.sha1(revision.encode()).hexdigest()
            if not folder.is_dir():
                return self.reply(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
        if route["listed"]:
            files = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
            listing = {"id": repository, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            return self.reply(200, json.dumps(listing).encode(), {})
        if not (file := folder / unquote(route["file"])).is_file():
            return self.reply(404, b"{}", {"X-Error-Code": "EntryNotFound"})
        body = file.read_bytes()
        return self.reply(
            200, body, {"ETag": f'"{hashlib.sha256(body).hexdigest()}"', "X-Repo-Commit": commit}
        )

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@contextmanager
def mock_hub(root):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.root, server.requests, server.url = root, [], f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
