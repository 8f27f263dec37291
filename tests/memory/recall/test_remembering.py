"""What a process remembers of the index between searches saves reads, and never changes an answer."""

import pytest

from tests.memory.recall.test_recall import FACT, embedded, recalled, with_old_fact
from tests.support.server import wait_until
from tests.support.talk import english
from threadkeep.memory.recall.question import read_question
from threadkeep.store.db.database import Database
from threadkeep.store.search import nearest, postings, sieves

QUESTION = "Where does the tortoise hibernate?"


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(postings, "QUICKLY_READ", 0)


def test_a_term_is_read_only_in_the_blocks_that_changed_or_may_hold_it(serve, monkeypatch):
    reads, read = [], postings.term_offsets
    for module in (postings, sieves):
        monkeypatch.setattr(module, "term_offsets", lambda *all: reads.append(len(all[1])) or read(*all))
    server = serve(recall="user")
    *_, last = (with_old_fact(server, user="u") for _ in range(3))
    asking = server.new_chat(user="u")

    def blocks_read():
        reads.clear()
        assert recalled(asking, "Archimedes is a fine tortoise.")
        return list(reads)

    assert [blocks_read(), blocks_read()] == [[3], []]
    last.append(["The tortoise woke up."])
    assert [blocks_read(), blocks_read()] == [[1], []]

    monkeypatch.setattr(sieves, "FEW_BLOCKS", 0)
    reads.clear()
    assert {"conversation_id": last.id, "seq": 63} in recalled(asking, "It woke.")
    assert reads == [1]


def test_what_another_process_changes_is_seen_at_once(serve, monkeypatch):
    monkeypatch.setattr(Database, "forget_text", lambda _: None)
    monkeypatch.setattr(sieves, "FEW_BLOCKS", 0)
    server = serve(recall="user")
    other, asking = with_old_fact(server, user="u"), server.new_chat(user="u")

    def found():
        return {each["seq"] for each in recalled(asking, QUESTION)} & {1, 63}

    assert found() == {1}
    other.append(["The tortoise now hibernates in the shed."])
    assert found() == {1, 63}
    other.call("/rewind", seq=62)
    assert found() == {1}
    other.call("/unrewind")
    assert found() == {1, 63}
    for isolated in (True, False):
        other.patch(settings={"isolated": isolated})
        assert found() == (set() if isolated else {1, 63})
    other.delete("/messages/1")
    assert found() == {63}
    other.delete()
    with_old_fact(server, "My hamster sleeps in a shoe.", user="u")
    assert recalled(asking, QUESTION) == []
    assert recalled(asking, "Where does the hamster sleep?")


def test_a_conversation_restored_under_its_id_is_not_taken_for_the_deleted_one(serve, monkeypatch):
    monkeypatch.setattr(Database, "forget_text", lambda _: None)
    server = serve(recall="user")
    other, asking = with_old_fact(server, user="u"), server.new_chat(user="u")
    other.append(["A quokka."])
    assert recalled(asking, QUESTION)
    export = other.request("GET", "/export").text
    other.delete()
    # On SQLite this takes the id of the deleted block.
    with_old_fact(server, "My hamster sleeps in a shoe.", user="v")
    assert recalled(server.new_chat(user="v"), "Where does the hamster sleep?")
    assert [each.id for each in server.imported(export)] == [other.id]
    assert {"conversation_id": other.id, "seq": 63} in recalled(asking, "Which quokka?")


def test_only_a_shortlist_of_embeddings_is_compared(serve, database, fake, monkeypatch):
    def embed(model, texts, usual=fake.embed):
        return usual(model, [FACT if "reptile" in each else each for each in texts])

    monkeypatch.setattr(fake, "embed", embed)
    monkeypatch.setattr(nearest, "SHORTLIST", 8)
    monkeypatch.setattr(nearest, "SKETCHED_AT_ONCE", 60)
    monkeypatch.setattr(nearest, "_ENOUGH_FOR_A_MEAN", 60)
    compared, compare = [], nearest._compared
    monkeypatch.setattr(nearest, "_compared", lambda *all: compared.append(len(all[1])) or compare(*all))
    server = serve(embeddings="openai:embedder", recall="user")
    oldest, asking = with_old_fact(server, user="u"), server.new_chat(user="u")
    with_old_fact(server, english(99), user="u")
    wait_until(lambda: embedded(database) == 124)

    def is_found():
        return {"conversation_id": oldest.id, "seq": 1} in recalled(asking, "Where is the reptile?")

    # The first search sketches only the newer conversation.
    assert [is_found(), is_found()] == [False, True]
    oldest.delete("/messages/1")
    assert [is_found(), is_found()] == [False, False]
    assert set(compared) == {8}


@pytest.mark.sqlite_only
def test_embeddings_are_sketched_a_few_at_a_time(serve, database, monkeypatch):
    server = serve(embeddings="openai:embedder", recall="user")
    for n in range(3):
        with_old_fact(server, english(100 + n), user="u")
    wait_until(lambda: embedded(database) == 186)
    held, unpack = [], nearest._unpacked
    monkeypatch.setattr(nearest, "_unpacked", lambda *all: held.append(len(all[1])) or unpack(*all))
    monkeypatch.setattr(nearest, "_VALUES_A_READ", 1)
    recalled(server.new_chat(user="u"), QUESTION)
    assert held == [62, 62, 62, 186]


@pytest.mark.sqlite_only
def test_a_search_has_the_users_older_conversations_embedded(serve, database):
    server = serve(recall="user")
    with_old_fact(server, user="u")
    server.restart(embeddings="openai:embedder")
    assert recalled(server.new_chat(user="u"), QUESTION)
    wait_until(lambda: embedded(database) == 62)


@pytest.mark.parametrize(
    ("said", "in_passing"),
    [
        ("We drove to the coast and the kids swam all afternoon. How is the studio?", True),
        ("We drove to the coast and the kids swam all afternoon. Where did I park?", False),
        ("We drove to the coast and the kids swam all afternoon. Any tips?", False),
        ("The insurance form is due tonight and nearly done. What is my policy number?", False),
        ("The train leaves in an hour and the bags are packed. Which hotel did you pick?", False),
        ("The accountant rang twice about the missing receipts. What happened on 3 May?", False),
        ("Would Tim enjoy reading books by C. S. Lewis?", False),
        ("我们周末开车去了海边，孩子们游了一下午的泳。工作室怎么样？", True),
        ("保险的表格今天晚上就要交，已经快填完了。我的保单号是多少？", False),
        ("我们周末开车去了海边，孩子们游了一下午的泳。上次住在哪？", False),
    ],
)
def test_a_question_in_passing_is_told_from_one_that_needs_the_past(said, in_passing):
    assert read_question(said).in_passing == in_passing
