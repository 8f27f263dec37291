"""What a release stored opens whole, and work goes on in it."""

import json
import re
from contextlib import closing

import pytest
from sqlalchemy import func, select

from tests.released.comparing import lost_values
from tests.released.fixtures import RELEASES, restore
from tests.support.accounting import check_receipt
from tests.support.fake_provider import Reply
from tests.support.fake_vendor import embedding_of
from tests.support.server import Chat, succeeded, wait_until
from tests.support.talk import good_summarizer
from threadkeep.store.db import schema
from threadkeep.store.db.database import Database

TORTOISE = "My tortoise Archimedes hibernates in the cellar."


@pytest.fixture(params=RELEASES)
def record(request, database_url):
    found = restore(request.param, database_url)
    # No ticket lasts more than 30 days.
    with closing(Database(database_url)) as database, database.transaction(write=True) as connection:
        connection.exec_driver_sql("UPDATE tickets SET expires_at = '2999-01-01 00:00:00.000000'")
    return found


@pytest.fixture
def server(record, serve, fake):
    fake.respond_with(good_summarizer, "summarizer")
    started = serve(**record["settings"])
    started.http.headers["Authorization"] = f"Bearer {record['keys']['ana']}"
    return started


@pytest.fixture
def chats(server, record):
    return {name: Chat(server, id, record["keys"]["ana"]) for name, id in record["chats"].items()}


def lasting(path, answer):
    """Without what may change: the time since, the export's format, and how a summary is laid out."""
    if "/summaries" in path:
        for summary in answer.get("data", [answer]):
            del summary["text"]
    elif path.endswith("/resume"):
        del answer["idle_seconds"]
    elif path.endswith("/export"):
        del answer["version"]
        answer.pop("exported_at", None)
    return answer


def test_every_read_gives_all_that_it_gave(server, record):
    # Backwards, since an export adds an event.
    for path, old in reversed(record["answers"].items()):
        response = server.http.get(path).raise_for_status()
        if isinstance(old, str):
            words = iter(re.findall(r"\w+", response.text))
            assert all(word in words for word in re.findall(r"\w+", old)), path
            continue
        new = response.json()
        assert list(lost_values(lasting(path, old), new, path)) == []
        if "/summaries/" in path:
            assert all(each["text"] in new["text"] for each in old["statements"]), path


def test_verify_passes_and_every_receipt_has_the_same_bytes(server, record):
    verified = server.command("verify")
    assert verified.returncode == 0, verified.stdout + verified.stderr
    receipts = {path: old for path, old in record["answers"].items() if path.endswith("/receipt")}
    for path, old in receipts.items():
        new = succeeded(server.http.get(path))
        assert all(new.get(name) == old.get(name) for name in ("messages", "sha256", "erased")), path
        if not new["erased"]:
            check_receipt(new, [])


def test_the_fixtures_hold_every_kind_of_row(record, database_url):
    with closing(Database(database_url)) as database, database.transaction(write=False) as connection:
        tables = schema.MetaData()
        tables.reflect(connection)
        for name, table in tables.tables.items():
            assert connection.scalar(select(func.count()).select_from(table)), name

    def all_of(pattern):
        return [answer for path, answer in record["answers"].items() if re.search(pattern, path)]

    reasons = {each["reason"] for each in all_of(r"/summaries/\d")}
    assert reasons >= {"fold", "compress", "edit", "restore", "rewind", "erase"}
    statuses = {each["status"] for export in all_of("/export$") for each in export["messages"]}
    assert statuses == {"complete", "truncated", "filtered", "cancelled", "interrupted", "failed", "erased"}
    receipts = all_of("/receipt$")
    assert all(any(each[part] for each in receipts) for part in ("omitted", "pinned", "skipped", "erased"))
    recalled = {key for receipt in receipts for each in receipt["recalled"] for key in each}
    assert recalled >= {"seq", "document_id", "passage"}
    [across] = all_of(f"{record['chats']['recalling']}.*/receipt$")
    assert across["recalled"][0]["conversation_id"] == record["chats"]["everyday"]


