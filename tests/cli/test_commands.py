import re
import signal
import subprocess
import sys

import pytest
from sqlalchemy import text

from tests.support.fake_provider import Reply
from tests.support.server import Chat, ServerThread, environment_for, run_command, settings_for, wait_until
from tests.support.talk import english, good_summarizer

sqlite_only = pytest.mark.sqlite_only
HOSTILE = "\x1b]0;owned\x07[red]Amara[/red] sent 5 parcels."


@sqlite_only
def test_chat_streams_shows_folds_and_resumes(server, fake):
    fake.script(Reply(HOSTILE))
    first = server.command("chat", "--url", server.url, input="".join(f"{english(n)}\n\n" for n in range(25)))
    id = re.search(r"threadkeep chat (\w+)", first.stderr)[1]
    assert first.stdout.splitlines() == [
        "\ufffd]0;owned\ufffd[red]Amara[/red] sent 5 parcels.",
        *["Noted."] * 24,
    ]
    assert "Summary version 1 covers" in first.stderr
    again = server.command("chat", id, "--url", server.url, input="word " * 3000 + "\nMore\n")
    assert (f"you> {english(24)}" in again.stdout, "Summary version" in again.stderr, again.returncode) == (
        True,
        True,
        0,
    )
    assert Chat(server, id).texts()[-3:] == ["Noted.", "More", "Noted."]


@sqlite_only
def test_ctrl_c_stops_the_reply_and_not_the_chat(server, chat, fake):
    fake.script(Reply("One two", hold_after=1))
    command = [sys.executable, "-m", "threadkeep", "chat", chat.id, "--url", server.url]
    with subprocess.Popen(
        command, stdin=-1, stdout=-1, stderr=-1, text=True, env=environment_for({})
    ) as process:
        print("Count.", file=process.stdin, flush=True)
        assert process.stdout.read(3) == "One"
        process.send_signal(signal.SIGINT)
        assert "(cancelled)" in process.communicate("Again.\n", timeout=60)[1]
    assert [(each["status"], each["content"]) for each in chat.messages()[1::2]] == [
        ("cancelled", "One"),
        ("complete", "Noted."),
    ]


@sqlite_only
def test_list_and_summary_show_sources_and_differences_as_plain_text(server):
    chat = server.new_chat(title=HOSTILE)
    chat.append([HOSTILE])
    old = chat.call(
        "/summaries",
        base_version=0,
        add=[{"text": "Amara sent 5 parcels.", "sources": [1]}, {"text": "Old."}],
    )
    chat.call("/summaries", base_version=1, replace=[{"id": old["added"][1], "text": "New."}])
    listed, shown, changed = (
        server.command(*arguments).stdout
        for arguments in (["list"], ["summary", chat.id], ["summary", chat.id, "--since", 1])
    )
    assert re.search(rf"{chat.id} .*\[red\]Amara", listed)
    assert re.search(r"fact: Amara sent 5 parcels.*\n +#1 user: .*\[red\]Amara", shown)
    assert "- Old. (edited)" in shown or "- Old. (replaced)" in shown
    assert changed.splitlines()[1:] == ["- fact: Old.", "+ fact: New.", "1 statement unchanged"]
    assert "\x1b" not in listed + shown


@sqlite_only
def test_documents_are_listed_and_shown_as_they_were_read(server, chat):
    id = chat.upload("cv.txt", "Pastry.\fWelder\x1b[2J.").json()["id"]
    listed = server.command("documents", chat.id).stdout.splitlines()[1].split()
    assert (listed[:2], listed[3:]) == ([id, "2"], ["by", "size", "cv.txt"])
    shown = server.command("documents", chat.id, "--show", id).stdout
    assert shown == "[page 1]\nPastry.\n\n[page 2]\nWelder\ufffd[2J.\n"


@sqlite_only
@pytest.mark.no_tables
def test_doctor_passes_a_sound_setup_and_says_what_to_change(fake, database_url):
    settings = settings_for(fake, database_url, summary_model="openai:summarizer")
    fake.respond_with(good_summarizer, "summarizer")
    sound = run_command(settings, "doctor")
    assert (sound.returncode, [line.split()[0] for line in sound.stdout.splitlines()]) == (0, ["ok"] * 3)
    assert "kept 2 of 7 facts by itself" in sound.stdout
    assert "has 7 of 7 facts, with 0 stale and 0 wrong" in sound.stdout
    fake.respond_with(lambda _: "I cannot do that.", "summarizer")
    fake.script(Reply(status=401), model="chat")
    unsound = run_command(settings, "doctor")
    assert unsound.returncode == 1
    assert re.search(r"FAILED reply.*PROVIDER_KEY.*\nFAILED fold.*THREADKEEP_SUMMARY_MODEL", unsound.stdout)


def test_a_bad_setting_is_named_without_its_value():
    refused = run_command({"context_window": "hunter2"}, "serve")
    assert (
        refused.returncode,
        "THREADKEEP_CONTEXT_WINDOW" in refused.stderr,
        "hunter2" in refused.stderr,
    ) == (1, True, False)


@sqlite_only
def test_a_backup_of_a_live_database_opens_whole(server, chat, fake, tmp_path):
    chat.turn("Hello")
    assert server.command("backup", tmp_path / "copy.db").returncode == 0
    assert server.command("backup", tmp_path / "copy.db").returncode == 1
    assert (tmp_path / "copy.db").stat().st_mode & 0o077 == 0
    with ServerThread(settings_for(fake, f"sqlite:///{tmp_path / 'copy.db'}")) as restored:
        assert Chat(restored, chat.id).read("/export") == chat.read("/export")


def test_copy_moves_everything_to_the_other_database(serve, fake, database, postgres, tmp_path):
    server = serve(embeddings="openai:embedder")
    key = server.new_key()
    chat = server.new_chat(bearer=key)
    chat.append(["My tortoise is called Archimedes.", *(english(n) for n in range(41))])
    chat.upload("cv.txt", "Certified welder.")
    chat.turn("Hello")
    chat.call("/compact")

    def embedded():
        with database.transaction(write=False) as connection:
            return connection.scalar(text("SELECT count(*) FROM vectors"))

    wait_until(lambda: embedded() == 45)
    url = postgres.new_database() if database.is_sqlite else f"sqlite:///{tmp_path / 'copy.db'}"
    assert "0 faults" in server.command("copy", "--to", url).stdout
    assert "holds data already" in server.command("copy", "--to", url).stderr
    with ServerThread(server.settings | {"database_url": url}) as moved:
        copy = Chat(moved, chat.id, key)
        assert copy.read("/export") == chat.read("/export")
        assert "Archimedes" in copy.prompt_for("What is my tortoise called?")
        fresh = moved.new_chat(bearer=key)
        fresh.append(["Numbering goes on."])
        assert fresh.turn("Hello")["status"] == "complete"
