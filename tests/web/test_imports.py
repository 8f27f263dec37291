import ast
import json
import re
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect
from sqlalchemy import text

import threadkeep
from tests.support.exports import chatgpt_chat
from tests.support.page import drop, message, press, serious_faults
from tests.support.server import Chat, wait_until
from threadkeep.formats.importing import Importer
from threadkeep.formats.storing import Storer

pytestmark = pytest.mark.sqlite_only
DATED = (
    "03/04/2025, 08:59 - Messages and calls are end-to-end encrypted.\n"
    "03/04/2025, 09:00 - Ana: Why <b>café</b> bread?\n03/04/2025, 09:01 - Bo: It’s crème brûlée.\n"
    "03/04/2025, 09:05 - Ana: Thanks.\n"
)


def archive(*names, messages=2):
    return json.dumps([chatgpt_chat(name, [f"{name} {n}" for n in range(messages)]) for name in names])


def pick(page, files):
    page.locator(".sidebar [type=file]").set_input_files(
        [
            {"name": name, "mimeType": "", "buffer": data.encode() if isinstance(data, str) else data}
            for name, data in files.items()
        ]
    )
    return [page.get_by_role("region", name=name) for name in files]


def owners(database):
    with database.transaction(write=False) as connection:
        return list(connection.scalars(text("SELECT owner FROM conversations")))


@pytest.fixture
def held(monkeypatch):
    """Holds an import before it stores its second group of chats, until `release` is set."""
    store, run = Storer.store, Importer.run

    class Held:
        release, ended = threading.Event(), threading.Event()
        groups = 0

    def slowly(self, drafts):
        Held.groups += 1
        assert Held.groups == 1 or Held.release.wait(60)
        return store(self, drafts)

    def watched(*arguments):
        try:
            yield from run(*arguments)
        finally:
            Held.ended.set()

    monkeypatch.setattr(Storer, "store", slowly)
    monkeypatch.setattr(Importer, "run", watched)
    yield Held
    Held.release.set()


def test_a_file_is_shown_and_its_choices_are_made_before_it_is_stored(server, database, page):
    page.goto(server.url)
    [file] = pick(page, {"chat.txt": DATED.encode("cp1252")})
    for words in ("WhatsApp · 3 messages", "Ana (2), Bo (1)", "Why <b>café</b> bread?", "Whose part will"):
        expect(file).to_contain_text(words)
    expect(page.get_by_role("button", name="Import", exact=True)).to_be_disabled()
    file.get_by_label("Encoding").select_option("cp1251")
    expect(file).to_contain_text("cafй")
    file.get_by_label("Encoding").select_option("utf-8")
    expect(file.get_by_role("alert")).to_contain_text("cannot be read in that encoding")
    file.get_by_label("Encoding").select_option("")
    for order, day in (("dmy", "Apr 3, 2025"), ("mdy", "Mar 4, 2025")):
        file.get_by_label("Order of dates").select_option(order)
        expect(file).to_contain_text(day)
    file.get_by_label("Time zone").select_option("Asia/Taipei")
    file.get_by_role("checkbox", name="Ana").check()
    expect(file).to_contain_text("The model takes the part of")
    assert (serious_faults(page), owners(database)) == ([], [])

    press(page, "Import")
    expect(page.locator(".notices")).to_contain_text("Imported one conversation")
    expect(page.locator(".notices")).to_contain_text("notices of the program that wrote the file (1)")
    expect(message(page, 2)).to_contain_text("It’s crème brûlée.")
    first = Chat(server, page.url.rpartition("/")[2]).messages()[0]
    assert (first["name"], first["role"], first["created_at"][:16]) == (
        "Ana",
        "assistant",
        "2025-03-04T01:00",
    )


