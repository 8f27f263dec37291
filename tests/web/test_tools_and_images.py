import pytest
from playwright.sync_api import expect

from tests.support.fake_provider import Call, Reply
from tests.support.page import drop, message, press, say, serious_faults, visit
from tests.support.pictures import part, picture
from tests.support.server import succeeded

pytestmark = pytest.mark.sqlite_only
RED, GREEN, BLUE = map(picture, ("red", "green", "blue"))
MARKUP = "<img src=probe> **bold**"


@pytest.fixture
def server(serve, fake):
    fake.window = 16_000
    return serve(context_window=fake.window)


def paste(box, data):
    box.evaluate(
        """(box, bytes) => {
            const clipboardData = new DataTransfer();
            clipboardData.items.add(new File([new Uint8Array(bytes)], "pasted.png", { type: "image/png" }));
            box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
        }""",
        list(data),
    )


def shows_images(scope, count):
    expect(scope.locator("img")).to_have_count(count)
    for image in scope.locator("img").all():
        expect(image).to_have_js_property("naturalWidth", 40)


def test_images_are_sent_kept_on_an_edit_erased_and_refused_plainly(server, page, fake):
    key = server.new_key()
    page.goto(server.url)
    page.get_by_label("Access key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Interview", exact=True)).to_be_attached()
    drop(page, ".welcome", "red.png", RED, "image/png")
    press(page, "Start")
    expect(message(page, 2)).to_contain_text("Noted.")
    shows_images(message(page, 1), 1)
    assert fake.requests[-1].images == [RED]

    composer = page.locator(".composer")
    paste(page.locator("#message-box"), GREEN)
    composer.locator("[type=file]").set_input_files(
        {"name": "b.png", "mimeType": "image/png", "buffer": BLUE}
    )
    drop(page, ".transcript", "drawing.svg", "<svg/>", "image/svg+xml")
    expect(page.locator(".notice.failed")).to_contain_text("drawing.svg")
    press(page, "Dismiss")
    drop(page, ".transcript", "damaged.png", RED[:30], "image/png")
    say(page, "Which?")
    expect(page.locator(".unsent").get_by_role("alert")).to_contain_text("damaged.png")
    assert serious_faults(page) == []
    press(page.locator(".unsent"), "Remove damaged.png")
    page.keyboard.press("Enter")
    expect(message(page, 4)).to_contain_text("Noted.")
    expect(page.locator(".previews, .documents li, dialog")).to_have_count(0)
    assert fake.requests[-1].images == [RED, GREEN, BLUE]

    press(message(page, 3), "Edit")
    press(message(page, 3), "Remove Image 1")
    page.keyboard.press("Enter")
    expect(message(page, 6)).to_contain_text("Noted.")
    assert fake.requests[-1].images == [RED, BLUE]
    press(message(page, 6), "What did the model see?")
    expect(page.locator("dialog dl .part-images")).to_be_visible()
    expect(page.locator(".prompt")).to_contain_text("Image sha256:")
    page.keyboard.press("Escape")

    press(message(page, 1), "Image 1")
    shows_images(page.locator("dialog"), 1)
    press(page, "Erase this image")
    press(page.locator("dialog"), "Erase")
    expect(message(page, 1)).to_contain_text("Its image was erased.")
    shows_images(message(page, 5), 1)

    # The first refusal is the provider's. The server then knows, and stores nothing.
    fake.vision = False
    for place in (message(page, 8), page.locator(".unsent")):
        paste(page.locator("#message-box"), GREEN)
        say(page, "And this?")
        expect(place).to_contain_text("This model cannot see images.")
    press(page.locator(".unsent"), "Remove Image 1")
    page.keyboard.press("Enter")
    expect(message(page, 10)).to_contain_text("Noted.")
    fake.rejected.clear()


def test_calls_and_results_are_folded_text_and_a_linked_image_is_not_loaded(server, chat, page, fake):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    link = f"{server.url}/probe.png"
    body = {"model": "chat", "messages": [{"role": "user", "content": [part(link)]}]}
    succeeded(server.http.post("/v1/chat/completions", json=body, headers={"X-Conversation-Id": chat.id}))
    visit(page, chat)
    expect(message(page, 1)).to_contain_text(link)

    tools = [{"name": "weather", "description": MARKUP}]
    fake.script(Reply(calls=[Call("weather", {"city": MARKUP}), Call("weather")]), "Cold.")
    first, second = chat.turn("Coat?", tools=tools)["tool_calls"]
    results = [{"id": first["id"], "content": MARKUP}, {"id": second["id"], "content": "", "is_error": True}]
    chat.turn(tool_results=results, tools=tools)
    expect(page.locator("article summary")).to_have_text(
        ["Call to weather", "Call to weather", "Result of weather", "Result of weatherFailed"]
    )
    expect(page.locator(".transcript")).not_to_contain_text(MARKUP)
    for seq in (4, 5):
        message(page, seq).locator("summary").first.click()
        expect(message(page, seq)).to_contain_text(MARKUP)

    press(message(page, 7), "What did the model see?")
    receipt = page.locator("dialog")
    expect(receipt.locator("dl .part-tools dd")).to_have_text(str(chat.receipt(7)["tokens"]["tools"]))
    for summary in receipt.locator("summary").all():
        summary.click()
    expect(receipt.locator(".folded", has_text=MARKUP)).to_have_count(3)
    expect(receipt).to_contain_text(link)
    assert serious_faults(page) == []
    page.keyboard.press("Escape")

    switch = page.get_by_role("switch", name="Let the model search")
    expect(switch).not_to_be_checked()
    switch.click()
    expect(switch).to_be_checked()
    answer = Reply("Once.", hold_after=0)
    fake.script(Reply(calls=[Call("search_memory", {"query": "coat"}), Call("read_messages")]), answer)
    say(page, "How often did I ask?")
    expect(message(page, 9)).to_contain_text("Searching its memory")
    answer.release()
    press(message(page, 9), "What did the model see?")
    found, refused = (receipt.locator(".folded", has_text=f"Step 1: {name}") for name in ("search", "read"))
    found.locator("summary").click()
    expect(found.locator(".source").first).to_contain_text("Coat?")
    expect(refused).to_contain_text("Failed")
    assert [url for url in requested if "probe" in url] == []
