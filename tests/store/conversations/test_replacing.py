"""Editing and regenerating in one step, and undoing that."""

import pytest

from tests.support.fake_provider import Reply
from tests.support.server import Chat, error_code
from tests.support.talk import english


def live(chat):
    return [(each["seq"], each["content"], each["pinned"]) for each in chat.messages()]


def test_an_edit_takes_the_place_and_the_pin_of_the_old_message(server):
    chat = server.new_chat()
    chat.append([{"role": "user", "name": "Mei", "content": "I like tea.", "pinned": True}])
    chat.turn("And cake.")
    turn = chat.call("/turns", content="I like coffee.", replaces=1, epoch=0, key="edit")
    assert [turn["message"][field] for field in ("seq", "name", "pinned")] == [4, "Mei", True]
    assert [each["seq"] for each in chat.messages()] == [4, 5]
    assert "tea" not in str(chat.receipt(5)["messages"])
    assert chat.read()["title"] == "I like coffee."
    assert chat.call("/turns", content="I like coffee.", replaces=1, epoch=0, key="edit") == turn
    assert server.faults() == []


def test_a_regenerated_reply_answers_the_same_prompt_and_goes_with_its_question(server):
    chat = server.new_chat()
    chat.turn("One.")
    chat.turn("Two.", instructions="Mind the otter.")
    again = chat.turn(replaces=4, instructions="Mind the otter.")
    assert (again["seq"], again["reply_to"]) == (5, 3)
    assert chat.receipt(5)["messages"] == chat.receipt(4)["messages"]
    chat.delete("/messages/3")
    assert "otter" not in chat.request("GET", "/export").text
    assert server.faults() == []


def test_the_reply_to_an_erased_message_is_regenerated_with_no_blank_message(chat, fake):
    chat.turn("One.")
    chat.turn("Two.")
    chat.delete("/messages/3")
    assert chat.turn(replaces=4)["status"] == "complete"
    assert all(text.strip() for text in fake.requests[-1].texts)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"content": "word " * 60_000, "replaces": 3}, "context_overflow"),
        ({"content": "New.", "replaces": 3, "epoch": 7}, "conflict"),
        ({"content": "New.", "replaces": 3, "key": "first"}, "conflict"),
        ({"content": "New.", "replaces": 4}, "invalid_request"),
        ({"content": "New.", "replaces": 5}, "invalid_request"),
        ({"content": "New.", "replaces": 0}, "invalid_request"),
        ({"replaces": 3}, "invalid_request"),
    ],
    ids=["too long", "old epoch", "used key", "a reply", "past the end", "zero", "not a reply"],
)
def test_a_refused_turn_retires_nothing(chat, fields, code):
    chat.turn("One.", key="first")
    chat.turn("Two.")
    before = chat.read(), chat.messages()
    assert error_code(chat.post("/turns", **fields)) == code
    assert (chat.read(), chat.messages()) == before


@pytest.mark.parametrize("undoes", [False, True])
def test_editing_a_waiting_message_lets_the_reply_before_it_finish(server, chat, fake, undoes):
    fake.script(held := Reply("One two three", hold_after=1))
    with chat.socket() as socket:
        socket.send(content="Count.")
        socket.until_text(2, "One")
        socket.send(content="And thne?")
        socket.send(content="And then?", replaces=3)
        socket.until("reset")
        if undoes:
            chat.call("/unrewind")
    held.release()
    chat.turn("Thanks.")
    rest = ["And thne?", ""] if undoes else ["And then?", "Noted."]
    assert chat.texts() == ["Count.", "One two three", *rest, "Thanks.", "Noted."]
    assert server.faults() == []


def test_only_a_turn_may_replace(chat):
    chat.turn("One.")
    for route in ("/ask", "/context"):
        assert error_code(chat.post(route, content="New.", replaces=1)) == "invalid_request"
    assert len(chat.messages()) == 2


def test_a_socket_sees_its_edit_acknowledged_and_a_second_editor_is_refused(chat):
    chat.turn("One.")
    with chat.socket() as socket:
        socket.send(content="New.", replaces=1, key="edit")
        socket.until("reset")
        assert socket.until("message")["message"]["key"] == "edit"
        socket.send(content="Other.", replaces=1)
        assert socket.until("error")["code"] == "conflict"


def test_undoing_brings_back_the_messages_with_their_summary_pins_and_search(server, folded):
    folded.patch("/messages/5", pinned=True)
    before, summary, title = live(folded), folded.summary(), folded.read()["title"]
    folded.turn("Start again with walruses.", replaces=1)
    for n in range(20, 26):
        folded.turn(english(n, padding=0))
        folded.settled()
    meanwhile = folded.summary()["version"]
    assert error_code(folded.post("/unrewind", epoch=0)) == "conflict"

    assert folded.call("/unrewind", epoch=folded.read()["epoch"])["title"] == title
    assert live(folded) == before
    now = folded.summary()
    assert (now["statements"], now["through_seq"]) == (summary["statements"], summary["through_seq"])
    assert [
        len(server.http.get(f"/api/conversations?q={q}").json()["data"]) for q in ("111", "walruses")
    ] == [1, 0]
    assert error_code(folded.post("/summaries", base_version=now["version"], restore=meanwhile)) == "conflict"
    folded.call("/summaries", base_version=now["version"], restore=1)
    assert "walruses" not in str(folded.receipt(folded.turn("What about animals?")["seq"])["messages"])
    assert error_code(folded.post("/unrewind")) == "conflict"
    assert server.faults() == []


def test_undoing_goes_back_one_step_at_a_time(server):
    chat = server.new_chat()
    chat.turn("One.")
    chat.turn("Two.")
    states = [live(chat)]
    for seq in (3, 1):
        chat.turn(f"In place of {seq}.", replaces=seq)
        states.append(live(chat))
    assert error_code(Chat(server, chat.call("/fork")["id"]).post("/unrewind")) == "conflict"
    for state in states[1::-1]:
        chat.call("/unrewind")
        assert live(chat) == state
        assert server.faults() == []
    copy = Chat(server, chat.call("/fork")["id"])
    assert (live(copy), server.faults()) == (states[0], [])


@pytest.mark.parametrize("erase_first", [True, False])
def test_erased_text_stays_erased_through_an_undo(server, folded, erase_first):
    text = folded.messages()[2]["content"]
    assert any(3 in each["sources"] for each in folded.summary()["statements"])
    folded.patch("/messages/3", pinned=True)
    folded.call("/rewind", seq=0)
    steps = [lambda: folded.delete("/messages/3"), lambda: folded.call("/unrewind")]
    for step in steps if erase_first else steps[::-1]:
        step()
    folded.settled()
    assert live(folded)[2] == (3, "", False)
    assert text not in folded.request("GET", "/export").text
    assert server.faults() == []


def test_corrections_from_before_and_since_outlast_an_undo(folded):
    def edit(**changes):
        return folded.call("/summaries", base_version=folded.summary()["version"], **changes)

    first, *_, last = folded.summary()["statements"]
    edit(replace=[{"id": last["id"], "text": "Corrected before."}])
    folded.call("/rewind", seq=folded.read("/summaries/1")["through_seq"] + 2)
    assert "Corrected before." not in edit(remove=[first["id"]], add=[{"text": "Added since."}])["text"]
    folded.call("/unrewind")
    texts = {each["text"] for each in folded.summary()["statements"]}
    assert {"Corrected before.", "Added since."} <= texts
    assert not texts & {first["text"], last["text"]}
