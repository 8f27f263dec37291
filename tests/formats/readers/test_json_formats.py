import json

import pytest

from tests.support.exports import chatgpt_chat
from tests.support.imports import EXPORTS, activity, as_bytes, card, read_all, read_one, said, times, zipped
from threadkeep.formats import json_stream

PATHS = {
    "grok": "ttl/30d/export_data/1/prod-grok-backend.json",
    "gemini": "Takeout/Meine Aktivitäten/Gemini-Apps/MeineAktivitäten.json",
    "ai-studio": "Google AI Studio/Flowers",
}


@pytest.mark.parametrize(("format", "export"), EXPORTS, ids=[format for format, _ in EXPORTS])
def test_each_export_gives_its_live_branch_and_its_dates(format, export, monkeypatch):
    files = [export, zipped({PATHS.get(format, "chat.json"): export, "settings.json": {"theme": "dark"}})]
    for chunk in (json_stream.CHUNK_CHARS, 32):
        monkeypatch.setattr(json_stream, "CHUNK_CHARS", chunk)
        for file in (*files, as_bytes(export).decode().encode("utf-16")):
            chat = read_one(file)
            assert (chat.format, said(chat)) == (
                format,
                [("user", "Which flower?"), ("assistant", "Clover.")],
            )
            assert [time[:10] for time in times(chat)] == ["2025-03-21"] * 2


def test_chatgpts_markers_go_and_other_brackets_stay():
    answer = '【休館日】 in \ue200entity\ue202["city","Lyon","France"]\ue201'
    answer += "【6†source】【3:0†a.pdf】.\ue200cite\ue202x\ue201"
    chat = read_one([chatgpt_chat("a", ["What is 【6†source】?", answer])])
    assert said(chat) == [("user", "What is 【6†source】?"), ("assistant", "【休館日】 in Lyon.")]


@pytest.mark.parametrize("prefix", ["Prompted ", "送信したメッセージ: ", "Has dicho: ", "Zadano pytanie "])
def test_gemini_prompts_are_one_chat_when_minutes_apart_or_linked(prefix):
    link = {"titleUrl": "https://gemini.google.com/app/abc"}
    records = [
        activity(f"{prefix}Later", "20:00", "<p>B</p>", **link),
        activity(f"{prefix}No answer: why?", "13:10"),
        activity("Gave feedback: good", "13:05"),
        activity(
            f"{prefix}List", "13:00", "<p>a_b &amp; <b>c</b><br>d</p><ul><li>e</li></ul><pre>x &lt; 1</pre>"
        ),
        activity(f"{prefix}Earlier", "09:00", "<p>A</p>", **link),
        activity(f"{prefix}Alone", "08:00", "<p>C</p>"),
    ]
    chats, reader = read_all(records)
    assert sorted([line.content for line in chat.lines] for chat in chats) == [
        ["Alone", "C"],
        ["Earlier", "A", "Later", "B"],
        ["List", "a_b & **c**\nd\n\n- e\n\n```\nx < 1\n```", "No answer: why?"],
    ]
    guessed = {"words that open every prompt (taken for Google's own)": 2} if "Zadano" in prefix else {}
    assert +reader.skipped == {"records of activity that are not prompts": 1, **guessed}


@pytest.mark.parametrize(
    "stamp",
    ["Mar 21, 2025, 6:00:00 AM PDT", "21.03.2025, 14:00:00 GMT+01:00", "2025年3月21日 晚上9:00:00 CST"],
)
def test_takeouts_page_is_the_same_chat_as_its_json(stamp):
    page = card(f"Prompted&nbsp;a &lt;b&gt;<br>c<br>{stamp}<br><p>One<br>1 May 2020, 10:00</p>")
    chat = read_one(page, timezone="Asia/Taipei")
    twin = read_one([activity("Prompted a <b>\nc", "13:00", "<p>One<br>1 May 2020, 10:00</p>")])
    assert (said(chat), times(chat), chat.source()) == (said(twin), times(twin), twin.source())


def test_a_sillytavern_group_keeps_its_names():
    lines = [{"name": name, "is_user": name == "Piet", "mes": "Hi"} for name in ("Bee", "Piet", "Wasp")]
    chat = read_one("\n".join(map(json.dumps, lines)))
    assert [(line.name, line.role) for line in chat.lines] == [
        ("Bee", "assistant"),
        ("Piet", "user"),
        ("Wasp", "assistant"),
    ]


def test_an_unknown_grok_sender_takes_the_next_turn_and_is_reported():
    senders = ["person", "Grok-4", "Grok-4", "person", None]
    responses = [{"response": {"sender": sender, "message": "x"}} for sender in senders]
    [chat], reader = read_all({"conversation": {}, "responses": responses})
    assert [line.role for line in chat.lines] == ["user", "assistant", "assistant", "user", "assistant"]
    assert [count for what, count in reader.skipped.items() if "unknown sender" in what] == [3]


def test_a_message_with_no_role_is_not_called_a_tools():
    _, reader = read_all({"messages": [{"from": "Bo", "text": "Hi"}, {"role": "tool", "content": "1"}]})
    assert +reader.skipped == {
        "messages with no role such as user or assistant": 1,
        "tool, reasoning and hidden messages": 1,
    }


def test_a_chatgpt_link_keeps_its_words():
    answer = "See \ue200url\ue202Bees\ue202https://example.org\ue201【message idx†source】."
    assert said(read_one([chatgpt_chat("a", ["Where?", answer])]))[1][1] == "See [Bees](https://example.org)."
