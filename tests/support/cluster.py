"""Real Redis and nginx processes, and threadkeep servers that start together."""

import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.postgres import free_port
from tests.support.server import Server, ServerProcess, wait_until

NGINX_CONF = Path(__file__).parents[2] / "deploy" / "nginx.conf"


def wait_for_port(port):
    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_open, f"port {port}")


class Redis:
    def __init__(self, *options):
        self._options = options
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = ["redis-server", "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self._process = subprocess.Popen([*command, *self._options], stdout=subprocess.DEVNULL)
        wait_for_port(self.port)

    def stop(self):
        self._process.kill()
        self._process.wait()


class Nginx(Server):
    """Runs the shipped configuration, with only its addresses and folders changed."""

    def __init__(self, nodes, folder):
        super().__init__(nodes[0].settings)
        upstreams = "".join(f"server 127.0.0.1:{node.port} max_fails=0;" for node in nodes)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {folder};" for kind in kinds)
        text = re.sub(r"(\s*server server\d.*)+", upstreams, NGINX_CONF.read_text())
        text = text.replace("listen 8000;", f"listen 127.0.0.1:{self.port};").replace(
            "http {", "http {" + temporary
        )
        (folder / "nginx.conf").write_text(f"daemon off; master_process off; pid {folder}/pid;\n{text}")
        self.log_path = folder / "nginx.log"
        self._command = ["nginx", "-c", folder / "nginx.conf", "-e", self.log_path]

    def start(self):
        self._process = subprocess.Popen(self._command)
        wait_for_port(self.port)

    def stop(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def server_processes(settings, folder, number):
    nodes = [ServerProcess(settings, folder / f"node{n}.log") for n in range(number)]
    with ExitStack() as stack:
        with ThreadPoolExecutor(number) as pool:
            list(pool.map(stack.enter_context, nodes))
        yield nodes
