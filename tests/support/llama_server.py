"""A real llama-server on loopback, for the scripts that record answers. conda-forge's llama.cpp has it."""

import json
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress


def version():
    printed = subprocess.run(["llama-server", "--version"], capture_output=True, text=True).stderr
    return "llama-server " + printed[printed.index("version") :].splitlines()[0]


@contextmanager
def server(model, *flags):
    """Yields its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", model, "--host", "127.0.0.1", "--port", port, "--threads", 1, *flags]
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    try:
        for _ in range(600):
            with suppress(OSError):
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health")
                break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


def rendered(address, request):
    """The prompt that it would build for a chat."""
    return json.load(urllib.request.urlopen(f"{address}/apply-template", json.dumps(request).encode()))[
        "prompt"
    ]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
