"""Another program holds a read, or the write lock, on a SQLite database that is being served."""

import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.fake_provider import Reply
from tests.support.server import error_code, succeeded, wait_until
from threadkeep.errors import ConfigurationError
from threadkeep.service import health
from threadkeep.store.db import scrubbing
from threadkeep.store.db.database import Database

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def other_program(database_url, tmp_path):
    with closing(sqlite3.connect(tmp_path / "threadkeep.db", isolation_level=None)) as connection:
        yield connection


def test_a_scrub_that_a_reader_prevents_is_owed_across_a_restart(
    server, other_program, tmp_path, monkeypatch
):
    monkeypatch.setattr(scrubbing, "PATIENCE_SECONDS", 0.2)
    chat, log = server.new_chat(), tmp_path / "threadkeep.db-wal"
    chat.append(["The code is Quillfeather."])
    other_program.execute("BEGIN")
    other_program.execute("SELECT * FROM messages").fetchall()
    succeeded(chat.delete())
    assert chat.request("GET").status_code == 404
    assert server.new_chat().turn("Hello.")["status"] == "complete"
    assert "threadkeep_scrub_owed 1" in server.http.get("/metrics").text
    server.stop()
    other_program.execute("COMMIT")
    assert b"Quillf" in log.read_bytes()
    server.start()
    wait_until(lambda: not other_program.execute("SELECT * FROM owed_scrubs").fetchall())
    assert not any(b"Quillf" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_lock_that_outlasts_the_leases_is_unhealthy_and_cuts_no_reply(
    serve, fake, other_program, monkeypatch
):
    monkeypatch.setattr(health, "PATIENCE_SECONDS", 0.2)
    servers = [serve(lease_seconds=2) for _ in range(2)]
    chats = [servers[n % 2].new_chat() for n in range(6)]
    fake.script(*(replies := [Reply("One two", hold_after=1) for _ in chats]))
    for chat in chats:
        with chat.socket() as socket:
            socket.send(content="Count.")
            socket.until_text(2, "One")
    other_program.execute("BEGIN IMMEDIATE")
    assert error_code(servers[0].http.get("/healthz")) == "unavailable"
    time.sleep(3.2)  # The leases run out, and each process finds the other's replies unattended.
    other_program.execute("COMMIT")
    renewed = "SELECT count(*) FROM messages WHERE lease_until < ?"
    wait_until(lambda: other_program.execute(renewed, [time.time()]).fetchone() == (0,))
    for reply in replies:
        reply.release()
    wait_until(lambda: all(chat.messages()[1]["status"] != "streaming" for chat in chats))
    assert [(each["status"], each["content"]) for chat in chats for each in chat.messages()[1:]] == [
        ("complete", "One two")
    ] * 6
    wait_until(lambda: servers[0].http.get("/healthz").is_success)


def test_a_commit_waits_for_the_drive_on_macos_too(database):
    with database.outside_transaction() as connection:
        pragmas = [
            connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("synchronous", "fullfsync")
        ]
    assert pragmas == [2, 1]


def test_an_old_sqlite_is_refused(database_url, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(ConfigurationError, match=r"needs 3\.35"):
        Database(database_url)
