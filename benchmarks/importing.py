"""The time and memory of importing a large ChatGPT export, while a chat goes on in the same server."""

import json
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count, cycle, islice
from unittest.mock import patch

from benchmarks import harness
from tests.support.exports import chatgpt_chat
from tests.support.server import succeeded

MB = 2**20
LAST_WORD = "xylophagous"


def write_export(file, megabytes, texts):
    """Chats of 40 messages, each of some 1,000 characters, then one with `LAST_WORD`. Returns how many."""
    paragraphs = cycle(" ".join(texts[start : start + 7]) for start in range(len(texts) - 7))
    for number in count():
        chat = chatgpt_chat(str(number), list(islice(paragraphs, 40)))
        file.write((b"," if number else b"[") + json.dumps(chat).encode())
        if file.tell() >= megabytes * MB:
            break
    file.write(b"," + json.dumps(chatgpt_chat("last", [LAST_WORD])).encode() + b"]")
    return number + 2


def measure(name, source, file, user):
    with (
        harness.empty_database() as url,
        harness.provider_process() as provider,
        patch.dict(os.environ, PYTHONPATH=str(source)),
        harness.server_process(provider, url) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        chat, waits, sizes = server.new_chat(), [], []
        chat.turn("Hello.")
        idle = harness.resident_mb(server.process)
        started, cpu = time.perf_counter(), harness.cpu_seconds(server.process)

        def so_far():
            peak = max(*sizes, idle, harness.resident_mb(server.process))
            return time.perf_counter() - started, harness.cpu_seconds(server.process) - cpu, peak

        def work():
            file.seek(0)
            fields = {"user": user} if user else {}
            answer = server.http.post("/api/import", files={"file": file}, data=fields, timeout=3600)
            stored = so_far()
            # Whatever the import has left to index, this search waits for.
            found = server.http.get("/api/conversations", params={"q": LAST_WORD}, timeout=3600)
            searched = so_far()
            assert [each["id"] for each in succeeded(found)["data"]] == [succeeded(answer)["data"][-1]["id"]]
            return stored, searched

        importing = pool.submit(work)
        while not importing.done():
            sent = time.perf_counter()
            assert chat.turn("Still there?")["status"] == "complete"
            waits.append(time.perf_counter() - sent)
            sizes.append(harness.resident_mb(server.process))
            time.sleep(0.3)
    times = " | ".join(f"{seconds:.1f} ({cpu:.1f})" for seconds, cpu, _ in importing.result())
    peaks = ", ".join(f"{peak:.0f}" for *_, peak in importing.result())
    print(
        f"| {name} | {times} | {idle:.0f}, {peaks} "
        f"| {statistics.median(waits):.2f}, at worst {max(waits):.2f} |",
        flush=True,
    )
    return importing.result()


def main():
    parser = harness.arguments(__doc__, data=True)
    parser.add_argument("--megabytes", type=int, default=20)
    parser.add_argument("--released", metavar="PATH|COMMIT", help="a version to measure beside this one")
    parser.add_argument("--user", help="import for this user, whose conversations are indexed as they come")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    name, texts = harness.chat_texts(options.data)
    with tempfile.TemporaryFile() as file, ExitStack() as stack:
        versions = (
            {"Released": stack.enter_context(harness.source_of(options.released))} if options.released else {}
        )
        versions["This"] = harness.ROOT / "server"
        made = write_export(file, options.megabytes, texts)
        print(
            f"{options.megabytes} MB, {made:,} conversations, of {name}.\n"
            "An import may answer before all is indexed. Times are from its start, with CPU in brackets.\n"
            "Memory is that when idle, and the most up to each of the two times.\n"
            "| Version | Answered, s | All indexed, s | Memory, MB | A turn, s |\n|---|---|---|---|---|"
        )
        for _ in range(options.rounds):
            results = [measure(version, source, file, options.user) for version, source in versions.items()]
            if options.released:
                ratios = (
                    f"{old[0] / new[0]:.1f} ({old[1] / new[1]:.1f})"
                    for old, new in zip(*results, strict=True)
                )
                print(f"| Times as fast | {' | '.join(ratios)} | | |", flush=True)


if __name__ == "__main__":
    main()
