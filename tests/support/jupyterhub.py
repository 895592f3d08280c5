"""A JupyterHub on the loopback address, with the manual's settings and a made-up login."""

import os
import re
import secrets
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lab.model.sources.converted_cache import cache_folder
from tests.support.jupyter import write_settings

MANUAL = Path(__file__).parents[2] / "docs" / "teaching.md"
FOR_THE_TEST = """
c.JupyterHub.bind_url = "http://127.0.0.1:{ports[0]}/class/"
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{ports[1]}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{ports[2]}"
c.JupyterHub.authenticator_class = "dummy"
c.DummyAuthenticator.password = {password!r}
c.Authenticator.allowed_users = {{"student"}}
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = {home!r}
c.Spawner.args = ["--allow-root", "--LabApp.extension_manager=readonly"]
c.Spawner.http_timeout = 120
c.Spawner.environment.update({environment!r})
"""


def _free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in held]


@contextmanager
def serving_hub(folder):
    """Yields its address and password."""
    (manual,) = re.findall(r"```py\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    ports, password = _free_ports(3), secrets.token_hex()
    path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    environment = {
        name: os.environ[name] for name in ("PYTHONPATH", "LOKY_MAX_CPU_COUNT") if name in os.environ
    }
    environment |= path | {
        "SAMPLING_LAB_CACHE": str(cache_folder()),
        "JUPYTERLAB_SETTINGS_DIR": str(write_settings(folder)),
    }
    ours = FOR_THE_TEST.format(
        ports=ports, password=password, home=str(folder / "{username}"), environment=environment
    )
    (folder / "jupyterhub_config.py").write_text(manual + ours)
    log = folder / "hub.log"
    with log.open("w") as output:
        command = [sys.executable, "-m", "jupyterhub"]
        # Debian keeps the proxy's modules where only its own build of Node looks.
        variables = {"NODE_PATH": "/usr/share/nodejs"} | os.environ | path
        hub = subprocess.Popen(command, cwd=folder, env=variables, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while "JupyterHub is now running" not in log.read_text():
            assert hub.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield {"url": f"http://127.0.0.1:{ports[0]}/class/", "password": password}
    finally:
        hub.terminate()
        hub.wait(60)


def log_in(page, hub, notebook):
    page.goto(f"{hub['url']}hub/user-redirect/lab/tree/sampling-lab-notebooks/{notebook}?reset")
    page.get_by_label("Username").fill("student")
    page.get_by_label("Password").fill(hub["password"])
    page.get_by_role("button", name="Sign in").click()
