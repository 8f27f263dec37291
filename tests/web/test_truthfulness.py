"""The memory panel says what happened, and offers only what will work."""

import pytest
from playwright.sync_api import expect

from tests.support.fake_provider import Reply
from tests.support.page import choose, message, press, say, serious_faults, visit
from tests.support.talk import english

pytestmark = pytest.mark.sqlite_only

REFUSAL = "I am sorry, but I cannot do that."


def test_a_failed_fold_is_shown_only_until_one_succeeds(serve, page, fake):
    chat = serve(summary_model="openai:summarizer").new_chat()
    chat.append([english(n) for n in range(40)])
    fake.respond_with(lambda _: Reply(REFUSAL), "summarizer")
    visit(page, chat)
    panel = page.locator(".memory")
    press(panel, "Summarise now")
    expect(panel).to_contain_text("The last fold failed")

    fake.respond_with(lambda _: "add fact: Amara sent 100 parcels to Lisbon.", "summarizer")
    chat.call("/compact")
    expect(panel.locator(".statement")).not_to_have_count(0)
    expect(panel.locator(".problem")).to_have_count(0)


def test_summarise_now_always_says_how_it_ended(chat, page):
    chat.append([english(n) for n in range(40)])
    visit(page, chat)
    panel = page.locator(".memory")
    press(panel, "Summarise now")
    expect(page.locator(".notice")).to_contain_text("Summarised through #")
    press(panel, "Summarise now")
    expect(panel).to_contain_text("Nothing needed summarising")
    press(panel, "Summarise those too")
    expect(page.get_by_text("Summarised through #40")).to_be_visible()
    press(panel, "Summarise now")
    expect(panel).to_contain_text("There is nothing new to summarise.")


def test_a_rewind_is_named_and_nothing_is_offered_that_would_be_refused(chat, page):
    chat.append([english(0), "Noted."])
    chat.call("/compact", all=True)
    chat.append([english(1), "Noted."])
    chat.call("/compact", all=True)
    chat.call("/rewind", seq=2)
    visit(page, chat)
    page.locator(".changes summary").click()
    expect(page.locator(".removed .tag")).to_have_text(["went with the rewind"])
    expect(page.get_by_role("button", name="Put back")).to_have_count(0)
    press(page, "Older version")
    expect(page.locator(".memory")).to_contain_text("cannot be restored")
    expect(page.get_by_role("button", name="Restore it")).to_have_count(0)
    assert chat.post("/summaries", base_version=3, restore=2).status_code == 409
    press(page, "Older version")
    press(page, "Restore it")
    expect(page.locator(".stepper")).to_have_text("Version 4")


def test_the_chart_paints_each_part_of_a_prompt_as_itself(chat, page):
    chat.append(["The locker code is 4471.", "Noted.", *(english(n) for n in range(24))])
    chat.call("/compact")
    tokens = chat.receipt(chat.turn("What is the locker code?")["seq"])["tokens"]
    visit(page, chat)
    heights = page.locator(".chart rect").evaluate_all(
        "all => Object.fromEntries(all.map(each => [each.classList[0], each.height.baseVal.value]))"
    )
    scale = tokens.pop("total") / sum(heights.values())
    assert tokens["recalled"] > 0
    assert {name: round(height * scale) for name, height in heights.items()} == {
        f"part-{name}": count for name, count in tokens.items() if count
    }
    expect(page.locator(".chart figcaption")).to_contain_text("Recalled")


def test_the_welcome_back_card_leaves_out_what_is_unsupported(serve, page, fake):
    chat = serve(summary_model="openai:summarizer").new_chat()
    notes = "add fact: Amara sent 100 parcels to Lisbon.\nadd fact: Amara sent 999 parcels to Oslo."
    fake.respond_with(lambda _: notes, "summarizer")
    chat.append([{"role": "user", "content": english(0), "created_at": "2020-03-03T07:30:00Z"}])
    chat.call("/compact", all=True)
    visit(page, chat)
    expect(page.locator(".statement", has_text="999")).to_contain_text("Unsupported")
    expect(page.locator(".resume li")).to_contain_text(["100 parcels"])
    expect(page.locator(".resume")).to_contain_text("One unsupported statement is left out")
    expect(page.locator(".resume")).not_to_contain_text("999")


def test_an_erasure_says_what_goes_and_leaves_no_word_in_the_page(chat, page, fake):
    for n in range(2):
        chat.turn(english(n))
        chat.call("/compact", all=True)
    visit(page, chat)
    fake.script(Reply("The word is marmalade."))
    say(page, "Which word?")
    announced = page.locator(".unseen[aria-live]")
    expect(announced).to_have_text("The word is marmalade.")
    choose(page, 2, "Pin")
    expect(message(page, 2)).to_contain_text("Pinned")
    assert "Noted." not in announced.text_content()

    choose(page, 1, "Erase")
    expect(page.locator("dialog .losses li")).to_contain_text(
        ["2 versions of the summary", "3 replies’ receipts", "title", "Amara sent 100 parcels"]
    )
    assert serious_faults(page) == []
    press(page, "Cancel")
    fake.script(Reply("It is still quince."))
    say(page, "And now?")
    expect(announced).to_have_text("It is still quince.")
    choose(page, 8, "Erase")
    expect(page.locator("dialog .losses")).to_contain_text("No summary, receipt or report drew on it.")
    press(page.locator("dialog"), "Erase")
    expect(message(page, 8)).to_contain_text("This message was erased.")
    assert "quince" not in page.content()


def test_the_audit_report_is_downloaded_from_the_panel(chat, page):
    chat.append([english(0), "Noted."])
    chat.call("/compact", all=True)
    chat.call("/summaries", base_version=1, add=[{"text": "Lives in Porto."}])
    own = chat.summary()["added"][0]
    chat.call("/summaries", base_version=2, restore=1, keep_corrections=True)
    visit(page, chat)
    with page.expect_download() as saved:
        press(page, "Audit report")
    report = saved.value.path().read_text()
    assert saved.value.suggested_filename == f"{chat.id}-audit.html"
    assert "Flagged statements (0)" in report and "Written by people (1)" in report
    assert "restore by" not in report and own not in report
