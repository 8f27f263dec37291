import json
import re
from pathlib import Path
from typing import get_args

import pytest
from playwright.sync_api import expect

import threadkeep
from tests.support.exports import pdf_of
from tests.support.fake_provider import Reply
from tests.support.page import act, choose, drop, message, press, say, serious_faults, visit
from tests.support.server import ServerProcess, settings_for, wait_until
from tests.support.talk import english
from threadkeep.objects import Kind, PlaceKind, Reason, Why

pytestmark = pytest.mark.sqlite_only


def folded_chat(server):
    chat = server.new_chat()
    chat.append([english(n) for n in range(24)])
    chat.call("/compact")
    return chat


def test_a_chat_folds_and_each_reply_shows_its_receipt(serve, page, fake):
    page.goto(serve(max_recent_messages=6).url)
    fake.script(Reply("**Bold** and\n\n```python\nprint(1)\n```"))
    for n in range(5):
        say(page, english(n, padding=0))
        expect(message(page, 2 * n + 2)).to_have_attribute("data-status", "complete")
    expect(message(page, 2).locator("strong")).to_have_text("Bold")
    expect(message(page, 2).locator("pre")).to_have_text("print(1)")
    expect(page.locator(".seam")).to_contain_text("The summary ends here")
    expect(page.locator(".statement").first).to_contain_text("Amara sent 100 parcels")
    expect(page.locator(".chart .fold")).not_to_have_count(0)
    press(message(page, 10), "What did the model see?")
    page.get_by_text("The exact prompt").click()
    expect(page.locator(".prompt .verbatim")).to_have_text(
        [each["content"] for each in fake.requests[-1].messages]
    )


def test_a_reload_and_a_second_tab_get_the_text_so_far_and_then_the_rest(chat, page, fake):
    fake.script(held := Reply("One 😀 three four", hold_after=2))
    visit(page, chat)
    say(page, "Count.")
    expect(message(page, 2).locator(".prose")).to_have_text("One 😀")
    page.reload()
    visit(other := page.context.new_page(), chat)
    for text in ("One 😀", "One 😀 three four"):
        for tab in (page, other):
            expect(message(tab, 2).locator(".prose")).to_have_text(text)
        held.release()
    say(other, "From the other tab.")
    expect(message(page, 3)).to_contain_text("From the other tab.")


def test_a_restart_in_mid_reply_loses_nothing_and_resends_once(fake, database_url, tmp_path, page):
    with ServerProcess(settings_for(fake, database_url, lease_seconds=1), tmp_path / "log") as server:
        visit(page, chat := server.new_chat())
        fake.script(Reply("One two", hold_after=1))
        say(page, "Count.")
        expect(message(page, 2)).to_contain_text("One")
        server.kill()
        expect(page.get_by_text("Not connected")).to_be_visible()
        say(page, "Typed while it was down.")
        server.start()
        expect(message(page, 2)).to_contain_text("Interrupted")
        expect(message(page, 4)).to_have_attribute("data-status", "complete")
        assert chat.texts() == ["Count.", "One", "Typed while it was down.", "Noted."]


def test_a_statement_is_traced_to_its_source_and_corrected(server, page):
    visit(page, chat := folded_chat(server))
    statement = page.locator(".statement", has_text="Amara sent 100 parcels")
    statement.locator("> button").click()
    expect(statement.locator(".source")).to_contain_text(english(0))
    statement.get_by_role("link", name="Show in chat").click()
    expect(message(page, 1)).to_be_focused()
    press(statement, "Correct")
    statement.get_by_role("textbox").fill("Amara sent 99 parcels.")
    page.keyboard.press("Enter")
    expect(page.locator(".statement", has_text="Amara sent 99 parcels.")).to_contain_text("Locked")
    assert chat.summary()["reason"] == "edit"
    press(page, "Older version")
    expect(statement).to_be_visible()


def test_an_erasure_reaches_the_chat_and_the_summary(server, page):
    visit(page, folded_chat(server))
    expect(page.get_by_text("100 parcels")).not_to_have_count(0)
    choose(page, 1, "Erase")
    press(page.locator("dialog"), "Erase")
    expect(message(page, 1)).to_contain_text("This message was erased.")
    expect(page.get_by_text("100 parcels")).to_have_count(0)


def test_stop_regenerate_edit_pin_and_fork(chat, page, fake):
    visit(page, chat)
    fake.script(Reply("One two", hold_after=1))
    say(page, "Count.")
    expect(message(page, 2)).to_contain_text("One")
    press(page, "Stop")
    press(message(page, 2), "Regenerate")
    expect(message(page, 3)).to_contain_text("Noted.")
    press(message(page, 1), "Edit")
    message(page, 1).get_by_role("textbox").fill("Edited.")
    page.keyboard.press("Enter")
    expect(message(page, 5)).to_contain_text("Noted.")
    choose(page, 4, "Pin")
    expect(message(page, 4)).to_contain_text("Pinned")
    assert chat.texts() == ["Edited.", "Noted."]
    choose(page, 4, "Fork from here")
    expect(page.locator(".rows [aria-current=page]")).to_contain_text("Fork")
    expect(page.locator("article")).to_have_count(1)


