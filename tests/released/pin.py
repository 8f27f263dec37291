"""Pins a release: makes the folder of fixtures that the tests beside this file read.

    PYTHONPATH=RELEASE/server:RELEASE .venv/bin/python tests/released/pin.py tests/released/COMMIT

RELEASE is a checkout of that commit. Before the next release, add its new kinds of row to `fill`.
A folder is made once and never changed.
"""

import gzip
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from surface import surface

from tests.support.exports import chatgpt_chat, pdf_of
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.postgres import Postgres, find_programs
from tests.support.server import Chat, ServerProcess, settings_for, succeeded, wait_until
from tests.support.talk import chinese, english, good_summarizer, is_compression

SETTINGS = {"summary_model": "openai:summarizer", "embeddings": "openai:embedder", "max_recent_messages": 8}
TORTOISE = "My tortoise Archimedes hibernates in the cellar."
CONTEST = "我參加過機器人足球賽，負責視覺辨識，拿到全國第二名。"


def say(chat, *texts, **fields):
    for text in texts:
        reply = chat.turn(text, **fields)
        chat.settled()
    return reply


def edit(chat, **change):
    return chat.call("/summaries", base_version=chat.settled()["summary"]["version"], **change)


def everyday(server, fake, key):
    """Folds, a person's edits, a restore, pins, documents, and each way that a reply can end."""
    chat = server.new_chat(bearer=key, key="first", user="u1", system="You are a clerk.", metadata={"n": 1})
    # Not in order of time, as a client may send them.
    times = [f"2024-03-0{day}T09:30:00Z" for day in (2, 1, 3, 4)]
    opening = [
        {"role": "user", "name": "Ana", "content": TORTOISE, "key": "m1", "metadata": {"via": "sms"}},
        {"role": "assistant", "content": "How nice."},
        {"role": "user", "content": CONTEST},
        {"role": "system", "content": "Ana is a member."},
    ]
    chat.append([each | {"created_at": time} for each, time in zip(opening, times, strict=True)])
    say(chat, *(english(n, padding=0) for n in range(7)))
    first = chat.summary()["statements"]
    note = {"kind": "constraint", "text": "Never call before noon."}
    edited = edit(chat, add=[note, {"text": "Archimedes hibernates.", "sources": [1, 2]}])
    edit(chat, replace=[{"id": first[0]["id"], "text": "Ana keeps a pet."}], remove=[first[1]["id"]])
    edit(chat, restore=edited["version"])
    succeeded(chat.patch("/messages/5", pinned=True))
    succeeded(chat.upload("resume.pdf", pdf_of("A diploma in pastry.", "Certified welder since 2011.")))
    spare = succeeded(chat.upload("spare.txt", b"The boiler was serviced by Quillfeather."))
    say(chat, "Who serviced the boiler?")
    succeeded(chat.delete(f"/documents/{spare['id']}"))
    succeeded(chat.patch(system="You are a careful clerk.", settings={"temperature": 0.5}))
    say(chat, "Since when am I a welder?", "Where does my tortoise hibernate?", "我的機器人足球賽是第幾名？")
    say(chat, "When do you open?", key="t1", instructions="Be brief.", passages=["We open at nine."])
    for ending in ({"finish_reason": "length"}, {"finish_reason": "content_filter"}, {"break_after": 1}):
        fake.script(Reply("Cut short here", **ending), model="chat")
        say(chat, "Go on.")
    fake.script(Reply(status=400), model="chat")
    chat.post("/turns", content="And then?")
    fake.script(Reply("Stop me now", hold_after=1), model="chat")
    with chat.socket() as socket:
        socket.send(content="Once more.")
        socket.until_text(max(socket.messages) + 2, "Stop")
        chat.call("/cancel")
    say(chat, None)
    chat.call("/ask", content="How did it go?")
    return chat


def undone(server, key):
    """A rewind, an erasure that takes summary versions with it, and a fork."""
    chat = server.new_chat(bearer=key, template="assistant")
    say(chat, *(chinese(n, padding=0) for n in range(6)))
    succeeded(chat.patch("/messages/11", pinned=True))
    chat.call("/rewind", seq=10)
    say(chat, "My locker code is Zanzibar7.", *(english(n, padding=0) for n in range(6)))
    edit(chat, add=[{"text": "回覆請用繁體中文。"}])
    say(chat, *(english(n, padding=0) for n in range(6, 9)))
    succeeded(chat.delete("/messages/13"))
    chat.settled()
    say(chat, "Where were we?")
    fork = Chat(server, chat.call("/fork", seq=24)["id"], key)
    say(fork, "And in this branch?")
    succeeded(fork.patch(closed=True, title="A branch"))
    return chat, fork


def crowded(server, fake, key):
    """Messages that a failed fold left omitted, then summaries too long for their share."""

    def wordy(request):
        if is_compression(request):
            return good_summarizer(request)
        lines = (f"add fact: {english(n, padding=1)} [1]" for n in range(len(fake.requests) * 10)[-8:])
        return "\n".join([good_summarizer(request), *lines]).removeprefix("NONE\n")

    fake.respond_with(lambda _: Reply(status=400), "summarizer")
    chat = server.new_chat(bearer=key)
    chat.append([english(n, padding=2) for n in range(24)])
    say(chat, "What is left out?")
    fake.respond_with(wordy, "summarizer")
    while chat.call("/compact")["reason"] != "compress":
        chat.append([english(n, padding=2) for n in range(8)])
        assert chat.read()["last_seq"] < 100
    fake.respond_with(good_summarizer, "summarizer")
    say(chat, "And now?")
    return chat


