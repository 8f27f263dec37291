import pytest
from playwright.sync_api import expect

from tests.support.exports import pdf_of
from tests.support.fake_provider import Reply
from tests.support.page import act, drop, message, press, say, serious_faults, visit
from tests.support.reporting import answer, finding, quoting_the_last_line
from tests.support.server import Chat
from tests.support.talk import english

pytestmark = pytest.mark.sqlite_only
MARKUP = "<img src=x onerror=alert(1)>"


def open_chat(server, page):
    return Chat(server, page.url.split("/c/")[1].split("/")[0])


def test_from_a_dropped_resume_to_a_downloaded_scorecard(serve, page, fake):
    fake.window = 16000
    page.goto((server := serve(context_window=16000)).url)
    page.get_by_role("radio", name="Interview", exact=True).check()
    page.get_by_label("Position").fill("Night baker")
    page.get_by_label("Candidate").fill("Ana Silva")
    drop(page, "main", "cv.pdf", pdf_of("Ana Silva, Porto.", "At Padaria Sol: six years of sourdough."))
    review = answer(
        finding("highlight", "Sourdough", (1, "Six years of sourdough"), place="page"),
        finding("highlight", MARKUP, (1, "Won a gold medal"), text=MARKUP, place="page"),
        finding("blind_spot", "Dates", text="The bakery has none."),
        finding("question", "Leaving", text="Why did you leave?"),
    )
    fake.script(held := Reply(review, hold_after=1), "Welcome. When were you at the bakery?")
    press(page, "Review the résumé first")
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.reload()
    expect(page.get_by_role("progressbar")).to_be_visible()
    held.release()

    invented = page.locator(".finding", has_text=MARKUP)
    expect(invented.locator(".tag")).to_have_text(["No evidence", "Unverified: not evidence"])
    expect(invented.locator("img, .link")).to_have_count(0)
    expect(page.locator(".reports .banner")).to_contain_text("draft")
    assert serious_faults(page) == []
    press(page, "cv.pdf, page 2")
    expect(page.locator("dialog mark")).to_have_text("six years of sourdough.")
    page.keyboard.press("Escape")

    press(page, "Start the interview")
    expect(page.get_by_label("Blind spots")).to_have_value("Dates: The bakery has none.")
    page.get_by_label("Questions").fill("Why nights?")
    press(page.locator("dialog"), "Start")
    expect(message(page, 1)).to_contain_text("When were you at the bakery?")
    expect(page.locator("h1")).to_have_text("Ana Silva · Night baker")
    prompt = "".join(fake.requests[-1].texts)
    parts = ("six years of sourdough", "- Dates: The bakery has none.", "- Why nights?", "Why did you leave")
    assert [prompt.count(part) for part in parts] == [1, 1, 1, 0]

    say(page, "From 2018, and I trained four bakers.")
    expect(message(page, 3)).to_have_attribute("data-status", "complete")
    (chat := open_chat(server, page)).append([english(n, padding=0) for n in range(120)])
    page.reload()
    act(page, "Finish")
    page.get_by_label("Criteria").fill("Teaching\n\nPastry")
    assert serious_faults(page) == []
    fake.script(Reply(status=402, error="No credit."))
    press(page, "Make the report")
    expect(page.get_by_role("alert")).to_contain_text("credit is used up")
    scores = [("Teaching", (2, "I trained four bakers")), ("Pastry", (1, "When were you at the bakery"))]
    fake.script(answer(*(finding("criterion", *each, score=4) for each in scores)))
    press(page, "Try again")
    expect(page.locator(".finding header")).to_have_text(["Teaching4 of 5", "PastryNo evidence"])
    for label, ending in (("Download", "html"), ("Markdown", "md")):
        with page.expect_download() as download:
            press(page, label)
        assert download.value.suggested_filename == f"Ana Silva · Night baker · Scorecard.{ending}"
        assert "I trained four bakers" in download.value.path().read_text()
    page.get_by_role("link", name="Message #2").click()
    expect(message(page, 2)).to_be_focused()
    expect(page.locator("#message-box")).to_be_disabled()

    page.go_back()
    expect(page.locator(".finding")).to_have_count(2)
    chat.delete("/messages/2")
    expect(page.locator(".reports")).to_contain_text("so it was erased too")
    press(page, "Delete this report")
    press(page.locator("dialog"), "Delete")
    expect(page.locator(".reports .rows .title")).to_have_text(["Résumé review"])
    act(page, "Reopen")
    page.get_by_role("link", name="Back to the conversation").click()
    expect(page.locator("#message-box")).to_be_enabled()


