import asyncio
import gc
import json
import re
from datetime import UTC, datetime

import pytest

from tests.support.fake_provider import Reply
from tests.support.server import Chat, ServerProcess, ServerThread, error_code, settings_for, wait_until
from tests.support.talk import english, good_summarizer
from threadkeep.service.turns.admitting import Admitter

sqlite_only = pytest.mark.sqlite_only
SECRET = "Quillfeather"


def every_answer(server, chat):
    seqs = [message["seq"] for message in chat.messages(retired=True)]
    routes = ["", "/summaries", "/resume", "/export", "/audit", *(f"/messages/{seq}/receipt" for seq in seqs)]
    answers = [chat.request("GET", route).text for route in routes]
    answers += [
        chat.request("GET", "/export", format="markdown").text,
        json.dumps(chat.messages(retired=True)),
    ]
    answers += [server.http.get(f"/api/{path}").text for path in ("conversations", "events", "usage")]
    return "\n".join([*answers, chat.prompt_for("What is the vault password?")])


def test_a_secret_erased_during_a_fold_is_gone_everywhere(fake, database_url, tmp_path):
    settings = settings_for(
        fake, database_url, summary_model="openai:summarizer", max_recent_messages=4, summary_wait_seconds=0
    )
    fake.respond_with(good_summarizer, "summarizer")
    with ServerProcess(settings, tmp_path / "log") as server:
        chat = server.new_chat()
        chat.turn(
            f"The vault password is {SECRET}.", metadata={"copy": SECRET}, instructions=f"Mind {SECRET}."
        )
        for n in range(5):
            chat.turn(english(n, padding=0))
            chat.settled()
        quoting = chat.turn("What is the vault password?")
        assert SECRET in chat.summary()["text"]
        assert {"conversation_id": chat.id, "seq": 1} in chat.receipt(quoting["seq"])["recalled"]
        chat.settled()
        fake.script(
            held := Reply(f"add fact: The vault password is {SECRET}!", hold_after=0), model="summarizer"
        )
        while not chat.read()["summary"]["pending"]:
            chat.turn("And more.")
        assert held.reached.wait(30)

        with chat.socket() as socket:
            assert chat.delete("/messages/1").status_code == 204
            asked_before = len(fake.requests)
            held.release()
            socket.until("ready")
            assert socket.view == chat.messages()
        files = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        chat.turn("What is the vault password?")

        assert chat.settled()["summary"]["through_seq"] > 2
        assert not re.search(rb"(?i)quillfeath", files + every_answer(server, chat).encode())
        assert SECRET not in str([request.messages for request in fake.requests[asked_before:]])
        assert server.http.get(f"/api/conversations?q={SECRET}").json()["data"] == []
        receipt = chat.receipt(quoting["seq"])
        assert receipt["erased"]
        assert not receipt.keys() & {"messages", "sha256"}
        assert server.faults() == []


def test_an_erasure_cancels_the_reply_that_read_the_message(chat, fake):
    chat.turn(SECRET)
    fake.script(held := Reply(f"You said {SECRET}", hold_after=1))
    with chat.socket() as socket:
        socket.send(content="What did I say?")
        socket.until_text(4, "You")
        chat.delete("/messages/1")
        assert held.abandoned.wait(30)
    assert [(each["status"], each["content"]) for each in chat.messages()[::3]] == [
        ("erased", ""),
        ("cancelled", "You"),
    ]


@pytest.mark.sqlite_only
def test_text_erased_between_a_send_and_its_reply_is_not_sent_on(chat, fake, monkeypatch):
    chat.append(["The code is 7391.", "Noted."])
    store = Admitter.store

    async def store_then_erase(*arguments):
        accepted = await store(*arguments)
        await asyncio.to_thread(chat.delete, "/messages/1")
        return accepted

    monkeypatch.setattr(Admitter, "store", store_then_erase)
    assert chat.turn("What is it?")["status"] == "cancelled"
    monkeypatch.undo()
    assert chat.turn("Hello")["status"] == "complete"
    assert not any("7391" in str(request.messages) for request in fake.requests)


