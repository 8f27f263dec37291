"""CPU time and delay of many streams at once: the `openai` adapter beside a plain httpx client."""

import argparse
import asyncio
import json
import resource
import statistics
import subprocess
import sys
import time

import httpx
import uvloop

from threadkeep.objects import ConversationSettings
from threadkeep.providers.base import Text
from threadkeep.providers.catalog import Models
from threadkeep.settings import Settings

MESSAGES = [{"role": "user", "content": "Say something."}]


async def measure(name, stream, options):
    waits = []

    async def converse(position):
        await asyncio.sleep(options.words * options.delay * position / options.streams)
        for _ in range(options.turns):
            started = time.perf_counter()
            arrivals = [time.perf_counter() async for _ in stream()]
            assert len(arrivals) == options.words
            waits.append(arrivals[0] - started - options.delay)

    cpu_started = time.process_time()
    await asyncio.gather(*map(converse, range(options.streams)))
    cpu = time.process_time() - cpu_started
    print(
        f"{name:<12} {cpu / len(waits) / options.words * 1e6:6.0f} µs of CPU a chunk, "
        f"median delay added to the first one {statistics.median(waits) * 1000:.0f} ms"
    )
    return cpu


async def compare(url, options):
    models = Models(Settings(_env_file=None, model="openai:fake", base_url=url, summary_model="extractive"))
    await models.start()
    model = await models.for_replies(ConversationSettings())
    client = httpx.AsyncClient(
        limits=httpx.Limits(max_keepalive_connections=20), timeout=120, trust_env=False
    )

    async def adapter():
        async for event in model.stream(MESSAGES, input_tokens=10, purpose="reply", calls=[]):
            if isinstance(event, Text):
                yield event.text

    async def plain():
        body = {"model": "fake", "messages": MESSAGES, "stream": True}
        async with client.stream("POST", f"{url}/chat/completions", json=body) as response:
            async for line in response.aiter_lines():
                if line.startswith("data: {") and json.loads(line[6:])["choices"][0]["delta"].get("content"):
                    yield line

    ours, theirs = await measure("threadkeep", adapter, options), await measure("plain httpx", plain, options)
    print(f"CPU ratio    {ours / theirs:6.2f}")
    await models.aclose()
    await client.aclose()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--turns", type=int, default=2, help="calls in a row on each stream")
    parser.add_argument("--words", type=int, default=20)
    parser.add_argument("--delay", type=float, default=0.4, help="seconds before each word")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 2 * options.streams + 256), most_files))
    print(f"{options.streams} streams at once, each of {options.words} generated words")
    fake = ["-m", "tests.support.fake_provider", f"--words={options.words}", f"--delay={options.delay}"]
    with subprocess.Popen([sys.executable, *fake], stdout=subprocess.PIPE, text=True) as provider:
        try:
            uvloop.run(compare(provider.stdout.readline().strip(), options))
        finally:
            provider.kill()


if __name__ == "__main__":
    main()
