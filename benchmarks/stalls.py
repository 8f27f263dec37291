"""How long each heavy job keeps a turn in another conversation waiting, as a ratio to the idle wait."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count, cycle, islice

from sqlalchemy import text

from benchmarks import harness
from tests.support.fake_provider import FakeProvider
from tests.support.reporting import quoting_the_last_line
from tests.support.server import environment_for, succeeded
from threadkeep.store.db.database import Database

TARGET, IDLE_TURNS, PAUSE_SECONDS, TURNS_A_CHAT = 10, 100, 0.02, 20
PATIENCE_SECONDS = 3600
TEXTS = harness.generated_texts(3000)
JOBS = {}
"""By name. Each sets its scene, and yields the work to be watched."""


def job(name):
    return lambda function: JOBS.setdefault(name, contextmanager(function))


def said(number):
    texts = islice(cycle(TEXTS), number)
    return [{"role": ("user", "assistant")[n % 2], "content": f"{each} {n}"} for n, each in enumerate(texts)]


def long_chat(server, number, **body):
    chat = server.new_chat(**body)
    chat.append(said(number))
    return chat


def cjk_megabyte():
    return "".join(map(chr, random.Random(0).choices(range(0x4E00, 0x9FA5), k=340_000)))


def command(server, *arguments):
    line = [sys.executable, "-m", "threadkeep", *arguments]
    subprocess.run(line, env=environment_for(server.settings), check=True, capture_output=True)


@job("erase-during-export")
def erase_during_export(server):
    chat = long_chat(server, 20_000)

    def work():
        with ThreadPoolExecutor(1) as pool:
            export = pool.submit(chat.request, "GET", "/export")
            time.sleep(0.1)
            succeeded(chat.delete("/messages/1"))
            assert export.result().is_success

    yield work


@job("delete-during-read")
def delete_during_read(server):
    """Another program holds a read for all of it."""
    chat = long_chat(server, 20_000)
    with (
        closing(Database(server.settings["database_url"])) as other,
        other.transaction(write=False) as reader,
    ):
        reader.execute(text("SELECT count(*) FROM messages"))
        yield lambda: succeeded(chat.delete())


@job("append-numbers")
def append_numbers(server):
    """1,000 messages of 5 KB."""
    chat, dice = server.new_chat(), random.Random(0)
    texts = [" ".join(str(dice.randrange(10**5, 10**6)) for _ in range(715)) for _ in range(1000)]
    yield lambda: chat.append(texts)


@job("append-cjk")
def append_cjk(server):
    chat, content = server.new_chat(), cjk_megabyte()
    yield lambda: chat.append([content])


@job("erase-cjk")
def erase_cjk(server):
    chat = server.new_chat()
    chat.append([cjk_megabyte()])
    yield lambda: succeeded(chat.delete("/messages/1"))


@job("fork")
def fork(server):
    """100 messages of 1 MB."""
    chat, content = server.new_chat(), " ".join(TEXTS * 4)[:1_000_000]
    for _ in range(10):
        chat.append([content] * 10)
    yield lambda: chat.call("/fork")


@job("first-v1-request")
def first_v1_request(server):
    body = json.dumps({"model": "threadkeep", "messages": said(30_001)})
    headers = {"Content-Type": "application/json"}
    yield lambda: succeeded(server.http.post("/v1/chat/completions", content=body, headers=headers))


@job("import")
def import_by_command(server):
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({"messages": said(20_000)}, file)
        file.flush()
        yield lambda: command(server, "import", file.name)


@job("purge")
def purge_by_command(server):
    chats = [{"messages": [{"role": "user", "content": f"Chat {n}."}, *said(6)[1:]]} for n in range(1500)]
    assert len(server.imported("\n".join(map(json.dumps, chats)), "chats.jsonl", user="gone")) == 1500
    yield lambda: command(server, "purge", "--user", "gone", "--yes")


@job("erase-first-turn")
def erase_first_turn(server):
    """Of 2,000, so that every receipt and summary version goes."""
    chat = server.new_chat()
    for content in TEXTS[:2000]:
        chat.turn(content)
    chat.settled()
    yield lambda: succeeded(chat.delete("/messages/1"))


@job("forget")
def forget(server):
    """A phrase in 500 of a person's 20,000 messages."""
    chat, messages = server.new_chat(user="ana"), said(20_000)
    for message in messages[::40]:
        message["content"] += " The code is Quillfeather."
    chat.append(messages)
    body = {"text": "quillfeather", "user": "ana", "confirm": True}
    yield lambda: succeeded(server.http.post("/api/forget", json=body))


@job("report")
def report(server):
    chat = long_chat(server, 20_000, settings={"context_window": 32_000})

    def work():
        made = chat.call("/reports", template="recap")
        while made["status"] == "running":
            time.sleep(0.2)
            made = chat.read(f"/reports/{made['id']}")
        assert made["status"] == "complete", made["error"]

    yield work


@job("reindex")
def reindex(server):
    """A server starts on 20,000 messages that another version indexed."""
    chat = long_chat(server, 20_000)
    with closing(Database(server.settings["database_url"])) as database:

        def run(sql):
            with database.transaction(write=sql.startswith("UPDATE")) as connection:
                result = connection.execute(text(sql), {"id": chat.id})
                return result.all() if result.returns_rows else None

        def work():
            while run("SELECT id FROM search_blocks WHERE conversation_id = :id AND version = 'other'"):
                time.sleep(0.2)

        run("UPDATE search_blocks SET version = 'other' WHERE conversation_id = :id")
        server.restart()
        yield work


def waits(server):
    """Of whole turns, one after another, in conversations that stay short."""
    for number in count():
        started = time.perf_counter()
        if number % TURNS_A_CHAT == 0:
            chat = server.new_chat()
        assert chat.turn("Still there?")["status"] == "complete"
        yield time.perf_counter() - started
        time.sleep(PAUSE_SECONDS)


def measure(name, url, provider):
    """The idle wait is the longest of some turns too, since it is compared with a longest."""
    with harness.server_process(provider, url) as server, ThreadPoolExecutor(1) as pool:
        server.http.timeout = PATIENCE_SECONDS
        turns = waits(server)
        idle = list(islice(turns, 10, 10 + IDLE_TURNS))
        with JOBS[name](server) as work:
            started, working = time.perf_counter(), pool.submit(work)
            busy = [next(turns)]
            while not working.done():
                busy.append(next(turns))
            seconds = time.perf_counter() - started
            working.result()
    return seconds, idle, busy


def main():
    parser = harness.arguments(__doc__, postgres=True)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"by default all: {', '.join(JOBS)}")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"there is no job {min(unknown)}")
    print("| Job | Took s | Idle: median, longest ms | Meanwhile: median, longest ms | Ratio |")
    print("|---|---|---|---|---|")
    missed = []
    with FakeProvider(record=False, window=32_000) as provider:
        provider.respond_with(quoting_the_last_line)
        for name in options.jobs or JOBS:
            with harness.empty_database(options.postgres) as url:
                seconds, idle, busy = measure(name, url, provider)
            ratio = max(busy) / max(idle)
            shown = [f"{1000 * statistics.median(each):.0f}, {1000 * max(each):.0f}" for each in (idle, busy)]
            print(f"| {name} | {seconds:.1f} | {' | '.join(shown)} | {ratio:.1f} |", flush=True)
            missed += [name] * (ratio > TARGET)
    if missed:
        sys.exit(f"Over {TARGET} times the idle wait: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
