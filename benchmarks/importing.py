"""The time and memory of importing a large ChatGPT export, while a chat goes on in the same server."""

import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle, islice

from benchmarks import harness
from tests.support.exports import chatgpt_chat
from tests.support.server import succeeded

MB = 2**20


def write_export(file, megabytes, texts):
    """Chats of 40 messages, each of some 1,000 characters."""
    paragraphs = cycle(" ".join(texts[start : start + 7]) for start in range(len(texts) - 7))
    for number in count():
        chat = chatgpt_chat(str(number), list(islice(paragraphs, 40)))
        file.write((b"," if number else b"[") + json.dumps(chat).encode())
        if file.tell() >= megabytes * MB:
            break
    file.write(b"]")
    file.seek(0)


def measure(megabytes, texts):
    with (
        tempfile.TemporaryFile() as file,
        harness.empty_database() as url,
        harness.provider_process() as provider,
        harness.server_process(provider, url) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        write_export(file, megabytes, texts)
        chat, waits, peak = server.new_chat(), [], 0
        chat.turn("Hello.")
        idle, started = harness.resident_mb(server.process), time.perf_counter()
        importing = pool.submit(server.http.post, "/api/import", files={"file": file}, timeout=3600)
        while not importing.done():
            sent = time.perf_counter()
            assert chat.turn("Still there?")["status"] == "complete"
            waits.append(time.perf_counter() - sent)
            peak = max(peak, harness.resident_mb(server.process))
            time.sleep(0.3)
        seconds, made = time.perf_counter() - started, len(succeeded(importing.result())["data"])
    print(
        f"{megabytes} MB, {made} conversations: {seconds:.0f} s; memory from {idle:.0f} to {peak:.0f} MB; "
        f"a turn meanwhile took {statistics.median(waits):.2f} s, at worst {max(waits):.2f} s.",
        flush=True,
    )


if __name__ == "__main__":
    name, texts = harness.chat_texts(harness.arguments(__doc__, data=True).parse_args().data)
    print(f"Text: {name}.")
    for size in (20, 200):
        measure(size, texts)