def test_keys_and_tickets_keep_their_rights(server, record):
    def statuses(name):
        chat = Chat(server, record["chats"]["everyday"], record["keys"][name])
        return chat.request("GET", "/messages").status_code, chat.patch(title="Mine").status_code

    assert {name: statuses(name) for name in record["keys"]} == {
        "ana": (200, 200),
        "reader": (200, 403),
        "ticket": (200, 403),
        "revoked": (401, 401),
        "ben": (404, 404),
    }


def test_the_text_index_finds_old_messages_and_documents(server, chats):
    server.restart(embeddings=None)
    for question, answer in {
        "Which animal hibernates in a cellar?": TORTOISE,
        "谁负责视觉辨识？": "拿到全國第二名",
        "Do I have a diploma?": "A diploma in pastry.",
    }.items():
        assert answer in chats["everyday"].prompt_for(question)
    assert TORTOISE in chats["recalling"].prompt_for("Which animal hibernates in a cellar?")


def test_old_embeddings_find_what_shares_no_word(server, chats, fake, monkeypatch):
    question = "Which reptile sleeps downstairs?"

    def embed(_, texts):
        """Only the question gets this vector now, so only a stored one can be near it."""
        return [embedding_of(f"Ana: {TORTOISE}" if question in text else "other") for text in texts]

    def recalled():
        return [each.get("seq") for each in chats["everyday"].call("/context", content=question)["recalled"]]

    monkeypatch.setattr(fake, "embed", embed)
    assert 1 in recalled()
    server.restart(embeddings=None)
    assert 1 not in recalled()


def test_the_unfinished_reply_is_settled_and_the_queued_one_is_answered(server, record):
    chat = Chat(server, record["unfinished"]["id"], record["keys"]["ben"])
    wait_until(lambda: chat.messages()[3]["status"] == "complete", "the queued reply")
    replies = [(each["status"], each["content"]) for each in chat.messages()[1::2]]
    assert replies == [("interrupted", "Half of"), ("complete", "Noted.")]
    assert server.faults() == []


def test_a_new_turn_streams_and_folds_in_each_old_conversation(server, chats, fake):
    fake.respond_with(lambda _: Reply("Welcome back.", delay=0.01), "chat")
    assert chats.pop("fork").post("/turns", content="It is closed.").status_code == 409
    for chat in chats.values():
        earlier, seq = chat.messages(), chat.read()["last_seq"] + 2
        with chat.socket() as socket:
            socket.send(content="I am back.")
            assert socket.until_final(seq)["content"] == "Welcome back."
        assert "delta" in {frame["type"] for frame in socket.frames}
        check_receipt(chat.receipt(seq), earlier)
        chat.call("/compact")
    assert server.faults() == []


def test_old_keys_of_turns_and_old_v1_histories_are_recognised(server, chats, record):
    before = chats["everyday"].messages()
    assert chats["everyday"].turn("When do you open?", key="t1") in before
    history = [*record["v1_history"], {"role": "user", "content": "And pears?"}]
    answer = server.http.post(
        "/v1/chat/completions", json={"model": "chat", "messages": history, "user": "u2"}
    )
    assert answer.raise_for_status().headers["x-conversation-id"] == chats["v1"].id
    assert chats["v1"].texts() == [each["content"] for each in history[1:]] + ["Noted."]


def test_an_erasure_reaches_old_summaries_and_receipts(server, chats, record):
    succeeded(chats["everyday"].delete("/messages/3"))
    succeeded(chats["everyday"].delete("/messages/1"))
    for path in record["answers"]:
        assert not re.search("in the cellar|視覺辨識", server.http.get(path).text), path
    assert server.faults() == []


def test_the_exports_import_as_the_stored_rows_open(server, chats, record):
    for name, stored in chats.items():
        export = record["answers"][f"{stored.path}/export"]
        [copy] = server.imported(json.dumps(export))
        assert copy.messages(retired=True) == stored.messages(retired=True)
        assert copy.read("/summaries") == stored.read("/summaries")
        # This one quotes another conversation, which an export does not hold.
        for row in export["receipts"] if name != "recalling" else ():
            assert copy.receipt(row["seq"]).get("messages") == stored.receipt(row["seq"]).get("messages")
    [unfinished] = server.imported(json.dumps(record["unfinished"]["export"]))
    assert [each["status"] for each in unfinished.messages()[1::2]] == ["interrupted"] * 2
    assert server.faults() == []
