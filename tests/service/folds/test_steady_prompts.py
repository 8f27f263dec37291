"""A run of folds changes the start of the prompt once, however many versions it makes."""

import pytest

from tests.support.accounting import check_replies
from tests.support.fake_provider import Reply
from tests.support.talk import english, requests_to
from tests.support.tooling import TOOLS, answer, calling
from threadkeep.store.db.database import Database


@pytest.fixture
def half_folded(serve, fake):
    """A chat whose first fold is stored, and the summariser's answer that holds up the second."""
    fake.window = 12_000
    server = serve(summary_model="openai:summarizer", context_window=12_000, summary_context_window=2500)
    chat, held = server.new_chat(), Reply("NONE", hold_after=0)
    chat.append([english(n) for n in range(100)])
    chat.turn("Hello.")
    fake.respond_with(lambda _: "NONE", "summarizer")
    fake.script(Reply("NONE"), held, model="summarizer")
    assert chat.post("/compact", wait_seconds=0).status_code == 202
    assert held.reached.wait(60)
    assert chat.summary()["version"] == 1
    yield chat, held
    held.release()


def version_shown(chat):
    return chat.receipt(chat.turn("Go on.")["seq"])["summary_version"]


def test_prompts_keep_their_summary_until_the_last_fold(half_folded, fake):
    chat, held = half_folded
    assert version_shown(chat) == 0
    held.release()
    assert chat.settled()["summary"]["version"] == version_shown(chat) > 1
    assert not any(receipt["omitted"] for receipt in check_replies(chat, requests_to(fake, "chat")))


@pytest.mark.sqlite_only
def test_an_edit_shows_at_once(half_folded):
    chat, _ = half_folded
    chat.call("/summaries", base_version=1, add=[{"text": "Amara lives in Oslo."}])
    assert version_shown(chat) == 2


@pytest.mark.sqlite_only
def test_the_newer_summary_is_used_rather_than_omit_messages(half_folded):
    chat, _ = half_folded
    chat.append([english(n) for n in range(100, 500)])
    assert version_shown(chat) == 1


@pytest.mark.sqlite_only
def test_a_loop_with_a_gap_takes_the_newer_summary(serve, fake):
    fake.window = 12_000
    server = serve(summary_model="openai:summarizer", context_window=12_000, summary_context_window=2500)
    chat, first, second = server.new_chat(), Reply("NONE", hold_after=0), Reply("NONE", hold_after=0)
    fake.respond_with(lambda _: "NONE", "summarizer")
    fake.script(first, second, model="summarizer")
    chat.append([english(n) for n in range(500)])
    fake.script(calling("Oslo"), model="chat")
    call = chat.turn("How is the weather?", tools=TOOLS)
    assert chat.receipt(call["seq"])["omitted"]
    first.release()
    assert second.reached.wait(60)
    assert chat.receipt(answer(chat, call, "Rain.")["seq"])["summary_version"] == 1
    second.release()


@pytest.mark.sqlite_only
def test_a_deleted_summary_is_not_shown_to_a_conversation_with_its_id(serve, fake, monkeypatch):
    monkeypatch.setattr(Database, "forget_text", lambda _: None)
    fake.window = 12_000
    server = serve(summary_model="openai:summarizer", context_window=12_000, summary_context_window=2500)
    chat, held = server.new_chat(), Reply("NONE", hold_after=0)
    chat.append([english(n) for n in range(100)])
    export = chat.request("GET", "/export").text
    chat.call("/summaries", base_version=0, add=[{"text": "Amara lives in Oslo."}])
    chat.turn("Hello.")
    chat.delete()
    assert [each.id for each in server.imported(export)] == [chat.id]
    fake.respond_with(lambda _: "NONE", "summarizer")
    fake.script(Reply("NONE"), Reply("NONE"), held, model="summarizer")
    chat.post("/compact", wait_seconds=0)
    assert held.reached.wait(60)
    assert "lives in Oslo" not in chat.prompt_for("Go on.")
    held.release()


@pytest.mark.sqlite_only
def test_a_reply_that_outlasts_a_fold_does_not_start_another(serve, fake):
    chat, held = serve().new_chat(), Reply(english(0, padding=8), hold_after=1)
    chat.append([english(n) for n in range(22)])
    fake.script(held, model="chat")
    with chat.socket() as socket:
        socket.send(content="Go on.")
        assert held.reached.wait(60)
        version = chat.call("/compact")["version"]
        held.release()
        socket.until_final(24)
    assert chat.settled()["summary"]["version"] == version > 0
