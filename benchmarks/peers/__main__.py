"""threadkeep beside its peers and a bare relay: the same text, budget, socket client and fake provider."""

import asyncio
import os
import sqlite3
import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path
from unittest.mock import patch

from benchmarks import harness
from benchmarks.peers.chart import draw
from benchmarks.peers.servers import BACKENDS
from benchmarks.provider import PlayingProvider
from tests.support.server import ColdServerProcess, settings_for

WINDOW, RESERVE = 4500, 500
BUDGET = WINDOW - RESERVE
WARM_UP_TURNS, CHINESE_TURNS = 50, 135
SLOW_SUMMARIZER_SECONDS, PAUSE_SECONDS = 2, 0.5
OURS, NO_RECALL, RELEASED = "threadkeep", "threadkeep, recall off", "threadkeep, released"
PEERS = list(BACKENDS)[1:]
SYSTEMS = ("floor", OURS, NO_RECALL, RELEASED, *PEERS)


class PeerProcess(ColdServerProcess):
    def command_line(self):
        flags = [f"--{name}={value}" for name, value in self.settings.items() if name != "backend"]
        return [
            sys.executable,
            "-m",
            "benchmarks.peers.servers",
            self.settings["backend"],
            f"--port={self.port}",
            *flags,
        ]


@contextmanager
def serving(system, provider, folder):
    """Yields the server and a conversation's id."""
    if system in BACKENDS:
        settings = {
            "backend": system,
            "database": folder / "db",
            "provider": provider.base_url,
            "budget": BUDGET,
        }
        with PeerProcess(settings, folder / "log") as server:
            yield server, "one"
        return
    sizes = {
        "context_window": WINDOW,
        "output_reserve": RESERVE,
        "recall": "off" if system == NO_RECALL else None,
    }
    settings = settings_for(
        provider, f"sqlite:///{folder / 'db'}", summary_model="openai:summarizer", **sizes
    )
    with (
        harness.source_of(harness.RELEASED if system == RELEASED else harness.ROOT) as source,
        patch.dict(os.environ, PYTHONPATH=str(source)),
        ColdServerProcess(settings, folder / "log") as server,
    ):
        yield server, server.new_chat().id


def stored_bytes(folder):
    """Mem0 keeps its vectors in a SQLite file of their own."""
    total = 0
    for path in [folder / "db", *folder.rglob("*.sqlite")]:
        with closing(sqlite3.connect(path)) as database:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            total += database.execute(query).fetchone()[0]
    return total


async def converse(server, conversation_id, provider, texts, pause):
    """Returns the CPU seconds and the waits of the turns after the warm-up."""
    waits = []
    async with harness.open_socket(server, conversation_id) as socket:
        for turn, (asked, provider.next_reply) in enumerate(zip(texts[::2], texts[1::2], strict=True)):
            if turn == WARM_UP_TURNS:
                waits, cpu_before = [], harness.cpu_seconds(server.process)
            waits.append(await harness.take_turn(socket, asked))
            await asyncio.sleep(pause)
    return harness.cpu_seconds(server.process) - cpu_before, waits


def run(system, texts, turns, *, is_paced=False):
    texts = texts[: 2 * (WARM_UP_TURNS + turns)]
    with (
        tempfile.TemporaryDirectory() as name,
        PlayingProvider(BUDGET, SLOW_SUMMARIZER_SECONDS * is_paced) as provider,
    ):
        with serving(system, provider, Path(name)) as (server, conversation_id):
            empty = stored_bytes(Path(name))
            cpu, waits = asyncio.run(
                converse(server, conversation_id, provider, texts, PAUSE_SECONDS * is_paced)
            )
        size, text_bytes = stored_bytes(Path(name)), len("".join(texts).encode())
    tally = provider.tally
    return {
        "cpu": 1000 * cpu / len(waits),
        "median": 1000 * statistics.median(waits),
        "p99": 1000 * statistics.quantiles(waits, n=100, method="inclusive")[-1],
        "bytes": size / text_bytes,
        "growth": (size - empty) / text_bytes,
        "calls": 1 + (tally["summarizer_calls"] + tally["embedder_calls"]) / tally["prompts"],
        "over": tally["over"],
    }


def main():
    parser = harness.arguments(__doc__, data=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--turns", type=int, default=300, help="measured in each round")
    parser.add_argument("--paced-turns", type=int, default=100, help="with the slow summariser; 0 skips that")
    parser.add_argument("--only", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--chart", type=Path, default=Path("benchmark.svg"))
    options = parser.parse_args()
    name, english = harness.chat_texts(options.data)
    chinese_name, chinese = harness.chat_texts(options.data, chinese=True)
    print(f"Text: {name}. Chinese: {chinese_name}. Budget: {BUDGET} tokens.", flush=True)

    figures = {system: defaultdict(list) for system in options.only}
    # Round by round, so that a slow spell of the machine falls on all alike.
    for round_ in range(options.rounds):
        for system, own in figures.items():
            print(f"Round {round_ + 1}: {system}", file=sys.stderr)
            busy = run(system, english, options.turns)
            for figure in ("cpu", "bytes", "growth", "calls", "over"):
                own[figure].append(busy[figure])
            if options.paced_turns and system in (OURS, "LangChain", "floor"):
                paced = run(system, english, options.paced_turns, is_paced=True)
                own["median"].append(paced["median"])
                own["p99"].append(paced["p99"])
    print(
        "| | CPU ms a turn | First token ms, median | First token ms, p99 | Model calls a turn "
        "| Bytes per byte | Less the empty tables | Over budget, English | Over budget, Chinese |"
    )
    print("|---" * 9 + "|")
    for system, own in figures.items():
        timed = [harness.spread(own[figure]) if own[figure] else "" for figure in ("cpu", "median", "p99")]
        in_chinese = run(system, chinese, CHINESE_TURNS - WARM_UP_TURNS)["over"]
        over = f"{max(own['over'])} of {WARM_UP_TURNS + options.turns} | {in_chinese} of {CHINESE_TURNS}"
        counted = [f"{statistics.median(own[figure]):.2f}" for figure in ("calls", "bytes", "growth")]
        print(f"| {' | '.join([system, *timed, *counted, over])} |", flush=True)
    cpu = {system: statistics.median(own["cpu"]) for system, own in figures.items()}
    best = min(cpu.keys() & PEERS, key=cpu.get, default=None)
    for ours, other in product((OURS, RELEASED), ("floor", best)):
        if ours in cpu and other in cpu:
            print(f"CPU of {ours} over {other}: {cpu[ours] / cpu[other]:.2f}")
    draw(figures, OURS, options.chart)
    print(f"The chart is in {options.chart}.")


main()
