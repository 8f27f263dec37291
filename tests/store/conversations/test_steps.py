"""Long jobs write a bounded amount at a time, and are whole or nothing whatever happens between steps."""

import json
from itertools import count
from threading import Lock, current_thread
from types import SimpleNamespace

import pytest
from pydantic import BaseModel
from sqlalchemy import func, select

from tests.support.fake_provider import Reply
from tests.support.server import Chat, error_code, succeeded, wait_until
from threadkeep.api.compat import answering, asking
from threadkeep.errors import UnavailableError
from threadkeep.store.conversations import following, staging
from threadkeep.store.db import paging, schema, steps
from threadkeep.store.db.database import Database
from threadkeep.store.search.packing import term_key
from threadkeep.store.search.tables import search_blocks, search_terms

ROWS, BYTES, TERMS = 20, 6000, 200
SECRET = "Quillfeather"


def numbers(first, how_many=100):
    return " ".join(map(str, range(10_000 + first * 1000, 10_000 + first * 1000 + how_many)))


TEXTS = [f"{SECRET} {numbers(0, 900)}", *map(numbers, range(1, 16)), *(f"Line {n}." for n in range(44))]
BATCH = [{"role": "user", "content": text, "key": str(n)} for n, text in enumerate(TEXTS)]


@pytest.fixture
def jobs(monkeypatch):
    """Steps are small. `before[name]` runs once, ahead of the next step of that name."""
    for name, value in {"STEP_ROWS": ROWS, "STEP_BYTES": BYTES, "STEP_TERMS": TERMS}.items():
        monkeypatch.setattr(steps, name, value)
    jobs, write = SimpleNamespace(before={}, steps_left=None), Database.write_and_wait

    def step(database, operation, /, *arguments, **named):
        jobs.before.pop(operation.__name__, lambda: None)()
        if jobs.steps_left == 0:  # As after a kill, not even the cleaning up is done.
            raise UnavailableError("Stopped.")
        jobs.steps_left = jobs.steps_left and jobs.steps_left - 1
        return write(database, operation, *arguments, **named)

    monkeypatch.setattr(Database, "write_and_wait", step)
    return jobs


def sizes(connection):
    """The messages, their characters and the index's terms in the whole database."""
    said = select(func.count(), func.coalesce(func.sum(func.length(schema.messages.c.content)), 0))
    return *connection.execute(said).one(), connection.scalar(select(func.count()).select_from(search_terms))


def read(server, query):
    return server.service.database.read_and_wait(lambda connection: connection.scalars(query).all())


def hidden(server):
    return read(server, select(schema.conversations.c.id).where(schema.IS_HIDDEN))


def found(server, text):
    return [hit["seq"] for hit in succeeded(server.http.get("/api/search", params={"q": text}))["data"]]


def test_no_transaction_writes_more_than_a_step(jobs, server, monkeypatch):
    changes, run, alone = [], Database._run, Lock()

    def measured(database, write, operation, arguments, named):
        def measure(connection):
            before = sizes(connection)
            result = operation(connection, *arguments, **named)
            changes.append([abs(a - b) for a, b in zip(before, sizes(connection), strict=True)])
            return result

        # On PostgreSQL, a write would also see what others commit meanwhile.
        with alone:
            return run(database, write, measure, (), {})

    monkeypatch.setattr(Database, "_run", measured)
    chat = server.new_chat()
    chat.append(BATCH)
    fork = Chat(server, chat.call("/fork")["id"])
    [imported] = server.imported(json.dumps({"messages": BATCH}))
    assert chat.texts() == fork.texts() == imported.texts() == TEXTS
    assert (found(server, "10899"), found(server, "25099")) == ([1] * 3, [16] * 3)
    for each in (chat, fork, imported):
        succeeded(each.delete("/messages/1"))
    assert read(server, select(search_terms).filter_by(term=term_key("10899"))) == []
    assert (found(server, "25099"), server.faults()) == ([16] * 3, [])
    for each in (chat, fork, imported):
        succeeded(each.delete())
    assert server.service.database.read_and_wait(sizes) == (0, 0, 0)
    rows, characters, terms = map(max, zip(*changes, strict=True))
    # Terms are dealt to steps by their hashes, so a little unevenly.
    assert rows <= ROWS and characters <= BYTES and terms <= 1.25 * TERMS


