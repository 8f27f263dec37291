"""What memory costs and keeps: summariser tokens, prefix reuse, and planted facts after 50 folds.

The summariser is `extractive`. With --configured it is the one that the THREADKEEP_ settings name.
"""

import asyncio
import random
from itertools import cycle

from benchmarks import harness
from benchmarks.provider import PlayingProvider
from threadkeep.settings import load_settings

FOLDS = 50
THINGS = ["locker", "bike", "passport", "violin", "trailer", "boat", "safe", "laptop", "drone", "piano"]
OWNERS = ["sister", "landlord", "dentist", "cousin", "neighbour"]


def configured_summarizer():
    settings = load_settings()
    shares = (
        settings.summarizer.partition(":")[0] == settings.model.partition(":")[0]
        and not settings.summary_base_url
    )
    key = settings.summary_provider_key or (shares and settings.provider_key)
    return {
        "summary_model": settings.summarizer,
        "summary_base_url": settings.summary_base_url or (settings.base_url if shares else None),
        "summary_provider_key": key.get_secret_value() if key else None,
        "summary_context_window": settings.summary_context_window or settings.context_window or 4500,
    }


def facts_kept(server, provider, texts, label):
    """Plants one fact before each fold, in 40 messages of other talk."""
    chance, talk, chat = random.Random(0), cycle(texts), server.new_chat()
    subjects = chance.sample([f"my {owner}'s {thing}" for owner in OWNERS for thing in THINGS], FOLDS)
    facts, chat_tokens = {subject: str(chance.randrange(10_000, 99_999)) for subject in subjects}, 0
    for subject, number in facts.items():
        batch = [next(talk) for _ in range(40)]
        batch[2] += f" By the way, the serial number of {subject} is {number}."
        chat_tokens += sum(map(provider.count, batch))
        chat.append(batch)
        chat.post("/compact", wait_seconds=600)
    totals = server.http.get("/api/usage", params={"conversation_id": chat.id}).json()["data"]
    spent = sum(each["input_tokens"] + each["output_tokens"] for each in totals)
    print(
        f"{label}: {chat.summary()['version']} folds, {spent / chat_tokens:.2f} summariser tokens per token."
    )
    for recall in ("off", "conversation"):
        chat.patch(settings={"recall": recall})
        kept = sum(
            number in chat.prompt_for(f"What is the serial number of {subject}?")
            for subject, number in facts.items()
        )
        print(f"  Facts in the prompt, recall {recall}: {kept} of {len(facts)}", flush=True)


async def prefix_reuse(server, provider, texts, recall):
    chat = server.new_chat(settings={"context_window": 16_000, "output_reserve": 2000, "recall": recall})
    provider.tally.clear()
    async with harness.open_socket(server, chat.id) as socket:
        for asked, provider.next_reply in zip(texts[:1400:2], texts[1::2], strict=False):
            await harness.take_turn(socket, asked)
    tally = provider.tally
    share = tally["repeated"] / tally["sent"]
    print(
        f"Prefix reuse, {tally['prompts']} turns, recall {recall}: {share:.1%}",
        flush=True,
    )


def main():
    parser = harness.arguments(__doc__, data=True)
    parser.add_argument("--configured", action="store_true", help="this makes some 100 real calls")
    options = parser.parse_args()
    name, texts = harness.chat_texts(options.data)
    print(f"Text: {name}.")
    summarizers = (
        [configured_summarizer()]
        if options.configured
        else [{"summary_model": "extractive"}, {"summary_model": "openai:summarizer"}]
    )
    for summarizer in summarizers:
        is_fake = not options.configured and summarizer["summary_model"] != "extractive"
        with (
            harness.empty_database() as url,
            PlayingProvider(4000) as provider,
            harness.server_process(
                provider, url, context_window=4500, output_reserve=500, **summarizer
            ) as server,
        ):
            facts_kept(server, provider, texts, "A scripted fake" if is_fake else summarizer["summary_model"])
            for recall in ("off", "conversation") if is_fake else ():
                asyncio.run(prefix_reuse(server, provider, texts, recall))


if __name__ == "__main__":
    main()
