"""Text that is erased while a call waits for its next try is not in that try.

Each erasure is made through a second server, so that only the check before the attempt can stop the call.
"""

import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import pytest

from tests.support.fake_provider import Reply
from tests.support.fake_vendor import Rejection
from tests.support.person import Person
from tests.support.server import PATIENCE_SECONDS, Chat, error_code, succeeded, wait_until
from tests.support.talk import english, good_summarizer
from threadkeep.providers.catalog import Models
from threadkeep.service.turns import runner

SECRET = "Zorblatt"
SAID = f"I am allergic to {SECRET} berries."
QUESTION = "Which berries am I allergic to?"


@pytest.fixture
def pair(serve, monkeypatch):
    monkeypatch.setattr(runner, "SAVE_SECONDS", 600)
    return lambda **settings: [serve(lease_seconds=2400, **settings) for _ in range(2)]


def erased_during_a_pause(fake, call, erase, model=None):
    """Returns the call's outcome."""
    busy = Reply(status=429, hold_after=0, headers={"retry-after": "0"})
    fake.script(busy, model=model)
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(call)
        assert busy.reached.wait(PATIENCE_SECONDS)
        assert SECRET in json.dumps(fake.requests[-1].body)
        succeeded(erase())
        fake.requests.clear()
        busy.release()
        result = outcome.result()
    assert SECRET not in json.dumps([each.body for each in fake.requests])
    return result


def sources(server, other):
    """For each kind of source, a chat whose next prompt holds it, and how to erase it."""
    chat = server.new_chat()
    document = succeeded(chat.upload("notes.txt", SAID.encode()))["id"]
    yield chat, lambda: Chat(other, chat.id).delete(f"/documents/{document}")
    for user, settings, route in (("ana", {"recall": "user"}, "/messages/1"), ("ben", {"profile": "on"}, "")):
        earlier = server.new_chat(user=user, settings=settings)
        earlier.turn(SAID)
        yield (
            server.new_chat(user=user, settings=settings),
            lambda e=earlier, r=route: Chat(other, e.id).delete(r),
        )


def test_a_reply_goes_on_without_an_erased_source(pair, fake):
    server, other = pair()
    for chat, erase in sources(server, other):
        reply = erased_during_a_pause(fake, lambda chat=chat: chat.turn(QUESTION), erase)
        assert (reply["status"], reply["content"]) == ("complete", "Noted.")
        assert chat.receipt(reply["seq"])["messages"] == fake.requests[-1].messages
    assert server.faults() == []


def test_a_reply_ends_if_its_own_past_is_erased(pair, fake):
    server, other = pair()
    chat = server.new_chat()
    chat.turn(SAID)
    erase = Chat(other, chat.id).delete
    reply = erased_during_a_pause(fake, lambda: chat.turn(QUESTION), lambda: erase("/messages/1"))
    assert reply["status"] == "cancelled"


def test_an_ask_is_refused(pair, fake):
    server, other = pair()
    for chat, erase in sources(server, other):
        response = erased_during_a_pause(fake, lambda chat=chat: chat.post("/ask", content=QUESTION), erase)
        assert error_code(response) == "conflict"
    chat = server.new_chat(user="cy")
    chat.append([SAID])
    response = erased_during_a_pause(
        fake,
        lambda: chat.post("/ask", content=QUESTION),
        lambda: other.http.delete("/api/conversations?user=cy"),
    )
    assert error_code(response) == "not_found"


@pytest.mark.parametrize("kind", ["fold", "profile", "report"])
def test_background_work_stops(pair, fake, kind):
    fake.respond_with(good_summarizer, model="summarizer")
    server, other = pair(summary_model="openai:summarizer", profile="on" if kind == "profile" else "off")
    chat = server.new_chat(user="ana")
    chat.append([SAID, "I see.", english(1)])
    call = {
        "fold": lambda: chat.post("/compact", all=True),
        "profile": lambda: Person(server).request("POST", "/refresh"),
        "report": lambda: chat.post("/reports", template="recap"),
    }[kind]
    erased_during_a_pause(fake, call, lambda: Chat(other, chat.id).delete("/messages/1"))


@pytest.mark.sqlite_only
@pytest.mark.parametrize("kind", ["stored", "question"])
def test_an_embedding_is_not_tried_again(pair, fake, monkeypatch, kind):
    server, other = pair(embeddings="openai:embedder", max_recent_messages=2)
    chat = server.new_chat()
    chat.append([english(n) for n in range(4)])
    chat.call("/compact")
    wait_until(lambda: len(fake.embedded) == 4)
    embed, send, is_erased, sent_later = fake.embed, Models._embed_once, threading.Event(), []

    def busy(model, texts):
        if SECRET not in str(texts):
            return embed(model, texts)
        if not is_erased.is_set():
            succeeded(Chat(other, chat.id).delete("/messages/5"))
            is_erased.set()
        raise Rejection("busy", 429)

    # The provider may read a call after the erasure that was sent before it, so the sending is watched.
    def watched(models, texts, calls):
        sent_later.extend(texts if is_erased.is_set() else ())
        return send(models, texts, calls)

    monkeypatch.setattr(fake, "embed", busy)
    monkeypatch.setattr(Models, "_embed_once", watched)
    chat.append([SAID]) if kind == "stored" else chat.turn(f"Where do {SECRET} berries grow?")
    assert is_erased.wait(PATIENCE_SECONDS)
    chat.append(["Something else."])
    wait_until(lambda: "Something else." in fake.embedded)
    assert set(fake.rejected) == {"busy"} and set(sent_later) == {"Something else."}
    fake.rejected.clear()


def test_an_erased_key_is_gone_and_still_stops_a_repeat(server, fake):
    chat = server.new_chat(user="ana")
    sent, note = f"send {SECRET}", {"role": "user", "content": "A note.", "key": f"note {SECRET}"}
    chat.turn("Hello.", key=sent)
    chat.append([note])
    for seq in (1, 3):
        succeeded(chat.delete(f"/messages/{seq}"))
    exported = server.http.get("/api/export?user=ana").content
    archive = ZipFile(io.BytesIO(exported))
    assert SECRET not in str([chat.messages(), *map(archive.read, archive.namelist())])
    succeeded(chat.delete())

    [chat] = server.imported(exported)
    repeat = chat.call("/turns", content="Hello.", key=sent)["message"]
    assert (repeat["seq"], repeat["status"], repeat["key"]) == (1, "erased", sent)
    chat.append([note])
    with chat.socket() as socket:
        socket.send(content="Hello.", key=sent)
        assert socket.until("message")["message"] == repeat
    assert ([each["key"] for each in chat.messages()], len(fake.requests)) == ([None] * 3, 1)