def test_a_locked_statement_stays_unless_it_cites_the_message(folded):
    added = [{"text": "Cites it.", "sources": [1]}, {"text": "Cites another.", "sources": [3]}]
    folded.call("/summaries", base_version=folded.summary()["version"], add=added)
    folded.delete("/messages/1")
    folded.settled()
    assert [each["text"] for each in folded.summary()["statements"] if each["locked"]] == ["Cites another."]
    assert "Cites it." not in json.dumps(folded.read("/summaries"))


def test_deleting_a_user_takes_their_conversations_and_no_others(server, tmp_path):
    theirs = [server.new_chat(user="ana", title=SECRET) for _ in range(2)]
    other = server.new_chat(user="ben")
    for chat in theirs:
        chat.turn(SECRET)
        chat.upload("cv.txt", SECRET)
    assert server.http.delete("/api/conversations?user=ana").json() == {"deleted": 2}
    assert [error_code(chat.request("GET")) for chat in theirs] == ["not_found"] * 2
    assert other.read()["user"] == "ben"
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.iterdir())
    events = server.http.get("/api/events", params={"conversation_id": theirs[0].id}).json()["data"]
    assert events[-1]["action"] == "delete"


@sqlite_only
def test_purge_counts_first_and_deletes_only_what_matches(server, fake, tmp_path):
    old = json.dumps({"messages": [{"role": "user", "content": SECRET, "created_at": "2020-01-01"}]})
    [idle] = server.imported(old, user="ana")
    active, backdated, mixed = server.new_chat(user="ana"), server.new_chat(), server.new_chat()
    backdated.append(json.loads(old)["messages"])
    mixed.append(["Today.", {"role": "user", "content": "Long ago.", "created_at": "2020-01-01"}])
    dates = [datetime.now(UTC).isoformat(), "2020-01-01"]
    [unordered] = server.imported(
        json.dumps({"messages": [{"role": "user", "content": "Hi.", "created_at": at} for at in dates]})
    )
    assert server.command("purge", "--yes").returncode == 1
    assert "1 conversation." in server.command("purge", "--user", "ana", "--idle-days", 30).stdout
    assert idle.read()["last_seq"] == 1
    assert "Deleted 2 " in server.command("purge", "--idle-days", 30, "--yes").stdout
    wait_until(lambda: idle.request("GET").status_code == 404)
    assert [each.request("GET").is_success for each in (backdated, active, mixed, unordered)] == [0, 1, 1, 1]
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.iterdir())


def held_in_memory(backwards):
    """Whether any object in this process holds a word. It is spelt backwards, so as not to find itself."""
    gc.collect()
    gc.unfreeze()
    holders = gc.get_objects()
    gc.freeze()
    wanted = re.compile("".join(f"[{letter}]" for letter in reversed(backwards)))
    return any(type(each) is str and wanted.search(each) for each in gc.get_referents(*holders))


@sqlite_only
@pytest.mark.parametrize(("eraser", "backwards"), [("this process", "qzxeno"), ("another", "qzxowt")])
def test_erased_text_leaves_the_caches(fake, database_url, tmp_path, eraser, backwards):
    settings = settings_for(fake, database_url, max_recent_messages=4)
    with ServerThread(settings) as server, ServerProcess(settings, tmp_path / "log") as other:
        here = server.new_chat(title="Codes")
        there = Chat(other, here.id)
        there.append([f"My password is {backwards[::-1]} since 2011.", "Noted.", "Hello.", "Hi.", "Fine."])
        here.post("/compact")
        here.post("/context", content="What is my password?")
        assert held_in_memory(backwards)
        if eraser == "another":
            there.delete("/messages/1")
            wait_until(lambda: not held_in_memory(backwards), "the caches to be emptied")
        else:
            here.delete("/messages/1")
            assert not held_in_memory(backwards)