def test_a_transcript_is_imported_given_a_template_and_recapped(server, page, fake):
    fake.respond_with(quoting_the_last_line)
    page.goto(server.url)
    page.locator("#message-box").wait_for()
    drop(page, "main", "round2.txt", "Interviewer: What did you bake?\nCandidate: Rye bread, mostly.")
    press(page, "Import as a transcript")
    press(page, "Import")
    press(page.locator(".offer"), "Use a template")
    page.get_by_label("Position").fill("Night baker")
    press(page, "Go on")
    expect(message(page, 3)).to_contain_text("Noted.")
    expect(page.locator(".offer")).to_have_count(0)
    assert "for this position: Night baker" in fake.requests[0].texts[0]
    page.get_by_role("link", name="Reports").click()
    page.get_by_role("radio", name="Recap").check()
    page.get_by_label("The report’s language").select_option("zh-Hant")
    press(page, "Make the report")
    expect(page.locator(".finding .source").first).to_contain_text("Rye bread, mostly.")
    expect(page.locator(".reports .banner")).to_have_attribute("lang", "zh-Hant")


def test_the_card_gives_the_last_question_and_no_unsupported_statement(serve, page, fake):
    chat = serve(summary_model="openai:summarizer").new_chat()
    chat.append([{"role": "assistant", "content": f"Good. Why {MARKUP}?", "created_at": "2020-01-01"}])
    visit(page, chat)
    expect(page.locator(".resume")).to_contain_text(f"Why {MARKUP}? #1Not answered yet")
    chat.append([{"role": "user", "content": "I bake at night for the quiet.", "created_at": "2020-01-02"}])
    notes = (
        "add fact: The user bakes at night for the quiet. [2]\nadd fact: The user won 3 medals in Lyon. [2]"
    )
    fake.respond_with(lambda request: notes, "summarizer")
    assert [each["supported"] for each in chat.call("/compact", all=True)["statements"]] == [True, False]
    page.reload()
    expect(page.locator(".resume .source").last).to_have_text("I bake at night for the quiet.")
    expect(page.locator(".resume li")).to_contain_text(["for the quiet"])
    expect(page.locator(".resume")).not_to_contain_text("medals")
    expect(page.locator(".resume")).to_contain_text("One unsupported statement is left out")


def test_pasted_text_becomes_documents_and_the_receipt_says_how_each_was_shown(server, page, fake):
    page.goto(server.url)
    page.get_by_role("radio", name="Interview", exact=True).check()
    page.get_by_label("Position").fill("Night baker")
    page.get_by_label("Résumé, as text").fill("Six years of sourdough.")
    press(page, "Start")
    expect(message(page, 1)).to_contain_text("Noted.")
    chat = open_chat(server, page)
    assert "sourdough" not in chat.read()["system"]
    assert str(fake.requests[0].messages).count("sourdough") == 1

    paste = " ".join(english(n) for n in range(150))
    say(page, paste)
    page.route("**/documents", lambda route: route.abort(), times=1)
    press(page, "Attach it as a document")
    expect(page.locator(".unsent")).to_contain_text("The server cannot be reached")
    expect(page.locator(".unsent textarea")).to_have_value(paste)
    press(page, "Attach it as a document")
    expect(page.locator(".unsent")).to_have_count(0)
    small, large = (page.locator(".documents li").nth(n) for n in (0, 1))
    expect(small).to_contain_text("Whole in the next prompt")
    expect(large).to_contain_text(f"{chat.read('/documents')['data'][1]['tokens']:,} tokens")

    large.get_by_role("combobox").select_option("whole")
    expect(large.get_by_role("alert")).to_contain_text("no room to keep that much")
    expect(large.get_by_role("combobox")).to_have_value("automatic")
    say(page, "Who sent 107 parcels?")
    press(message(page, 3), "What did the model see?")
    expect(page.locator(".ledger .tag")).to_contain_text(["Whole", "Cut: "])
    expect(page.locator(".ledger .source", has_text="Pasted")).to_have_count(1)
    page.keyboard.press("Escape")
    small.get_by_role("combobox").select_option("searched")
    expect(small).to_contain_text("Passages, as they are needed")
    drop(page, "main", "letter.pdf", pdf_of("A reference."))
    expect(page.locator(".documents li").nth(2)).to_contain_text("letter.pdf")
