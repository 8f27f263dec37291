import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.support.fake_provider import Reply
from tests.support.server import wait_until

sqlite_only = pytest.mark.sqlite_only
WORDS = "one two three four five six seven eight"
FIVE = "one two three four five"


def test_a_turn_streams_over_the_socket(chat, fake):
    fake.script(Reply("你好 🎉 there"))
    with chat.socket() as socket:
        socket.send(key="k", content="Hi")
        acknowledged = socket.until("message")["message"]
        reply = socket.until_final(2)
    assert (acknowledged["key"], acknowledged["seq"]) == ("k", 1)
    assert "".join(frame["text"] for frame in socket.frames if frame["type"] == "delta") == "你好 🎉 there"
    assert (reply["status"], reply["reply_to"], reply["usage"]["estimated"]) == ("complete", 1, False)
    assert socket.view == chat.messages()


@sqlite_only
def test_a_turn_streams_as_server_sent_events(server, chat, fake):
    held = Reply("a\u2028 b c", hold_after=1)
    fake.script(held)
    frames = []
    with server.http.stream(
        "POST", f"{chat.path}/turns", json={"content": "Hi"}, headers={"Accept": "text/event-stream"}
    ) as response:
        for line in filter(None, response.iter_lines()):
            frames.append(json.loads(line.removeprefix("data: ")))
            if frames[-1]["type"] == "delta":
                held.release()
    assert "".join(frame["text"] for frame in frames if frame["type"] == "delta") == "a\u2028 b c"
    assert [frames[0]["message"], frames[-1]["message"]] == chat.messages()


def test_a_stream_that_breaks_keeps_its_words_once(chat, fake):
    fake.script(Reply(WORDS, break_after=5))
    reply = chat.turn("Count.")
    assert (reply["status"], reply["content"], reply["error"]["code"]) == (
        "interrupted",
        FIVE,
        "provider_error",
    )
    assert len(fake.requests) == 1


@sqlite_only
@pytest.mark.parametrize(("reason", "status"), [("length", "truncated"), ("content_filter", "filtered")])
def test_a_reply_says_why_it_ended(chat, fake, reason, status):
    fake.script(Reply(FIVE, finish_reason=reason))
    assert chat.turn("Count.")["status"] == status


@sqlite_only
def test_a_reply_is_cut_between_characters_at_the_size_limit(chat, fake, monkeypatch):
    monkeypatch.setattr("threadkeep.service.turns.reply.MAX_MESSAGE_BYTES", 10)
    fake.script(Reply(["你好", "世界", "再見"]))
    reply = chat.turn("Hi")
    assert (reply["status"], reply["content"]) == ("truncated", "你好世")


def test_a_send_is_judged_by_settings_changed_since_its_socket_opened(chat):
    long = "word " * 700
    with chat.socket() as socket:
        chat.patch(settings={"context_window": 600})
        socket.send(content=long)
        assert socket.until("error")["code"] == "context_overflow"
        chat.patch(settings={"context_window": 1500})
        socket.send(content=long)
        assert socket.until_final(2)["status"] == "complete"
    assert chat.receipt(2)["window"] == 1500


def test_the_reply_is_stored_whole_after_the_client_leaves(chat, fake):
    held = Reply(WORDS, hold_after=5)
    fake.script(held)
    with chat.socket() as socket:
        socket.send(content="Count.")
        socket.until_text(2, FIVE)
    held.release()
    wait_until(lambda: chat.messages()[1]["status"] == "complete")
    assert chat.messages()[1]["content"] == WORDS


@pytest.mark.parametrize("position", [{}, {"after": 1, "epoch": 0}])
def test_a_reload_gets_the_text_so_far_and_then_the_rest(chat, fake, position):
    held = Reply(WORDS, hold_after=5)
    fake.script(held)
    with chat.socket() as first:
        first.send(content="Count.")
        first.until_text(2, FIVE)
        with chat.socket(**position) as second:
            assert second.messages[2]["content"] == FIVE
            held.release()
            second.until_text(2, WORDS)
            assert first.until_final(2) == second.until_final(2)


def test_one_key_on_two_sockets_at_once_makes_one_turn(chat, fake):
    with chat.socket() as first, chat.socket() as second:
        for n in range(10):
            for socket in (first, second):
                socket.send(key=f"k{n}", content="Hi")
            first.until_final(2 * n + 2)
            second.until_final(2 * n + 2)
    assert (len(chat.messages()), len(fake.requests)) == (20, 10)


