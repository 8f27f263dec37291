"""CPU and database statements per turn with one, two and three processes on PostgreSQL and Redis."""

import asyncio
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import psutil

from benchmarks import harness
from tests.support.cluster import Redis, server_processes
from tests.support.postgres import Postgres, find_programs
from tests.support.server import settings_for

CONVERSATIONS, WARM_UP, TURNS = 6, 25, 60


async def converse(nodes, ids, texts):
    """As with no sticky sessions, a conversation has two sockets, on different processes if there are any."""

    async def one(number, id):
        async with AsyncExitStack() as stack:
            sender, watcher = [
                await stack.enter_async_context(harness.open_socket(nodes[(number + step) % len(nodes)], id))
                for step in (0, 1)
            ]
            watching = asyncio.create_task(drain(watcher))
            for text in texts:
                await harness.take_turn(sender, text)
            watching.cancel()

    await asyncio.gather(*(one(number, id) for number, id in enumerate(ids)))


async def drain(socket):
    async for _ in socket:
        pass


def totals(nodes, postgres):
    """The CPU seconds of the servers and of PostgreSQL, and the statements in its log."""
    master = psutil.Process(int((postgres.folder / "data/postmaster.pid").read_text().split()[0]))
    database = sum(master.cpu_times()[:4]) + sum(harness.cpu_seconds(each) for each in master.children())
    log = (postgres.folder / "log").read_text()
    statements = log.count("LOG:  statement: ") + log.count("LOG:  execute ")
    return sum(harness.cpu_seconds(node.process) for node in nodes), database, statements


def measure(number, postgres, texts):
    with tempfile.TemporaryDirectory() as folder, harness.provider_process() as provider, Redis() as redis:
        url = f"{postgres.new_database()}?options=-c%20log_statement%3Dall"
        settings = settings_for(provider, url, redis_url=redis.url, context_window=4500, output_reserve=500)
        with server_processes(settings, Path(folder), number) as nodes:
            ids = [nodes[0].new_chat().id for _ in range(CONVERSATIONS)]
            asyncio.run(converse(nodes, ids, texts[:WARM_UP] * 2))
            before = totals(nodes, postgres)
            asyncio.run(converse(nodes, ids, texts[WARM_UP : WARM_UP + TURNS]))
            after = totals(nodes, postgres)
    return [(high - low) / (CONVERSATIONS * TURNS) for low, high in zip(before, after, strict=True)]


def main():
    parser = harness.arguments(__doc__, data=True)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    name, texts = harness.chat_texts(options.data)
    postgres = Postgres(find_programs())
    postgres.start()
    try:
        rounds = [[measure(number, postgres, texts) for number in (1, 2, 3)] for _ in range(options.rounds)]
    finally:
        postgres.remove()
    print(f"Text: {name}.\n| Processes | Server CPU ms | PostgreSQL CPU ms | Statements |\n|---|---|---|---|")
    for number, runs in enumerate(zip(*rounds, strict=True), 1):
        servers, database, statements = zip(*runs, strict=True)
        in_ms = [harness.spread([1000 * seconds for seconds in each]) for each in (servers, database)]
        print(f"| {number} | {' | '.join(in_ms)} | {harness.spread(statements)} |")


if __name__ == "__main__":
    main()
