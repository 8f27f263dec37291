"""A real threadkeep server for tests and benchmarks, in a thread or as a process."""

import asyncio
import json
import os
import signal
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
from websockets.sync.client import connect

from tests.support.forking import ForkedCommand
from tests.support.postgres import free_port
from threadkeep.api.server import open_server
from threadkeep.settings import Settings
from threadkeep.store.audit.verifying import Verdict, verify_conversation
from threadkeep.store.conversations.keys import create_key
from threadkeep.store.conversations.records import conversation_ids
from threadkeep.store.db.database import Database

PATIENCE_SECONDS = 60
TLS = ssl.create_default_context()
"""For every client, since each would otherwise read all the certificates again."""


def wait_until(condition, what="the condition"):
    """For state that no event announces. Returns the condition's value."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause := min(pause * 2, 0.02))
    return value


def settings_for(fake, database_url, **overrides):
    """The model `chat` at a fake provider, a budget of 1,750 tokens, and the extractive summariser."""
    defaults = {
        "database_url": database_url,
        "model": "openai:chat",
        "base_url": fake.base_url,
        "summary_model": "extractive",
        "tokenizer": "o200k_base",
        "context_window": 2000,
        "backoff_seconds": 0.01,
    }
    return {name: value for name, value in (defaults | overrides).items() if value is not None}


def environment_for(settings):
    return os.environ | {f"THREADKEEP_{name.upper()}": str(value) for name, value in settings.items()}


def run_command(settings, *arguments, input=""):
    arguments = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as folder:
        stdin, stdout, stderr = (Path(folder, name) for name in ("in", "out", "err"))
        stdin.write_text(input)
        code = ForkedCommand(arguments, environment_for(settings), stdin, stdout, stderr).wait(180)
        return subprocess.CompletedProcess(arguments, code, stdout.read_text(), stderr.read_text())


class Socket:
    """A client that applies frames as the protocol says, and checks each delta's offset."""

    def __init__(self, connection):
        self.connection = connection
        self.frames = []
        self.messages = {}

    def send(self, type="send", **fields):
        self.connection.send(json.dumps({"type": type, **fields}))

    def receive(self):
        frame = json.loads(self.connection.recv(PATIENCE_SECONDS))
        self.frames.append(frame)
        if frame["type"] == "message":
            self.messages[frame["message"]["seq"]] = dict(frame["message"])
        elif frame["type"] == "delta":
            message = self.messages[frame["seq"]]
            assert frame["offset"] == len(message["content"]), "a delta left a gap or repeated text"
            message["content"] += frame["text"]
        elif frame["type"] == "reset":
            self.messages.clear()
        return frame

    def until(self, type, **fields):
        while True:
            frame = self.receive()
            if frame["type"] == type and fields.items() <= frame.items():
                return frame

    def until_final(self, seq):
        while self.messages.get(seq, {"status": "queued"})["status"] in ("queued", "streaming"):
            self.receive()
        return self.messages[seq]

    def until_text(self, seq, text):
        while self.messages.get(seq, {}).get("content") != text:
            self.receive()

    @property
    def view(self):
        return [self.messages[seq] for seq in sorted(self.messages)]


class Chat:
    """One conversation. Methods named for a verb return the response; the others expect success."""

    def __init__(self, server, id, key=None):
        self.server = server
        self.id = id
        self.path = f"/api/conversations/{id}"
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}

    def request(self, method, route="", body=None, **params):
        return self.server.http.request(
            method, self.path + route, json=body, params=params, headers=self.headers
        )

    def post(self, route, **body):
        return self.request("POST", route, body)

    def patch(self, route="", **body):
        return self.request("PATCH", route, body)

    def delete(self, route=""):
        return self.request("DELETE", route)

    def read(self, route="", **params):
        return succeeded(self.request("GET", route, **params))

    def call(self, route, **body):
        return succeeded(self.post(route, **body))

    def turn(self, content=None, **fields):
        """The final reply."""
        return self.call("/turns", content=content, **fields)["reply"]

    def append(self, messages):
        """Dicts, or plain texts that take turns from the user."""
        shaped = [
            each if isinstance(each, dict) else {"role": ("user", "assistant")[n % 2], "content": each}
            for n, each in enumerate(messages)
        ]
        for start in range(0, len(shaped), 1000):
            self.call("/messages", messages=shaped[start : start + 1000])

    def messages(self, **params):
        page = self.read("/messages", limit=1000, **params)
        return page["data"] + (self.messages(**params | {"after": page["next"]}) if page["has_more"] else [])

    def texts(self):
        return [message["content"] for message in self.messages()]

    def upload(self, name, content):
        return self.server.http.post(
            self.path + "/documents", files={"file": (name, content)}, headers=self.headers
        )

    def prompt_for(self, content=None):
        return "\n".join(message["content"] for message in self.call("/context", content=content)["messages"])

    def receipt(self, seq):
        return self.read(f"/messages/{seq}/receipt")

    def summary(self):
        return self.read("/summaries/latest")

    def settled(self):
        """The conversation, once no fold is running."""
        return wait_until(lambda: not (found := self.read())["summary"]["pending"] and found, "the fold")

    @contextmanager
    def socket(self, *, ready=True, **params):
        url = httpx.URL(f"{self.server.url.replace('http', 'ws', 1)}{self.path}/ws", params=params)
        with connect(
            str(url), additional_headers=self.headers, max_size=None, max_queue=None, proxy=None
        ) as connection:
            socket = Socket(connection)
            if ready:
                socket.until("ready")
            yield socket


