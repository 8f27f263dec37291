"""Previews, choices, progress and batches: what an import does, whatever the format."""

import io
import json
import os
import pty
import subprocess
import sys

import pytest
from sqlalchemy import text

from tests.support.exports import chatgpt_chat
from tests.support.server import Chat, environment_for, error_code, succeeded, wait_until
from threadkeep.client import Client
from threadkeep.formats.importing import Importer
from threadkeep.formats.reading import FileReader
from threadkeep.store.audit.events import Actor
from threadkeep.store.search.indexing import behind_conversations

sqlite_only = pytest.mark.sqlite_only
PANEL = "Ana: Why bread?\nBo: It rises.\nCy: And rye?\nBo: Slowly.\nAna: Thanks.\nCy: Bye.\n"
DATED = (
    "03/04/2025, 09:00 - Ana: Why bread?\n03/04/2025, 09:01 - Bo: It rises.\n"
    "03/04/2025, 09:05 - Ana: Thanks.\n"
)
STREAM = {"Accept": "text/event-stream"}


def archive(chats, messages=2):
    return [chatgpt_chat(str(n), [f"Word{n}x{line}" for line in range(messages)]) for n in range(chats)]


def stored(database, table="conversations"):
    with database.transaction(write=False) as connection:
        return connection.scalar(text(f"SELECT count(*) FROM {table}"))


def test_a_dry_run_stores_nothing_and_foretells_the_import(server, database, tmp_path):
    (path := tmp_path / "chat.txt").write_text(DATED)
    with Client(server.url) as client:
        unclear = client.import_file(path, dry_run=True)
        assert (unclear.preview.assistant_choices, unclear.preview.messages) == (["Ana", "Bo"], 3)
        assert unclear.assumed.keys() == {"date_order", "timezone"}
        choices = {"assistant": ["Ana"], "timezone": "Asia/Taipei", "date_order": "mdy"}
        preview = client.import_file(path, dry_run=True, **choices).preview
        assert server.http.post("/api/import?dry_run=1", files={"file": DATED}).status_code == 200
        assert stored(database) == 0
        [made] = client.import_file(path, **choices).data
        again = client.import_file(path, dry_run=True, **choices)
    assert (list(preview.formats), preview.new, preview.assistant_choices) == (["whatsapp"], 1, [])
    assert [(each.name, each.role, each.messages) for each in preview.speakers] == [
        ("Ana", "assistant", 2),
        ("Bo", "user", 1),
    ]
    assert [each.isoformat() for each in (preview.first_at, preview.last_at)] == [
        "2025-03-04T01:00:00+00:00",
        "2025-03-04T01:05:00+00:00",
    ]
    chat = Chat(server, made.id)
    assert [line.model_dump(mode="json") for line in preview.lines] == [
        {name: each[name] for name in ("role", "name", "content", "created_at")} for each in chat.messages()
    ]
    assert (again.preview.new, again.existing) == (0, [made.id])
    own = succeeded(server.import_file(json.dumps(chat.read("/export")), dry_run="true"))["preview"]
    assert (own["formats"], own["messages"], own["new"]) == ({"threadkeep": "threadkeep"}, 3, 1)
    for bad in ({"dry_run": "perhaps"}, {"timezone": "Mars/Olympus"}, {"date_order": "myd"}):
        assert error_code(server.import_file(DATED, assistant="Ana", **bad)) == "invalid_request"
    assert stored(database) == 1


def test_chats_stored_together_are_told_apart_as_if_one_by_one(server, database):
    server.imported(json.dumps(archive(3)))
    known, longer, parted = archive(3, 2)[0], archive(2, 3)[1], chatgpt_chat("2", ["Word2x0", "Other"])
    new, long = chatgpt_chat("new", ["New"]), chatgpt_chat("long", ["Long"] * 1200)
    file = json.dumps([known, new, longer, parted, new, long, parted])
    assert (
        succeeded(server.import_file(file, dry_run="true"))["extended"] and stored(database, "messages") == 6
    )
    answer = succeeded(server.import_file(file))
    assert [(each["title"], each["last_seq"]) for each in answer["data"]] == [
        ("Chat new", 1),
        ("Chat 2", 2),
        ("Chat long", 1200),
    ]
    assert (len(answer["existing"]), [Chat(server, id).texts()[-1] for id in answer["extended"]]) == (
        4,
        ["Word1x2"],
    )
    assert server.command("verify").returncode == 0

    cut = json.dumps([chatgpt_chat("before", ["Kept"]), chatgpt_chat("after", ["Lost"])])[:-20]
    preview = succeeded(server.import_file(cut, dry_run="true"))["preview"]
    assert (preview["new"], "cut short" in preview["fault"]) == (1, True)
    assert "before that are imported (1)" in server.import_file(cut).json()["error"]["message"]
    assert stored(database) == 7


@sqlite_only
def test_a_large_import_is_searchable_at_once_and_indexed_unasked(server, database):
    def behind(owner):
        with database.transaction(write=False) as connection:
            return behind_conversations(connection, owner, None)

    file = json.dumps(archive(12, 100))
    answer = server.http.post("/api/import", files={"file": file}, headers=STREAM)
    events = [json.loads(line[5:]) for line in answer.text.splitlines() if line.startswith("data:")]
    assert ({each["type"] for each in events[:-1]}, events[-1]["type"]) == ({"progress"}, "imported")
    assert len(events[-1]["data"]) == 12
    wait_until(lambda: not behind("default"), "the background to index it")

    # As if the process had died before it came to them. A user's are never left.
    for user, left in (("ana", 0), (None, 2)):
        importer = Importer(database, Actor("default"), FileReader(), user)
        made = list(
            importer.run(
                io.BytesIO(file.replace('"id": "', '"id": "b').replace("Word", "Term").encode()), "x"
            )
        )
        assert len(behind("default")) == left
    found = server.http.get("/api/conversations?q=Term11x99").json()["data"]
    assert made[-1].id in [each["id"] for each in found]

    refused = server.http.post("/api/import", files={"file": ""}, headers=STREAM).text
    assert '"code":"invalid_request"' in refused


@sqlite_only
def test_the_command_goes_on_past_bad_files_and_asks_only_at_a_terminal(server, database, tmp_path):
    files = {"panel.txt": PANEL, "empty.txt": "", "good.json": json.dumps(archive(1))}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    paths = [tmp_path / name for name in ("missing.txt", *files)]
    dry = server.command("import", "--dry-run", *paths)
    for words in ("Format:   ChatGPT", "Ana (2 messages), Bo (2", "none in the file", "Bo: It rises."):
        assert words in dry.stdout
    assert (dry.returncode, stored(database)) == (1, 0)
    done = server.command("import", *paths)
    for words in ("missing.txt: No such file", "Ana, Bo, Cy", "is empty", "imported 1 conversation."):
        assert words in done.stderr
    assert (done.returncode, len(done.stdout.split())) == (1, 1)

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"9\n1, 3\n")
    command = [sys.executable, "-m", "threadkeep", "import", tmp_path / "panel.txt"]
    environment = environment_for(server.settings) | {"TERM": "dumb"}
    id = subprocess.check_output(
        command, stdin=terminal, stderr=terminal, env=environment, text=True, timeout=120
    )
    os.close(keyboard)
    os.close(terminal)
    assert [(each["name"], each["role"]) for each in Chat(server, id.strip()).messages()[:3]] == [
        ("Ana", "assistant"),
        ("Bo", "user"),
        ("Cy", "assistant"),
    ]