def test_bad_files_hold_up_no_other_and_are_explained_in_the_pages_language(server, database, page):
    server.imported(archive("old"))
    page.add_init_script("Object.defineProperty(navigator, 'languages', { value: ['zh-TW'] })")
    page.goto(server.url)
    pdf, prose, cut, good, panel = pick(
        page,
        {
            "cv.pdf": "%PDF-1.7",
            "prose.txt": "Only words.",
            "cut.json": archive("kept", "lost")[:-20],
            "good.json": archive("old", "new"),
            "panel.txt": "Ana: Why?\nBo: So.\nCy: Oh.\nAna: Yes.\nBo: No.\nCy: Bye.",
        },
    )
    expect(pdf).to_contain_text("無法匯入 PDF")
    expect(prose).to_contain_text("沒有任何一行以發言者開頭")
    expect(prose.get_by_label("文字編碼")).to_be_visible()
    expect(cut).to_contain_text("第 1 行損毀或中斷")
    expect(good).to_contain_text("1 個新對話 · 1 個先前已匯入")
    expect(panel).to_contain_text("模型要接手誰")
    assert not re.search("--[a-z]|form field", page.locator("dialog").text_content())
    press(page, "匯入 2 個檔案")
    expect(cut.get_by_role("alert")).to_contain_text("已匯入 1 個對話")
    expect(good).to_contain_text("已匯入 1 個對話 · 1 個先前已匯入")
    for name in ("Ana", "Cy"):
        panel.get_by_role("checkbox", name=name).check()
    press(page, "匯入 1 個檔案")
    expect(panel).to_contain_text("已匯入")
    press(page, "完成")
    expect(page.locator(".notices")).to_contain_text("已匯入 2 個對話 · 1 個先前已匯入")
    expect(page.locator(".rows a")).to_have_count(4)
    with database.transaction(write=False) as connection:
        query = text("SELECT DISTINCT name FROM messages WHERE role = 'assistant' AND name IS NOT NULL")
        assert set(connection.scalars(query)) == {"Ana", "Cy"}


def test_subtitles_dropped_on_the_first_screen_are_imported_and_a_table_may_be(server, page):
    page.goto(server.url)
    page.locator("#message-box").wait_for()
    drop(page, "main", "call.VTT", "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ana>Why bread?\n")
    expect(page.locator("dialog")).to_contain_text("WebVTT")
    press(page, "Cancel")
    drop(page, "main", "call.csv", "speaker,text\nAna,Why rye?\nBo,It keeps.\n")
    press(page, "Import as a transcript")
    expect(page.locator("dialog")).to_contain_text("Ana (1), Bo (1)")


def test_progress_shows_and_signing_out_stops_the_running_import_and_the_queued(server, database, page, held):
    def sign_in(owner):
        page.get_by_label("Access key").fill(keys[owner])
        press(page, "Continue")
        expect(page.locator(".sidebar")).to_contain_text(f"Signed in as {owner}")

    keys = {owner: server.new_key(owner) for owner in ("ana", "bo")}
    page.goto(server.url)
    sign_in("ana")
    long, _ = pick(page, {"long.json": archive(*"abcdefgh", messages=300), "next.json": archive("next")})
    press(page, "Import 2 files")
    expect(long.locator("progress[value]")).to_be_visible()
    press(page, "Done")
    expect(page.locator(".notices")).to_contain_text("Importing long.json…")
    wait_until(lambda: held.groups == 2, "the import to be half way")
    press(page, "Sign out")
    sign_in("bo")
    held.release.set()
    assert held.ended.wait(60)
    page.wait_for_load_state("networkidle")
    assert set(owners(database)) == {"ana"} and len(owners(database)) < 8
    expect(page.locator(".notice, dialog, .rows a")).to_have_count(0)


def test_the_page_has_words_for_all_that_a_reader_leaves_out():
    package = Path(threadkeep.__file__).parent
    nodes = [
        node for path in package.glob("formats/**/*.py") for node in ast.walk(ast.parse(path.read_text()))
    ]
    constants = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    counted = {
        ast.literal_eval(constants.get(ast.unparse(node.target.slice), node.target.slice))
        for node in nodes
        if isinstance(node, ast.AugAssign) and re.match(r"[\w.]*skipped\[", ast.unparse(node.target))
    }
    assert counted == set(re.findall(r'"skipped\.(.+?)":', (package / "web/strings/en.js").read_text()))
