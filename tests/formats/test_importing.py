import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from tests.support.exports import chatgpt_chat
from tests.support.server import error_code

sqlite_only = pytest.mark.sqlite_only


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, json.dumps(content))
    return packed.getvalue()


def test_a_sharded_chatgpt_export_imports_whole_and_once(server):
    branched = chatgpt_chat("a", ["Hi \ud83d", "Hello\ue200cite\ue202x\ue201.", "Old question"])
    branched["mapping"]["edit"] = {
        "parent": "n1",
        "message": {"author": {"role": "user"}, "content": {"parts": ["New question"]}},
    }
    branched["current_node"] = "edit"
    export = zipped(
        {
            "export/conversations-000.json": [branched],
            "export/conversations-001.json": [chatgpt_chat("b", ["Second"]), chatgpt_chat("c", [" "])],
            "export/shared_conversations.json": [chatgpt_chat("d", ["Not a chat of mine"])],
        }
    )
    first, second = server.imported(export)
    assert (first.texts(), second.texts()) == (["Hi \ufffd", "Hello.", "New question"], ["Second"])
    again = server.import_file(export).json()
    assert (again["data"], again["existing"]) == ([], [first.id, second.id])
    assert again["skipped"] == {
        "messages on other branches": 1,
        "blank messages": 1,
        "conversations with no text": 1,
    }
    assert [each["id"] for each in server.http.get("/api/conversations?q=question").json()["data"]] == [
        first.id
    ]


def test_a_later_export_of_the_same_chat_loses_nothing(server):
    [chat] = server.imported(json.dumps([chatgpt_chat("a", ["One", "Two"])]))
    assert server.imported(json.dumps([chatgpt_chat("a", ["One", "Two", "Three"])])) == []
    assert chat.texts() == ["One", "Two", "Three"]
    chat.turn("Here")
    parted = json.dumps([chatgpt_chat("a", ["One", "Two", "Three", "There"])])
    assert [each.texts()[-1] for each in server.imported(parted)] == ["There"]
    assert server.imported(parted) == []


CLAUDE = [
    {
        "uuid": "u",
        "name": "",
        "chat_messages": [
            {"sender": "human", "text": "Hi", "content": [], "created_at": "2025-02-01T10:00:00Z"},
            {
                "sender": "assistant",
                "text": "Hm. Hello",
                "content": [{"type": "thinking"}, {"type": "text", "text": "Hello"}],
            },
        ],
    }
]
SHAREGPT = {
    "conversations": [
        {"from": who, "value": said}
        for who, said in (("human", "Hi"), ("observation", "x"), ("gpt", "Hello"))
    ]
}
OPENAI = {
    "messages": [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        {"role": "assistant", "content": None},
        {"role": "assistant", "content": "Hello"},
    ]
}


@sqlite_only
def test_each_format_is_told_by_its_shape(server):
    files = [
        zipped({"conversations.json": CLAUDE}),
        json.dumps([SHAREGPT]).encode("utf-16"),
        "\ufeff" + json.dumps(OPENAI) + "\r\n\r\n",
    ]
    chats = [chat for file in files for chat in server.imported(file)]
    assert [[(each["role"], each["content"]) for each in chat.messages()] for chat in chats] == [
        [("user", "Hi"), ("assistant", "Hello")]
    ] * 3
    assert chats[0].messages()[1]["created_at"] == "2025-02-01T10:00:00Z"
    assert (chats[0].read()["title"], chats[2].read()["system"]) == ("Hi", "Be brief.")


@sqlite_only
def test_an_import_that_yields_nothing_names_the_cause(server):
    causes = {
        "": "empty",
        "[]": "no entries",
        '[{"theme": "dark"}]': "no known format",
        '[{"mapping": ': "cut short",
        "Just some prose.": "no line starts with a speaker",
        zipped({"photo.png": ""}): "no conversations.json",
        zipped({"conversations.json": CLAUDE})[:-30]: "damaged",
        b"%PDF-1.7": "upload it as a document",
    }
    for content, cause in causes.items():
        assert cause in server.import_file(content).json()["error"]["message"]
    assert error_code(server.http.post("/api/import", json={})) == "invalid_request"


def test_a_failed_import_leaves_no_half_conversation(server, database):
    chat = server.new_chat()
    chat.append([f"Message {n}" for n in range(1200)])
    export = chat.read("/export")
    chat.delete()
    export["messages"][1100]["role"] = "robot"
    whole = json.dumps(OPENAI)
    refusal = server.import_file(f"{whole}\n{json.dumps(export)}").json()["error"]["message"]
    assert "entry 1101 of its messages has a bad `role`" in refusal
    assert "before that are imported" in refusal
    with database.transaction(write=False) as connection:
        assert connection.scalar(text("SELECT count(*) FROM messages")) == 2


@sqlite_only
def test_a_message_over_the_limit_is_kept_in_parts(server):
    long = "word " * 300_000
    [chat] = server.imported(json.dumps({"messages": [{"role": "user", "content": long}]}))
    assert "".join(chat.texts()) == long


@sqlite_only
def test_two_hundred_people_write_during_an_import_by_another_process(server, tmp_path):
    chats = [chatgpt_chat(str(n), [f"Line {line} of chat {n}" for line in range(100)]) for n in range(60)]
    (tmp_path / "conversations.json").write_text(json.dumps(chats))
    with ThreadPoolExecutor(201) as pool:
        importing = pool.submit(server.command, "import", tmp_path / "conversations.json")
        while not server.http.get("/api/conversations?limit=1").json()["data"]:
            assert not importing.done()
        replies = list(pool.map(lambda _: server.new_chat().turn("Hello")["status"], range(200)))
    assert replies == ["complete"] * 200
    assert len(importing.result().stdout.split()) == 60
