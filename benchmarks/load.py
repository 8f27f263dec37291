"""One process's memory with many replies streaming at once, and over many turns."""

import asyncio
import re
import resource
from contextlib import AsyncExitStack

from benchmarks import harness

TEXTS = harness.generated_texts(2000)


def gauge(server, name):
    return int(
        float(re.search(rf"^threadkeep_{name} (.*)", server.http.get("/metrics").text, re.MULTILINE)[1])
    )


async def at_once(server, streams, idle):
    ids = [server.new_chat().id for _ in range(streams + idle)]
    async with AsyncExitStack() as stack:
        sockets = [await stack.enter_async_context(harness.open_socket(server, id)) for id in ids]
        turns = asyncio.gather(*map(harness.take_turn, sockets[:streams], TEXTS))
        memory = running = 0
        while not turns.done():
            running = max(running, await asyncio.to_thread(gauge, server, "running_replies"))
            memory = max(memory, harness.resident_mb(server.process))
            await asyncio.wait([turns], timeout=1)
        await turns
        assert (running, gauge(server, "open_sockets")) == (streams, streams + idle), running
    print(f"{streams} replies streaming at once and {idle} idle sockets: no error, at most {memory:.0f} MB.")


async def on_and_on(server, turns):
    """Ten clients, each of which moves to a new conversation after 100 turns."""

    async def converse(number):
        async with harness.open_socket(server, server.new_chat().id) as socket:
            for turn in range(100):
                await harness.take_turn(socket, TEXTS[(100 * number + turn) % len(TEXTS)])

    for done in range(1000, turns + 1, 1000):
        await asyncio.gather(*map(converse, range(done // 100, done // 100 + 10)))
        print(f"{done} turns: {harness.resident_mb(server.process):.0f} MB", flush=True)


def main():
    parser = harness.arguments(__doc__)
    parser.add_argument("--turns", type=int, default=20_000, help="0 skips the long run")
    turns = parser.parse_args().turns
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    runs = [
        ({"words": 30, "delay": 0.5}, lambda server: at_once(server, 200, 2000)),
        ({"words": 40, "delay": 1}, lambda server: at_once(server, 1000, 0)),
        ({"words": 5}, lambda server: on_and_on(server, turns)),
    ]
    for pace, run in runs:
        with (
            harness.empty_database() as url,
            harness.provider_process(**pace) as provider,
            harness.server_process(provider, url, context_window=4500, output_reserve=500) as server,
        ):
            asyncio.run(run(server))


if __name__ == "__main__":
    main()
