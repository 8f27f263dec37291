"""CPU time and delay of many streams at once: the `openai` adapter beside bare httpx clients."""

import asyncio
import json
import resource
import statistics
import time
from collections import defaultdict
from contextlib import AsyncExitStack, aclosing
from functools import partial

import httpx
import httpx2  # the successor of httpx, which the vendors' SDKs bring
import uvloop

from benchmarks.harness import arguments, provider_process, spread
from threadkeep.objects import ConversationSettings
from threadkeep.providers.base import Text
from threadkeep.providers.catalog import Models
from threadkeep.settings import Settings

MESSAGES = [{"role": "user", "content": "Say something."}]
POOLED_CLIENTS = 64


async def measure(call, options):
    """Returns the CPU ms of a call, and the median ms added before its first word."""
    waits = []

    async def converse(position):
        await asyncio.sleep(options.words * options.delay * position / options.streams)
        for _ in range(options.turns):
            started = time.perf_counter()
            arrivals = [(time.perf_counter(), text) async for text in call(position)]
            assert len("".join(text for _, text in arrivals).split()) == options.words
            waits.append(arrivals[0][0] - started - options.delay)

    cpu_started = time.process_time()
    await asyncio.gather(*map(converse, range(options.streams)))
    return (time.process_time() - cpu_started) / len(waits) * 1000, statistics.median(waits) * 1000


async def adapter(model, position):
    async for event in model.stream(MESSAGES, input_tokens=10, purpose="reply", calls=[]):
        if isinstance(event, Text):
            yield event.text


async def bare(clients, position):
    body = {"model": "fake", "messages": MESSAGES, "stream": True}
    async with clients[position % len(clients)].stream("POST", "/chat/completions", json=body) as response:
        async for line in response.aiter_lines():
            if line.startswith("data: {") and (
                text := json.loads(line[6:])["choices"][0]["delta"].get("content")
            ):
                yield text


async def compare(url, options):
    settings = Settings(_env_file=None, model="openai:fake", base_url=url, summary_model="extractive")
    async with AsyncExitStack() as stack:
        models = await stack.enter_async_context(aclosing(Models(settings)))
        calls = {"threadkeep": partial(adapter, await models.for_replies(ConversationSettings()))}
        shared = {"base_url": url, "timeout": 120, "trust_env": False, "verify": httpx.create_ssl_context()}
        for library in (httpx, httpx2):
            limits = library.Limits(max_connections=None, max_keepalive_connections=20)
            for count in (1, POOLED_CLIENTS):
                opening = (library.AsyncClient(limits=limits, **shared) for _ in range(count))
                clients = [await stack.enter_async_context(client) for client in opening]
                calls[f"{count} of {library.__name__} {library.__version__}"] = partial(bare, clients)
        figures = defaultdict(list)
        for _ in range(options.rounds):
            for name, call in calls.items():
                figures[name].append(await measure(call, options))
    for name, rounds in figures.items():
        cpu, waits = zip(*rounds, strict=True)
        print(f"{name:<20} CPU ms a call {spread(cpu, 2)}, ms added to the first word {spread(waits)}")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--streams", type=int, default=300)
    parser.add_argument("--turns", type=int, default=2, help="calls in a row on each stream")
    parser.add_argument("--words", type=int, default=20)
    parser.add_argument("--delay", type=float, default=0.1, help="seconds before each word")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 5 * options.streams + 256), most_files))
    print(f"{options.streams} streams at once, each of {options.words} generated words")
    with provider_process(words=options.words, delay=options.delay) as provider:
        uvloop.run(compare(provider.base_url, options))


if __name__ == "__main__":
    main()
