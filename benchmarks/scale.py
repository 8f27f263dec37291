"""How the CPU of a turn grows with a conversation's length, and with the number of a user's conversations."""

import asyncio
from contextlib import closing
from typing import NamedTuple

from benchmarks import harness
from benchmarks.histories import Histories
from benchmarks.provider import PlayingProvider
from tests.support.fake_vendor import embedding_of
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.db.database import Database
from threadkeep.store.summaries.versions import NewVersion, add_version, current_coverage
from threadkeep.text.tokens import load_counter

SHORT, EACH_OF_MANY = 200, 50
TURNS = 100
DIMENSIONS = 384


class Case(NamedTuple):
    recall: str
    messages: int
    embeddings: bool = False


CASES = {
    "off": Case("off", 100_000),
    "long": Case("conversation", 100_000),
    "million": Case("conversation", 1_000_000),
    "user": Case("user", 100_000),
    "long-embeddings": Case("conversation", 100_000, embeddings=True),
    "million-embeddings": Case("conversation", 1_000_000, embeddings=True),
    "user-embeddings": Case("user", 100_000, embeddings=True),
}


class EmbeddingProvider(PlayingProvider):
    def embed(self, model, texts):
        return [embedding_of(text, DIMENSIONS) for text in texts]


def empty_summary(connection, conversation_id):
    """Not by an edit: every later fold would check those removals, in the long chat alone."""
    conversation = get_conversation(connection, conversation_id)
    version = NewVersion("fold", [], current_coverage(connection, conversation))
    add_version(connection, conversation, version, load_counter())


async def turn_ms(server, provider, chat, texts):
    async with harness.open_socket(server, chat.id, chat.headers) as socket:
        before = harness.cpu_seconds(server.process)
        for asked, provider.next_reply in zip(texts[::2], texts[1::2], strict=True):
            await harness.take_turn(socket, asked)
    return 2000 * (harness.cpu_seconds(server.process) - before) / len(texts)


def measure(case, texts, options):
    """Yields, for each round, the CPU of a turn with a short history and with the long one."""
    settings = {"context_window": 4500, "output_reserve": 500, "summary_model": "openai:summarizer"}
    settings |= {"recall": case.recall} | ({"embeddings": "openai:embedder"} if case.embeddings else {})
    with (
        harness.empty_database(options.postgres) as url,
        EmbeddingProvider(4000) as provider,
        harness.server_process(provider, url, **settings) as server,
        closing(Database(url)) as database,
    ):
        histories, by_user = Histories(server, database, provider, texts), case.recall == "user"
        if by_user:
            histories.many(case.messages // EACH_OF_MANY, EACH_OF_MANY, user="busy")
        else:
            long = histories.chat(case.messages)
        for round_ in range(options.rounds + 1):
            short = histories.chat(SHORT, user=f"new-{round_}" if by_user else None)
            if by_user:
                long = histories.chat(SHORT, user="busy")
            elif long.settled() and long.summary()["statements"]:
                # Both start each round with an empty summary, so that their folds cost alike.
                database.write_and_wait(empty_summary, long.id)
            said = texts[SHORT + 2 * TURNS * round_ :][: 2 * TURNS]
            yield [asyncio.run(turn_ms(server, provider, chat, said)) for chat in (short, long)]


def main():
    parser = harness.arguments(__doc__, data=True, postgres=True)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, choices=range(1, 11), default=3)
    options = parser.parse_args()
    name, texts = harness.chat_texts(options.data)
    print(f"Text: {name}, repeated to length. CPU ms a turn:")
    for name in options.only:
        first, *rounds = measure(CASES[name], texts, options)
        short, long = (harness.spread(column) for column in zip(*rounds, strict=True))
        ratios = harness.spread([high / low for low, high in rounds], 2)
        print(f"{name}: {short} short, {long} long; ratio {ratios};", end=" ")
        print(f"{first[1] / first[0]:.2f} in the first {TURNS} turns.", flush=True)


if __name__ == "__main__":
    main()
