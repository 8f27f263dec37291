"""What a person does on the page."""

from playwright.sync_api import expect


def visit(page, chat):
    page.goto(f"{chat.server.url}/#/c/{chat.id}")
    expect(page.locator(".budget")).to_be_attached()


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
