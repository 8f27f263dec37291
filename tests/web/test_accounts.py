import json

import pytest
from playwright.sync_api import expect

from tests.support.page import drop, message, press, say, serious_faults, sign_in, until
from tests.support.pictures import picture
from tests.support.talk import english
from threadkeep.store.conversations.keys import revoke_key

pytestmark = pytest.mark.sqlite_only
STORED = "JSON.stringify([{...localStorage}, {...sessionStorage}])"
FILES_KEPT = """async () => {
    const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const database = await done(indexedDB.open("threadkeep"));
    return done(database.transaction("values").objectStore("values").count());
}"""


def test_signing_out_stops_all_work_and_leaves_nothing_in_any_tab(server, page):
    ann, bob = server.new_key("ann"), server.new_key("bob")
    chat = server.new_chat(bearer=ann, title="Secret title")
    tabs = other, asleep = page.context.new_page(), page.context.new_page()
    for tab in (*tabs, page):
        tab.goto(f"{server.url}/#/c/{chat.id}")
        sign_in(tab, ann)
    page.locator("#message-box").fill("Secret draft")
    expect(other.locator("#message-box")).to_have_value("Secret draft")
    other.get_by_role("searchbox").fill("Secret search")
    asleep.goto(f"{server.url}/healthz")
    drop(page, ".transcript", "secret.png", picture("red"), "image/png")
    drop(page, ".transcript", "secret.svg", "<svg/>", "image/svg+xml")
    expect(other.locator(".previews img")).to_be_visible()
    held = []
    page.route("**/api/import*", lambda route: held.append(route))
    for n in range(2):
        said = json.dumps({"messages": [{"role": "user", "content": f"Secret {n}"}]})
        drop(page, ".sidebar", f"secret{n}.json", said)
    until(page, lambda: held)

    with page.expect_event("requestfailed", lambda request: "/api/import" in request.url):
        press(other, "Sign out")
    page.unroute("**/api/import*")
    asleep.go_back()
    for tab in (page, *tabs):
        expect(tab.locator(".gate")).to_be_visible()
        assert tab.title() == "threadkeep"
        left = (tab.evaluate(STORED) + tab.content()).lower()
        assert "secret" not in left and ann not in left
    assert page.evaluate(FILES_KEPT) == 0

    sign_in(page, bob)
    expect(page.get_by_text("Signed in as bob")).to_be_visible()
    expect(page.get_by_text("No conversations yet")).to_be_visible()
    expect(page.locator(".notice, dialog")).to_have_count(0)
    assert (
        server.http.get("/api/conversations", headers={"Authorization": f"Bearer {bob}"}).json()["data"] == []
    )


def test_a_revoked_key_is_explained_and_its_words_wait_for_the_same_owner(server, page):
    key = server.new_key("ann")
    chat = server.new_chat(bearer=(spare := server.new_key("ann")))
    page.goto(server.url)
    sign_in(page, key, remember=True)
    page.locator("#message-box").fill("For later")
    page.goto(f"{server.url}/#/c/{chat.id}")
    expect(page.locator(".budget")).to_be_visible()
    page.context.set_offline(True)
    say(page, "Unsent")
    press(page, "Sign out")
    expect(page.locator("dialog")).to_contain_text("have not been sent: 1")
    press(page, "Cancel")
    server.service.database.write_and_wait(revoke_key, key)
    until(page, lambda: server.http.get("/api/access", headers={"Authorization": f"Bearer {key}"}).is_error)
    page.context.set_offline(False)
    expect(page.locator(".gate")).to_contain_text("may have been revoked")

    other = page.context.new_page()
    other.goto(server.url)
    expect(other.get_by_role("button", name="Remove the drafts")).to_be_visible()
    sign_in(other, server.new_key("bob"))
    expect(other.locator("#message-box")).to_have_value("")
    sign_in(page, spare)
    expect(message(page, 2)).to_contain_text("Noted.")
    page.get_by_role("link", name="New conversation").click()
    expect(page.locator(".opening textarea")).to_have_value("For later")

    server.service.database.write_and_wait(revoke_key, spare)
    until(page, lambda: page.evaluate("dispatchEvent(new Event('focus'))") and page.locator(".gate").count())
    page.get_by_role("button", name="Remove the drafts").click()
    expect(page.locator(".gate")).to_contain_text("keeps none of your drafts")
    assert "For later" not in page.evaluate(STORED)


def test_a_read_only_key_is_offered_only_what_it_may_do(server, page):
    chat = server.new_chat(user="me", settings={"profile": "on"})
    chat.append([english(n) for n in range(24)])
    chat.call("/compact")
    chat.upload("notes.txt", "Text.")
    chat.call("/summaries", base_version=chat.settled()["summary"]["version"], add=[{"text": "A note."}])
    page.goto(server.url)
    sign_in(page, server.new_key(read_only=True))
    offered = set()

    def look(shown):
        expect(page.locator(shown).first).to_be_visible()
        controls = page.locator(
            ":is(button, input, select, textarea):enabled:visible:not(.statement > button)"
        )
        offered.update(
            controls.evaluate_all("all => all.map(each => each.ariaLabel ?? each.textContent.trim())")
        )

    look("text=Read a thread")
    page.goto(f"{server.url}/#/c/{chat.id}")
    page.locator(".statement > button").first.click()
    look(".statement .source")
    assert serious_faults(page) == []
    press(page, "Older version")
    page.locator(".changes summary").click()
    look("text=This is an older version")
    for scope, menu in ((page, "Conversation actions"), (message(page, 24), "More actions")):
        press(scope, menu)
        look(".menu:popover-open")
        page.keyboard.press("Escape")
    page.goto(f"{server.url}/#/c/{chat.id}/reports")
    look("text=has no reports")
    page.goto(f"{server.url}/#/people?user=me")
    look(".sheet .rows a")
    assert offered <= {
        *(
            "Search",
            "Language",
            "Theme",
            "Sign out",
            "Conversation actions",
            "More actions",
            "Copy",
            "Show all",
        ),
        *("Export as Markdown", "Export as JSON", "Download everything", "What did the model see?"),
        *("Hide memory", "Older version", "Newer version", "Back to the latest", "Audit report"),
        *("Go to the first message", "Go to the newest message"),
    }
