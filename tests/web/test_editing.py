import json

import pytest
from playwright.sync_api import expect

from tests.support.fake_provider import Reply
from tests.support.page import message, press, say, until, visit
from tests.support.server import wait_until

pytestmark = pytest.mark.sqlite_only
OLD = ["One", "Two", "Three", "Four"]
EDITED = ["New", "Noted."]


@pytest.fixture
def chat(chat):
    chat.append(OLD)
    return chat


class Line:
    """Stands in the page's socket. While `loses` is "send" or "answer", that half of a turn goes missing."""

    def __init__(self, page, loses=None):
        self.loses = loses
        self.sent = 0
        self._page = page
        page.route_web_socket("**/ws*", self._connect)

    def _connect(self, near):
        self._near, far = near, near.connect_to_server()

        def up(frame):
            self.sent += json.loads(frame)["type"] == "send"
            if self.loses != "send":
                far.send(frame)

        near.on_message(up)
        far.on_message(lambda frame: (self.loses == "answer" and self.sent) or near.send(frame))

    def until(self, condition):
        until(self._page, condition)

    def drop(self):
        self._near.close()


def edit(page, seq, text):
    press(message(page, seq), "Edit")
    message(page, seq).get_by_role("textbox").fill(text)
    page.keyboard.press("Enter")


def shows(page, chat, texts):
    expect(page.locator("article > :is(.verbatim, .prose)")).to_have_text(texts)
    wait_until(lambda: chat.texts() == texts)


def test_undo_survives_a_reload_and_walks_back(chat, page, fake):
    chat.patch("/messages/1", pinned=True)
    visit(page, chat)
    edit(page, 1, "New")
    shows(page, chat, EDITED)
    fake.script(Reply("Again."))
    message(page, 6).get_by_role("button", name="Regenerate").dblclick()
    shows(page, chat, ["New", "Again."])
    expect(page.locator(".unsent")).to_have_count(0)
    for texts, offers in ((EDITED, 1), (OLD, 0)):
        page.reload()
        press(page, "Undo")
        shows(page, chat, texts)
        # The socket may show an undo before the page has had its answer, and noted the next step.
        expect(page.locator(".undo")).to_have_count(offers)


def test_undo_asks_before_it_retires_later_messages_even_unseen_ones(chat, page):
    line = Line(page)
    visit(page, chat)
    edit(page, 1, "New")
    shows(page, chat, EDITED)
    line.loses = "answer"
    chat.turn("Later")
    press(page, "Undo")
    press(page.locator("dialog"), "Cancel")
    assert chat.texts() == [*EDITED, "Later", "Noted."]
    line.loses = None
    press(page, "Undo")
    press(page.locator("dialog"), "Undo")
    shows(page, chat, OLD)


def test_undo_is_withdrawn_when_the_latest_edit_is_someone_elses(chat, page):
    visit(page, chat)
    edit(page, 1, "New")
    expect(page.locator(".undo")).to_be_visible()
    chat.turn("Theirs", replaces=chat.turn("Later")["reply_to"])
    shows(page, chat, [*EDITED, "Theirs", "Noted."])
    expect(page.locator(".undo")).to_have_count(0)


@pytest.mark.parametrize("cut", ["drop", "reload"])
@pytest.mark.parametrize("loses", ["send", "answer"])
@pytest.mark.parametrize("new", [EDITED, ["One", "Two", "Three", "Noted."]], ids=["edit", "regenerate"])
def test_a_cut_leaves_the_old_chat_or_the_new_and_the_step_is_made_once(chat, page, fake, new, loses, cut):
    line = Line(page, loses)
    visit(page, chat)
    edit(page, 1, "New") if new == EDITED else press(message(page, 4), "Regenerate")
    line.until(lambda: line.sent and chat.texts() == (OLD if loses == "send" else new))
    expect(page.locator("article")).to_have_count(4)
    expect(page.locator(".unsent")).to_contain_text("In place of #")
    line.loses = None
    line.drop() if cut == "drop" else page.reload()
    shows(page, chat, new)
    expect(page.locator(".unsent")).to_have_count(0)
    press(page, "Undo")
    shows(page, chat, OLD)
    assert len(fake.requests) == 1


def test_a_refused_edit_keeps_the_chat_and_the_typed_text(chat, page):
    visit(page, chat)
    edit(page, 1, long := "word " * 3000)
    expect(page.locator(".unsent")).to_contain_text("does not fit")
    page.reload()
    shows(page, chat, OLD)
    box = page.locator(".unsent").get_by_role("textbox")
    expect(box).to_have_value(long)
    box.fill("New")
    press(page, "Send again")
    shows(page, chat, EDITED)


@pytest.mark.parametrize(
    ("rewound_to", "button", "texts"),
    [(3, "Send again", ["One", "Two", *EDITED]), (1, "Send as a new message", ["One", *EDITED])],
)
def test_an_edit_that_was_overtaken_waits_for_a_second_look(chat, page, rewound_to, button, texts):
    line = Line(page, "send")
    visit(page, chat)
    edit(page, 3, "New")
    line.until(lambda: line.sent)
    chat.call("/rewind", seq=rewound_to)
    line.loses = None
    page.reload()
    expect(page.locator(".unsent")).to_contain_text("Something changed meanwhile")
    shows(page, chat, OLD[:rewound_to])
    press(page, button)
    shows(page, chat, texts)


@pytest.mark.parametrize("away", [False, True])
def test_a_failed_regeneration_puts_the_old_reply_back_and_says_why(chat, page, fake, away):
    fake.script(held := Reply(hold_after=0, break_after=0, error="Out of tea."), Reply(status=401))
    visit(page, chat)
    press(message(page, 4), "Regenerate")
    expect(message(page, 5)).to_be_visible()
    if away:
        page.goto("about:blank")
    held.release()
    if away:
        wait_until(lambda: chat.messages()[-1]["status"] == "failed")
        visit(page, chat)
    expect(page.locator(".notice")).to_contain_text("the old one is back")
    expect(page.locator(".notice")).to_contain_text(chat.messages(retired=True)[-1]["error"]["message"])
    shows(page, chat, OLD)


def test_a_failed_regeneration_stays_if_the_chat_has_gone_on(chat, page, fake):
    fake.script(held := Reply(hold_after=0, break_after=0, error="Out of tea."), Reply(status=401))
    visit(page, chat)
    press(message(page, 4), "Regenerate")
    say(page, "Later")
    expect(message(page, 7)).to_be_visible()
    held.release()
    expect(message(page, 7)).to_contain_text("Noted.")
    press(page, "Undo")
    expect(page.locator("dialog")).to_be_visible()
    assert chat.texts() == ["One", "Two", "Three", "", "Later", "Noted."]