@pytest.mark.parametrize("route", ["/messages", "/fork"])
def test_a_job_that_dies_at_any_step_shows_nothing_and_erasure_reaches_what_it_left(jobs, server, route):
    chat = server.new_chat(user="ana")
    stored, body = (TEXTS, {}) if route == "/fork" else ([SECRET], {"messages": BATCH})
    chat.append(stored)
    for jobs.steps_left in count():
        if chat.post(route, **body).is_success:
            break
        assert (chat.texts(), found(server, SECRET)) == (stored, [1])
        assert len(succeeded(server.http.get("/api/conversations"))["data"]) == 1
    jobs.steps_left = None
    # Its indexing was cut short too, and the next search does that.
    assert (len(found(server, SECRET)), server.faults()) == (2, [])
    assert len(hidden(server)) > 5
    succeeded(chat.delete("/messages/1"))
    assert hidden(server) == []
    holders = select(schema.messages.c.seq).where(schema.messages.c.content.contains(SECRET))
    assert len(read(server, holders)) == 1


def test_what_happens_between_steps_is_respected(jobs, server, monkeypatch):
    chat = server.new_chat()
    jobs.before["finish"] = lambda: chat.turn("Meanwhile.")
    assert [each["seq"] for each in chat.call("/messages", messages=BATCH)["data"]] == list(range(3, 63))
    assert len(chat.call("/messages", messages=BATCH)["data"]) == 60
    assert chat.texts() == ["Meanwhile.", "Noted.", *TEXTS]

    jobs.before["_finish"] = lambda: succeeded(chat.delete("/messages/3"))
    jobs.before["_write_part"] = lambda: succeeded(newest().delete("/messages/4"))

    def newest():
        return Chat(
            server,
            read(server, select(func.max(schema.conversations.c.id)).filter_by(forked_from=chat.id))[0],
        )

    assert Chat(server, chat.call("/fork")["id"]).texts()[2:] == ["", "", *TEXTS[2:]]
    assert len(read(server, select(search_terms).filter_by(term=term_key("11099")))) == 1

    other = server.new_chat()
    jobs.before["finish"] = lambda: other.patch(closed=True)
    assert error_code(other.post("/messages", messages=BATCH)) == "conflict"
    assert (other.texts(), hidden(server), server.faults()) == ([], [], [])

    jobs.steps_left = 0
    assert error_code(chat.delete()) == "unavailable"
    assert (chat.request("GET").status_code, len(found(server, "25099")), hidden(server)) == (
        404,
        1,
        [chat.id],
    )
    jobs.steps_left = 3
    assert not newest().post("/fork").is_success
    jobs.steps_left = None
    monkeypatch.setattr(staging, "time", SimpleNamespace(time=lambda: 1e11))
    staging.sweep(server.service.database)
    assert hidden(server) == read(server, select(search_blocks.c.id).filter_by(draft=True)) == []


def test_a_search_finds_nothing_that_an_edit_retired_however_many_steps_its_terms_take(jobs, server):
    def listed(word):
        return [each["id"] for each in succeeded(server.http.get(f"/api/conversations?q={word}"))["data"]]

    chat, words = server.new_chat(), numbers(0, 900).split()[::100]
    chat.call("/messages", messages=BATCH)
    assert [listed(word) for word in words] == [[chat.id]] * len(words)

    chat.call("/turns", content="Something else.", replaces=1)

    assert [listed(word) for word in words] == [[]] * len(words)
    assert listed("something") == [chat.id]


