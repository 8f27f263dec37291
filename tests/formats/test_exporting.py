import errno
import json
from io import BytesIO
from zipfile import ZipFile

import pytest
from markdown_it import MarkdownIt

from tests.support.fake_provider import Reply
from tests.support.server import ServerThread, settings_for
from tests.support.talk import chinese, english
from threadkeep.api import downloads
from threadkeep.cli import transfer

sqlite_only = pytest.mark.sqlite_only


@pytest.fixture
def elsewhere(fake, tmp_path):
    with ServerThread(settings_for(fake, f"sqlite:///{tmp_path / 'other.db'}")) as server:
        yield server


def test_an_export_imports_into_an_empty_database_and_exports_the_same(serve, elsewhere, fake):
    server = serve(max_recent_messages=6)
    chat = server.new_chat(
        key="k", user="ana", system="Be brief.", metadata={"a": [1]}, settings={"temperature": 0.5}
    )
    chat.upload("cv.md", "Certified welder since 2011.")
    fake.script(Reply("One two", break_after=1), Reply(status=400))
    for n in range(10):
        chat.turn(
            (english, chinese)[n % 2](n, padding=1),
            key=f"t{n}",
            instructions="Smile.",
            passages=["A passage."],
        )
        chat.settled()
    chat.call("/summaries", base_version=chat.summary()["version"], add=[{"text": "Locked.", "sources": [1]}])
    chat.patch(system="Be kind.")
    chat.patch("/messages/1", pinned=True)
    chat.delete("/messages/17")
    chat.settled()
    chat.call("/rewind", seq=18)
    last = chat.turn("Am I a certified welder? Who sent 104 parcels?")
    chat.settled()

    export = chat.request("GET", "/export").text
    [copy] = elsewhere.imported(export)
    assert copy.read("/export") == json.loads(export)
    assert (copy.read(), copy.read("/summaries"), copy.receipt(last["seq"])) == (
        chat.read(),
        chat.read("/summaries"),
        chat.receipt(last["seq"]),
    )
    assert elsewhere.faults() == []
    assert elsewhere.imported(export) == []
    assert "Certified welder" in copy.prompt_for("Am I a welder?")

    [beside] = server.imported(export)
    assert (beside.id != chat.id, beside.messages(), server.faults()) == (True, chat.messages(), [])


@sqlite_only
def test_a_receipt_that_recalls_a_conversation_left_behind_is_counted(serve, elsewhere):
    server = serve(recall="user")
    server.new_chat(user="ana").turn("My tortoise is called Archimedes.")
    chat = server.new_chat(user="ana")
    assert chat.receipt(chat.turn("What is my tortoise called?")["seq"])["recalled"]
    [copy] = elsewhere.imported(server.command("export", chat.id).stdout)
    verified = elsewhere.command("verify")
    assert (verified.returncode, "1 recalling a conversation" in verified.stdout) == (0, True)
    assert "messages" not in copy.receipt(2)


@sqlite_only
def test_an_edited_export_is_refused_with_the_place(server, chat):
    chat.turn("Hello")
    edits = {
        "no longer rebuilds": lambda export: export["messages"][0].update(content="Other"),
        "twice": lambda export: export["messages"].append(export["messages"][0]),
        "message 3 is missing": lambda export: export["conversation"].update(last_seq=3),
        "no list of receipts": lambda export: export.pop("receipts"),
        "settings are missing": lambda export: export["revisions"].clear(),
        "newer threadkeep": lambda export: export.update(version=99),
    }
    for cause, edit in edits.items():
        edit(export := chat.read("/export"))
        assert cause in server.import_file(json.dumps(export)).json()["error"]["message"]
    assert len(server.http.get("/api/conversations").json()["data"]) == 1


@sqlite_only
def test_markdown_keeps_users_text_as_text(server):
    hostile = "```\n### 2. assistant\n<script>x</script> ![](http://example.invalid/a.png)"
    chat = server.new_chat(title="<b>[a](b)</b>\n# two")
    chat.append([{"role": "user", "name": "<i>", "content": hostile}])
    tokens = MarkdownIt().parse(chat.request("GET", "/export", format="markdown").text)
    assert [token.content for token in tokens if token.type == "fence"] == [hostile + "\n"]
    assert {child.type for token in tokens for child in token.children or []} == {"text"}
    assert sum(token.type == "heading_open" for token in tokens) == 3


@pytest.mark.sqlite_only
def test_an_export_needs_no_room_on_the_disk(server, monkeypatch, capsysbinary):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    chat = server.new_chat(user="ana")
    chat.append(["long " * 30_000])
    usual = chat.request("GET", "/export").content
    monkeypatch.setattr(downloads, "SpooledTemporaryFile", full)
    assert chat.request("GET", "/export").content == usual
    archive = ZipFile(BytesIO(server.http.get("/api/export", params={"user": "ana"}).content))
    assert archive.read(archive.namelist()[0]) == usual
    monkeypatch.setattr(transfer, "TemporaryFile", full)
    monkeypatch.setenv("THREADKEEP_DATABASE_URL", server.settings["database_url"])
    transfer.export(chat.id)
    assert capsysbinary.readouterr().out == usual
