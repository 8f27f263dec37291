"""A real Chromium for tests, benchmarks and scripts. Tests ask for the fixture `page` or `browser`."""

import asyncio
import shutil
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 30_000


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def launch_chromium():
    """Yields a Playwright browser. No name resolves in it, so a page can reach only this machine."""
    program = find_chromium() or sys.exit("Chromium is not installed.")
    offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=offline) as opened,
    ):
        yield opened


@contextmanager
def _running(loop):
    """Playwright marks its loop as this thread's running one, which would stop every later async test."""
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(None)


@pytest.fixture(scope="session")
def chromium(need):
    need(find_chromium(), "Chromium")
    with launch_chromium() as opened:
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        yield opened, loop
        asyncio._set_running_loop(loop)


@pytest.fixture
def browser(chromium):
    """For tests that are not async. The contexts that a test opens are closed after it."""
    opened, loop = chromium
    with _running(loop):
        yield opened
        for context in opened.contexts:
            context.close()


@pytest.fixture
def page(browser):
    return browser.new_page()
