"""In Chromium: how long a conversation takes to open, and a key press to show while a long reply streams."""

import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from operator import truediv
from pathlib import Path

import psutil
from playwright.sync_api import expect

from benchmarks import harness
from tests.support.browser import launch_chromium
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.server import ColdServerProcess, settings_for

THIS, OTHER = "100 messages", "100 messages in the other page"
# From the start of the navigation until a frame has been drawn with the messages and the memory panel.
NOTE_OPENING = """window.opened = new Promise((resolve) => {
  const watcher = new MutationObserver(() => {
    const hasChat = document.querySelector("[data-seq]") && document.querySelector(".budget");
    if (!hasChat && location.hash) return;
    watcher.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  });
  watcher.observe(document, { subtree: true, childList: true });
});"""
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


def wait_for_rest():
    """So that taking down one page is not counted against the next."""
    for _ in range(20):
        before = sum(cpu_by_process().values())
        time.sleep(0.25)
        if sum(cpu_by_process().values()) - before < 0.02:
            return


def visit(page, address):
    """Seconds by the page's own clock, seconds by the driver's, and CPU seconds."""
    page.goto("about:blank")
    wait_for_rest()
    before, started = cpu_by_process(), time.perf_counter()
    page.goto(address, wait_until="commit")
    own = page.evaluate("opened") / 1000
    driven = time.perf_counter() - started
    return own, driven, sum(used - before.get(pid, 0) for pid, used in cpu_by_process().items())


def figures(rows):
    own, driven, cpu = (harness.spread(each, 2) for each in zip(*rows, strict=True))
    return f"{own}; with the driver {driven}; CPU {cpu}"


def time_opening(page, addresses, rounds, latency_ms):
    """The addresses take turns, so that a busy machine slows each alike."""
    times = defaultdict(list)
    devtools = page.context.new_cdp_session(page)
    if latency_ms:
        unlimited = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
        devtools.send("Network.enable")
        devtools.send("Network.emulateNetworkConditions", unlimited | {"latency": latency_ms})
    for address in addresses.values():
        visit(page, address)
    for _ in range(rounds):
        devtools.send("Network.clearBrowserCache")
        for kind in ("first visit", "again", "again", "again"):
            for name, address in addresses.items():
                times[kind, name].append(visit(page, address))
    for (kind, name), rows in times.items():
        print(f"Seconds to open {name}, {kind}: {figures(rows)}")
        if name == OTHER:
            pairs = zip(times[kind, THIS], rows, strict=True)
            print(f"This page over the other, {kind}: {figures(map(truediv, *pair) for pair in pairs)}")


def key_delays(page):
    page.evaluate(NOTE_EACH_KEY)
    page.locator("#message-box").press_sequentially("the quick brown fox " * 6, delay=60)
    delays = page.evaluate("delays")
    return f"median {statistics.median(delays):.0f} ms, p95 {statistics.quantiles(delays, n=20)[-1]:.0f} ms"


def main():
    parser = harness.arguments(__doc__)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="also open the page of this checkout")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--latency", type=int, default=0, metavar="MS", help="delay each request by this")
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
        chats = {THIS: server.new_chat()}
        if options.beside:
            chats[OTHER] = stack.enter_context(other_server(options.beside, fake)).new_chat()
        for chat in chats.values():
            chat.append(texts[:100])
        if not options.brief:
            chats["100,000 messages"] = longest = server.new_chat()
            longest.append(texts * 50)
        addresses = {name: f"{chat.server.url}/#/c/{chat.id}" for name, chat in chats.items()}
        addresses["an empty page"] = f"{server.url}/healthz"
        page = browser.new_page()
        page.add_init_script(NOTE_OPENING)
        time_opening(page, addresses, options.rounds, options.latency)
        if options.brief:
            return

        visit(page, addresses[THIS])
        print(f"Key to frame, idle: {key_delays(page)}")
        visit(page, addresses[THIS])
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