def error_code(response):
    return response.json()["error"]["code"]


def succeeded(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


class Server:
    def __init__(self, settings, port=None):
        self.settings = settings
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(
            base_url=self.url,
            timeout=150,
            trust_env=False,
            verify=TLS,
            limits=httpx.Limits(keepalive_expiry=2),
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.http.close()

    def restart(self, **changed_settings):
        self.stop()
        self.settings = self.settings | changed_settings
        self.start()

    def new_chat(self, *, bearer=None, **body):
        headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
        return Chat(
            self, succeeded(self.http.post("/api/conversations", json=body, headers=headers))["id"], bearer
        )

    def new_key(self, owner="default", read_only=False):
        with closing(Database(self.settings["database_url"])) as database:
            return database.write_and_wait(create_key, owner, read_only=read_only)[1]

    def faults(self):
        """What `verify` finds, without the cost of starting it."""
        with (
            closing(Database(self.settings["database_url"])) as database,
            database.transaction(write=False) as connection,
        ):
            verdict = Verdict()
            for id in conversation_ids(connection, is_profile=None):
                verify_conversation(connection, id, verdict)
        return verdict.faults

    def import_file(self, content, name="file", **fields):
        return self.http.post("/api/import", files={"file": (name, content)}, data=fields)

    def imported(self, content, name="file", **fields):
        """The conversations that an import makes."""
        return [
            Chat(self, each["id"]) for each in succeeded(self.import_file(content, name, **fields))["data"]
        ]

    def command(self, *arguments, **options):
        """Runs the command line on this server's database."""
        return run_command(self.settings, *arguments, **options)


class ServerThread(Server):
    """Starts in a few milliseconds. `service` reaches its database."""

    _router = None

    def start(self):
        opened, self._stopping = Future(), Future()

        async def until_stopped():
            """uvicorn's own loop looks only ten times a second."""
            await self._server.on_tick(0)
            await asyncio.wrap_future(self._stopping)

        async def serve():
            try:
                async with open_server(
                    Settings(**{"shutdown_seconds": 0} | self.settings), "127.0.0.1", self.port
                ) as server:
                    # Routes hold no state, and FastAPI is slow to prepare them for each new application.
                    app = server.config.app
                    app.router = ServerThread._router = ServerThread._router or app.router
                    self._server, server.main_loop = server, until_stopped
                    opened.set_result(server.service)
                    await server.run_until_stopped()
            except Exception as error:
                opened.set_exception(error)

        self._thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        self._thread.start()
        self.service = opened.result()

    def stop(self):
        self._server.should_exit = True
        if not self._stopping.done():
            self._stopping.set_result(None)
        self._thread.join()


class ServerProcess(Server):
    """`threadkeep serve` itself, which can be killed. Its output is added to `log_path`."""

    def __init__(self, settings, log_path, port=None):
        super().__init__(settings, port)
        self.log_path = log_path

    def start(self):
        self.log_path.touch()
        self.process = self._launch()
        try:
            wait_until(self._is_up, "the server to start")
        except BaseException:
            self.kill()
            raise

    def _launch(self):
        arguments, log = ["serve", "--port", str(self.port)], self.log_path
        return ForkedCommand(arguments, environment_for(self.settings), os.devnull, log, log)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.wait(PATIENCE_SECONDS)

    def kill(self):
        self.stop(signal.SIGKILL)

    def _is_up(self):
        assert self.process.poll() is None, self.log_path.read_text()
        try:
            return self.http.get("/healthz").is_success
        except httpx.TransportError:
            return False


class ColdServerProcess(ServerProcess):
    """Started as a user starts it."""

    def command_line(self):
        return [sys.executable, "-m", "threadkeep", "serve", "--port", str(self.port)]

    def _launch(self):
        with self.log_path.open("ab") as log:
            return subprocess.Popen(
                self.command_line(), env=environment_for(self.settings), stdout=log, stderr=log
            )
