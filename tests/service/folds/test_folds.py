import pytest

from tests.support.accounting import check_receipt, check_replies
from tests.support.fake_provider import Reply
from tests.support.server import wait_until
from tests.support.talk import chinese, english, good_summarizer, is_compression, is_fold, requests_to

sqlite_only = pytest.mark.sqlite_only
TOO_LONG = "\n".join(f"add fact: Amara sent {n} parcels to Lisbon in week {n}." for n in range(100, 160))


@pytest.fixture
def summarised(serve, fake):
    """Starts a server whose summariser is a model."""
    fake.respond_with(good_summarizer, "summarizer")
    return lambda **settings: serve(summary_model="openai:summarizer", **settings)


def talk_until_folded(chat, version=1, first=0):
    for n in range(first, first + 100):
        chat.turn(english(n))
        if chat.settled()["summary"]["version"] >= version:
            return
    pytest.fail("no fold happened")


def test_a_long_chat_folds_and_resumes_with_its_summary(summarised, fake):
    server = summarised()
    chat = server.new_chat(system="You are a shipping clerk.")
    talk_until_folded(chat, version=2)
    summary = chat.summary()
    assert all(statement["supported"] and statement["sources"] for statement in summary["statements"])

    server.restart()
    chat.turn("Where were we?")
    receipts = check_replies(chat, requests_to(fake, "chat"))
    assert receipts[-1]["summary_version"] == 2
    assert summary["text"] in receipts[-1]["messages"][0]["content"]
    assert not any(receipt["omitted"] for receipt in receipts)


@sqlite_only
def test_a_few_messages_left_over_cost_no_call_until_somebody_compacts(summarised, fake):
    server = summarised()
    longer = server.new_chat()
    longer.append([english(n) for n in range(60)])
    longer.call("/compact")
    first_batch = longer.read("/summaries/1")["through_seq"]
    recent = 60 - longer.summary()["through_seq"]

    chat = server.new_chat()
    chat.append([english(n) for n in range(first_batch + recent + 2)])
    chat.turn("Hello.")
    summary = chat.settled()["summary"]
    assert (summary["version"], summary["through_seq"]) == (1, first_batch)
    assert not chat.receipt(chat.turn("Go on.")["seq"])["omitted"]
    assert chat.settled()["summary"]["version"] == 1

    assert chat.call("/compact")["through_seq"] > first_batch


@sqlite_only
@pytest.mark.parametrize("retries", [0, 2])
def test_a_summariser_that_says_too_much_is_asked_a_bounded_number_of_times(summarised, fake, retries):
    chat = summarised(max_summary_retries=retries).new_chat()
    fake.respond_with(lambda _: TOO_LONG, "summarizer")
    chat.append([english(n) for n in range(14)])
    summary = chat.call("/compact")
    assert len(requests_to(fake, "summarizer")) == 1 + retries
    assert (summary["reason"], summary["attempts"]) == ("fallback", retries)
    assert summary["tokens"] <= 1750 // 4
    assert "no_room" in {removed["why"] for removed in summary["removed"]}


@sqlite_only
def test_under_error_an_oversized_summary_fails_the_turn_rather_than_leave_a_gap(summarised, fake):
    chat = summarised(on_summary_overflow="error").new_chat()
    fake.respond_with(lambda _: TOO_LONG, "summarizer")
    chat.append([english(n) for n in range(14)])
    assert chat.post("/compact").json()["error"]["code"] == "context_overflow"
    assert chat.summary()["version"] == 0
    assert chat.turn("Everything still fits.")["status"] == "complete"

    chat.settled()
    chat.append([english(n) for n in range(30)])
    reply = chat.turn("Now it does not.")
    assert (reply["status"], reply["error"]["code"]) == ("failed", "context_overflow")


