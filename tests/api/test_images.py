"""Images through a real server: the routes, prompts, receipts, erasure, transfer and `/v1`."""

import hashlib
import json
import random
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select

from tests.support.fake_provider import Reply
from tests.support.fake_tools import Call
from tests.support.pictures import hashed, inline, part, picture, post_image, upload
from tests.support.reporting import quoting_the_last_line
from tests.support.server import Chat, error_code, succeeded, wait_until
from tests.support.talk import english
from threadkeep.client import AsyncClient, Client, NotFoundError
from threadkeep.store.conversations import images
from threadkeep.store.db import schema
from threadkeep.store.db.database import Database

sqlite_only = pytest.mark.sqlite_only
RED, GREEN, BLUE = (picture(colour) for colour in ("red", "green", "blue"))
MARKER = "[image omitted]"
# What an open model is taken to spend on a small image. Two fit the budget of 1,750.
COST = 768


def run(server, statement):
    database = Database(server.settings["database_url"])
    with closing(database), database.transaction(write=True) as connection:
        result = connection.execute(statement)
        return result.scalar() if result.returns_rows else None


def files(server):
    return run(server, select(func.count()).select_from(schema.image_files))


def images_in(receipt):
    contents = [each["content"] for each in receipt["messages"] if isinstance(each["content"], list)]
    return [each for content in contents for each in content if each["type"] == "image_url"]


def complete(server, *history, headers=None, **fields):
    """Each of `history` is the content of a message, in turns from the user, or a whole message."""
    messages = [
        each if isinstance(each, dict) else {"role": ("user", "assistant")[n % 2], "content": each}
        for n, each in enumerate(history)
    ]
    body = {"model": "chat", "messages": messages, **fields}
    return server.http.post("/v1/chat/completions", json=body, headers=headers)


def chat_of(server, response):
    succeeded(response)
    return Chat(server, response.headers["X-Conversation-Id"])


def words(text):
    return {"type": "text", "text": text}


def test_an_image_is_stored_once_served_inert_and_reached_only_by_its_owner(server, monkeypatch):
    key, reader, stranger = server.new_key(), server.new_key(read_only=True), server.new_key("other")
    chat, second = server.new_chat(bearer=key), server.new_chat(bearer=key)
    made = post_image(chat, page := RED + b"<html><p>Hello</p></html>", "page.html", "text/html")
    id = made.json()["id"]
    assert (made.status_code, made.json()) == (
        201,
        {"id": id, "media_type": "image/png", "width": 40, "height": 30},
    )
    assert (upload(chat, page), upload(second, page) != id, files(server)) == (id, True, 1)
    served = chat.request("GET", route := f"/images/{id}")
    assert (served.content, served.headers["content-type"]) == (page, "image/png")
    assert served.headers["x-content-type-options"] == "nosniff"
    assert served.headers["content-security-policy"] == "default-src 'none'; sandbox"
    for data, status in ((b"<svg/>", 422), (RED[:-30], 422), (RED + bytes(21 * 2**20), 413)):
        assert post_image(chat, data).status_code == status

    ticket = chat.call("/tickets")["ticket"]
    for bearer, statuses in ((reader, [403, 200, 403]), (stranger, [404] * 3), (ticket, [403] * 3)):
        other = Chat(server, chat.id, bearer)
        tried = (post_image(other, GREEN), other.request("GET", route), other.delete(route))
        assert [each.status_code for each in tried] == statuses
    with Chat(server, chat.id, ticket).socket() as socket:
        socket.send(content="Look.", images=[id])
        assert socket.until("error")["code"] == "forbidden"
    assert second.request("GET", route).status_code == second.delete(route).status_code == 404
    for named in ([id], ["https://example.com/a.png"], [upload(second, page)] * 17):
        for way in ("/turns", "/ask", "/context"):
            assert error_code(second.post(way, content="Look.", images=named)) == "invalid_request"
    assert second.messages() == []

    chat.turn(images=[id])
    monkeypatch.setattr(images, "MAX_UNUSED", 1)
    unused = upload(chat, GREEN)
    assert error_code(post_image(chat, BLUE)) == "rate_limited"
    aged = schema.images.update().filter_by(id=unused)
    run(server, aged.values(unused_since=datetime.now(UTC) - timedelta(hours=25)))
    server.restart()
    wait_until(lambda: files(server) == 1)
    assert [chat.request("GET", f"/images/{each}").status_code for each in (id, unused)] == [200, 404]
    assert second.request("GET", f"/images/{upload(second, page)}").is_success


