import pytest
from playwright.sync_api import expect

from tests.support.page import act, choose, message, press, say, serious_faults, until, visit

pytestmark = pytest.mark.sqlite_only


def long_chat(server, length):
    chat = server.new_chat(title="Long")
    chat.append([f"Line {n}." for n in range(1, length + 1)])
    return chat


def seqs(page):
    return page.locator("article").evaluate_all("all => all.map(each => Number(each.dataset.seq))")


def test_a_link_lands_far_back_and_keeps_its_place_through_an_erasure(server, page):
    chat = long_chat(server, 1300)
    page.goto(f"{server.url}/#/c/{chat.id}/100")
    expect(message(page, 100)).to_be_focused()
    expect(message(page, 100)).to_be_in_viewport()
    expect(page).to_have_url(f"{server.url}/#/c/{chat.id}")
    choose(page, 100, "Erase")
    press(page.locator("dialog"), "Erase")
    expect(message(page, 100)).to_contain_text("This message was erased.")
    expect(message(page, 100)).to_be_in_viewport()
    assert seqs(page) == list(range(75, 125))
    expect(message(page, 100)).to_be_focused()
    press(page, "Go to the first message")
    expect(message(page, 1)).to_be_in_viewport()
    press(page, "Go to the newest message")
    expect(message(page, 1300)).to_be_in_viewport()


def test_reading_on_from_an_old_message_joins_the_newest_and_a_send_returns_there(server, page):
    chat = long_chat(server, 160)
    page.goto(f"{server.url}/#/c/{chat.id}/20")
    expect(message(page, 20)).to_be_focused()
    chat.append(["Meanwhile."])
    for last in (44, 94):
        expect(page.locator("article").last).to_have_attribute("data-seq", str(last))
        page.get_by_role("region", name="Messages").evaluate("list => list.scrollTop = list.scrollHeight")
    expect(message(page, 161)).to_be_attached()
    expect(message(page, 94)).to_be_in_viewport()
    assert seqs(page) == list(range(1, 162))

    page.reload()
    expect(message(page, 161)).to_be_in_viewport()
    page.goto(f"{server.url}/#/c/{chat.id}/20")
    expect(message(page, 20)).to_be_focused()
    say(page, "Hello")
    expect(message(page, 163)).to_be_in_viewport()


def test_a_chat_opens_with_what_is_on_screen_and_stays_at_its_end_as_the_rest_is_drawn(server, page):
    page.add_init_script(
        """new MutationObserver(() => (window.firstDrawn ||= document.querySelectorAll("article").length))
            .observe(document, { subtree: true, childList: true })"""
    )
    visit(page, long_chat(server, 100))
    expect(page.locator("article")).to_have_count(50)
    expect(message(page, 100)).to_be_in_viewport()
    first_drawn = page.evaluate("firstDrawn")
    assert first_drawn < 20
    expect(message(page, 100 - first_drawn)).not_to_be_in_viewport()


def test_the_memory_panel_does_not_wait_for_the_socket_and_catches_up_with_it(chat, page):
    held = []
    page.route_web_socket("**/ws*", lambda socket: held.append(socket))
    page.goto(f"{chat.server.url}/#/c/{chat.id}")
    tokens = page.locator(".budget strong")
    before = tokens.inner_text()
    chat.append(["Said before the socket listened.", "And answered too."])
    until(page, lambda: held)
    held[0].connect_to_server()
    expect(message(page, 1)).to_be_visible()
    expect(tokens).not_to_have_text(before)


def test_a_link_to_a_message_that_has_left_says_so(server, page):
    chat = long_chat(server, 4)
    chat.call("/rewind", seq=2)
    page.goto(f"{server.url}/#/c/{chat.id}/3")
    expect(page.locator(".notice")).to_have_text("Message #3 is not in this chat.")


def test_a_retired_source_is_erased_where_it_is_quoted(chat, page):
    chat.append(["The code is 4471.", "Noted."])
    chat.call("/summaries", base_version=0, add=[{"text": "Has a code.", "sources": [1]}])
    chat.turn("The code is secret.", replaces=1)
    visit(page, chat)
    press(page, "Older version")
    page.get_by_role("button", name="Has a code.").click()
    source = page.locator(".source", has_text="4471")
    expect(source).to_contain_text("Rewound")
    press(source, "Erase message #1")
    press(source, "Erase")
    expect(page.get_by_text("4471")).to_have_count(0)
    assert chat.messages(retired=True)[0]["status"] == "erased"


