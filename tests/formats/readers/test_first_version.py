import pytest

from tests.support.imports import read_one


@pytest.mark.parametrize(
    ("content", "source"),
    [
        (
            "[2025-03-21 13:00] Interviewer: Why?\n[2025-03-21 13:01] Candidate: Bees.\n\nAnd honey.",
            "transcript:95134addd0b6f99796a159eca40e0f8e",
        ),
        (
            "Interviewer: Why?\nDr. Lee: And when?\nCandidate: Bees.",
            "transcript:baa7bded4eb93bf51d72de4fddf7ea3e",
        ),
        (
            {"history": {"messages": {}}, "messages": [{"role": "user", "content": "Hi"}]},
            "openai:91fef150219cbee8a8f42ac6061d0ac8",
        ),
    ],
)
def test_a_file_now_read_otherwise_is_known_by_what_version_0_1_stored_it_under(content, source):
    chat = read_one(content)
    assert chat.source() != chat.former_source() == source