@sqlite_only
def test_under_error_turns_that_fail_still_start_folds(summarised, fake):
    chat = summarised(on_summary_overflow="error", backoff_seconds=0).new_chat()
    fake.respond_with(lambda _: TOO_LONG, "summarizer")
    chat.append([english(n) for n in range(100)])
    assert chat.post("/compact").json()["error"]["code"] == "context_overflow"
    fake.respond_with(good_summarizer, "summarizer")
    assert chat.turn("The gap is more than one fold.")["status"] == "failed"
    assert chat.settled()["summary"]["last_error"] is None
    assert chat.turn("And now?")["status"] == "complete"


def test_a_backlog_is_folded_in_pieces_and_nothing_is_skipped(summarised, fake):
    chat = summarised().new_chat()
    chat.append([f"Item {n}x is done." for n in range(1, 3001)])
    assert not fake.requests
    summary = chat.call("/compact")
    shown = "\n".join(request.messages[-1]["content"] for request in fake.requests if is_fold(request))
    assert summary["through_seq"] > 2900
    assert all(shown.count(f": Item {n}x is done.") >= 1 for n in range(1, summary["through_seq"] + 1))


def test_a_message_five_times_the_window_is_read_whole_in_pieces(summarised, fake):
    chat = summarised().new_chat()
    sentences = [f"Crate {n}x went to Oslo." for n in range(1300)]
    chat.append([" ".join(sentences), "Noted.", "And then?", "Nothing more."])
    fake.respond_with(lambda _: "NONE", "summarizer")
    assert chat.call("/compact")["through_seq"] >= 1
    shown = "".join(request.messages[-1]["content"] for request in fake.requests)
    assert all(sentence in shown for sentence in sentences)
    versions = chat.read("/summaries")["data"]
    assert len(versions) > 5
    assert {version["through_seq"] for version in versions[:5]} == {0}


@sqlite_only
def test_a_turn_on_an_archive_starts_eight_folds_at_most_and_declares_the_gap(summarised, fake):
    chat = summarised().new_chat()
    chat.append([english(n) for n in range(1000)])
    reply = chat.turn("Hello again.")
    assert chat.receipt(reply["seq"])["omitted"][0][0] == 1
    assert chat.settled()["summary"]["version"] == 8


@sqlite_only
@pytest.mark.parametrize(
    "bad",
    [
        Reply(status=500),
        Reply(""),
        Reply("I can't help with that."),
        Reply("add fact: Amara", finish_reason="length"),
    ],
    ids=["error", "blank", "refusal", "cut off"],
)
def test_a_failed_fold_keeps_the_old_summary_and_catches_up_later(summarised, fake, bad):
    chat = summarised().new_chat()
    talk_until_folded(chat)
    good = chat.summary()
    fake.respond_with(lambda _: bad, "summarizer")
    chat.append([english(n) for n in range(200, 220)])
    assert chat.post("/compact").status_code == 502
    assert chat.summary() == good
    assert chat.read()["summary"]["last_error"]["code"] == "provider_error"
    assert chat.turn("Still there?")["status"] == "complete"

    chat.settled()
    fake.respond_with(good_summarizer, "summarizer")
    assert chat.call("/compact")["through_seq"] > good["through_seq"] + 10
    assert chat.read()["summary"]["last_error"] is None


@sqlite_only
def test_after_three_refusals_extractive_steps_in(summarised, fake):
    chat = summarised().new_chat()
    fake.respond_with(lambda _: "I can't help with that.", "summarizer")
    chat.append([english(n) for n in range(20)])
    assert [chat.post("/compact").status_code for _ in range(3)] == [502, 502, 200]
    first, second = (request.messages[-1]["content"].count("parcels") for request in fake.requests[:2])
    assert second <= first / 2 + 1
    summary = chat.summary()
    assert (summary["reason"], summary["model"]) == ("fallback", "extractive")
    assert summary["statements"]
    assert chat.read()["summary"]["last_error"] and chat.read()["summary"]["fell_back"]
    # With nothing left to fold, no failure is outstanding.
    assert chat.call("/compact") == summary
    assert chat.read()["summary"]["last_error"] is None