def test_receipts_and_passages_beyond_a_step_are_owed_until_they_are_erased(jobs, serve, fake):
    server = serve(recall="user")
    source, chat = server.new_chat(user="ana"), server.new_chat(user="ana")
    source.append([f"My tortoise {SECRET} hibernates in the cellar."])
    notes = chat.upload("notes.txt", "\n\n".join(numbers(n, 200) for n in range(2 * ROWS))).json()
    replies = [chat.turn("Where does the tortoise hibernate?")["seq"] for _ in range(8)]

    def erased():
        return [chat.receipt(seq)["erased"] for seq in replies]

    succeeded(chat.delete(f"/documents/{notes['id']}"))
    assert notes["passages"] > ROWS and read(server, select(schema.passages)) == []
    replies = [chat.turn("Where does the tortoise hibernate?")["seq"] for _ in range(8)]
    fake.script(held := Reply("One two", hold_after=1))
    with chat.socket() as socket:
        socket.send(content="Where does the tortoise hibernate?")
        socket.until_text(34, "One")
        assert not any(erased())
        jobs.steps_left = 0
        assert error_code(source.delete("/messages/1")) == "unavailable"
        assert socket.until_final(34)["status"] == "cancelled"
    held.release()
    hashed = select(schema.receipts.c.seq).where(schema.receipts.c.sha256.is_not(None))
    # No route shows those that are still owed.
    assert all(erased()) and set(read(server, hashed)) & set(replies)
    jobs.steps_left = None
    server.restart()
    wait_until(lambda: not read(server, select(schema.owed_taints)))
    assert set(read(server, hashed)).isdisjoint(replies) and server.faults() == []

    replies = [chat.turn("Go on.")["seq"] for _ in range(8)]
    jobs.before["_settle_some"] = lambda: replies.append(chat.turn("Said since.")["seq"])
    succeeded(chat.delete(f"/messages/{replies[0] - 1}"))
    wait_until(lambda: len(replies) == 9)
    assert (erased(), server.faults()) == ([True] * 8 + [False], [])


@pytest.mark.sqlite_only
@pytest.mark.parametrize("route", ["chat/completions", "messages", "responses"])
def test_a_long_history_is_checked_off_the_event_loop(server, monkeypatch, route):
    threads, translate = set(), asking.as_messages
    monkeypatch.setattr(answering, "_INLINE_BYTES", 100)
    monkeypatch.setattr(answering, "_INLINE_MESSAGES", 2)

    def spying(function):
        return lambda *given, **named: threads.add(current_thread()) or function(*given, **named)

    monkeypatch.setattr(asking, "as_messages", spying(translate))
    monkeypatch.setattr(
        asking.Parameters, "model_validate", classmethod(spying(BaseModel.model_validate.__func__))
    )
    said = [{"role": ("user", "assistant")[n % 2], "content": f"Line {n}."} for n in range(5)]
    body = {"model": "chat", "input" if route == "responses" else "messages": said}
    response = server.http.post(f"/v1/{route}", json=body)
    assert Chat(server, response.headers["X-Conversation-Id"]).texts()[-2:] == ["Line 4.", "Noted."]
    assert threads and server._thread not in threads
    refused = server.http.post(f"/v1/{route}", json=body | {"temperature": 9})
    assert refused.is_client_error and "temperature" in refused.text


def test_a_page_of_long_messages_ends_early(server, monkeypatch):
    monkeypatch.setattr(paging, "PAGE_BYTES", 1000)
    chat = server.new_chat()
    chat.append(texts := ["長" * 400, *(f"{n} {'x' * 400}" for n in range(7))])
    pages = [chat.read("/messages", **cursor) for cursor in ({}, {"after": 1}, {"before": 9}, {"after": 5})]
    assert [([each["seq"] for each in page["data"]], page["next"]) for page in pages] == [
        ([1], "1"),
        ([2, 3, 4], "4"),
        ([6, 7, 8], "6"),
        ([6, 7, 8], None),
    ]
    assert chat.texts() == texts

    route = f"/v1/conversations/{chat.id}/items"
    pages = [succeeded(server.http.get(route, params={"order": "asc"}))]
    while pages[-1]["has_more"]:
        pages.append(
            succeeded(server.http.get(route, params={"order": "asc", "after": pages[-1]["last_id"]}))
        )
    assert [len(page["data"]) for page in pages] == [2, 2, 2, 2]
    assert [each["content"][0]["text"] for page in pages for each in page["data"]] == texts

    monkeypatch.setattr(following, "REPLAY_MESSAGES", 2)
    for after, first_frame, seqs in ((1, "reset", [7, 8]), (5, "message", [6, 7, 8])):
        with chat.socket(after=after) as socket:
            assert (socket.frames[0]["type"], list(socket.messages)) == (first_frame, seqs)
