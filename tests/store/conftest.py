import pytest

from tests.support.talk import english, good_summarizer


@pytest.fixture
def server(serve, fake):
    fake.respond_with(good_summarizer, "summarizer")
    return serve(summary_model="openai:summarizer", max_recent_messages=8)


@pytest.fixture
def folded(server):
    """Twelve turns and three summary versions."""
    chat = server.new_chat(system="You are a clerk.")
    for n in range(12):
        chat.turn(english(n, padding=0))
        chat.settled()
    assert chat.summary()["version"] >= 2
    return chat
