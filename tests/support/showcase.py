"""Takes the README's picture from the real page and server. The model's lines are scripted.

With `--all FOLDER`, it takes every view: light and dark, wide and narrow, in English and Chinese.
"""

import argparse
import itertools
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.browser import launch_chromium
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.server import ServerThread, settings_for
from threadkeep.logs import configure_logs

ENGLISH = [
    (
        "I run a bakery in Porto with 4 employees, and I want to open a second shop by June.",
        "That is a tight but workable plan. What can you spend, and have you picked a neighbourhood?",
    ),
    (
        "At most 60,000 euros. I have decided to rent rather than buy.",
        "Renting keeps cash free for equipment. Will the new shop bake, or only sell?",
    ),
    (
        "Only sell. The oven in the first shop can do 900 loaves a day, and we use about half of that.",
        "Then delivery is your main risk. Who would drive the bread over each morning?",
    ),
    (
        "My brother Tiago will drive, but he cannot work on Sundays. Do I need a second food licence?",
        "Ask the city hall, since rules differ for a shop that only sells. Meanwhile, let us look at places.",
    ),
    (
        "I saw a corner unit in Bonfim for 1,400 euros a month, right beside the metro.",
        "Morning foot traffic suits bread. Count the people who pass between seven and nine before you sign.",
    ),
    (
        "I counted about 600 people on Tuesday. Is that enough?",
        "It can be. If one in eight buys something, that is **75 sales** before nine o'clock.",
    ),
    (
        "Good. The landlord wants an answer by Friday, and asks for three months as a deposit.",
        "That deposit is 4,200 euros, well within your limit. Ask for a break clause after the first year.",
    ),
    (
        "Remind me who does the deliveries, and what I must sort out before I sign.",
        "Tiago drives, except on Sundays. Before Friday:\n\n"
        "1. Ask the city hall about the **second licence**.\n"
        "2. Find a Sunday driver, or stay closed that day.\n3. Get the break clause in writing.",
    ),
]
ENGLISH_NOTES = [
    "add fact: Runs a bakery in Porto with 4 employees.",
    "add goal: Open a second shop by June.",
    "add constraint: Can spend at most 60,000 euros.",
    "add decision: Will rent rather than buy.",
    "add fact: The first shop's oven can do 1,200 loaves a day.",
    "add constraint: Tiago will drive, but cannot work on Sundays.",
    "add question: Is a second food licence needed?",
]
CHINESE = [
    ("我就讀高三，去年做了一個颱風路徑的視覺化專題，想申請大氣科學系。", "請說說這個專題用了哪些資料。"),
    ("我整理了 30 年、共 780 個颱風的路徑資料，決定用 Python 來畫圖。", "過程中最大的困難是什麼？"),
    (
        "早期資料的格式不一致，我花了兩個月清理。另外，我週六早上無法參加面試。",
        "了解。你怎麼確認清理後的資料是對的？",
    ),
    (
        "我抽了 50 筆和年報比對。至於誤差怎麼估計，我還沒有想清楚。",
        "沒關係，下次再談。你從結果裡看到了什麼？",
    ),
    ("秋天的颱風比較常往南偏，我覺得和東北季風有關。", "這個推論不錯。你會怎麼驗證它？"),
    ("我會把季風強度分成三組，再比較各組的平均路徑。", "很好。如果三組之間沒有差異呢？"),
    ("那我會檢查樣本數夠不夠，再考慮海溫等其他因素。", "思路很清楚。最後，你有什麼想補充的嗎？"),
    (
        "可以提醒我還有哪個問題沒回答嗎？",
        "你還沒說明**誤差怎麼估計**。可以從兩點開始：\n\n"
        "1. 抽查的 50 筆裡有幾筆不一致\n2. 這個比例的信賴區間",
    ),
]
CHINESE_NOTES = [
    "add fact: 就讀高三，去年做了颱風路徑的視覺化專題。",
    "add goal: 想申請大氣科學系。",
    "add fact: 整理了 40 年的颱風路徑資料。",
    "add decision: 決定用 Python 畫圖。",
    "add constraint: 週六早上無法參加面試。",
    "add question: 誤差怎麼估計還沒有想清楚。",
]
ENGLISH_LIFE = {
    "I am allergic to sesame. What can I bake instead of tahini rolls?": "constraint: Is allergic to sesame.",
    "From now on give temperatures in Celsius.": "constraint: From now on give temperatures in Celsius.",
    "I live in Porto, near the river.": "fact: Lives in Porto, near the river.",
}
CHINESE_LIFE = {
    "我對花生過敏，晚餐可以吃什麼？": "constraint: 對花生過敏。",
    "我住在台南，颱風天常常停課。": "fact: 住在台南。",
}
# By locale: whose profile is shown, and a word to search for and forget.
PEOPLE = {"en": ("me", "Porto"), "zh-TW": ("小安", "颱風路徑")}
SIZES = {"wide": {"width": 1400, "height": 880}, "narrow": {"width": 390, "height": 800}}


