import ast
import re
from pathlib import Path
from typing import get_args

import pytest
from playwright.sync_api import expect

import threadkeep
from tests.support.fake_provider import Reply
from tests.support.page import message, press, say, serious_faults
from threadkeep.errors import ProviderReason

pytestmark = pytest.mark.sqlite_only
SOURCE = Path(threadkeep.__file__).parent


def test_a_wrong_key_shows_at_once_and_each_error_says_its_cause_in_the_pages_language(serve, page, fake):
    fake.key = "right"
    server = serve(openai_api_key="wrong")
    chat = server.new_chat()
    chat.call("/summaries", base_version=0, add=[{"text": "A note."}])
    page.goto(server.url)
    expect(page.get_by_role("alert")).to_contain_text("does not accept this server’s API key")
    assert serious_faults(page) == []
    fake.key = None
    fake.rejected.clear()
    page.get_by_label("Language").select_option("zh-Hans")
    page.goto(f"{server.url}/#/c/{chat.id}")
    expect(page.locator(".composer .problem")).to_contain_text("API 密钥")

    fake.script(Reply("One two", break_after=1))
    say(page, "Count.")
    expect(message(page, 2)).to_contain_text("回复中断。")
    expect(message(page, 2).locator(".lead")).to_contain_text("模型")
    expect(page.locator(".composer .problem")).to_have_count(0)
    press(page, "新增一条")
    page.locator(".editor textarea").fill("长" * 2001)
    page.keyboard.press("Enter")
    problem = page.locator(".editor .problem")
    expect(problem.locator(".lead")).to_have_text("内容太长，请缩短到 2,000 个字以内。")
    expect(problem.get_by_text("add.0.text")).to_be_hidden()
    problem.get_by_text("技术细节").click()
    expect(problem.get_by_text("add.0.text")).to_be_visible()


def test_the_server_still_says_the_words_by_which_the_page_knows_each_cause():
    said = "\n".join(
        node.value
        for path in SOURCE.rglob("*.py")
        if "Error" in (code := path.read_text())
        for node in ast.walk(ast.parse(code))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    script = (SOURCE / "web/lib/errors.js").read_text()
    causes = dict(re.findall(r"^  (\w+): (\[.*\]),$", script, re.MULTILINE))
    limits = re.findall(r"^  (\w+): /.*/,$", script, re.MULTILINE)
    assert len(causes) > 20
    assert [words for each in causes.values() for words in ast.literal_eval(each) if words not in said] == []
    strings = set(re.findall(r'"cause\.(\w+)"', (SOURCE / "web/strings/en.js").read_text()))
    assert strings == {*causes, *limits, *get_args(ProviderReason)} - {"failed"}
