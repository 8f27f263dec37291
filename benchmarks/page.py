"""In Chromium: how long a conversation takes to open, and a key press to show while a long reply streams."""

import statistics
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from playwright.sync_api import expect

from benchmarks import harness
from tests.support.browser import launch_chromium
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.server import ColdServerProcess, settings_for

NOTE_EACH_KEY = """() => {
  window.delays = [];
  addEventListener("keydown", ({ timeStamp }) =>
    requestAnimationFrame(() => delays.push(performance.now() - timeStamp)));
}"""


class OtherCheckout(ColdServerProcess):
    def __init__(self, checkout, *arguments):
        super().__init__(*arguments)
        self.checkout = checkout

    def command_line(self):
        return ["env", f"PYTHONPATH={self.checkout / 'server'}", *super().command_line()]


@contextmanager
def other_server(checkout, fake):
    with (
        harness.empty_database() as url,
        tempfile.TemporaryDirectory() as folder,
        OtherCheckout(checkout, settings_for(fake, url), Path(folder, "log")) as server,
    ):
        yield server


def cpu_by_process():
    """Of the browser, its driver and the servers."""
    used = {}
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            used[child.pid] = sum(child.cpu_times()[:2])
    return used


def open_chat(page, chat, length):
    """The seconds until the last message and the memory panel are there, and the CPU seconds that took."""
    page.goto("about:blank")
    before, started = cpu_by_process(), time.perf_counter()
    page.goto(f"{chat.server.url}/#/c/{chat.id}")
    page.wait_for_function(
        f"() => document.querySelector('[data-seq=\"{length}\"]') && document.querySelector('.budget')"
    )
    seconds = time.perf_counter() - started
    return seconds, sum(used - before.get(pid, 0) for pid, used in cpu_by_process().items())


def time_opening(page, chats, rounds):
    """The chats take turns, so that a busy machine slows each alike."""
    times = {(visit, *case): [] for visit in ("first visit", "again") for case in chats}
    devtools = page.context.new_cdp_session(page)
    for (_, length), chat in chats.items():
        open_chat(page, chat, length)
    for _ in range(rounds):
        devtools.send("Network.clearBrowserCache")
        for visit in ("first visit", "again", "again", "again"):
            for (name, length), chat in chats.items():
                times[visit, name, length].append(open_chat(page, chat, length))
    for (visit, name, length), pairs in times.items():
        wall, cpu = (harness.spread(each, 2) for each in zip(*pairs, strict=True))
        print(f"Opening {length:,} messages, {name}, {visit}: {wall} s; CPU {cpu} s")


def key_delays(page):
    page.evaluate(NOTE_EACH_KEY)
    page.locator("#message-box").press_sequentially("the quick brown fox " * 6, delay=60)
    delays = page.evaluate("delays")
    return f"median {statistics.median(delays):.0f} ms, p95 {statistics.quantiles(delays, n=20)[-1]:.0f} ms"


def main():
    parser = harness.arguments(__doc__)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="also open the page of this checkout")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--brief", action="store_true", help="only open the chat of 100 messages")
    options = parser.parse_args()
    texts = harness.generated_texts(2000)
    with (
        harness.empty_database() as url,
        FakeProvider(record=False) as fake,
        harness.server_process(fake, url) as server,
        launch_chromium() as browser,
        ExitStack() as stack,
    ):
        chats = {("this page", 100): server.new_chat()}
        if options.beside:
            chats["the other page", 100] = stack.enter_context(other_server(options.beside, fake)).new_chat()
        if not options.brief:
            chats["this page", 100_000] = server.new_chat()
        for (_, length), chat in chats.items():
            chat.append([texts[n % len(texts)] for n in range(length)])
        time_opening(page := browser.new_page(), chats, options.rounds)
        if options.brief:
            return

        open_chat(page, chats["this page", 100], 100)
        print(f"Key to frame, idle: {key_delays(page)}")
        open_chat(page, chats["this page", 100], 100)
        blocks = [
            f"## Part {n}\n\n{text} **{text}**\n\n- {text}\n\n```\n{text}\n```\n\n"
            for n, text in enumerate(texts[:200])
        ]
        fake.script(Reply(["".join(blocks[:100]), *Reply("".join(blocks[100:])).chunks], delay=0.01))
        page.locator("#message-box").fill("Go on at length.")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Part 100")).to_be_attached()
        print(f"Key to frame, {len(''.join(blocks[:100])):,} characters into a reply: {key_delays(page)}")
        expect(page.locator('[data-seq="102"]')).to_have_attribute("data-status", "streaming")


if __name__ == "__main__":
    main()
