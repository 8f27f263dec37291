"""Answers that are slow, lost or never come."""

import pytest
from playwright.sync_api import expect

from tests.support.fake_provider import Reply
from tests.support.page import act, message, press, say, until, visit
from tests.support.reporting import answer

pytestmark = pytest.mark.sqlite_only


def hold(page, pattern):
    """Gives what waits for the next such request, and returns its route."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)
    return lambda: until(page, lambda: held) or held[0]


def lose_answer(route):
    route.fetch()
    route.abort()


def test_slow_work_leaves_one_where_one_has_gone_and_still_tells_of_failing(server, chat, page):
    chat.patch(title="Earlier")
    chat.append(["My code is 4417.", "Noted."])
    page.goto(server.url)
    starting = hold(page, "**/api/conversations")
    say(page, "Slow start")
    page.get_by_role("link", name="Earlier").click()
    expect(message(page, 1)).to_contain_text("4417")
    starting().continue_()
    expect(page.locator(".rows a", has_text="Slow start")).to_be_visible()
    assert page.url.endswith(chat.id)

    act(page, "Forget something")
    page.get_by_label("Words to forget").fill("4417")
    press(page, "Show where it is")
    expect(page.locator(".found")).to_be_visible()
    erasing = hold(page, "**/api/forget")
    press(page, "Erase all of these")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    erasing().abort()
    expect(page.locator(".notice.failed")).to_contain_text("did not finish.The server cannot be reached")


def test_a_report_is_made_once_deleted_once_and_outlasts_the_connection(server, chat, page, fake):
    chat.append(["One", "Two"])
    chat.upload("notes.txt", "Text.")
    fake.script(held := Reply(answer(), hold_after=1))
    visit(page, chat)
    page.get_by_role("link", name="Reports").click()
    make = page.get_by_role("button", name="Make the report")
    expect(make).to_be_visible()
    page.route("**/reports", lose_answer, times=1)
    make.click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    make.click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    [report] = server.http.get(f"/api/conversations/{chat.id}/reports").json()["data"]

    page.context.set_offline(True)
    expect(page.locator(".reports .problem")).to_contain_text("cannot be reached")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator(".documents")).to_contain_text("notes.txt")
    page.context.set_offline(False)
    held.release()
    expect(page.locator(".reports .banner")).to_contain_text("draft")

    press(page, "Delete this report")
    chat.delete(f"/reports/{report['id']}")
    press(page.locator("dialog"), "Delete")
    expect(make).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_profile_comes_by_itself_once_the_server_can_be_reached(server, page):
    page.route("**/api/profile?*", lambda route: route.abort(), times=1)
    page.goto(f"{server.url}/#/people?user=me")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.get_by_role("button", name="Add a statement")).to_be_visible()
