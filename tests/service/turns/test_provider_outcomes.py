"""What a stored turn asks of its provider, and what it keeps of a failure."""

import pytest

from tests.support.fake_provider import Reply
from tests.support.reporting import answer
from tests.support.server import Chat, succeeded
from tests.support.talk import english, good_summarizer, requests_to


def test_sampling_is_sent_and_in_the_receipt_and_a_stop_can_be_forgotten(server, fake):
    asked = {"top_p": 0.5, "seed": 0, "stop": ["Quillfeather"], "store": False, "reasoning_effort": "medium"}
    body = {"model": "chat:memory", "user": "ana", "messages": [{"role": "user", "content": "Hello."}]}
    answered = server.http.post("/v1/chat/completions", json=body | asked)
    chat, seq = Chat(server, answered.headers["x-conversation-id"]), 2
    assert asked.items() <= fake.requests[0].body.items()
    assert asked.items() <= chat.receipt(seq)["parameters"].items()
    forget = {"text": "Quillfeather", "user": "ana"}
    assert succeeded(server.http.post("/api/forget", json=forget | {"confirm": True}))["places"]
    assert succeeded(server.http.post("/api/forget", json=forget))["places"] == []
    assert "Quillfeather" not in str(chat.receipt(seq))


def test_a_failure_keeps_its_kind_and_a_limit_spent_on_reasoning_is_truncated(server, fake):
    chat = server.new_chat()
    all_thought = Reply("", reasoning="hmm", finish_reason="length")
    fake.script(Reply(status=429, headers={"retry-after": "90"}), all_thought, all_thought)
    chat.turn("Hello.")
    assert chat.turn("Think hard.")["status"] == "truncated"
    body = {"model": "chat", "messages": [{"role": "user", "content": "Think harder."}]}
    [choice] = succeeded(server.http.post("/v1/chat/completions", json=body))["choices"]
    assert (choice["finish_reason"], choice["message"]["content"]) == ("length", "")
    assert (chat.turn("Go on.")["status"], fake.rejected, server.faults()) == ("complete", [], [])

    [copy] = server.imported(chat.request("GET", "/export").content)
    detail = {"reason": "rate_limit", "retryable": True, "retry_after_seconds": 90}
    assert [each.messages()[1]["error"]["detail"] for each in (chat, copy)] == [detail] * 2


@pytest.mark.sqlite_only
@pytest.mark.parametrize("route", ["/compact", "/turns", "/ask", "/reports"])
def test_a_quota_that_counts_the_output_limit_becomes_the_window(serve, fake, route):
    fake.window, fake.tokens_a_minute = 32_000, 6000
    fake.respond_with(good_summarizer, "summarizer")
    fake.respond_with(lambda request: answer() if request.schema else "Noted.", "chat")
    settings = {"summary_model": "openai:summarizer", "summary_context_window": 32_000}
    chat = serve(context_window=32_000, output_reserve=7000, **settings).new_chat()
    chat.append([english(n) for n in range(120 if route == "/compact" else 10)])
    body = {"/compact": {"all": True}, "/reports": {"template": "scorecard", "criteria": ["Tact"]}}
    done = chat.call(route, **body.get(route, {"content": "Hello."}))
    if route == "/compact":
        assert chat.summary()["through_seq"] >= 118
        assert len(requests_to(fake, "summarizer")) <= 8
    else:
        assert done.get("reply", done)["status"] == "complete"
    assert "(TPM)" in fake.rejected.pop()  # and the fixture checks that there was no other
