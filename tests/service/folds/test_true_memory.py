from datetime import UTC, datetime, timedelta

import pytest

from tests.memory.summary.talking import notes
from tests.support.fake_provider import Reply


def say(chat, moment, *texts):
    said = [{"role": "user", "content": text, "created_at": moment} for text in texts]
    chat.call("/messages", messages=[*said, {"role": "assistant", "content": "Noted.", "created_at": moment}])
    return chat.call("/compact", all=True)


def test_the_prompt_has_what_is_true_now_with_its_dates_and_requests(serve, fake):
    chat = serve().new_chat(settings={"timezone": "America/Los_Angeles"})
    first = ("I live in Lisbon.", "My exam is tomorrow.", "From now on give temperatures in Celsius.")
    say(chat, "2025-03-03T07:30:00Z", *first)
    summary = say(chat, "2025-06-10T20:00:00Z", "We moved to Porto last week.")
    chat.turn("How hot should the oven be?")
    system = fake.requests[-1].messages[0]["content"]
    requests, quoted = system.split("<summary>")
    assert "From now on give temperatures in Celsius." in requests
    assert "[2025-03-02] user: My exam is tomorrow. (tomorrow: 2025-03-03)" in quoted
    assert "[2025-06-10] user: We moved to Porto" in quoted
    assert "Lisbon" not in system
    assert [(each["text"], each["why"]) for each in summary["removed"]] == [
        ("user: I live in Lisbon.", "replaced")
    ]


def test_a_loop_is_stopped_early_and_the_audit_says_that_the_server_stepped_in(serve, fake):
    server = serve(summary_model="openai:summarizer")
    chat = server.new_chat()
    fake.script(
        endless := Reply(notes(*["The user plays the cello."] * 40), hold_after=120), model="summarizer"
    )
    summary = say(chat, "2025-03-02T12:00:00Z", "I am allergic to peanuts.")
    endless.release()
    assert (summary["reason"], summary["model"], summary["stepped_in"]) == (
        "fallback",
        "extractive",
        {"loop": 1},
    )
    assert [each["text"] for each in summary["statements"]] == ["user: I am allergic to peanuts."]
    assert "json_schema" in fake.requests[-1].body["response_format"]
    [event] = server.http.get("/api/events", params={"conversation_id": chat.id}).json()["data"]
    assert (event["action"], event["details"]) == ("fold_corrected", {"version": 1, "loop": 1})


@pytest.mark.sqlite_only
def test_a_persons_edit_is_dated_and_can_be_a_standing_request(serve):
    chat = serve().new_chat()
    [exam] = say(chat, "2025-03-02T12:00:00Z", "My exam is tomorrow.")["statements"]
    summary = chat.call(
        "/summaries",
        base_version=1,
        replace=[{"id": exam["id"], "text": "My viva is tomorrow."}],
        add=[{"text": "Always answer in French."}, {"text": "The rent is due tomorrow."}],
    )
    request, rent, viva = summary["statements"]
    now = datetime.fromisoformat(rent["said_at"])
    assert abs(datetime.now(UTC) - now) < timedelta(hours=1)
    assert [each["standing"] for each in summary["statements"]] == [True, False, False]
    assert request["kind"] == "constraint"
    assert rent["dates"][0]["date"] == str(now.date() + timedelta(1))
    assert viva["dates"][0]["date"] == "2025-03-03"