def test_a_dropped_file_is_imported_and_resumed(server, page, fake):
    page.goto(server.url)
    said = [
        {"role": ("user", "assistant")[n % 2], "content": english(n), "created_at": "2020-01-01"}
        for n in range(120)
    ]
    page.locator("#message-box").wait_for()
    drop(page, "main", "old.json", json.dumps({"messages": said}))
    press(page, "Import")
    expect(page.locator(".resume")).to_contain_text("Welcome back")
    press(page.locator(".resume"), "Summarise now")
    expect(page.locator(".resume")).to_contain_text("Where things stood")
    say(page, "I am back.")
    expect(message(page, 122)).to_contain_text("Noted.")
    assert "after a break of" in fake.requests[-1].messages[-1]["content"]
    expect(message(page, 60)).to_have_count(0)
    page.get_by_role("region", name="Messages").evaluate("list => list.scrollTop = 0")
    expect(message(page, 60)).to_be_attached()


def test_an_interview_starts_from_a_template_and_is_then_renamed_found_exported_and_deleted(
    server, page, fake
):
    page.goto(server.url)
    page.get_by_role("radio", name="Interview", exact=True).check()
    page.get_by_label("Position").fill("Night baker")
    page.locator('main input[accept*=".pdf"]').set_input_files(
        {"name": "cv.pdf", "mimeType": "", "buffer": pdf_of("Six years of sourdough.")}
    )
    press(page, "Start")
    expect(message(page, 1)).to_contain_text("Noted.")
    assert re.search("Night baker.*sourdough", str(fake.requests[0].messages))

    act(page, "Rename")
    page.get_by_label("Title").fill("Round two")
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_have_count(0)
    for query, found in (("zebra", 0), ("round", 1)):
        page.get_by_role("searchbox").fill(query)
        expect(page.locator(".rows a")).to_have_count(found)
    with page.expect_download() as download:
        act(page, "Export as Markdown")
    assert download.value.path().read_text().startswith("# Round two")
    act(page, "Delete")
    press(page.locator("dialog"), "Delete")
    wait_until(lambda: not server.http.get("/api/conversations").json()["data"])


def test_markup_is_text_everywhere_and_a_reply_fetches_nothing(server, page, fake):
    markup = "<img src=/probe onerror=alert(1)><b>x"
    chat = server.new_chat(title=markup)
    fake.script(
        Reply(f"{markup} ![a]({server.url}/probe) [b](javascript:alert(1)) <script>alert(1)</script>")
    )
    chat.turn(markup)
    chat.call("/summaries", base_version=0, add=[{"text": markup, "sources": [1]}])
    chat.upload("<img src=probe>.txt", "Text.")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    visit(page, chat)
    for place in ("h1", ".rows", '[data-seq="1"]', '[data-seq="2"]', ".statement"):
        expect(page.locator(place)).to_contain_text(markup)
    expect(page.locator(".documents")).to_contain_text("<img src=probe>.txt")
    expect(page.locator("body b, body script, main img, aside img, [href^=javascript]")).to_have_count(0)
    assert all(url.startswith(server.url) and "probe" not in url for url in requested)
    policy = server.http.get("/").headers["content-security-policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_enter_does_not_send_while_an_input_method_composes(chat, page):
    visit(page, chat)
    page.locator("#message-box").fill("你")
    page.dispatch_event("#message-box", "keydown", {"key": "Enter", "isComposing": True})
    page.keyboard.insert_text("好")
    page.keyboard.press("Enter")
    expect(message(page, 2)).to_contain_text("Noted.")
    assert chat.texts() == ["你好", "Noted."]


@pytest.mark.parametrize(("scheme", "locale", "width"), [("light", "en", 1400), ("dark", "zh-TW", 390)])
def test_axe_finds_nothing_serious_in_any_view(server, browser, scheme, locale, width):
    chat = folded_chat(server)
    chat.turn("Who sent 100 parcels?")
    chat.call("/summaries", base_version=chat.settled()["summary"]["version"], add=[{"text": "A note."}])
    server.new_chat(user="me", settings={"profile": "on"}).append(["I am allergic to sesame."])
    server.http.post("/api/profile/refresh?user=me")
    key = server.new_key()
    page = browser.new_page(
        color_scheme=scheme, locale=locale, viewport={"width": width, "height": 800}, reduced_motion="reduce"
    )

    def check(shown):
        expect(page.locator(shown).first).to_be_visible()
        assert serious_faults(page) == []

    page.goto(server.url)
    check(".gate")
    page.locator("[name=key]").fill(key)
    page.keyboard.press("Enter")
    page.locator(".chip").nth(2).click()
    check(".variables")
    visit(page, chat)
    check(".seam")
    page.locator(".actions .row-button").last.click()
    check(".ledger .source")
    page.keyboard.press("Escape")
    if width < 900:
        page.locator("#open-memory").click()
    page.locator(".statement > button").first.click()
    check(".statement .source")
    page.goto(f"{server.url}/#/people?user=me")
    page.locator(".statement > button").click()
    check(".sheet .source")
    page.locator(".sheet .buttons button").first.click()
    page.locator("[name=text]").fill("sesame")
    page.keyboard.press("Enter")
    check(".found")


def test_every_language_has_every_string_that_the_page_uses():
    web = Path(threadkeep.__file__).parent / "web"
    catalogues = [
        dict(re.findall(r'^  "(.+?)": (.*),$', path.read_text(), re.MULTILINE))
        for path in (web / "strings").iterdir()
    ]
    blanks = [{key: set(re.findall(r"{(\w+)}", text)) for key, text in each.items()} for each in catalogues]
    code = "".join(
        path.read_text() for folder in ("lib", "state", "views") for path in (web / folder).iterdir()
    )
    assert blanks == [blanks[0]] * 3
    assert set(re.findall(r'\bt\("([\w.]+)"', code)) <= blanks[0].keys()
    named = {"kind": Kind, "place": PlaceKind, "reason": Reason, "why": Why}
    assert {f"{group}.{each}" for group in named for each in get_args(named[group])} <= blanks[0].keys()