def test_every_way_in_sends_the_image_and_its_receipt_rebuilds(server, chat, fake):
    red, green, blue = (upload(chat, each) for each in (RED, GREEN, BLUE))
    preview = chat.call("/context", content="What is this?", images=[red])
    turn = chat.call("/turns", content="What is this?", images=[red], key="k")
    assert (turn["message"]["images"], turn["reply"]["images"], fake.requests[-1].images) == (
        [red],
        [],
        [RED],
    )
    receipt = chat.receipt(2)
    assert receipt == preview
    assert images_in(receipt) == [hashed(RED)] and MARKER not in str(receipt)
    canonical = json.dumps(receipt["messages"], sort_keys=True, separators=(",", ":"))
    assert receipt["sha256"] == hashlib.sha256(canonical.encode()).hexdigest()
    tokens = dict(receipt["tokens"])
    assert (tokens.pop("total"), tokens["images"]) == (sum(tokens.values()), COST)
    assert receipt["tokens"]["total"] - COST == fake.count.request(fake.requests[-1].messages)
    assert chat.call("/turns", content="What is this?", images=[red], key="k") == turn
    for other in ([], [green], [red, red]):
        assert error_code(chat.post("/turns", content="What is this?", images=other, key="k")) == "conflict"

    with chat.socket() as socket:
        socket.send(content="", images=[green])
        assert socket.until_final(4)["status"] == "complete"
        assert (socket.messages[3]["content"], socket.messages[3]["images"]) == ("", [green])
    assert fake.requests[-1].messages[-1] == {"role": "user", "content": "", "images": [GREEN]}
    assert fake.requests[-1].images == [RED, GREEN]
    chat.turn(replaces=4)
    assert fake.requests[-1].images == [RED, GREEN]
    chat.turn(replaces=3, images=[blue])
    assert fake.requests[-1].images == [RED, BLUE]

    answer = chat.call("/ask", images=[green], key="q")
    assert fake.requests[-1].images == [BLUE, GREEN]
    assert images_in(answer["receipt"]) == [hashed(BLUE), hashed(GREEN)]
    assert chat.call("/ask", images=[green], key="q") == answer
    assert error_code(chat.post("/ask", images=[red], key="q")) == "conflict"

    fake.script(Reply("no"), Reply("{}"))
    assert chat.turn("As JSON.", images=[red], response_schema={"type": "object"})["content"] == "{}"
    assert fake.requests[-1].images[-1:] == fake.requests[-2].images[-1:] == [RED]
    refused = chat.post("/turns", images=[red, green, blue])
    assert error_code(refused) == "context_overflow" and "images" in refused.text
    chat.turn(images=[red, green])
    assert "omitted" not in str(chat.call("/compact", all=True))
    assert server.faults() == []
    run(server, schema.image_files.update().where(schema.image_files.c.data == RED).values(data=BLUE))
    assert server.faults() == [f"{chat.id}: image {red} is not what the server stored"]


