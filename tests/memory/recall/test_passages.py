"""Long messages are searched and quoted a part at a time."""

import random
from itertools import pairwise

import pytest
from sqlalchemy import text

from tests.support.server import wait_until
from tests.support.talk import chinese, english
from threadkeep.text.passages import passages_of

sqlite_only = pytest.mark.sqlite_only
FACT = "The spare key is under the 🦔 flowerpot by the shed."
QUESTION = "Where is the spare key?"


def with_long_message(server, content, **body):
    chat = server.new_chat(**body)
    chat.append([content, "Noted.", *(english(n) for n in range(40))])
    chat.call("/compact")
    return chat


def around(*facts, filler=english):
    paragraphs = [filler(n) for n in range(1000, 1045)]
    for number, fact in enumerate(facts, 1):
        paragraphs.insert(15 * number, fact)
    return "\n\n".join(paragraphs)


def parts_of(receipt, content):
    return [content[slice(*each["span"])] for each in receipt["recalled"] if each["seq"] == 1]


@pytest.mark.parametrize(
    ("fact", "question", "filler"),
    [(FACT, QUESTION, english), ("備用鑰匙放在花盆下面。", "备用钥匙在哪里？", chinese)],
    ids=["english", "chinese"],
)
def test_one_fact_in_a_message_larger_than_the_window_is_quoted_with_its_span(server, fact, question, filler):
    content = around(fact, filler=filler)
    chat = with_long_message(server, content)
    receipt = chat.receipt(chat.turn(question)["seq"])
    parts = parts_of(receipt, content)
    assert sum(fact in part for part in parts) == 1
    assert all(part in receipt["messages"][-1]["content"] for part in parts)
    assert server.faults() == []

    chat.delete("/messages/1")
    assert chat.receipt(chat.read()["last_seq"])["erased"]
    assert fact not in chat.prompt_for(question)


@sqlite_only
def test_distant_parts_are_quoted_apart_and_touching_ones_as_one(server):
    content = around(FACT, "The spare key to the garage is in the glovebox.")
    receipt = with_long_message(server, content).call("/context", content=QUESTION)
    spans = sorted(each["span"] for each in receipt["recalled"] if each["seq"] == 1)
    assert all(content[left[1] : right[0]].strip() for left, right in pairwise(spans))
    found = [[word in part for word in ("flowerpot", "glovebox")] for part in parts_of(receipt, content)]
    assert [True, False] in found
    assert [False, True] in found


@sqlite_only
def test_a_message_whose_parts_all_match_is_quoted_whole(server):
    content = "\n\n".join(
        f"Spare key number {n} hangs on the hook that is painted blue. " * 3 for n in range(4)
    )
    chat = with_long_message(server, content)
    receipt = chat.call("/context", content=QUESTION)
    assert {"conversation_id": chat.id, "seq": 1} in receipt["recalled"]
    assert content in receipt["messages"][-1]["content"]


@sqlite_only
def test_what_the_user_said_comes_before_a_long_reply_on_the_same_subject(server):
    advice = "\n\n".join(f"A spare key is useful, as in case {n}. " + english(n, 2) for n in range(80))
    chat = server.new_chat()
    chat.append([f"{FACT} {english(0)}", "Noted.", "Any tips?", advice, *(english(n) for n in range(40))])
    chat.call("/compact")
    seqs = [each["seq"] for each in chat.call("/context", content=QUESTION)["recalled"]]
    assert seqs.index(1) < seqs.index(4)


def test_each_passage_is_embedded_and_erased(serve, database):
    def starts():
        with database.transaction(write=False) as connection:
            return list(
                connection.scalars(text("SELECT start FROM vectors WHERE position = 1 ORDER BY start"))
            )

    content = around(FACT)
    chat = with_long_message(serve(embeddings="openai:embedder"), content)
    assert wait_until(starts) == [start for start, _ in passages_of(content)]
    assert any(FACT in part for part in parts_of(chat.call("/context", content=QUESTION), content))
    chat.delete("/messages/1")
    assert starts() == []


def test_passages_cover_any_text_and_stay_short():
    chance = random.Random(0)
    pieces = ["word ", "End. ", "\n", "\n\n", "- item\n", "    code()\n", "字", "。", "x" * 900, "🦔"]
    for _ in range(200):
        content = "".join(chance.choices(pieces, k=chance.randint(1, 300)))
        passages = passages_of(content)
        assert "".join(part for _, part in passages) == content
        assert all(content.startswith(part, start) and 0 < len(part) <= 1100 for start, part in passages)
