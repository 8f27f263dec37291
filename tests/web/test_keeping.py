"""Nothing that is typed is lost, and nothing is done twice."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.fake_provider import Reply
from tests.support.page import act, drop, message, press, say, until, visit
from tests.support.pictures import picture
from tests.support.reporting import answer, finding

pytestmark = pytest.mark.sqlite_only
RED = picture("red")


@pytest.fixture
def server(serve, fake):
    fake.window = 16_000
    return serve(context_window=fake.window)


def test_the_start_form_outlasts_another_template_a_reload_and_a_lost_answer(server, page, fake):
    page.goto(server.url)
    page.get_by_role("radio", name="Interview", exact=True).check()
    page.get_by_label("Position").fill("Night baker")
    page.get_by_role("radio", name="Assistant").check()
    page.locator("#message-box").fill("pasted" + " " * 2**20)  # Spaces are quick to lay out.
    press(page, "Start")
    press(page, "Attach it as a document")
    drop(page, ".welcome", "cv.txt", "Six years of sourdough.")
    drop(page, ".welcome", "red.png", RED, "image/png")
    page.locator("#message-box").fill("Hello")
    page.get_by_role("switch", name="Private chat").click()
    page.get_by_role("radio", name="Interview", exact=True).check()
    page.reload()
    expect(page.locator(".attachment .title")).to_contain_text(["Pasted: pasted", "cv.txt"])
    page.locator(".attachment .icon-button").first.click()

    page.route("**/api/conversations", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Start")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.get_by_role("button", name="Start", exact=True).dblclick()
    expect(message(page, 2)).to_contain_text("Noted.")
    [made] = server.http.get("/api/conversations").json()["data"]
    assert made["settings"]["isolated"] and "Night baker" in made["system"]
    assert "sourdough" in str(fake.requests[0].messages) and fake.requests[0].images == [RED]
    page.get_by_role("link", name="New conversation").click()
    expect(page.locator(".opening textarea")).to_have_value("")
    expect(page.locator(".attachment, .previews, .variables")).to_have_count(0)


def test_every_box_of_a_conversation_outlasts_a_reload(server, chat, page):
    chat.append(["One", "Two", "Three", "Four"])
    chat.call("/summaries", base_version=0, add=[{"text": "Likes tea."}, {"text": "Has a cat."}])
    visit(page, chat)
    statement = page.locator(".statement", has_text="Likes tea.")
    dialogs = {"Rename": "Title", "Forget something": "Words to forget", "Use a template": "Position"}
    for action, label in dialogs.items():
        act(page, action)
        page.get_by_label(label, exact=True).fill(f"Typed in {label}")
        page.keyboard.press("Escape")
    statement.locator("> button").click()
    for scope, button in ((statement, "Correct"), (page, "Add a statement"), (message(page, 3), "Edit")):
        press(scope, button)
        scope.get_by_role("textbox", name=button).fill(f"Typed in {button}")
        page.keyboard.press("Escape")
    page.locator("#message-box").fill("Typed in Message")
    page.get_by_role("link", name="Reports").click()
    page.get_by_role("radio", name="Scorecard").check()
    page.get_by_label("Criteria").fill("Typed in Criteria")
    page.reload()
    expect(page.get_by_label("Criteria")).to_have_value("Typed in Criteria")
    page.get_by_role("link", name="Back to the conversation").click()
    for label in ("Correct", "Add a statement", "Edit", "Message"):
        expect(page.get_by_role("textbox", name=label, exact=True)).to_have_value(f"Typed in {label}")
    for action, label in dialogs.items():
        act(page, action)
        expect(page.get_by_label(label, exact=True)).to_have_value(f"Typed in {label}")
        press(page.locator("dialog"), "Cancel")
    assert "Typed in Title" not in page.evaluate("JSON.stringify(localStorage)")

    # The statement is replaced and the message retired, each while its change is being typed.
    tea = next(each["id"] for each in chat.summary()["statements"] if "tea" in each["text"])
    chat.call("/summaries", base_version=1, replace=[{"id": tea, "text": "Likes green tea."}])
    correction = page.locator(".editor", has_text="now reads: “Likes green tea.”")
    expect(correction.get_by_role("textbox")).to_have_value("Typed in Correct")
    press(page, "Older version")
    expect(statement.get_by_role("textbox")).to_have_value("Typed in Correct")
    press(page, "Newer version")
    press(correction, "Save")
    expect(page.locator(".statement", has_text="Typed in Correct")).to_contain_text("Locked")
    assert {each["text"] for each in chat.summary()["statements"]} == {"Typed in Correct", "Has a cat."}
    chat.call("/rewind", seq=2)
    press(page, "Send as a new message")
    until(page, lambda: chat.texts() == ["One", "Two", "Typed in Edit", "Noted."])
    chat.delete()
    for label in ("Message", "Add a statement"):
        expect(page.locator(".gone")).to_contain_text(f"Typed in {label}")


def test_what_is_sent_offline_goes_out_after_its_chat_and_its_tab_are_closed(server, chat, page, fake):
    closed = server.new_chat(title="Closed")
    fake.script(Reply("One two", hold_after=1))
    visit(page, chat)
    say(page, "Count.")
    expect(message(page, 2)).to_contain_text("One")
    page.context.set_offline(True)
    press(page, "Stop")
    expect(message(page, 2)).to_contain_text("Stopping")
    drop(page, ".transcript", "red.png", RED, "image/png")
    for text in ("First", "Second", "Mistake"):
        say(page, text)
    press(page.locator(".unsent").last, "Take it back")
    press(page, "Discard")
    page.get_by_role("link", name="Closed").click()
    say(page, "Too late")
    expect(page.locator(".rows a", has_text="Not sent")).to_have_count(1)
    page.close()
    closed.patch(closed=True)

    page.context.set_offline(False)
    tabs = [page.context.new_page() for _ in range(2)]
    for tab in tabs:
        tab.goto(server.url)
    until(tabs[0], lambda: chat.texts() == ["Count.", "One", "First", "Noted.", "Second", "Noted."])
    assert chat.messages()[1]["status"] == "cancelled" and fake.requests[1].images == [RED]
    tabs[0].get_by_role("link", name="Show it").click()
    expect(tabs[0].locator(".unsent")).to_contain_text("This conversation is finished.")
    expect(tabs[0].locator(".unsent textarea")).to_have_value("Too late")


def test_a_send_that_a_stopping_server_refuses_is_tried_again_in_order(server, chat, page):
    visit(page, chat)
    server.service.runner.is_stopping = True
    for text in ("First", "Second"):
        say(page, text)
    expect(page.locator(".unsent").first).to_contain_text("Trying again")
    server.restart()
    expect(message(page, 4)).to_contain_text("Noted.")
    assert chat.texts() == ["First", "Noted.", "Second", "Noted."]


def test_the_words_that_the_released_page_kept_are_taken_up(server, chat, page):
    page.goto(f"{server.url}/healthz")
    kept = {"draft": "Half", "outbox": [{"key": "web-1", "content": "Waiting"}]}
    for kind, value in kept.items():
        page.evaluate(
            "item => sessionStorage.setItem(...item)", [f"threadkeep.{kind}.{chat.id}", json.dumps(value)]
        )
    visit(page, chat)
    expect(message(page, 1)).to_contain_text("Waiting")
    expect(page.locator("#message-box")).to_have_value("Half")


def test_a_second_press_does_nothing(chat, page):
    chat.call("/summaries", base_version=0, add=[{"text": f"Fact {n}."} for n in range(3)])
    visit(page, chat)
    writes = []
    page.on("request", lambda request: request.url.endswith("/summaries") and writes.append(request))
    expect(page.locator(".statement")).to_have_count(3)
    for opener in page.locator(".statement > button").all():
        opener.click()
    remove = page.get_by_role("button", name="Remove", exact=True).first
    # The second click comes once the next statement's button has taken the place.
    remove.click()
    expect(page.locator(".statement")).to_have_count(2)
    remove.dispatch_event("click", {"detail": 2})
    expect(remove).not_to_have_attribute("aria-busy", "true")
    remove.evaluate("button => [button.click(), button.click()]")
    expect(page.locator(".statement")).to_have_count(1)
    expect(page.locator(".notice.failed")).to_have_count(0)
    assert len(writes) == 2


def test_a_refused_document_does_not_take_the_next_with_it(chat, page):
    visit(page, chat)
    files = {"empty.txt": b" ", "notes.txt": b"Text."}
    page.locator(".memory input[type=file]").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    )
    expect(page.locator(".notice.failed")).to_contain_text("empty.txt")
    expect(page.locator(".documents .title")).to_have_text(["notes.txt"])


def test_forgetting_takes_unsaved_copies_of_the_words_and_no_other_draft(chat, page):
    chat.append(["I live on Quince Lane.", "Noted.", "I bake."])
    chat.call("/summaries", base_version=0, add=[{"text": "Lives on Quince Lane.", "sources": [1]}])
    visit(page, chat)
    page.locator(".statement > button").click()
    press(page, "Correct")
    page.get_by_role("textbox", name="Correct").fill("Lives at 4 QUINCE Lane.")
    press(message(page, 3), "Edit")
    message(page, 3).get_by_role("textbox").fill("I bake rye.")
    act(page, "Forget something")
    page.get_by_label("Words to forget").fill("quince lane")
    press(page, "Show where it is")
    press(page, "Erase all of these")
    expect(page.locator("dialog, .statement, .memory .editor")).to_have_count(0)
    expect(message(page, 3).get_by_role("textbox")).to_have_value("I bake rye.")
    assert "quince" not in page.evaluate("JSON.stringify([{...localStorage}, {...sessionStorage}])").lower()


def test_edited_questions_stay_with_their_own_review_and_go_when_it_does(chat, page, fake):
    chat.upload("cv.txt", "Six years of sourdough.")
    fake.script(*(answer(finding("question", "Why", text=text)) for text in ("Nights?", "Bread?")))
    first, second = (chat.call("/reports", template="resume-review")["id"] for _ in range(2))
    for report, shown in ((first, "Why: Nights?"), (second, "Why: Bread?"), (first, "Why: Nights? Edited")):
        page.goto(f"{chat.server.url}/#/c/{chat.id}/reports/{report}")
        expect(page.locator(".reports")).to_contain_text(shown.split()[1])
        press(page, "Start the interview")
        expect(page.get_by_label("Questions")).to_have_value(shown)
        page.get_by_label("Questions").fill(f"{shown} Edited")
        page.keyboard.press("Escape")
    press(page, "Delete this report")
    press(page.locator("dialog"), "Delete")
    expect(page.locator(".reports .rows a")).to_have_count(1)
    kept = page.evaluate("JSON.stringify(localStorage)")
    assert "Nights" not in kept and "Bread" in kept