def through_v1(server, key):
    history = [{"role": "system", "content": "Be kind."}]
    for text in ("I grow quinces.", "They ripen in October."):
        history.append({"role": "user", "content": text})
        body = {"model": "chat", "messages": history, "user": "u2"}
        answer = server.http.post("/v1/chat/completions", json=body, headers=bearer(key))
        history.append(
            {"role": "assistant", "content": succeeded(answer)["choices"][0]["message"]["content"]}
        )
    return Chat(server, answer.headers["x-conversation-id"], key), history


def fill(server, fake):
    keys = {name: server.new_key("ana", name == "reader") for name in ("ana", "reader", "revoked")}
    keys["ben"] = server.new_key("ben")
    server.command("keys", "revoke", keys["revoked"]).check_returncode()
    key = keys["ana"]
    chats = {"everyday": everyday(server, fake, key), "crowded": crowded(server, fake, key)}
    chats["undone"], chats["fork"] = undone(server, key)
    chats["v1"], history = through_v1(server, key)
    chats["recalling"] = server.new_chat(bearer=key, user="u1", settings={"recall": "user"})
    say(chats["recalling"], "Where does my tortoise hibernate?")
    file = {"file": ("chats.json", json.dumps([chatgpt_chat("a", ["Is it raining?", "Not yet."])]))}
    [made] = succeeded(server.http.post("/api/import", files=file, headers=bearer(key)))["data"]
    chats["imported"] = Chat(server, made["id"], key)
    succeeded(server.new_chat(bearer=key).delete())
    keys["ticket"] = chats["everyday"].call("/tickets")["ticket"]
    return {"keys": keys, "chats": {name: chat.id for name, chat in chats.items()}, "v1_history": history}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def answers(server, record):
    """What each read route says. An export is logged as an event, so the events come last."""
    found = {}

    def read(path):
        response = server.http.get(path, headers=bearer(record["keys"]["ana"])).raise_for_status()
        found[path] = response.json() if "json" in response.headers["content-type"] else response.text
        return found[path]

    for id in record["chats"].values():
        base = f"/api/conversations/{id}"
        for route in ("", "/resume", "/receipts", "/documents", "/summaries/latest", "/messages?limit=3"):
            read(base + route)
        for route in ("/export", "/export?format=markdown", "/messages?limit=1000"):
            read(base + route)
        read(f"{base}/messages?limit=1000&retired=true")
        for each in found[f"{base}/export"]["receipts"]:
            read(f"{base}/messages/{each['seq']}/receipt")
        for each in read(f"{base}/summaries")["data"]:
            read(f"{base}/summaries/{each['version']}")
    for query in ("", "?user=u1", "?limit=2", "?q=quinces", "?q=机器人", "?q=Zanzibar7"):
        read(f"/api/conversations{query}")
    for path in ("/api/usage", "/api/usage?user=u1", "/api/events?limit=1000"):
        read(path)
    return found


def leave_unfinished(server, fake, record):
    """Kills the server in the middle of one reply, with another queued behind it."""
    chat = server.new_chat(bearer=record["keys"]["ben"])
    fake.script(Reply("Half of a reply", hold_after=2), model="chat")
    with chat.socket() as socket:
        socket.send(content="Tell me a story.")
        socket.send(content="And another.")
        wait_until(lambda: chat.texts() == ["Tell me a story.", "Half of", "And another.", ""])
        wait_until(lambda: chat.read("/export")["messages"][1]["content"] == "Half of")
        record["unfinished"] = {"id": chat.id, "export": chat.read("/export")}
        server.kill()


def make(url, scratch):
    with FakeProvider(window=2000) as fake:
        fake.respond_with(good_summarizer, "summarizer")
        with ServerProcess(settings_for(fake, url, **SETTINGS), scratch / "log") as server:
            record = {"settings": SETTINGS} | fill(server, fake)
            # A restart ends the background work, so that the answers are those of the stored rows.
            server.restart()
            record["answers"] = answers(server, record)
            leave_unfinished(server, fake, record)
            server.command("verify").check_returncode()
    return json.dumps(record, ensure_ascii=False).encode()


def main(folder):
    folder.mkdir()
    for name, part in surface().items():
        (folder / f"{name}.json").write_text(json.dumps(part, separators=(",", ":")) + "\n")

    def keep(name, content):
        (folder / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))

    with TemporaryDirectory() as name:
        scratch = Path(name)
        keep("sqlite.json", make(f"sqlite:///{scratch / 'db'}", scratch))
        with closing(sqlite3.connect(scratch / "db")) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        keep("sqlite.db", (scratch / "db").read_bytes())

        postgres = Postgres(find_programs())
        postgres.start()
        try:
            url = postgres.new_database()
            keep("postgresql.json", make(url, scratch))
            dump = [postgres.programs / "pg_dump", "--no-owner", "--no-privileges", "--inserts", url]
            keep("postgresql.sql", subprocess.check_output(dump))
        finally:
            postgres.remove()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
