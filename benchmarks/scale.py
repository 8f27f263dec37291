"""How the cost of a turn and of recall grows with a conversation's length, and with other owners' data."""

import asyncio
import statistics
import time
from contextlib import closing
from itertools import cycle, islice

from benchmarks import harness
from benchmarks.provider import PlayingProvider
from threadkeep.memory.recall.finding import RecallQuery
from threadkeep.memory.recall.question import read_question
from threadkeep.memory.recall.search import find_quotations
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.db.database import Database
from threadkeep.store.search.backlog import index_if_little
from threadkeep.store.summaries.versions import Coverage, NewVersion, add_version, current_coverage
from threadkeep.text.tokens import load_counter

LONG = 100_000
ROUNDS, TURNS = 3, 100


def stored_chat(server, database, texts, length, **body):
    """Folding this much would take minutes, so all but its end is marked as summarised."""
    chat = server.new_chat(**body)
    chat.append(list(islice(cycle(texts), length)))

    def cover(connection):
        version = NewVersion("fold", [], Coverage(length - 40, length - 40))
        add_version(connection, get_conversation(connection, chat.id), version, load_counter())
        index_if_little(connection, chat.id)

    database.write_and_wait(cover)
    return chat


def empty_summary(database, chat):
    """Not by an edit: every later fold would check those removals, in the long chat alone."""

    def empty(connection):
        conversation = get_conversation(connection, chat.id)
        version = NewVersion("fold", [], current_coverage(connection, conversation))
        add_version(connection, conversation, version, load_counter())

    database.write_and_wait(empty)


def recall_ms(database, chat, questions):
    times = []
    for text in questions:
        started = time.perf_counter()
        with database.transaction(write=False) as connection:
            conversation = get_conversation(connection, chat.id)
            query = RecallQuery(
                conversation, "conversation", text, conversation.last_seq, 2000, load_counter()
            )
            if question := read_question(text):
                find_quotations(connection, query, question, None, insist=True)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


async def turn_ms(server, provider, chat, texts):
    async with harness.open_socket(server, chat.id, chat.headers) as socket:
        before = harness.cpu_seconds(server.process)
        for asked, provider.next_reply in zip(texts[::2], texts[1::2], strict=True):
            await harness.take_turn(socket, asked)
    return 2000 * (harness.cpu_seconds(server.process) - before) / len(texts)


def main():
    options = harness.arguments(__doc__, data=True, postgres=True).parse_args()
    name, texts = harness.chat_texts(options.data)
    questions = [f"What about {' '.join(text.split()[:6])}?" for text in texts[:300:3]]
    if options.data:
        questions = [
            each["question"] for each in harness.data_sets(options.data, "locomo-1")["locomo-1"]["questions"]
        ]
    print(f"Text: {name}, repeated to length.")
    sizes = {"context_window": 4500, "output_reserve": 500, "summary_model": "openai:summarizer"}
    with (
        harness.empty_database(options.postgres) as url,
        PlayingProvider(4000) as provider,
        harness.server_process(provider, url, **sizes) as server,
        closing(Database(url)) as database,
    ):
        ours, theirs = server.new_key("ours"), server.new_key("theirs")
        thousand = stored_chat(server, database, texts, 1000, bearer=ours)
        alone = recall_ms(database, thousand, questions * 3)
        long = stored_chat(server, database, texts, LONG, bearer=theirs)
        beside, within = (recall_ms(database, chat, questions * 3) for chat in (thousand, long))
        print(f"Recall, median: {alone:.1f} ms at 1,000 messages; {within:.1f} ms at {LONG:,}.")
        print(f"At 1,000, beside another owner's {LONG:,}: {beside:.1f} ms.")

        for recall in ("off", "conversation"):
            costs = {200: [], LONG: []}
            for round_ in range(ROUNDS + 1):
                short = stored_chat(server, database, texts, 200, bearer=ours)
                for length, chat in ((200, short), (LONG, long)):
                    # Both start each round with an empty summary, so that their folds cost alike.
                    summary = chat.settled() and chat.summary()
                    if summary["statements"]:
                        empty_summary(database, chat)
                    chat.patch(settings={"recall": recall})
                    said = texts[200 + 2 * TURNS * round_ :][: 2 * TURNS]
                    costs[length].append(asyncio.run(turn_ms(server, provider, chat, said)))
            short_ms, long_ms = costs[200][1:], costs[LONG][1:]
            ratios = harness.spread([high / low for low, high in zip(short_ms, long_ms, strict=True)], 2)
            print(f"CPU ms a turn, recall {recall}: {harness.spread(short_ms)} at 200;", end=" ")
            print(f"{harness.spread(long_ms)} at {LONG:,}; ratio {ratios}.", flush=True)


if __name__ == "__main__":
    main()
