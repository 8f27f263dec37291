"""Open WebUI, through its own page in Chromium, since the page decides what is sent."""

import json
import re
import time
from contextlib import contextmanager, suppress
from uuid import uuid4

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.fake_provider import Call, Reply
from tests.support.postgres import free_port
from tests.support.server import succeeded, wait_until

pytestmark = pytest.mark.sqlite_only
HEADERS = {
    "X-Conversation-Id": "{{CHAT_ID}}",
    "X-User-Id": "{{USER_ID}}",
    "X-Passthrough": "{{TASK}}",
    "X-Whole-History": "1",
}
STARTING_SECONDS = 600
PASSWORD = "only-for-this-run"


@contextmanager
def open_webui(program, base_url):
    """Yields a client of its API."""
    webui = program(
        "open-webui",
        OPENAI_API_BASE_URL=base_url,
        OPENAI_API_KEY="any",
        OPENAI_API_CONFIGS=json.dumps({"0": {"headers": HEADERS}}),
        DATA_DIR=".",
        OFFLINE_MODE="true",
        ENABLE_OLLAMA_API="false",
        ANONYMIZED_TELEMETRY="false",
        # Otherwise it loads a model of its own. Nothing here is embedded.
        RAG_EMBEDDING_ENGINE="openai",
        RAG_OPENAI_API_BASE_URL=base_url,
    )
    port, log = free_port(), webui.home / "log"
    with (
        log.open("w") as output,
        webui.start(
            "open-webui", "serve", "--host", "127.0.0.1", "--port", str(port), stdout=output, stderr=output
        ) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http,
    ):
        try:
            deadline = time.monotonic() + STARTING_SECONDS
            while not is_up(http):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.5)
            yield http
        finally:
            process.kill()


def is_up(http):
    with suppress(httpx.TransportError):
        return http.get("/health").is_success


@pytest.fixture(scope="module")
def webui(program, port):
    """Its API, as its administrator."""
    with open_webui(program, f"http://127.0.0.1:{port}/v1") as http:
        admin = {"name": "Admin", "email": "admin@example.com", "password": PASSWORD}
        token = succeeded(http.post("/api/v1/auths/signup", json=admin))["token"]
        http.headers["Authorization"] = f"Bearer {token}"
        yield http


def is_a_chore(request):
    return "<chat_history>" in request.texts[-1]


def turns(fake):
    return [each for each in fake.requests if not is_a_chore(each)]


@pytest.fixture(autouse=True)
def _answers(fake):
    def respond(request):
        if is_a_chore(request):
            follow_up = f"More on {len(turns(fake))}?"
            return json.dumps({"title": "A fine title", "tags": ["finery"], "follow_ups": [follow_up]})
        if request.messages[-1]["role"] == "user" and request.texts[-1].endswith("What time is it?"):
            return Reply(calls=[Call("get_current_timestamp", {})])
        return f"Answer {len(turns(fake))}."

    fake.respond_with(respond)


class Person:
    """A new account, signed in. What asks for a reply waits for it, and returns it."""

    def __init__(self, webui, browser, fake):
        account = {
            "name": "Ana",
            "email": f"{uuid4().hex}@example.com",
            "password": PASSWORD,
            "role": "admin",
        }
        made = succeeded(webui.post("/api/v1/auths/add", json=account))
        self.id, self.fake = made["id"], fake
        self.headers = {"Authorization": f"Bearer {made['token']}"}
        settings = {"ui": {"showChangelog": False, "regenerateMenu": False}}
        succeeded(webui.post("/api/v1/users/user/settings/update", json=settings, headers=self.headers))
        self.page = browser.new_page(base_url=str(webui.base_url), locale="en-US")
        self.page.set_default_timeout(120_000)
        self.page.add_init_script(f"localStorage.token = {json.dumps(made['token'])}")
        self.page.goto("/?model=chat")

    def say(self, text):
        self.page.locator("#chat-input").fill(text)
        return self._press(self.page.locator("#send-message-button"))

    def edit_the_first(self, text):
        (first := self.page.locator(".user-message").first).hover()
        first.get_by_role("button", name="Edit").click()
        first.locator("textarea").fill(text)
        return self._press(self.page.locator("#confirm-edit-message-button"))

    def regenerate_the_first(self):
        self.page.locator(".chat-assistant").first.hover()
        return self._press(self.page.get_by_role("button", name="Regenerate").first)

    def leave_the_chat(self):
        self.page.keyboard.press("Control+Shift+O")
        expect(self.page.locator(".user-message")).to_have_count(0)

    def make_it_temporary(self):
        self.page.locator("#temporary-chat-button").click()
        expect(self.page).to_have_url(re.compile("temporary-chat=true"))

    def _press(self, button):
        before = len(turns(self.fake))
        button.click()
        wait_until(lambda: len(turns(self.fake)) > before, "a call to the model")
        expect(self.page.get_by_label("Continue Response")).to_be_visible()
        reply = f"Answer {len(turns(self.fake))}."
        expect(self.page.get_by_text(reply, exact=True)).to_be_visible()
        return reply


@pytest.fixture
def ana(webui, browser, fake, server):
    return Person(webui, browser, fake)


def test_a_chat_has_its_user_and_its_tool_and_the_chores_leave_nothing(ana, webui, fake, stored):
    said = ["I am Ana.", ana.say("I am Ana."), "What time is it?"]
    reply = ana.say("What time is it?")
    last = ana.say("Thanks.")
    expect(ana.page.get_by_text("More on 4?")).to_be_visible()
    id = ana.page.url.rpartition("/")[2]

    def theirs():
        return succeeded(webui.get(f"/api/v1/chats/{id}", headers=ana.headers))

    wait_until(lambda: theirs()["meta"].get("tags") == ["finery"], "the tags")
    assert theirs()["title"] == "A fine title"
    (chat,) = stored()
    assert (chat.read()["key"], chat.read()["user"]) == (id, ana.id)
    texts = [each["content"] for each in chat.messages(retired=True)]
    assert "current_timestamp" in texts.pop(4)
    assert texts == [*said, "", reply, "Thanks.", last]


def test_the_first_message_is_regenerated_and_edited(ana, fake, stored):
    ana.say("I am Ana.")
    ana.say("I like tea.")
    (chat,) = stored()
    assert ["I am Ana.", ana.regenerate_the_first()] == chat.texts()
    assert "tea" not in str(turns(fake)[-1].messages)
    ana.say("I like cocoa.")
    assert ["I am Anna.", ana.edit_the_first("I am Anna."), "Who am I?", ana.say("Who am I?")] == chat.texts()
    assert not re.search("Ana|tea|cocoa", str(turns(fake)[-1].messages))
    assert len(stored()) == 1


def test_temporary_chats_are_neither_stored_nor_mixed(ana, fake, stored):
    ana.make_it_temporary()
    ana.say("My PIN is 4821.")
    ana.say("What is my PIN?")
    assert "4821" in str(turns(fake)[-1].messages)
    ana.leave_the_chat()
    ana.make_it_temporary()
    ana.say("What is my PIN?")
    assert "4821" not in str(turns(fake)[-1].messages)
    assert stored() == []
