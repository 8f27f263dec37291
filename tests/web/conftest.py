import pytest


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error or a breach of its security policy."""
    opened = browser.new_context(viewport={"width": 1400, "height": 900}, timezone_id="Asia/Tokyo").new_page()
    faults = []
    opened.on("pageerror", lambda error: faults.append(error.stack))
    opened.on(
        "console", lambda line: faults.append(line.text) if "Content Security Policy" in line.text else None
    )
    yield opened
    assert faults == []
