import pytest

from tests.support.server import error_code, succeeded
from threadkeep.client import Client
from threadkeep.service.resuming import question_in

ANA = {"candidate": "Ana Silva", "position": "Night baker"}


def test_an_interview_is_titled_by_candidate_and_position_unless_it_was_given_a_title(server):
    chat = server.new_chat(template="interview", variables=ANA)
    chat.turn("Hello.")
    assert chat.read()["title"] == "Ana Silva · Night baker"
    for words in ("silva", "night bak"):
        assert [each["id"] for each in server.http.get(f"/api/conversations?q={words}").json()["data"]] == [
            chat.id
        ]
        assert server.http.get(f"/api/search?q={words}").json()["data"][0]["conversation_id"] == chat.id

    def title_after(chat, **changes):
        return succeeded(chat.patch(template="interview", variables=ANA, **changes))["title"]

    named = server.new_chat(title="Mine", template="interview", variables=ANA)
    assert (title_after(named), title_after(named, title="New")) == ("Mine", "New")
    assert title_after(named, title=None) == "Ana Silva · Night baker"
    (unnamed := server.new_chat()).append(["My first words."])
    assert title_after(unnamed) == "Ana Silva · Night baker"
    unnamed.delete("/messages/1")
    assert unnamed.read()["title"] == "Ana Silva · Night baker"


def test_an_imported_transcript_is_given_a_template_and_goes_on(server, fake):
    [chat] = server.imported("Interviewer: Welcome. What did you bake?\nCandidate: Rye.", "round2.txt")
    for bad in (
        {"template": "interview"},
        {"template": "nothing"},
        {"variables": ANA},
        {"template": "interview", "variables": ANA, "system": "Both."},
    ):
        assert error_code(chat.patch(title="Lost", **bad)) == "invalid_request"
    with Client(server.url) as client:
        for _ in range(2):
            variables = ANA | {"blind_spots": ["No dates for the bakery."]}
            changed = client.update_conversation(chat.id, template="interview", variables=variables)
            assert changed.title == "Ana Silva · Night baker · round2"
        assert client.update_conversation(chat.id, template=None).system == changed.system
        asked = client.resume(chat.id).last_question
        assert (asked.seq, asked.text, asked.answered) == (1, "What did you bake?", True)
    fake.script("Thanks. Tell me about the dates.")
    chat.turn()
    system, *said = fake.requests[0].texts
    assert "You are interviewing Ana Silva" in system and "- No dates for the bakery." in system
    assert "Rye." in said[-1]
    assert chat.read("/resume")["last_question"] == {
        "seq": 3,
        "text": "Tell me about the dates.",
        "answered": False,
    }
    chat.delete("/messages/3")
    chat.delete("/messages/2")
    assert chat.read("/resume")["last_question"] == {
        "seq": 1,
        "text": "What did you bake?",
        "answered": False,
    }
    assert server.faults() == []


@pytest.mark.parametrize(
    ("reply", "question"),
    [
        ("Good. **Why rye?** And for how long? Take your time.", "Why rye? And for how long?"),
        ("Why not? It works.\n\n1. What came next?", "What came next?"),
        (
            "Thanks. To begin, please walk me through your last job.",
            "To begin, please walk me through your last job.",
        ),
        ("了解。請你談談上一份工作。", "請你談談上一份工作。"),
        ("很好。為什麼離職？慢慢想。", "為什麼離職？"),
        ("That is all. I will describe the next steps by mail.", None),
        ("Use this:\n```sql\nSELECT * FROM t WHERE id = ?\n```", None),
        ("", None),
    ],
)
def test_the_question_in_a_reply(reply, question):
    assert question_in(reply) == question
