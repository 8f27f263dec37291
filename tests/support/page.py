"""What a person does on the page."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.server import wait_until


def visit(page, chat):
    page.goto(f"{chat.server.url}/#/c/{chat.id}")
    expect(page.locator(".budget")).to_be_attached()
    expect(page.locator(".column > .working")).to_have_count(0)


def say(page, text):
    page.locator("#message-box").fill(text)
    page.keyboard.press("Enter")


def message(page, seq):
    return page.locator(f'[data-seq="{seq}"]')


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def choose(page, seq, action):
    press(message(page, seq), "More actions")
    press(message(page, seq), action)


def act(page, name):
    press(page, "Conversation actions")
    press(page.locator("main .menu:popover-open"), name)


def drop(page, selector, name, content, type=""):
    data = content.encode() if isinstance(content, str) else content
    files = page.evaluate_handle(
        """([name, bytes, type]) => {
            const files = new DataTransfer();
            files.items.add(new File([new Uint8Array(bytes)], name, { type }));
            return files;
        }""",
        [name, list(data), type],
    )
    page.dispatch_event(selector, "drop", {"dataTransfer": files})


def serious_faults(page):
    found = Axe().run(page).response["violations"]
    return [
        (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
    ]


def sign_in(page, key, remember=False):
    page.get_by_label("Access key").fill(key)
    page.get_by_label("Remember it on this device").set_checked(remember)
    page.keyboard.press("Enter")
    expect(page.locator(".shell")).to_be_visible()


def until(page, condition):
    """A page's routes are served only while Playwright has the thread."""
    wait_until(lambda: page.wait_for_timeout(10) or condition())