@sqlite_only
def test_turns_do_not_try_a_failed_fold_again_during_its_pause(summarised, fake):
    chat = summarised(backoff_seconds=100, max_attempts=1).new_chat()
    fake.respond_with(lambda _: Reply(status=500), "summarizer")
    for n in range(40):
        assert chat.turn(english(n))["status"] == "complete"
    assert len(requests_to(fake, "summarizer")) == 1
    assert check_replies(chat, requests_to(fake, "chat"))[-1]["omitted"]


@sqlite_only
def test_over_many_turns_the_summary_stays_small_and_is_seldom_rebuilt(summarised, fake):
    # In a small window, the summary fills and is compressed many times over.
    chat = summarised(recall="off", context_window=1000, output_reserve=125).new_chat()
    with chat.socket() as socket:
        for n in range(500):
            socket.send(content=english(n, padding=0))
            assert socket.until_final(2 * n + 2)["status"] == "complete"
    versions = chat.read("/summaries", limit=1000)["data"]
    assert 10 < len(versions) < 100
    assert sum(map(is_compression, fake.requests)) > 3
    assert max(version["tokens"] for version in versions) <= 875 // 4


@sqlite_only
@pytest.mark.parametrize(
    ("say", "word"),
    [
        (chinese, "資料庫遷移"),
        (lambda n: f"A Inês comprou {n + 100} cadeiras em Évora. " + "Foi um dia bom. " * 6, "cadeiras"),
    ],
    ids=["chinese", "portuguese"],
)
@pytest.mark.parametrize("summarizer", ["extractive", "openai:summarizer"])
def test_the_summary_is_in_the_language_of_the_chat(serve, fake, say, word, summarizer):
    fake.respond_with(good_summarizer, "summarizer")
    chat = serve(summary_model=summarizer).new_chat()
    chat.append([say(n) for n in range(30)])
    statements = chat.call("/compact")["statements"]
    assert any(word in statement["text"] and statement["supported"] for statement in statements)
    assert all("language" in request.messages[-1]["content"] for request in fake.requests)


def test_messages_that_arrive_during_a_fold_are_accounted_for(summarised, fake):
    chat = summarised(summary_wait_seconds=0).new_chat()
    held = Reply("NONE", hold_after=0)
    fake.script(held, model="summarizer")
    for n in range(35):
        chat.turn(english(n))
    assert held.reached.is_set()
    assert chat.read()["summary"]["pending"]
    held.release()
    chat.settled()
    chat.turn("And now?")
    receipts = check_replies(chat, requests_to(fake, "chat"))
    assert receipts[-2]["omitted"]
    assert receipts[-1]["summary_version"] >= 1


def test_a_turn_waits_for_the_fold_that_closes_its_gap(summarised, fake):
    chat = summarised().new_chat()
    chat.append([english(n) for n in range(34)])
    held = Reply("NONE", hold_after=0)
    fake.script(held, model="summarizer")
    with chat.socket() as socket:
        socket.send(content="Go on.")
        assert socket.until("status")["state"] == "summarizing"
        held.release()
        socket.until_final(36)
        assert "summary" in {frame["type"] for frame in socket.frames}
    receipt = chat.receipt(36)
    check_receipt(receipt, chat.messages()[:-1])
    assert (receipt["omitted"], receipt["summary_version"] > 0) == ([], True)


@sqlite_only
def test_a_cap_by_count_folds_too(serve, fake):
    chat = serve(max_recent_messages=6).new_chat()
    for n in range(12):
        chat.turn(english(n, padding=0))
        chat.settled()
    receipts = check_replies(chat, fake.requests)
    assert max(len(receipt["messages"]) for receipt in receipts) <= 1 + 6
    assert receipts[-1]["summary_through_seq"] >= 16
    assert not any(receipt["omitted"] for receipt in receipts)


@sqlite_only
def test_compact_answers_202_while_it_works(summarised, fake):
    chat = summarised().new_chat()
    assert chat.call("/compact")["version"] == 0
    held = Reply("NONE", hold_after=0)
    fake.script(held, model="summarizer")
    chat.append([english(n) for n in range(14)])
    assert chat.post("/compact", wait_seconds=0).status_code == 202
    held.release()
    wait_until(lambda: chat.summary()["version"])
