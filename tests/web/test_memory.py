import pytest
from playwright.sync_api import expect

from tests.support.fake_provider import Reply
from tests.support.page import message, press, say, visit
from tests.support.talk import english

pytestmark = pytest.mark.sqlite_only


def said(content, at):
    return {"role": "user", "content": content, "created_at": at}


def test_a_new_conversation_gets_the_browsers_zone(server, page):
    page.goto(server.url)
    say(page, "Hello")
    expect(message(page, 2)).to_contain_text("Noted.")
    assert server.http.get("/api/conversations").json()["data"][0]["settings"] == {"timezone": "Asia/Tokyo"}


@pytest.mark.parametrize("own", [{}, {"timezone": "Europe/Lisbon"}])
def test_a_turn_sets_a_missing_zone_and_keeps_the_other_settings(server, page, own):
    visit(page, chat := server.new_chat(settings=own))
    assert chat.read()["settings"] == own
    chat.patch(settings=own | {"temperature": 0.5})
    say(page, "Hello")
    expect(message(page, 2)).to_contain_text("Noted.")
    assert chat.read()["settings"] == {"timezone": "Asia/Tokyo", "temperature": 0.5} | own


def test_a_zone_that_the_server_does_not_know_stops_nothing(server, page):
    page.add_init_script("Intl.DateTimeFormat.prototype.resolvedOptions = () => ({timeZone: 'Etc/Unknown'})")
    page.goto(server.url)
    say(page, "Hello")
    expect(message(page, 2)).to_contain_text("Noted.")
    expect(page.locator(".problem, .notice")).to_have_count(0)
    assert server.http.get("/api/conversations").json()["data"][0]["settings"] == {}


def test_a_short_chat_is_summarised_on_request_with_dates_and_standing_requests(server, page):
    chat = server.new_chat(settings={"timezone": "America/Los_Angeles"})
    # It is 2 March in Los Angeles, but 3 March in UTC and in the browser's zone.
    late = "2026-03-03T07:30:00Z"
    chat.append([said("My exam in Porto is tomorrow.", late), said("From now on answer in Celsius.", late)])
    visit(page, chat)
    press(page, "Make one now")
    for place in (".statement", ".resume li"):
        expect(page.locator(place, has_text="My exam").locator(".footnote")).to_have_text(
            "Said Mar 2, 2026 · “tomorrow” meant Mar 3, 2026"
        )
    standing = page.locator(".kind", has_text="Standing requests")
    expect(standing.locator(".statement")).to_contain_text(["Celsius"])
    expect(page.locator(".statement", has_text="Celsius")).to_have_count(1)
    expect(page.get_by_text("Make one now")).to_have_count(0)
    expect(page.locator("article.recent")).to_have_count(2)


def test_every_form_of_a_resolved_date_is_shown(server, page):
    page.goto(server.url)
    shown = page.evaluate(
        "async all => all.map((await import(document.querySelector('script[type=module]').src"
        ".replace('main.js', 'lib/language.js'))).period)",
        ["2026", "2026-01", "2026-01-01", "2026-03-02/2026-03-08"],
    )
    assert [" ".join(each.split()) for each in shown] == [
        "2026",
        "Jan 2026",
        "Jan 1, 2026",
        "Mar 2 \N{EN DASH} 8, 2026",
    ]


def test_a_statement_shows_what_it_replaced(chat, page):
    (old,) = chat.call("/summaries", base_version=0, add=[{"text": "Lives in Lisbon."}])["added"]
    chat.call("/summaries", base_version=1, replace=[{"id": old, "text": "Lives in Porto."}])
    visit(page, chat)
    expect(page.locator(".statement", has_text="Porto").locator("s")).to_have_text("Lives in Lisbon.")


def test_a_receipt_quotes_a_span_by_code_points(chat, page):
    filler = " ".join(f"😀 The weather on day {n} was mild." for n in range(100))
    long = f"{filler} The locker code is 4471. {filler}"
    chat.append([long, "Noted.", *(english(n) for n in range(24))])
    chat.call("/compact")
    seq = chat.turn("What is the locker code?")["seq"]
    spans = [each["span"] for each in chat.receipt(seq)["recalled"] if each["seq"] == 1]
    ((start, end),) = [(start, end) for start, end in spans if "4471" in long[start:end]]
    visit(page, chat)
    press(message(page, seq), "What did the model see?")
    source = page.locator(".source", has_text="#1 · You · the part quoted").filter(
        has_text=long[start : start + 60]
    )
    expect(source).to_be_visible()
    if source.get_by_text("Show all").count():
        press(source, "Show all")
    assert source.locator(".verbatim").text_content() == f"…{long[start:end]}…"


def test_a_version_for_which_the_server_stepped_in_says_so(serve, page, fake):
    chat = serve(summary_model="openai:summarizer").new_chat()
    fake.respond_with(lambda _: Reply("I am sorry, but I cannot do that."), "summarizer")
    chat.append([english(0), "Noted."])
    for _ in range(3):
        chat.post("/compact", all=True)
    visit(page, chat)
    expect(page.locator(".memory")).to_contain_text("The model gave no usable summary")
    expect(page.locator(".memory")).not_to_contain_text("The last fold failed")


def test_a_removal_outlasts_a_restore_and_is_put_back_by_itself(chat, page):
    chat.append([english(0), english(1)])
    chat.call("/compact", all=True)
    visit(page, chat)
    amara = page.locator(".statement", has_text="Amara")
    amara.locator("> button").click()
    press(amara, "Remove")
    expect(amara).to_have_count(0)
    press(page, "Older version")
    press(page, "Restore it")
    expect(page.locator(".stepper")).to_have_text("Version 3")
    expect(amara).to_have_count(0)
    press(page, "Older version")
    expect(page.locator(".stepper")).to_have_text("Version 2")
    page.locator(".changes summary").click()
    press(page, "Put back")
    expect(page.locator(".stepper")).to_have_text("Version 4")
    expect(amara).to_have_count(1)


def test_the_other_missed_sentences_stay_listed_after_one_is_kept(serve, page, fake):
    chat = serve(summary_model="openai:summarizer").new_chat()
    fake.respond_with(lambda _: "add fact: Amara sent 100 parcels to Lisbon. [1]", "summarizer")
    chat.append([{"role": "user", "content": english(n, padding=0)} for n in range(4)])
    missed = len(chat.call("/compact", all=True)["missed"])
    assert missed > 1
    visit(page, chat)
    page.locator(".changes summary").click()
    page.get_by_role("button", name="Keep this").first.click()
    expect(page.locator(".statement", has_text="Locked")).to_have_count(1)
    expect(page.get_by_role("button", name="Keep this")).to_have_count(missed - 1)
