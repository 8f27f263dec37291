import json

import pytest

from tests.support.accounting import check_replies
from tests.support.fake_provider import Reply
from tests.support.talk import chinese, english
from threadkeep.text.tokens import load_counter

sqlite_only = pytest.mark.sqlite_only


@sqlite_only
def test_a_nearly_full_window_keeps_the_system_prompt_and_the_reserve(server, fake):
    system = "Follow the house rules carefully. " * 120
    chat = server.new_chat(system=system)
    chat.append([english(n) for n in range(50)])
    assert chat.turn("word " * 900)["status"] == "complete"
    [request] = fake.requests
    assert request.messages[0]["content"].startswith(system)
    assert request.output_limit == 250
    assert 1600 < request.tokens <= 1750


def test_a_message_that_cannot_fit_is_refused_and_nothing_is_stored(chat, fake):
    refused = chat.post("/turns", content="word " * 2000)
    assert (refused.status_code, refused.json()["error"]["code"]) == (422, "context_overflow")
    assert (chat.messages(), fake.requests) == ([], [])


def test_a_strict_template_accepts_the_prompt_after_any_history(chat, fake):
    assert chat.turn()["status"] == "complete"
    fake.script(Reply(status=400, error="the sky fell"))
    assert chat.turn("This one fails.")["status"] == "failed"
    with chat.socket() as socket:
        held = Reply(hold_after=0)
        fake.script(held)
        socket.send(content="This one is cancelled.")
        held.reached.wait()
        socket.send("cancel")
        assert socket.until_final(5)["status"] == "cancelled"
    roles = ["assistant", "assistant", "system", "user", "user", "assistant"]
    chat.append([{"role": role, "content": f"Imported {n}."} for n, role in enumerate(roles)])
    assert chat.turn()["status"] == "complete"
    assert chat.turn("The end.")["status"] == "complete"

    last = chat.receipt(14)
    assert (last["recent"], last["skipped"], last["pinned"]) == ([[1, 13]], [3, 5], [8])
    assert last["messages"] == fake.requests[-1].messages
    assert "sky" not in json.dumps(last)


@sqlite_only
@pytest.mark.parametrize("reply", [Reply(break_after=0), Reply(""), Reply(" \n"), Reply(status=503)])
def test_a_reply_that_dies_before_its_first_token_fails_and_leaves_no_trace(chat, fake, reply):
    fake.respond_with(lambda _: reply)
    failed = chat.turn("First.")
    assert (failed["status"], failed["content"], failed["error"]["code"]) == ("failed", "", "provider_error")
    assert chat.receipt(2)["messages"] == fake.requests[0].messages
    fake.respond_with(lambda _: "Fine.")
    chat.turn("Second.")
    assert fake.requests[-1].texts == ["First.\n\nSecond."]


@sqlite_only
@pytest.mark.parametrize("usage", [True, None], ids=["usage reported", "no usage"])
def test_chinese_on_a_tokenizer_that_we_lack_always_gets_a_reply(serve, fake, usage):
    fake.count = load_counter("cl100k_base")
    fake.respond_with(lambda _: Reply("請再多說明一些細節。", usage=usage))
    chat = serve(tokenizer=None).new_chat()
    assert {chat.turn(chinese(n))["status"] for n in range(135)} == {"complete"}
    assert len(fake.rejected) == 0 if usage else 0 < len(fake.rejected) < 5
    fake.rejected.clear()


@sqlite_only
def test_a_prompt_is_shrunk_twice_at_most(chat, fake):
    chat.append([english(n) for n in range(20)])
    overflow = {"error": {"message": "too long", "code": "context_length_exceeded"}}
    fake.respond_with(lambda _: Reply(status=400, error=overflow))
    reply = chat.turn("Go on.")
    assert (reply["status"], reply["error"]["code"]) == ("failed", "context_overflow")
    first, second, third = (request.tokens for request in fake.requests)
    assert first > second > third


@pytest.mark.parametrize(
    ("sent", "stored"),
    [("a <|endoftext|> b",) * 2, ("a\x00b", "a\ufffdb"), ("a\ud83db", "a\ufffdb"), ("a\u2028b\r\n",) * 2],
    ids=["special token", "NUL", "half a pair", "line ends"],
)
def test_awkward_text_is_stored_and_sent(server, chat, fake, sent, stored):
    fake.respond_with(lambda _: Reply([sent]))
    body = json.dumps({"content": sent, "key": sent, "metadata": {sent: [sent]}})
    answer = server.http.post(
        f"{chat.path}/turns", content=body, headers={"Content-Type": "application/json"}
    )
    assert answer.json()["message"]["metadata"] == {stored: [stored]}
    with chat.socket() as socket:
        socket.send(content=sent)
        socket.until_final(4)
    assert [message["content"] for message in chat.messages()] == [stored] * 4
    check_replies(chat, fake.requests)


def test_nine_hundred_thousand_spaces_are_refused_or_handled(chat, fake):
    spaces = " " * 900_000
    assert chat.post("/turns", content=spaces).json()["error"]["code"] == "invalid_request"
    assert chat.post("/turns", content=f"a{spaces}b").json()["error"]["code"] == "context_overflow"
    chat.append([f"a{spaces}b"])
    assert chat.turn("Hello?")["status"] == "complete"
    assert chat.call("/compact")["through_seq"] >= 1
    assert len(chat.messages()) == 3


def test_a_preview_is_the_prompt_that_the_turn_then_gets(chat, fake):
    chat.append([english(n) for n in range(60)])
    chat.call("/compact")
    turn = {
        "content": "How many parcels did Bruno send to Tainan?",
        "instructions": "Be exact.",
        "passages": ["P."],
    }
    preview = chat.call("/context", **turn)
    assert (fake.requests, chat.read()["last_seq"]) == ([], 60)
    assert chat.receipt(chat.turn(**turn)["seq"]) == preview
    assert sum(preview["tokens"].values()) == 2 * preview["tokens"]["total"] == 2 * fake.requests[0].tokens
    chat.turn("Thanks.")
    assert "Be exact." not in json.dumps(fake.requests[-1].messages)


@sqlite_only
def test_a_conversations_settings_override_the_servers(server, fake):
    settings = {"model": "other", "context_window": 1000, "output_reserve": 99, "temperature": 0.5}
    chat = server.new_chat(settings=settings)
    receipt = chat.receipt(chat.turn("Hi.")["seq"])
    [request] = fake.requests
    assert (request.model, request.output_limit, request.body["temperature"]) == ("other", 99, 0.5)
    assert (receipt["model"], receipt["window"], receipt["budget"]) == ("openai:other", 1000, 901)
    for refused in (
        {"base_url": "http://localhost"},
        {"model": "../x"},
        {"output_reserve": 1000, "context_window": 1000},
    ):
        assert chat.patch(settings=refused).status_code == 422