@sqlite_only
def test_old_images_give_way_before_text_and_then_only_a_marker_is_remembered(serve, fake):
    server = serve(summary_model="openai:notes")
    chat = server.new_chat()
    fake.image_tokens = 900
    chat.turn("This is the lighthouse at Quillport.", images=[upload(chat, RED)])
    assert run(server, select(schema.conversations.c.token_factors)) is None
    fake.image_tokens = COST
    chat.turn(images=[upload(chat, GREEN)])
    shown = []
    while not (receipt := chat.receipt(chat.turn(english(len(shown)))["seq"]))["summary_version"]:
        assert receipt["omitted"] == [] and receipt["tokens"]["total"] <= receipt["budget"]
        assert str(receipt).count(MARKER) == 2 - len(images_in(receipt))
        shown.append(images_in(receipt))
        if not shown[-1]:
            break
    assert [hashed(GREEN)] in shown and shown[-1] == [] and [hashed(RED)] not in shown

    chat.append([english(n) for n in range(20)])
    chat.post("/compact", wait_seconds=5)
    folds = [each for each in fake.requests if each.model == "notes"]
    assert f"[3] user: {MARKER}" in str(folds[0].messages) and not any(each.images for each in folds)
    chat.patch(settings={"max_recent_messages": 2})
    recalled = chat.receipt(chat.turn("Which lighthouse at Quillport was it?")["seq"])
    assert f"lighthouse at Quillport.\n{MARKER}" in recalled["messages"][-1]["content"]

    reported = server.new_chat()
    reported.turn(images=[upload(reported, RED)])
    fake.respond_with(quoting_the_last_line)
    asked = len(fake.requests)
    assert reported.call("/reports", template="recap")["status"] == "complete"
    assert MARKER in str(fake.requests[asked].messages) and not fake.requests[asked].images
    assert server.faults() == []


@sqlite_only
def test_a_loop_of_calls_keeps_its_requests_image(server, chat, fake):
    tools = [{"name": "look_up"}]
    fake.script(
        Reply(calls=[Call("look_up")]), Reply(calls=[Call("look_up")]), Reply(calls=[Call("look_up")])
    )
    reply = chat.turn("Where is this?", images=[upload(chat, RED)], tools=tools)
    for result, expected in (("Porto.", [RED]), ("word " * 1000, []), ("Done.", [])):
        reply = chat.turn(tools=tools, tool_results=[{"id": reply["tool_calls"][0]["id"], "content": result}])
        tokens = chat.receipt(reply["seq"])["tokens"]
        assert (reply["status"], tokens["images"]) == ("complete", COST * len(fake.requests[-1].images))
        assert tokens["total"] <= 1750 and (result == "Done." or fake.requests[-1].images == expected)
    assert server.faults() == []


@sqlite_only
def test_the_chat_goes_on_when_a_model_will_not_take_an_image(server, chat, fake):
    chat.turn("Here.", images=[red := upload(chat, RED)])
    for error in ("Could not process image.", "Unknown part.", "This model's maximum context length is 9."):
        fake.script(Reply(status=400, error=error))
        reply = chat.turn("Go on.")
        assert (reply["status"], [each.images for each in fake.requests[-2:]]) == ("complete", [[RED], []])
        assert (chat.receipt(reply["seq"])["omitted"], images_in(chat.receipt(reply["seq"]))) == ([], [])

    fake.vision = False
    failed = chat.turn("And this?", images=[red])
    assert (failed["status"], failed["error"]["code"]) == ("failed", "invalid_request")
    assert "does not take images" in failed["error"]["message"]
    fake.rejected.clear()
    for way in ("/turns", "/ask", "/context"):
        assert "does not take images" in chat.post(way, images=[red]).json()["error"]["message"]
    assert chat.read()["last_seq"] == failed["seq"]
    assert chat.turn("Never mind.")["status"] == "complete"
    assert str(fake.requests[-1].messages).count(MARKER) == 2

    for fields in ({}, {"store": False}):
        assert complete(server, [inline(RED)], **fields).status_code == 400
        succeeded(complete(server, [inline(RED)], {"role": "user", "content": "Never mind."}, **fields))
        assert f"{MARKER}\n\nNever mind." in fake.requests[-1].messages[-1]["content"]
    assert server.faults() == []