def hold_conversation(server, fake, title, exchanges, notes):
    chat = server.new_chat(title=title, settings={"max_recent_messages": 11})
    fake.script(Reply("\n".join(notes)), model="summarizer")
    for asked, answered in exchanges:
        fake.script(Reply(answered), model="scripted")
        chat.turn(asked)
        chat.settled()
    return chat


def make_known(server, fake, user, life, chat):
    """Gives a person a profile from short chats, and then `chat`."""
    for said, note in life.items():
        server.new_chat(user=user, settings={"profile": "on"}).append([said])
        fake.script(Reply(f"add {note}"), model="summarizer")
        server.http.post("/api/profile/refresh", params={"user": user})
    chat.patch(user=user, settings=chat.read()["settings"] | {"profile": "on"})


def take_people(page, take, url, user, word):
    page.goto(f"{url}/#/people")
    expect(page.locator("main .rows a")).not_to_have_count(0)
    take("people")
    page.goto(f"{url}/#/people?{urlencode({'user': user})}")
    page.locator(".statement > button").last.click()
    expect(page.locator(".source")).not_to_have_count(0)
    take("person")
    page.locator(".sheet .buttons button").first.click()
    page.locator("[name=text]").fill(word)
    page.keyboard.press("Enter")
    expect(page.locator(".found")).to_be_visible()
    take("forget")
    page.keyboard.press("Escape")
    if page.locator("#open-list").is_visible():
        page.locator("#open-list").click()
    page.get_by_role("searchbox").fill(word)
    expect(page.locator(".rows .excerpt")).not_to_have_count(0)
    take("search")


def open_page(browser, url, size="wide", **options):
    page = browser.new_page(viewport=SIZES[size], reduced_motion="reduce", **options)
    page.goto(url)
    return page


def take_every_view(browser, server, chats, folder):
    settings = list(itertools.product(chats, ("light", "dark"), SIZES))
    for locale, scheme, size in settings:
        page = open_page(browser, server.url, size, locale=locale, color_scheme=scheme)

        def take(view, page=page, name=f"{locale}-{scheme}-{size}"):
            page.wait_for_load_state("networkidle")
            page.screenshot(path=folder / f"{view}-{name}.png")

        page.locator(".chip").nth(2).click()
        take("welcome")
        page.goto(f"{server.url}/#/c/{chats[locale].id}")
        expect(page.locator(".seam")).to_be_attached()
        take("chat")
        page.locator(".actions .row-button").last.click()
        expect(page.locator(".ledger")).to_be_visible()
        take("receipt")
        page.keyboard.press("Escape")
        if size == "narrow":
            page.locator("#open-list").click()
            take("list")
            page.locator("#close-list").click()
            page.locator("#open-memory").click()
        page.locator(".changes summary").click()
        page.locator(".statement:has(.warning) > button").click()
        page.locator(".statement-tools").scroll_into_view_if_needed()
        expect(page.locator(".source")).not_to_have_count(0)
        take("memory")
        page.locator(".source .icon-button").first.click()
        expect(page.locator(".losses li")).not_to_have_count(0)
        page.locator(".source .danger").scroll_into_view_if_needed()
        take("erase")
        page.goto(f"{server.url}/#/usage")
        expect(page.locator(".figures, .audit ul")).to_have_count(2)
        take("usage")
        take_people(page, take, server.url, *PEOPLE[locale])
        page.close()
    server.new_key()
    for locale, scheme, size in settings:
        page = open_page(browser, server.url, size, locale=locale, color_scheme=scheme)
        expect(page.locator(".gate")).to_be_visible()
        page.screenshot(path=folder / f"key-{locale}-{scheme}-{size}.png")
        page.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    folder = parser.parse_args().all
    configure_logs("warning")
    with tempfile.TemporaryDirectory() as scratch, FakeProvider() as fake:
        models = {"model": "openai:scripted", "summary_model": "openai:summarizer"}
        windows = {"context_window": 1400, "summary_context_window": 6000}
        fake.respond_with(lambda _: "NONE", "summarizer")
        with (
            ServerThread(settings_for(fake, f"sqlite:///{scratch}/db", **models, **windows)) as server,
            launch_chromium() as browser,
        ):
            chats = {
                "zh-TW": hold_conversation(server, fake, "大氣科學系模擬面試", CHINESE, CHINESE_NOTES),
                "en": hold_conversation(server, fake, "A second bakery in Porto", ENGLISH, ENGLISH_NOTES),
            }
            for locale, life in (("zh-TW", CHINESE_LIFE), ("en", ENGLISH_LIFE)):
                make_known(server, fake, PEOPLE[locale][0], life, chats[locale])
            if folder:
                return take_every_view(browser, server, chats, folder)
            page = open_page(browser, f"{server.url}/#/c/{chats['en'].id}")
            page.get_by_role("button", name="Open a second shop").click()
            expect(page.locator(".source")).not_to_have_count(0)
            page.screenshot(path="docs/page.png")
    return None


if __name__ == "__main__":
    main()
