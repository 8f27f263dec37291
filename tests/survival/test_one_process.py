import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.crowd import crash_run
from tests.support.fake_provider import Reply
from tests.support.server import ServerProcess, error_code, settings_for, wait_until
from tests.support.talk import english
from tests.support.tooling import TOOLS, calling
from threadkeep.cli import transfer
from threadkeep.errors import ConfigurationError
from threadkeep.store.db.migrate import open_database

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def process(fake, database_url, tmp_path):
    with ServerProcess(settings_for(fake, database_url, lease_seconds=2), tmp_path / "log") as server:
        yield server


def saved_text(chat, seq):
    return chat.messages()[seq - 1]["content"]


def test_after_a_kill_text_is_kept_and_a_reply_with_none_runs_again(process, fake):
    speaking, silent, calling_chat = process.new_chat(), process.new_chat(), process.new_chat()
    fake.script(Reply("One two three four", hold_after=3), unanswered := Reply(hold_after=0))
    fake.script(in_mid_call := calling("Oslo", hold_after=2))
    with speaking.socket() as first, silent.socket() as second, calling_chat.socket() as third:
        first.send(content="Count.")
        first.send(content="Queued behind it.")
        wait_until(lambda: len(speaking.messages()) == 4 and saved_text(speaking, 2) == "One two three")
        second.send(content="Think.")
        assert unanswered.reached.wait(30)
        third.send(content="Weather?", tools=TOOLS)
        assert in_mid_call.reached.wait(30)
        process.kill()
    process.start()
    assert speaking.turn("Go on.")["status"] == "complete"
    replies = [(each["status"], each["content"]) for each in speaking.messages()[1::2]]
    assert replies == [("interrupted", "One two three"), ("complete", "Noted."), ("complete", "Noted.")]
    wait_until(lambda: saved_text(silent, 2) == saved_text(calling_chat, 2) == "Noted.")
    assert calling_chat.messages()[1]["tool_calls"] == [] and any(each.tools for each in fake.requests[3:])
    assert process.faults() == []


def test_sigterm_lets_a_running_reply_finish_and_refuses_new_sends(process, fake):
    chat = process.new_chat()
    fake.script(held := Reply("One two three", hold_after=1))
    with chat.socket() as socket:
        socket.send(content="Count.")
        socket.until_text(2, "One")
        process.process.send_signal(signal.SIGTERM)
        wait_until(lambda: process.http.get("/healthz").status_code == 503)
        assert error_code(chat.post("/turns", content="More.")) == "unavailable"
        held.release()
        assert socket.until_final(2)["status"] == "complete"
    assert process.process.wait(60) == 0


@pytest.mark.no_tables
def test_a_full_disk_refuses_the_send_and_harms_nothing(process, tmp_path):
    chat = process.new_chat()
    accepted = [english(0)]
    chat.turn(accepted[0])
    # Writes past this size fail, as they do on a full disk. Migrating has made SQLite's log the largest file.
    size = max(path.stat().st_size for path in tmp_path.iterdir())
    resource.prlimit(process.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    assert error_code(chat.post("/turns", content="Refused.", key="k")) == "unavailable"
    assert chat.texts() == [*accepted, "Noted."]
    resource.prlimit(process.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    wait_until(lambda: process.http.get("/healthz").status_code == 503)
    assert [each["content"] for each in chat.read("/export")["messages"]] == [*accepted, "Noted."]
    resource.prlimit(process.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert chat.turn("Refused.", key="k")["status"] == "complete"
    wait_until(lambda: process.http.get("/healthz").is_success)
    assert process.faults() == []


def test_data_comes_out_of_a_full_disk_with_reads_logged_and_with_no_server(
    process, database_url, monkeypatch, capsysbinary
):
    chat, no_room = process.new_chat(), (1, resource.RLIM_INFINITY)
    chat.append(["Keep me."])
    process.restart(log_reads=True)
    resource.prlimit(process.process.pid, resource.RLIMIT_FSIZE, no_room)
    assert error_code(chat.request("GET", "/messages")) == "unavailable"
    exported = chat.read("/export")
    assert exported["messages"][0]["content"] == "Keep me."
    process.kill()

    monkeypatch.setenv("THREADKEEP_DATABASE_URL", database_url)
    usual = resource.prlimit(0, resource.RLIMIT_FSIZE, no_room)
    try:
        with pytest.raises(ConfigurationError, match="its disk is full"):
            open_database(database_url)
        transfer.export(chat.id)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert b'"content":"Keep me."' in capsysbinary.readouterr().out


def test_a_short_crash_run(process, fake):
    statuses, errands = crash_run(process, fake, kills=4, clients=20, longest_life_seconds=2)
    assert statuses["complete"] >= 20 and errands["forgets"] >= 3


def test_forgetting_is_finished_after_a_kill(process, tmp_path):
    chats = [process.new_chat(user="ana") for _ in range(4)]
    for chat in chats:
        chat.append(["The code is Quillfeather.", "Noted."] * 250)
    with ThreadPoolExecutor(1) as pool:
        body = {"text": "quillfeather", "user": "ana", "confirm": True}
        asking = pool.submit(process.http.post, "/api/forget", json=body)
        wait_until(lambda: chats[0].read()["epoch"])
        process.kill()
        asking.exception()
    process.start()
    wait_until(lambda: not any(b"Quillf" in path.read_bytes() for path in tmp_path.iterdir()), "the scrub")
    assert [chat.texts() for chat in chats] == [["", "Noted."] * 250] * 4
    assert process.faults() == []