def test_erasing_reaches_receipts_running_replies_and_the_file(server, chat, fake, tmp_path):
    secret = random.Random(3).randbytes(32)
    red, green = upload(chat, RED + secret * 500), upload(chat, GREEN)
    chat.turn("Hello.")
    chat.turn("Look.", images=[red, green])
    chat.turn("word " * 900)
    fork = Chat(server, chat.call("/fork")["id"])
    early = Chat(server, chat.call("/fork", seq=2)["id"])
    assert (files(server), early.request("GET", f"/images/{red}").status_code) == (2, 404)
    assert fork.messages()[2]["images"] == [red, green]

    fake.script(held := Reply("One two three.", hold_after=1))
    with chat.socket() as socket:
        socket.send(images=[red])
        socket.until_text(8, "One")
        assert chat.delete(f"/images/{red}").status_code == 204
        socket.until("reset")
        assert socket.until_final(8)["status"] == "cancelled"
    held.release()
    assert [chat.receipt(seq)["erased"] for seq in (2, 4, 6, 8)] == [False, True, False, True]
    assert [(each["content"], each["images"]) for each in chat.messages()[2::4]] == [
        ("Look.", [green]),
        ("", []),
    ]
    assert chat.delete(f"/images/{red}").status_code == 404
    assert chat.turn(replaces=8)["status"] == "complete"
    assert fake.requests[-1].messages[-1]["content"].endswith(MARKER)

    def is_on_disk():
        return any(secret in path.read_bytes() for path in tmp_path.glob("*.db*"))

    assert fork.request("GET", f"/images/{red}").is_success
    assert is_on_disk() == server.settings["database_url"].startswith("sqlite")
    again = fork.turn("Again.", images=[green])
    succeeded(fork.delete("/messages/3"))
    assert (files(server), is_on_disk(), fork.messages()[2]["images"]) == (1, False, [])
    assert fork.request("GET", f"/images/{green}").is_success
    succeeded(fork.delete(f"/messages/{again['reply_to']}"))
    assert fork.request("GET", f"/images/{green}").status_code == 404
    assert server.faults() == []
    succeeded(chat.delete())
    assert files(server) == 0


def test_an_export_with_large_images_imports_again(serve, fake, database_url):
    fake.window = 8000
    server = serve(context_window=8000)
    chat = server.new_chat()
    padding = 20 * 2**20 - 200 if database_url.startswith("sqlite") else 2**20
    large = [each + bytes(padding) for each in (RED, GREEN, BLUE)]
    ids, erased, unused = [upload(chat, each) for each in large], upload(chat, RED), upload(chat, GREEN)
    chat.turn("Small.", images=[erased])
    succeeded(chat.delete(f"/images/{erased}"))
    chat.turn("Large.", images=ids)
    before, receipt = chat.messages(), chat.receipt(4)
    assert "Large.\n" in (markdown := chat.request("GET", "/export", format="markdown").text)
    assert "3 images omitted" in markdown
    export = chat.request("GET", "/export").content
    succeeded(chat.delete())

    [back] = server.imported(export)
    assert (back.messages(), back.receipt(4), server.faults()) == (before, receipt, [])
    assert [back.request("GET", f"/images/{id}").content for id in (*ids, unused)] == [*large, GREEN]


@sqlite_only
def test_an_import_checks_images_as_an_upload_does(server):
    chat = server.new_chat(user="ana")
    chat.turn(images=[id := upload(chat, RED)])
    export, zipped = chat.read("/export"), server.http.get("/api/export", params={"user": "ana"}).content
    succeeded(chat.delete())
    [row] = export["images"]
    swapped = row | {"data": inline(GREEN)["image_url"]["url"].partition(",")[2]}
    for rows in ([], [row | {"data": "PHN2Zy8+"}], [row | {"data": "?x"}], [swapped], [row, swapped]):
        assert error_code(server.import_file(json.dumps(export | {"images": rows}))) == "invalid_request"
        assert files(server) == 0
    [back] = server.imported(zipped)
    assert back.request("GET", f"/images/{id}").content == RED


