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
from functools import cache
from itertools import count, cycle, islice

from sqlalchemy import text

from benchmarks import harness
from tests.support.fake_provider import FakeProvider
from tests.support.reporting import quoting_the_last_line
from tests.support.server import environment_for, succeeded
from threadkeep.store.db.database import Database

TARGET, IDLE_TURNS, PAUSE_SECONDS, TURNS_A_CHAT = 10, 100, 0.02, 20
PATIENCE_SECONDS = 3600
DATABASES = ("sqlite", "postgres")
TEXTS = harness.generated_texts(3000)
JOBS = {}
"""By name. Each sets its scene, and yields the work to be watched. They share a server, in this order."""


def job(name):
    return lambda function: JOBS.setdefault(name, contextmanager(function))


def said(number):
    texts = islice(cycle(TEXTS), number)
    return [{"role": ("user", "assistant")[n % 2], "content": f"{each} {n}"} for n, each in enumerate(texts)]


@cache
def long_chat(server):
    """Of 20,000 messages, with a phrase to forget in 500."""
    chat, messages = server.new_chat(user="ana", settings={"context_window": 32_000}), said(20_000)
    for message in messages[20::40]:
        message["content"] += " The code is Quillfeather."
    chat.append(messages)
    return chat


@cache
def cjk_chat(server):
    """Of one message of 1 MB, in which nearly every pair of characters is new."""
    chat = server.new_chat()
    chat.append(["".join(map(chr, random.Random(0).choices(range(0x4E00, 0x9FA5), k=340_000)))])
    return chat


def command(server, *arguments):
    line = [sys.executable, "-m", "threadkeep", *arguments]
    subprocess.run(line, env=environment_for(server.settings), check=True, capture_output=True)


@job("report")
def report(server):
    chat = long_chat(server)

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
    chat = long_chat(server)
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


@job("forget")
def forget(server):
    long_chat(server)
    body = {"text": "quillfeather", "user": "ana", "confirm": True}
    yield lambda: succeeded(server.http.post("/api/forget", json=body))


@job("erase-during-export")
def erase_during_export(server):
    chat = long_chat(server)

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
    chat = long_chat(server)
    with (
        closing(Database(server.settings["database_url"])) as other,
        other.transaction(write=False) as reader,
    ):
        reader.execute(text("SELECT count(*) FROM messages"))
        yield lambda: succeeded(chat.delete())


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
    """Of 500, so that every receipt and summary version goes."""
    chat = server.new_chat()
    for content in TEXTS[:500]:
        chat.turn(content)
    chat.settled()
    yield lambda: succeeded(chat.delete("/messages/1"))


@job("append-numbers")
def append_numbers(server):
    """1,000 messages of 5 KB."""
    chat, dice = server.new_chat(), random.Random(0)
    texts = [" ".join(str(dice.randrange(10**5, 10**6)) for _ in range(715)) for _ in range(1000)]
    yield lambda: chat.append(texts)


@job("append-cjk")
def append_cjk(server):
    yield lambda: cjk_chat(server)


@job("erase-cjk")
def erase_cjk(server):
    chat = cjk_chat(server)
    yield lambda: succeeded(chat.delete("/messages/1"))


@job("fork")
def fork(server):
    """100 messages of 1 MB. Most repeat one sentence, since varied text would take minutes to index."""
    chat, varied = server.new_chat(), " ".join(TEXTS * 4)[:1_000_000]
    chat.append([varied] * 4)
    for _ in range(12):
        chat.append([("The same line again and again. " * 33_000)[:1_000_000]] * 8)
    yield lambda: chat.call("/fork")


@job("first-v1-request")
def first_v1_request(server):
    body = json.dumps({"model": "threadkeep", "messages": said(30_001)})
    headers = {"Content-Type": "application/json"}
    yield lambda: succeeded(server.http.post("/v1/chat/completions", content=body, headers=headers))


def waits(server):
    """Of whole turns, one after another, in conversations that stay short."""
    for number in count():
        started = time.perf_counter()
        if number % TURNS_A_CHAT == 0:
            chat = server.new_chat()
        assert chat.turn("Still there?")["status"] == "complete"
        yield time.perf_counter() - started
        time.sleep(PAUSE_SECONDS)


def measure(server, names):
    """Yields each job's name, seconds and waits. The first has no name, and is the idle server."""
    server.http.timeout = PATIENCE_SECONDS
    turns = waits(server)
    # The middle of three runs, since one slow write to the disk would make every job look good.
    yield None, 0, sorted((list(islice(turns, IDLE_TURNS)) for _ in range(3)), key=max)[1]
    for name in names:
        with JOBS[name](server) as work, ThreadPoolExecutor(1) as pool:
            started, working = time.perf_counter(), pool.submit(work)
            busy = [next(turns)]
            while not working.done():
                busy.append(next(turns))
            working.result()
            seconds = time.perf_counter() - started
        yield name, seconds, busy


def main():
    parser = harness.arguments(__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"by default all: {', '.join(JOBS)}")
    parser.add_argument("--only", choices=DATABASES, help="by default both")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"there is no job {min(unknown)}")
    names, missed = [name for name in JOBS if name in (options.jobs or JOBS)], []
    print("| Database | Job | Took s | Turns | Median ms | Longest ms | Ratio |\n" + "|---" * 7 + "|")
    for database in [options.only] if options.only else DATABASES:
        with (
            FakeProvider(record=False, window=32_000) as provider,
            harness.empty_database(database == "postgres") as url,
            harness.server_process(provider, url) as server,
        ):
            provider.respond_with(quoting_the_last_line)
            for name, seconds, waited in measure(server, names):
                if name is None:
                    idle = max(waited)  # A longest too, since it is compared with a longest.
                ratio = max(waited) / idle
                shown = f"{len(waited)} | {1000 * statistics.median(waited):.0f} | {1000 * max(waited):.0f}"
                print(
                    f"| {database} | {name or 'idle'} | {seconds:.1f} | {shown} | {ratio:.1f} |", flush=True
                )
                missed += [f"{name} on {database}"] * (ratio > TARGET)
    if missed:
        sys.exit(f"Over {TARGET} times the idle wait: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
