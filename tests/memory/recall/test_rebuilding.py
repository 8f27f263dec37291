"""An index that another version wrote is searched while it is rebuilt."""

import pytest
from sqlalchemy import text

from tests.released.fixtures import restore
from tests.support.server import Chat, wait_until
from tests.support.talk import english
from threadkeep.memory.recall.rebuilding import Rebuilder
from threadkeep.store.search import entries
from threadkeep.store.search.packing import INDEX_VERSION, term_key
from threadkeep.store.search.rebuilding import rebuild_some

TORTOISE = "My tortoise Archimedes hibernates in the cellar."
QUESTION = "Where does the tortoise hibernate?"


@pytest.fixture
def by_steps(monkeypatch):
    monkeypatch.setattr(Rebuilder, "start", lambda _: None)
    monkeypatch.setattr(entries, "_PAGE_TOKENS", 500)
    return monkeypatch


def run(server, sql, **values):
    with server.service.database.transaction(write=True) as connection:
        result = connection.execute(text(sql), values)
        return result.all() if result.returns_rows else None


def is_rebuilt(server):
    return not run(server, "SELECT id FROM search_blocks WHERE draft OR version != :ours", ours=INDEX_VERSION)


def recalled(chat, question):
    return chat.call("/context", content=question)["recalled"]


def test_a_released_index_answers_before_and_after_its_rebuild(database_url, by_steps, serve):
    record = restore("273d32f", database_url)
    server = serve(**record["settings"] | {"embeddings": None})
    chat = Chat(server, record["chats"]["everyday"], record["keys"]["ana"])

    def check():
        assert TORTOISE in chat.call("/context", content=QUESTION)["messages"][-1]["content"]
        found = server.http.get("/api/conversations", params={"q": "cellar"}, headers=chat.headers).json()
        assert chat.id in [each["id"] for each in found["data"]]

    check()
    assert not is_rebuilt(server)
    by_steps.undo()
    server.restart()
    wait_until(lambda: is_rebuilt(server))
    check()


def test_search_appends_erasure_and_undo_go_on_at_every_step(by_steps, serve):
    server = serve()
    chat = server.new_chat()
    texts = [TORTOISE, "A quokka.", *(english(n) for n in range(60)), "A wombat.", "An axolotl."]
    chat.append([*texts, *(english(n) for n in range(40))])
    notes = chat.upload("notes.txt", "The boiler was serviced in spring.").json()
    chat.patch(f"/documents/{notes['id']}", pinned=False)
    chat.call("/compact")
    before = recalled(chat, QUESTION)
    run(server, "UPDATE search_blocks SET version = 'other'")

    steps = 0
    while rebuild_some(server.service.database, chat.id):
        steps += 1
        if steps < 3:
            assert recalled(chat, QUESTION) == before
        if steps == 3:
            chat.append(["A pangolin.", *(english(n) for n in range(40))])
            chat.delete("/messages/2")
            chat.delete("/messages/63")
            gone = {"drafted": term_key("quokka"), "waiting": term_key("wombat")}
            assert (
                run(server, "SELECT term FROM search_terms WHERE term IN (:drafted, :waiting)", **gone) == []
            )
        if steps == 5:
            chat.call("/unrewind", epoch=chat.call("/rewind", seq=50)["epoch"])
        assert recalled(chat, QUESTION)[0]["seq"] == 1
    assert steps > 5
    assert is_rebuilt(server)
    assert [recalled(chat, f"Which {word}?")[0]["seq"] for word in ("axolotl", "pangolin")] == [64, 105]
    assert recalled(chat, "Which quokka or wombat?") == []
    assert recalled(chat, "When was the boiler serviced?")[0]["page"] == 1