def test_a_resent_history_is_matched_by_its_images_and_stores_each_once(server, fake):
    first = [words("What is this?"), inline(RED)]
    chat = chat_of(server, complete(server, first))
    assert fake.requests[-1].images == [RED]
    history = [first, "Noted.", [inline(GREEN)]]
    assert chat_of(server, complete(server, *history)).id == chat.id
    history += ["Noted.", "Thanks."]
    assert chat_of(server, complete(server, *history)).id == chat.id
    assert (fake.requests[-1].images, files(server)) == ([RED, GREEN], 2)
    assert chat.texts() == ["What is this?", "Noted.", "", "Noted.", "Thanks.", "Noted."]

    stranger = chat_of(server, complete(server, [words("What is this?"), inline(BLUE)], "Noted.", "More."))
    assert (stranger.id != chat.id, fake.requests[-1].images) == (True, [BLUE])
    succeeded(chat.delete(f"/images/{chat.messages()[0]['images'][0]}"))
    assert chat_of(server, complete(server, *history, "Noted.", "Bye.")).id == chat.id
    assert (fake.requests[-1].images, files(server), len(chat.messages())) == ([GREEN], 2, 8)

    named = {"X-Conversation-Id": "named"}
    complete(server, "Hi.", "Noted.", first, headers=named)
    edited = chat_of(server, complete(server, "Hi.", "Noted.", [first[0], inline(BLUE)], headers=named))
    assert (fake.requests[-1].images, len(edited.messages())) == ([BLUE], 4)
    stored = files(server)
    succeeded(complete(server, [inline(GREEN)], "Noted.", [inline(new := picture("black"))], store=False))
    assert (fake.requests[-1].images, files(server)) == ([GREEN, new], stored)
    assert server.faults() == []


@sqlite_only
def test_a_url_is_only_passed_on_and_a_bad_image_blocks_no_chat(serve, fake):
    fake.window = 16_000
    server = serve(context_window=16_000)
    url = f"{fake.base_url}/quillfeather.png"
    chat = chat_of(server, complete(server, history := [part(url), inline(RED)]))
    assert (fake.requests[-1].images, chat.messages()[0]["images"][0]) == ([url, RED], url)
    assert images_in(chat.receipt(2)) == [part(url), hashed(RED)]
    fake.script(Reply(status=400, error="Error while downloading the image."))
    assert chat_of(server, complete(server, history, "Noted.", "More.")).id == chat.id
    assert [each.images for each in fake.requests] == [[url, RED], [url, RED], [RED]]
    assert server.faults() == []
    forget = {"text": "quillfeather", "conversation_id": chat.id, "confirm": True}
    succeeded(server.http.post("/api/forget", json=forget))
    assert "quillfeather" not in chat.request("GET", "/export").text and files(server) == 0

    for bad in (
        [inline(b"<svg/>")],
        [part("data:image/png;base64,A")],
        [part("sha256:00")],
        [inline(RED)] * 17,
    ):
        assert "image_url" in complete(server, bad).json()["error"]["message"]
        went_on = chat_of(server, complete(server, bad, "Sorry.", "Go on."))
        assert went_on.texts()[0] == MARKER
        assert chat_of(server, complete(server, bad, "Sorry.", "Go on.", "Noted.", "And?")).id == went_on.id
    assert complete(server, "Hi.", [inline(RED)], "So?").status_code == 400
    assert complete(server, [part(f"{url}?{n}") for n in range(501)]).status_code == 413
    large = chat_of(server, complete(server, [inline(RED + bytes(13 * 2**20))]))
    assert len(large.messages()[0]["images"]) == 1


@sqlite_only
async def test_both_clients_send_get_and_delete_images(server, chat, fake, tmp_path):
    (path := tmp_path / "red.png").write_bytes(RED)
    with Client(server.url) as client:
        red = client.add_image(chat.id, path)
        assert client.send(chat.id, images=[red.id]).status == "complete"
        assert (client.messages(chat.id).data[0].images, client.image(chat.id, red.id)) == ([red.id], RED)
        assert client.receipt(chat.id, 2).messages[-1]["content"][0] == hashed(RED)
        client.delete_image(chat.id, red.id)
    async with AsyncClient(server.url) as client:
        green = await client.add_image(chat.id, GREEN)
        assert (await client.ask(chat.id, "And this?", images=[green.id])).receipt.tokens.images == COST
        assert (await client.image(chat.id, green.id), fake.requests[-1].images) == (GREEN, [GREEN])
        with pytest.raises(NotFoundError):
            await client.delete_image(chat.id, red.id)
