"""Real programs, each in its own environment and home, behind a proxy that lets nothing out."""

import os
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.fake_provider import FakeProvider
from tests.support.postgres import free_port
from tests.support.server import Chat, ServerProcess, settings_for

HERE = Path(__file__).parent
WINDOW = 32_000


def installed(package):
    """The `bin` of an environment that holds just what the package's pins list."""
    venv, uv = HERE.parent.parent / ".venv-programs" / package, Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "-q", "--allow-existing", "--python", sys.executable, venv], check=True)
    pins = HERE / "pins" / f"{package}.txt"
    subprocess.run([uv, "pip", "sync", "-q", "--python", venv / "bin/python", pins], check=True)
    return venv / "bin"


class ClosedProxy(socketserver.ThreadingTCPServer):
    """Notes where a program wanted to go, and hangs up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.url, self.asked = f"http://127.0.0.1:{self.server_address[1]}", []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, _):
        self.asked.append(client.recv(4096).partition(b"\r\n")[0].decode())


class Program:
    def __init__(self, package, home, proxy, environment):
        self.bin, self.home = installed(package), home
        self.environment = {
            "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "http_proxy": proxy.url,
            "https_proxy": proxy.url,
            "no_proxy": "127.0.0.1",
        } | environment

    def start(self, *command, **options):
        return subprocess.Popen(command, env=self.environment, **{"cwd": self.home} | options)

    def run(self, *command, input="", cwd=None):
        """Its output."""
        ended = subprocess.run(
            command, env=self.environment, cwd=cwd or self.home, input=input, capture_output=True, text=True
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """`program(package, **environment)`. It is a failure if one asks its proxy for any other host."""
    with ClosedProxy() as proxy:
        yield lambda package, **more: Program(package, tmp_path_factory.mktemp(package), proxy, more)
        proxy.shutdown()
    assert proxy.asked == []


@pytest.fixture
def fake():
    """With room for these programs' own prompts and tools."""
    with FakeProvider(window=WINDOW) as provider:
        provider.respond_with(lambda _: f"Answer {len(provider.requests)}.")
        yield provider
        assert provider.rejected == []


@pytest.fixture(scope="module")
def port():
    """Each test's server listens here, so that a program can outlast it."""
    return free_port()


@pytest.fixture
def server(fake, database_url, tmp_path, port):
    settings = settings_for(fake, database_url, context_window=WINDOW, passthrough_prefixes="temporary:")
    with ServerProcess(settings, tmp_path / "threadkeep.log", port) as started:
        yield started
        assert started.faults() == []


@pytest.fixture
def stored(server):
    """`stored()` gives every conversation, oldest first."""

    def chats():
        listed = server.http.get("/api/conversations").json()["data"]
        return [Chat(server, each["id"]) for each in sorted(listed, key=lambda each: each["created_at"])]

    return chats
