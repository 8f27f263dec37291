"""Days in prompts, in the conversation's zone, and a summary that also covers the recent share."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.server import Chat, error_code
from tests.support.talk import english
from threadkeep import load_counter

FRIDAY_NIGHT_IN_LOS_ANGELES = "2026-03-07T07:30:00Z"


@pytest.fixture
def server(serve):
    return serve(summary_model="extractive", timezone="America/Los_Angeles")


def said(content, at=FRIDAY_NIGHT_IN_LOS_ANGELES, role="user"):
    return {"role": role, "content": content, "created_at": at}


def sent(chat, reply):
    return [each["content"] for each in chat.receipt(reply["seq"])["messages"]]


def test_the_conversations_zone_decides_the_day_and_a_receipt_keeps_its_own(server, fake):
    chat = server.new_chat()
    chat.append([said("Good night."), said("Sleep well.", role="assistant")])
    reply = chat.turn("I am back.")
    today = datetime.fromisoformat(reply["created_at"]).astimezone(ZoneInfo("America/Los_Angeles"))
    first, _, last = prompt = sent(chat, reply)
    assert first == "(Today is Friday, 2026-03-06.)\n\nGood night."
    assert last.endswith(f"(Today is {today:%A, %Y-%m-%d}.)\n\nI am back.")
    assert (chat.receipt(4)["layout"], chat.receipt(4)["messages"]) == (2, fake.requests[0].messages)

    assert chat.patch(settings={"timezone": "asia/taipei"}).json()["settings"] == {"timezone": "Asia/Taipei"}
    assert sent(chat, chat.turn("Again."))[0].startswith("(Today is Saturday, 2026-03-07.)")
    exported = chat.request("GET", "/export").content
    chat.delete()
    copy = server.imported(exported)[0]
    assert (sent(copy, reply), server.faults()) == (prompt, [])


def test_an_unknown_zone_is_refused_with_an_example(server):
    for name in ("Mars/Olympus", "UTC+8", "", "../etc/passwd", "Asia", "localtime", 8, True, ["UTC"], {}):
        answer = server.http.post("/api/conversations", json={"settings": {"timezone": name}})
        assert (error_code(answer), "Asia/Taipei" in answer.text) == ("invalid_request", True), name


def test_times_at_the_ends_of_the_calendar_do_not_stop_a_turn_or_a_fold(server):
    chat = server.new_chat()
    chat.append(
        [said("Order 7 went to Oslo.", at) for at in ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z")]
    )
    chat.call("/compact", all=True)
    assert (chat.turn("Where did order 7 go tomorrow?")["status"], server.faults()) == ("complete", [])


def test_date_lines_count_against_the_budget(server):
    chat = server.new_chat(settings={"context_window": 600, "output_reserve": 100, "recall": "off"})
    days = [datetime(2025, 1, 1, 20, tzinfo=UTC) + timedelta(days=n) for n in range(60)]
    chat.append([said(f"Day {n}.", day.isoformat()) for n, day in enumerate(days)])
    receipt = chat.call("/context", content="And now?")
    assert receipt["tokens"]["total"] == load_counter().request(receipt["messages"]) <= 500
    assert receipt["omitted"] == [[1, receipt["recent"][0][0] - 1]]


def test_compacting_all_summarises_a_short_chat_and_prompts_still_show_it(server):
    chat = server.new_chat()
    chat.append([said("I sent 12 parcels to Oslo."), said("Noted.", role="assistant")])
    assert chat.call("/compact")["version"] == 0
    summary = chat.call("/compact", all=True)
    assert (summary["version"], summary["through_seq"]) == (1, 2)
    assert chat.call("/compact", all=True) == chat.call("/compact") == summary

    receipt = chat.receipt(chat.turn("And then?")["seq"])
    assert (receipt["summary_through_seq"], receipt["recent"], receipt["omitted"]) == (2, [[1, 3]], [])
    assert summary["text"] in receipt["messages"][0]["content"]
    copy = Chat(server, chat.call("/fork")["id"])
    assert copy.call("/context", content="More?")["recent"] == [[1, 5]]
    assert server.faults() == []


def test_summarised_messages_leave_the_prompt_without_being_omitted(server):
    chat = server.new_chat(settings={"context_window": 1200, "output_reserve": 200, "recall": "off"})
    chat.append([english(n) for n in range(20)])
    assert chat.call("/compact", all=True)["through_seq"] == 20
    assert 15 < chat.call("/context", content="Hi")["recent"][0][0] <= 19
    crowded = chat.call("/context", content="word " * 900)
    assert (crowded["recent"], crowded["omitted"]) == ([[21, 21]], [])
    assert "left out" not in str(crowded["messages"])

    chat.append([english(n) for n in range(20, 30)])
    through = chat.call("/compact")["through_seq"]
    assert chat.call("/context", content="Hi")["recent"] == [[through + 1, 31]]
