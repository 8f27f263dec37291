import pytest
from playwright.sync_api import expect

from tests.support.fake_provider import Reply
from tests.support.page import message, say, serious_faults, visit

pytestmark = pytest.mark.sqlite_only

AS_WRITTEN = [
    "2*3*4",
    "2 * 3 * 4",
    "a*b*c and (a+b)*(c+d)*e",
    "x**2 + y**2",
    "3米*4米*5米",
    "3~5天，100~200元",
    "~5 or ~10~ish",
    "Call __init__ in snake_case_name.",
    "$5 and $10",
    "$5-$10, or $1,000/$2,000",
    "5$ and 10$",
    "US$5 or 10$",
    "From $5 to 10$",
    "价格$5，运费3$",
    "$HOME/$USER",
    "Rated $$ or $$$",
    "<b>x</b> <brx> <span data-math>$ a</span>",
]
MARKED_UP = {
    "**优点：**后文": "<strong>优点：</strong>后文",
    "这是**「重点」**的话": "这是<strong>「重点」</strong>的话",
    "这是*重点*内容": "这是<em>重点</em>内容",
    "**Note:** *this*, **2*3** and **un**done": (
        "<strong>Note:</strong> <em>this</em>, <strong>2*3</strong> and <strong>un</strong>done"
    ),
    "~~old~~ new": "<del>old</del> new",
    "a<br>b<BR/>c `<br>`": "a<br>b<br>c <code>&lt;br&gt;</code>",
    "`$x$` and \\$y\\$ and \\[1\\]": "<code>$x$</code> and $y$ and [1]",
    "见https://example.org/a，然后": (
        '见<a href="https://example.org/a" target="_blank" rel="noreferrer">https://example.org/a</a>，然后'
    ),
}
FORMULAS = {
    r"Let $x$ be $a_1*b_1*c$, for $5.": ["x", "a_1*b_1*c"],
    r"It is $5, so $2x = 10$.": ["2x = 10"],
    r"设$ y^2 $为\(\vec{v}\)，**即 $p*q$**": [" y^2 ", r"\vec{v}", "p*q"],
    "So:\n$$\na\n=\n\n- b \\\\ c\n$$\nDone.": ["\na\n=\n\n- b \\\\ c\n"],
    "1. Sum:\n   \\[\n   \\sum_i i\n   \\]": ["\n\\sum_i i\n"],
    r"Then $$E = mc^2$$ and $\text{速度}$.": ["E = mc^2", r"\text{速度}"],
}


def replies(server, page, texts):
    chat = server.new_chat()
    chat.append([{"role": "assistant", "content": text} for text in texts])
    visit(page, chat)
    expect(page.locator(".prose")).to_have_count(len(texts))
    return page.locator(".prose").all()


def test_text_shows_as_it_was_meant_and_needs_no_typesetter(server, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    replies(server, page, [*AS_WRITTEN, *MARKED_UP, "| a |\n|---|\n| one<br>two |"])
    shown = page.locator(".prose > p").evaluate_all("all => all.map(each => each.innerHTML)")
    escaped = [text.replace("<", "&lt;").replace(">", "&gt;") for text in AS_WRITTEN]
    assert shown == [*escaped, *MARKED_UP.values()]
    assert page.locator(".prose td").inner_html() == "one<br>two"
    assert not [url for url in requested if "katex" in url.lower()]


def test_formulas_are_set_as_they_stream_and_a_bad_one_stays_as_written(server, page, fake):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    wide = "$$" + "+".join(["x^2"] * 80) + "$$"
    hostile = (
        rf"$\href{{{server.url}/probe}}{{x}} \includegraphics{{/probe}}$ $\def\a{{\a\a}}\a$ $\frac{{1}}$"
    )
    page.set_viewport_size({"width": 390, "height": 800})
    *shown, _, last = replies(server, page, [*FORMULAS, wide, hostile])
    for prose, formulas in zip(shown, FORMULAS.values(), strict=True):
        expect(prose.locator("annotation")).to_have_count(len(formulas))
        assert prose.locator("annotation").all_text_contents() == formulas
    expect(last).to_contain_text(r"$\def\a{\a\a}\a$ $\frac{1}$")
    assert page.locator(".prose a, .prose img").count() == 0
    assert page.locator(".transcript .scroller").evaluate("list => list.scrollWidth <= list.clientWidth")
    assert serious_faults(page) == []

    fake.script(held := Reply(["First $a^2$.\n\n$$\nb", "^2\n$$\n\nDone."], hold_after=1))
    say(page, "Is $x^2$ mine?")
    seq = len(FORMULAS) + 4
    expect(message(page, seq).locator("annotation")).to_have_text(["a^2"])
    held.release()
    expect(message(page, seq).locator("annotation")).to_have_text(["a^2", "b^2"])
    expect(message(page, seq - 1).locator(".verbatim")).to_have_text("Is $x^2$ mine?")
    assert all(url.startswith(server.url) and "probe" not in url for url in requested)


def test_a_long_link_leaves_send_on_a_phones_screen(chat, page):
    page.set_viewport_size({"width": 320, "height": 640})
    for address in (chat.server.url, f"{chat.server.url}/#/c/{chat.id}"):
        page.goto(address)
        box = page.locator("form.composer #message-box" if chat.id in address else "#message-box")
        box.fill("https://example.org/" + "a" * 400)
        send = page.locator("main form :is(.send, .primary)")
        send.scroll_into_view_if_needed()
        expect(send).to_be_in_viewport(ratio=1)
        assert page.evaluate(
            "[...document.querySelectorAll('main, .scroller')].every(each => !each.scrollLeft)"
        )
    send.click()
    expect(message(page, 2)).to_contain_text("Noted.")
    assert page.locator(".transcript .scroller").evaluate("list => list.scrollWidth <= list.clientWidth")
