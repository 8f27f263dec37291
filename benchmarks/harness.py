"""What the benchmarks share: their text, and real processes to measure."""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace

import psutil
from websockets.asyncio.client import connect

from tests.support.postgres import Postgres, find_programs
from tests.support.server import ColdServerProcess, settings_for

ROOT = Path(__file__).resolve().parent.parent
RELEASED = "273d32f"


def arguments(description, *, data=False, postgres=False):
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument(
            "--data", type=Path, help="a folder with recall/*.json; without it, generated text is used"
        )
    if postgres:
        parser.add_argument("--postgres", action="store_true", help="use a throwaway PostgreSQL, not SQLite")
    return parser


def data_sets(data, pattern):
    """By name, the conversations in `data`/recall whose names match, such as `locomo-*`."""
    paths = sorted((data / "recall").glob(f"{pattern}.json"))
    if not paths:
        sys.exit(f"There is no {pattern}.json in {data / 'recall'}.")
    return {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in paths}


def chat_texts(data, *, chinese=False):
    """Returns the data's name, and the texts of its messages in order."""
    if data is None:
        return "generated text", generated_texts(3000, chinese=chinese)
    found = data_sets(data, "lifebench-*" if chinese else "locomo-*")
    return ", ".join(found), [message["content"] for each in found.values() for message in each["messages"]]


def generated_texts(number, *, chinese=False, seed=0):
    """Made-up words, as unevenly frequent as real ones."""
    chance = random.Random(seed)
    syllables = [a + b for a in "bdfgklmnprstv" for b in "aeiou"]
    if chinese:
        syllables = list(
            "的一是在不了有和人這中大為上個國我以要他時來用們生到作地於出就分對成會可主發年動同工也能下過子說"
        )
    words = ["".join(chance.choices(syllables, k=chance.randint(1, 3))) for _ in range(5000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    space, stop = ("", "。") if chinese else (" ", ".")
    return [
        space.join(chance.choices(words, cum_weights=weights, k=chance.randint(8, 40))).capitalize() + stop
        for _ in range(number)
    ]


@contextmanager
def empty_database(postgres=False):
    """Yields its URL."""
    with ExitStack() as stack:
        if postgres:
            server = Postgres(find_programs() or sys.exit("PostgreSQL is not installed."))
            server.start()
            stack.callback(server.remove)
            yield server.new_database()
        else:
            yield f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/threadkeep.db"


@contextmanager
def source_of(release):
    """The folder that holds the `threadkeep` package of a checkout, or of a commit."""
    if (checkout := Path(release, "server")).is_dir():
        yield checkout.resolve()
        return
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
        commit = subprocess.check_output(["git", "-C", ROOT, "rev-parse", release], text=True).strip()
        subprocess.run(["git", "-C", folder, "checkout", "--quiet", "--detach", commit], check=True)
        yield Path(folder, "server")


@contextmanager
def provider_process(**options):
    """A fake provider in a process of its own, so that its work is not counted as the server's."""
    flags = [f"--{name}={value}" for name, value in options.items()]
    command = [sys.executable, "-m", "tests.support.fake_provider", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield SimpleNamespace(base_url=process.stdout.readline().strip())
        finally:
            process.terminate()


@contextmanager
def server_process(provider, database_url, **settings):
    with (
        tempfile.TemporaryDirectory() as folder,
        ColdServerProcess(settings_for(provider, database_url, **settings), Path(folder, "log")) as server,
    ):
        yield server


async def take_turn(socket, content):
    """Sends one message and reads its reply to the end. Returns the seconds to the first text."""
    started, first = time.perf_counter(), None
    await socket.send(json.dumps({"type": "send", "content": content}))
    while True:
        frame = json.loads(await socket.recv())
        assert frame["type"] != "error", frame
        message = frame.get("message", {})
        is_reply = message.get("role") == "assistant"
        if first is None and (frame["type"] == "delta" or (is_reply and message["content"])):
            first = time.perf_counter() - started
        if is_reply and message["status"] not in ("queued", "streaming"):
            assert message["status"] == "complete", message
            return first


@asynccontextmanager
async def open_socket(server, conversation_id, headers=None):
    url = f"ws://127.0.0.1:{server.port}/api/conversations/{conversation_id}/ws"
    async with connect(
        url, additional_headers=headers, proxy=None, open_timeout=120, ping_interval=None
    ) as socket:
        while json.loads(await socket.recv())["type"] != "ready":
            pass
        yield socket


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def resident_mb(process):
    return psutil.Process(process.pid).memory_info().rss / 2**20


def spread(values, digits=1):
    """The median, with the lowest and the highest."""
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"
