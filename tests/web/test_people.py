import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.page import message, press, say, visit
from tests.support.server import succeeded

pytestmark = pytest.mark.sqlite_only
ALLERGY = "I am allergic to sesame."
HOME = "I live in Porto."
ON = {"profile": "on"}


def switch(page, name="Remember me across chats"):
    return page.get_by_role("switch", name=name)


def follow(scope, name):
    scope.get_by_role("link", name=name).click()


def start(page, text, private=False):
    follow(page, "New conversation")
    expect(page.locator(".welcome")).to_be_visible()
    if private:
        switch(page, "Private chat").click()
    say(page, text)
    expect(message(page, 2)).to_contain_text("Noted.")


def chat_of(server, user, *texts):
    chat = server.new_chat(user=user, settings=ON)
    chat.append([{"role": "user", "content": text, "created_at": "2026-03-02T03:00:00Z"} for text in texts])
    return chat


def known(server, user):
    profile = succeeded(server.http.post("/api/profile/refresh", params={"user": user}))
    return [each["text"].removeprefix("user: ") for each in profile["statements"]]


def test_the_switch_takes_in_earlier_chats_and_holds_in_a_second_browser(server, page, browser, fake):
    server.new_chat().append([ALLERGY])
    (private := server.new_chat()).append([HOME])
    theirs = server.new_chat(user="ana")
    page.goto(server.url)
    switch(page).click()
    expect(page.get_by_label("Include the 2 chats that are already here")).to_be_checked()
    private.patch(settings={"isolated": True})
    press(page, "Turn on")
    expect(switch(page)).to_be_checked()
    assert (private.read()["user"], theirs.read()["settings"]) == (None, {})

    (second := browser.new_page(viewport=page.viewport_size)).goto(server.url)
    expect(switch(second)).to_be_checked()
    start(second, "What should I cook?")
    assert "sesame" in str(fake.requests[-1].messages) and "Porto" not in str(fake.requests[-1].messages)
    press(message(second, 2), "What did the model see?")
    expect(second.locator("dialog dl .part-profile dd")).to_have_text(re.compile("^[1-9]"))
    follow(second.locator(".ledger"), "What is known about me")

    switch(second).click()
    expect(switch(second)).not_to_be_checked()
    start(page, "And tomorrow?")
    assert "sesame" not in str(fake.requests[-1].messages)
    expect(switch(page)).not_to_be_checked()


def test_a_chat_that_was_left_out_is_included_later_and_then_made_private(chat, server, page, fake):
    chat.append([ALLERGY])
    visit(page, chat)
    switch(page).click()
    page.get_by_label("Include the chat").uncheck()
    press(page, "Turn on")
    expect(switch(page)).to_be_checked()
    assert chat.read()["user"] is None
    press(page, "Include it")
    expect(switch(page, "Private chat")).not_to_be_checked()
    assert known(server, "me") == [ALLERGY]

    start(page, HOME, private=True)
    expect(page.locator("main .bar")).to_contain_text("Private")
    assert "sesame" not in str(fake.requests[-1].messages)
    visit(page, chat)
    expect(message(page, 1)).to_contain_text(ALLERGY)
    switch(page, "Private chat").click()
    expect(switch(page, "Private chat")).to_be_checked()
    assert known(server, "me") == []


def test_what_is_known_is_read_corrected_removed_put_back_traced_and_erased(server, page):
    chat = chat_of(server, "me", ALLERGY, HOME)
    page.goto(server.url)
    follow(page, "What is known about me")
    press(page, "Read it now")
    home, allergy = (page.locator(".statement", has_text=word) for word in ("I live in", "sesame"))
    expect(home.locator(".footnote")).to_have_text("Said Mar 2, 2026")
    expect(page.locator(".pending")).to_have_count(0)
    home.locator("> button").click()
    press(home, "Correct")
    home.get_by_role("textbox").fill("I live in Braga.")
    page.keyboard.press("Enter")
    expect(home).to_contain_text("Locked")
    allergy.locator("> button").click()
    press(allergy, "Remove")
    expect(allergy).to_have_count(0)
    assert known(server, "me") == ["I live in Braga."]
    press(page, "Put back")
    follow(allergy, "Source")
    expect(message(page, 1)).to_be_focused()
    page.go_back()
    allergy.locator("> button").click()
    press(allergy, "Erase message #1")
    press(allergy, "Erase")
    expect(page.get_by_text("sesame")).to_have_count(0)
    assert (chat.texts(), known(server, "me")) == (["", HOME], ["I live in Braga."])


def test_an_operator_opens_downloads_and_deletes_one_person(server, page):
    name = "<b>李 & co/?#%"
    chat, other = chat_of(server, name, ALLERGY), chat_of(server, "bo", HOME)
    known(server, name)
    page.goto(server.url)
    follow(page, "People")
    expect(page.locator("main .rows .title")).to_have_text(["bo", name])
    follow(page.locator("main"), name)
    page.reload()
    expect(page.locator("h1")).to_have_text(f"What is known about {name}")
    expect(page.locator(".statement")).to_contain_text([re.compile(rf"^\s*{ALLERGY}")])
    page.locator(".statement > button").click()
    expect(page.locator(".source .title")).to_have_text(f"#1 · {name}")
    with page.expect_download() as download:
        press(page, "Download everything")
    with zipfile.ZipFile(download.value.path()) as archive:
        held = b"".join(map(archive.read, archive.namelist())).decode()
    assert ALLERGY in held and HOME not in held
    press(page, "Delete everything")
    press(page.locator("dialog"), "Delete everything")
    expect(page.get_by_text("sesame")).to_have_count(0)
    assert (chat.request("GET").status_code, other.texts()) == (404, [HOME])


def test_forget_quotes_the_profile_as_its_own_page_does(server, page):
    chat_of(server, "me", ALLERGY)
    assert known(server, "me") == [ALLERGY]
    page.goto(f"{server.url}/#/people?user=me")
    press(page, "Forget something")
    page.get_by_label("Words to forget").fill("sesame")
    page.keyboard.press("Enter")
    expect(page.locator(".found li", has_text="Across chats").locator(".excerpt")).to_have_text(ALLERGY)


def test_forget_shows_every_place_first_and_erases_only_what_it_showed(server, page):
    named, theirs = chat_of(server, "me", HOME, "My code is zebra-4471."), chat_of(server, "bo", "zebra-4471")
    unnamed = server.new_chat(title="About zebra-4471")
    unnamed.append(["Hello", "Noted.", "It is ZEBRA-4471."])
    unnamed.turn("It is secret.", replaces=3)
    visit(page, unnamed)
    press(page, "Conversation actions")
    press(page, "Forget something")
    page.get_by_label("Words to forget").fill("zebra-4471")
    page.keyboard.press("Enter")
    expect(page.locator(".found mark")).to_have_text(["ZEBRA-4471", "zebra-4471"])
    expect(page.locator(".found li").first).to_contain_text("Rewound")
    page.get_by_label("All my chats").check()
    expect(page.get_by_text("Erase all of these")).to_have_count(0)
    press(page, "Show where it is")
    expect(page.locator(".found")).to_contain_text("My code is zebra-4471.")
    assert "zebra" in named.texts()[1]
    press(page, "Erase all of these")
    expect(page.locator(".notice")).to_have_text("Forgotten")
    expect(page.get_by_text("About zebra")).to_have_count(0)
    assert "4471" not in str(
        [unnamed.read()["title"], [each["content"] for each in unnamed.messages(retired=True)]]
    )
    assert (named.texts(), theirs.texts()) == ([HOME, ""], ["zebra-4471"])
