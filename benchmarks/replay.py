"""Plays long conversations turn by turn against a strict provider, and checks every request and receipt."""

from benchmarks import harness
from tests.support.accounting import check_receipt
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.talk import good_summarizer

WINDOW, RESERVE = 4500, 500


def replay(name, texts):
    with FakeProvider(window=WINDOW) as fake, harness.empty_database() as url:
        fake.respond_with(good_summarizer, "summarizer")
        sizes = {"context_window": WINDOW, "output_reserve": RESERVE}
        with harness.server_process(fake, url, summary_model="openai:summarizer", **sizes) as server:
            chat, said, largest, gaps = server.new_chat(), [], 0, 0
            for asked, answer in zip(texts[::2], texts[1::2], strict=False):
                fake.script(Reply([answer]), model="chat")
                turn = chat.call("/turns", content=asked)
                receipt = chat.receipt(turn["reply"]["seq"])
                request = next(each for each in reversed(fake.requests) if each.model == "chat")
                assert (receipt["messages"], turn["reply"]["status"]) == (request.messages, "complete")
                check_receipt(receipt, [*said, turn["message"]])
                said += turn["message"], turn["reply"]
                largest, gaps = max(largest, request.tokens), gaps + bool(receipt["omitted"])
            versions = chat.settled()["summary"]["version"]
            assert (fake.rejected, server.faults()) == ([], [])
    print(
        f"{name}: {len(said) // 2} turns, {versions} summary versions, largest prompt {largest} of "
        f"{WINDOW - RESERVE} tokens, {gaps} prompts with a declared gap. No request was refused, no message "
        "was unaccounted for, and every receipt equalled its request."
    )


if __name__ == "__main__":
    data = harness.arguments(__doc__, data=True).parse_args().data
    if data is None:
        replay("generated text", harness.generated_texts(600))
    for pattern in ("locomo-1", "lifebench-1") if data else ():
        replay(pattern, [each["content"] for each in harness.data_sets(data, pattern)[pattern]["messages"]])
