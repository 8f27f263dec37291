"""In Chromium: how long a conversation takes to open, and a key press to show while a long reply streams."""

import statistics
import time

from playwright.sync_api import expect

from benchmarks import harness
from tests.support.browser import launch_chromium
from tests.support.fake_provider import FakeProvider, Reply

NOTE_EACH_KEY = """() => {
  window.delays = [];
  addEventListener("keydown", ({ timeStamp }) =>
    requestAnimationFrame(() => delays.push(performance.now() - timeStamp)));
}"""


def seconds_to_open(page, chat, length):
    page.goto("about:blank")
    started = time.perf_counter()
    page.goto(f"{chat.server.url}/#/c/{chat.id}")
    page.wait_for_function(
        f"() => document.querySelector('[data-seq=\"{length}\"]') && document.querySelector('.budget')"
    )
    return time.perf_counter() - started


def key_delays(page):
    page.evaluate(NOTE_EACH_KEY)
    page.locator("#message-box").press_sequentially("the quick brown fox " * 6, delay=60)
    delays = page.evaluate("delays")
    return f"median {statistics.median(delays):.0f} ms, p95 {statistics.quantiles(delays, n=20)[-1]:.0f} ms"


def main():
    texts = harness.generated_texts(2000)
    with (
        harness.empty_database() as url,
        FakeProvider(record=False) as fake,
        harness.server_process(fake, url) as server,
        launch_chromium() as browser,
    ):
        page, chats = browser.new_page(), {length: server.new_chat() for length in (100, 100_000)}
        for length, chat in chats.items():
            chat.append([texts[n % len(texts)] for n in range(length)])
        rounds = [[seconds_to_open(page, chat, length) for length, chat in chats.items()] for _ in range(8)][
            1:
        ]
        for length, times in zip(chats, zip(*rounds, strict=True), strict=True):
            print(f"Opening {length:,} messages: {harness.spread(times, 2)} s")

        seconds_to_open(page, chats[100], 100)
        print(f"Key to frame, idle: {key_delays(page)}")
        seconds_to_open(page, chats[100], 100)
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