def test_a_repeated_key_gives_the_first_result_or_a_conflict(chat, fake):
    first = chat.call("/turns", key="k", content="Hi")
    assert chat.call("/turns", key="k", content="Hi") == first
    assert chat.post("/turns", key="k", content="Other").status_code == 409
    assert chat.post("/turns", key="k").status_code == 409
    opening = chat.call("/turns", key="open")
    assert (opening["message"], opening["reply"]["key"]) == (None, "open")
    assert chat.call("/turns", key="open") == opening
    with chat.socket(after=3) as socket:
        socket.send(key="k", content="Hi")
        assert socket.until("message")["message"] == first["message"]
    assert len(fake.requests) == 2


def test_sends_during_a_reply_are_queued_and_answered_in_order(chat, fake):
    held = Reply("Reply A", hold_after=1)
    fake.script(held, Reply("Reply B"), Reply("Reply C"))
    with chat.socket() as socket:
        for content in "ABC":
            socket.send(content=content)
        socket.until_text(5, "C")
        assert [message["status"] for message in chat.messages()[3::2]] == ["queued", "queued"]
        held.release()
        socket.until_final(6)
    prompts = [request.texts for request in fake.requests]
    assert prompts == [["A"], ["A", "Reply A", "B"], ["A", "Reply A", "B", "Reply B", "C"]]


def test_cancel_keeps_the_text_so_far_and_hangs_up_on_the_provider(chat, fake):
    held = Reply(WORDS, hold_after=5)
    fake.script(held)
    with chat.socket() as socket:
        for content in "ABC":
            socket.send(content=content)
        socket.until_text(2, FIVE)
        socket.until_text(5, "C")
        chat.call("/cancel", seq=4)
        socket.send("cancel")
        socket.until_final(6)
    replies = [(reply["status"], reply["content"]) for reply in chat.messages()[1::2]]
    assert replies == [("cancelled", FIVE), ("cancelled", ""), ("complete", "Noted.")]
    assert held.abandoned.wait(10)
    assert chat.post("/cancel").status_code == 204
    assert socket.view == chat.messages()


@sqlite_only
def test_the_client_is_told_why_a_reply_waits_and_reasoning_stays_out(chat, fake):
    fake.script(Reply(status=429), Reply("Answer.", reasoning="private thoughts"))
    with chat.socket() as socket:
        socket.send(content="Hi")
        assert socket.until_final(2)["content"] == "Answer."
    assert [frame["state"] for frame in socket.frames if frame["type"] == "status"] == [
        "retrying",
        "thinking",
    ]
    assert "private" not in json.dumps(socket.frames)


def test_messages_that_share_a_time_keep_their_order(chat, fake):
    at = datetime.now(UTC).isoformat()
    texts = [f"m{n * 37 % 50}." for n in range(50)]
    chat.append([{"role": "user", "content": text, "created_at": at} for text in texts])
    assert [message["content"] for message in chat.messages()] == texts
    chat.turn()
    assert fake.requests[0].texts[-1].split() == texts


def test_two_hundred_people_write_at_once(server):
    chats = [server.new_chat() for _ in range(200)]
    together = threading.Barrier(len(chats))

    def talk(chat):
        with chat.socket() as socket:
            together.wait()
            socket.send(content="Hi")
            return socket.until_final(2)["status"]

    with ThreadPoolExecutor(len(chats)) as pool:
        assert set(pool.map(talk, chats)) == {"complete"}


def test_every_call_counts_in_usage(server, fake):
    chat, other = server.new_chat(user="ana"), server.new_chat()
    fake.script(Reply(status=500), Reply(usage={"input": 30, "cached": 10, "output": 5}))
    chat.turn("Hi")
    chat.call("/ask", content="How did it go?")
    other.turn("Hi")

    def usage(**filters):
        return {row["purpose"]: row for row in server.http.get("/api/usage", params=filters).json()["data"]}

    assert usage(user="ana") == usage(conversation_id=chat.id)
    assert usage(user="ana")["reply"] == {
        "model": "openai:chat",
        "purpose": "reply",
        "calls": 2,
        "failed_calls": 1,
        "input_tokens": 30,
        "cached_tokens": 10,
        "output_tokens": 5,
    }
    assert (usage()["reply"]["calls"], usage()["ask"]["calls"]) == (3, 1)
    assert usage(since="2999-01-01T00:00:00Z") == {}