def test_search_lands_on_the_message_and_a_retired_hit_can_be_erased(server, page):
    chat = server.new_chat(title="Long")
    chat.append(["Hello", "The <b>heron (grey)</b> nests here.", *["More."] * 200, "A heron again."])
    chat.call("/rewind", seq=202)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(server.url)
    press(page, "Conversations")
    page.get_by_role("searchbox").fill("heron (grey")
    expect(page.locator(".rows mark")).to_have_text(["heron", "(grey"])
    page.get_by_role("link", name="<b>heron").click()
    expect(message(page, 2)).to_be_focused()
    expect(message(page, 2)).to_be_in_viewport()
    press(page, "Conversations")
    page.get_by_role("searchbox").fill("heron")
    page.get_by_role("link", name="Rewound").click()
    press(page, "Erase message #203")
    press(page.locator("dialog"), "Erase")
    expect(page.get_by_text("again.")).to_have_count(0)
    assert chat.messages(retired=True)[-1]["status"] == "erased"


def test_the_list_keeps_its_length_and_the_focus_comes_back(server, page):
    for _ in range(55):
        chat = server.new_chat()
    chat.append(["One", "Two"])
    visit(page, chat)
    press(page, "Show more")
    rows = page.locator(".rows a")
    expect(rows).to_have_count(55)
    expect(page.locator(".sidebar:focus-within")).to_have_count(1)
    server.new_chat()
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(rows).to_have_count(56)
    say(page, "Hello")
    expect(rows.first).to_have_attribute("aria-current", "page")
    expect(rows).to_have_count(56)

    def focus_is_on(scope, name):
        expect(scope.get_by_role("button", name=name, exact=True)).to_be_focused()

    for action in ("Rename", "Use a template"):
        act(page, action)
        press(page, "Cancel")
        focus_is_on(page, "Conversation actions")
    press(message(page, 1), "Edit")
    expect(message(page, 1).get_by_role("textbox")).to_be_focused()
    page.keyboard.press("Escape")
    focus_is_on(message(page, 1), "Edit")
    choose(page, 1, "Pin")
    focus_is_on(message(page, 1), "More actions")
    press(message(page, 4), "Regenerate")
    expect(message(page, 5)).to_contain_text("Noted.")
    expect(page.locator("main:focus-within")).to_have_count(1)


def test_a_phone_has_a_drawer_and_room_for_fingers_and_long_links(server, browser):
    chat = server.new_chat(user="me", title="A title that is far too long for the heading of a phone")
    chat.append(["One", "Two"])
    chat.call("/summaries", base_version=0, add=[{"text": "A note.", "sources": [1]}])
    page = browser.new_page(viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)

    def misfits():
        return page.locator(
            ":is(button, a, select, summary, [type=search]):visible:not(.link, .skip)"
        ).evaluate_all(
            """all => all.filter(each => {
                const { width, height, right } = each.getBoundingClientRect();
                return Math.min(width, height) < 44 || right > 360;
            }).map(each => each.outerHTML)"""
        )

    visit(page, chat)
    assert message(page, 2).locator(".speaker").evaluate("name => name.scrollWidth <= name.clientWidth")
    press(message(page, 1), "Edit")
    for box in page.get_by_role("textbox").all():
        box.fill("https://example.org/" + "a" * 300)
    press(page, "Conversation actions")
    assert misfits() == []
    page.keyboard.press("Escape")
    press(page, "Memory")
    page.locator(".statement > button").click()
    expect(page.locator(".source")).to_be_visible()
    assert misfits() == []
    assert page.locator(".link.title").bounding_box()["height"] >= 44
    press(page, "Hide memory")

    for close in (lambda: page.keyboard.press("Escape"), lambda: page.touchscreen.tap(350, 400)):
        press(page, "Conversations")
        expect(page.locator("#close-list")).to_be_focused()
        for key, lands_on in (("Shift+Tab", ".skip"), ("Shift+Tab", "[aria-label=Theme]"), ("Tab", ".skip")):
            page.keyboard.press(key)
            expect(page.locator(lands_on)).to_be_focused()
        assert misfits() == []
        close()
        expect(page.locator("#open-list")).to_be_focused()
    press(page, "Conversations")
    assert serious_faults(page) == []
