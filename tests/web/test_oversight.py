import pytest
from playwright.sync_api import expect

from tests.support.page import press, serious_faults
from tests.support.talk import english

pytestmark = pytest.mark.sqlite_only

ODD_NAME = "<b>李 & co/?#%"


def names(page):
    return page.locator(".figures tbody th")


def test_usage_is_totalled_by_user_day_and_model_for_a_period(server, page):
    for user, turns in (("bo", 1), (ODD_NAME, 3), (None, 2)):
        chat = server.new_chat(user=user)
        for _ in range(turns):
            chat.turn("Hello")
    page.goto(server.url)
    page.get_by_role("link", name="Usage and audit").click()
    page.get_by_label("All time").check()
    expect(names(page)).to_have_text(["Total", ODD_NAME, "No user, or deleted", "bo"])
    (total,) = server.http.get("/api/usage").json()["data"]
    figures = ("input_tokens", "cached_tokens", "output_tokens", "calls", "failed_calls")
    expect(page.locator(".total td")).to_have_text([f"{total[each]:,}" for each in figures])

    page.get_by_label("By model").check()
    page.get_by_label("One user’s exact name").fill(ODD_NAME)
    press(page, "Filter")
    expect(page.locator(".total td").nth(3)).to_have_text("3")
    page.reload()
    expect(names(page)).to_have_text(["Total", total["model"]])
    expect(page.locator(".total td").nth(3)).to_have_text("3")
    page.get_by_label("One user’s exact name").fill("")
    page.get_by_label("By day").check()
    expect(page.locator(".total td").nth(3)).to_have_text("6")
    expect(page.locator(".figures thead th").first).to_have_text("Day")

    # It is 1 February in Tokyo.
    page.clock.set_fixed_time("2020-01-31T16:00:00Z")
    with page.expect_request("**/api/usage*until*") as asked:
        page.get_by_label("Last month").check()
    assert "since=2019-12-31T15%3A00%3A00.000Z&until=2020-01-31T15%3A00%3A00.000Z" in asked.value.url
    expect(page.get_by_text("No model was called in this period.")).to_be_visible()


def test_the_audit_list_leads_to_the_summaries_that_need_a_look(serve, page, fake):
    server = serve(summary_model="openai:summarizer")
    fake.respond_with(lambda _: "add fact: Amara sent 999 parcels to Oslo.", "summarizer")
    server.new_chat(title="Sound").turn("Hello")
    doubtful = server.new_chat(title="Doubtful", user=ODD_NAME)
    doubtful.append([english(0), "Noted."])
    doubtful.call("/compact", all=True)
    doubtful.call("/summaries", base_version=1, add=[{"text": "Lives in Porto."}])
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{server.url}/#/usage")
    rows = page.locator(".audit li")
    expect(rows).to_contain_text(["Doubtful"])
    expect(rows.locator(".tag")).to_contain_text(["1 unsupported", "1 edit"])
    expect(rows).to_have_count(1)
    page.get_by_label("All", exact=True).check()
    expect(rows).to_contain_text(["Doubtful", "Sound"])
    expect(page.locator(".figures")).to_be_visible()
    assert page.locator(".sheet > .scroller").evaluate("sheet => sheet.scrollWidth <= sheet.clientWidth")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert serious_faults(page) == []

    with page.expect_download() as saved:
        press(page, "Audit report of Doubtful")
    assert "Flagged statements (1)" in saved.value.path().read_text()
    rows.first.get_by_role("link").click()
    expect(page.locator("main h1")).to_have_text("Doubtful")
    page.go_back()
    expect(rows).to_have_count(2)
