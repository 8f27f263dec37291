"""`response_schema` on turns and `ask`, and the answers that `ask` keeps under a key."""

import json
from bisect import bisect
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from pydantic import BaseModel, Field
from sqlalchemy import select

from tests.support.fake_provider import Reply
from tests.support.server import Chat, error_code, succeeded, wait_until
from threadkeep.client import AsyncClient, Client, ProviderError
from threadkeep.store.db import schema

sqlite_only = pytest.mark.sqlite_only


class Skill(BaseModel):
    name: str = Field(description="As Quillfeather names it.")
    score: int = Field(ge=1, le=5)


class Verdict(BaseModel):
    skills: list[Skill]


SCHEMA = Verdict.model_json_schema()
GOOD, BAD = (json.dumps({"skills": [{"name": "SQL", "score": score}]}) for score in (4, 9))


def kept(server, column="key"):
    with server.service.database.transaction(write=False) as connection:
        return sorted(connection.scalars(select(schema.answers.c[column])))


def forget(chat, text):
    body = {"text": text, "conversation_id": chat.id, "confirm": True}
    return succeeded(chat.server.http.post("/api/forget", json=body))


def test_a_turn_shows_only_valid_text_and_its_receipt_holds_the_schema(server, chat, fake):
    plain = chat.call("/context", content="Score me.")
    preview = chat.call("/context", content="Score me.", response_schema=SCHEMA)
    assert preview["tokens"]["system"] > plain["tokens"]["system"] + 100
    assert "response_schema" not in plain

    fake.script(Reply(BAD), Reply(f"```json\n{GOOD}\n```"))
    with chat.socket() as socket:
        socket.send(content="Score me.", response_schema=SCHEMA)
        reply = socket.until_final(2)
    assert (reply["status"], reply["content"]) == ("complete", GOOD)
    assert [frame["text"] for frame in socket.frames if frame["type"] == "delta"] == [GOOD]
    assert "retrying" in [frame.get("state") for frame in socket.frames]
    assert reply["usage"]["input_tokens"] == sum(request.tokens for request in fake.requests)
    receipt = chat.receipt(2)
    assert (receipt["response_schema"], receipt["messages"]) == (SCHEMA, fake.requests[0].messages)
    assert receipt["sha256"] == preview["sha256"]

    fake.script(Reply(BAD), Reply("No."), Reply(BAD))
    fake.script(Reply(GOOD[:9], finish_reason="length"), Reply("No.", finish_reason="content_filter"))
    for status in ("failed", "truncated", "filtered"):
        reply = chat.turn("Again.", response_schema=SCHEMA)
        assert (reply["status"], reply["content"], reply["error"]["code"]) == (status, "", "provider_error")
    assert len(fake.requests) == 7
    assert chat.turn("Thanks.")["content"] == "Noted."
    assert "Schema" not in str(fake.requests[-1].messages)

    [copy] = server.imported(chat.request("GET", "/export").content)
    assert copy.receipt(2) == receipt
    assert server.faults() == []
    changed = schema.messages.update().filter_by(conversation_id=copy.id, seq=2)
    changed = changed.values(extras={"response_schema": SCHEMA | {"required": []}})
    server.service.database.write_and_wait(lambda connection: connection.execute(changed))
    assert "no longer rebuilds" in server.faults()[0]


@sqlite_only
def test_an_unusable_schema_is_refused_before_anything_is_stored_or_sent(server, fake):
    chat = server.new_chat(bearer=server.new_key())
    refusals = [
        ({"type": "text"}, "invalid_request"),
        ({"$ref": "#"}, "invalid_request"),
        ({"$ref": f"{fake.origin}/schema.json"}, "invalid_request"),
        (json.loads('{"items":' * 300 + "{}" + "}" * 300), "invalid_request"),
        ([], "invalid_request"),
        ({"description": "x" * 66_000}, "too_large"),
        ({"description": "word " * 3000}, "context_overflow"),
    ]
    seen = len(fake.http_requests)
    with chat.socket() as socket:
        for refused, code in refusals:
            body = {"content": "Hi.", "key": "k", "response_schema": refused}
            assert {error_code(chat.post(route, **body)) for route in ("/turns", "/ask", "/context")} == {
                code
            }
            socket.send(**body)
            assert socket.until("error")["code"] == code
    with Chat(server, chat.id, chat.call("/tickets")["ticket"]).socket() as socket:
        socket.send(content="Hi.", response_schema=SCHEMA)
        assert socket.until("error")["code"] == "forbidden"
    assert (chat.messages(), kept(server), fake.requests) == ([], [], [])
    assert not [each for each in fake.http_requests[seen:] if "schema" in each.path]


@sqlite_only
def test_a_full_prompt_leaves_room_to_repair_and_a_restart_keeps_the_schema(server, chat, fake):
    chat.append([f"Line {n} of many." for n in range(400)])
    fake.script(held := Reply(GOOD, hold_after=1), Reply(BAD), Reply(GOOD))
    with chat.socket() as socket:
        socket.send(content="Score me.", key="k", response_schema=SCHEMA)
        assert held.reached.wait(30)
    server.restart()
    assert chat.turn("Score me.", key="k")["content"] == GOOD
    assert "At /skills/0/score" in fake.requests[-1].messages[-1]["content"]

    def overflows(words):
        return chat.post("/context", content="a " * words, response_schema=SCHEMA).is_error

    room = bisect(range(1, 1750), False, key=overflows)
    fake.script(Reply(BAD), Reply(GOOD))
    assert chat.call("/ask", content="a " * room, response_schema=SCHEMA)["parsed"] == json.loads(GOOD)
    assert "At /skills/0/score" in fake.requests[-1].messages[-1]["content"]


def test_forget_and_erasure_take_a_schema_and_end_a_turn_that_needs_it(server, chat, fake):
    fake.script(Reply(json.dumps({"skills": [{"name": "小白貓", "score": 1}]})), Reply("[]"))
    assert "小白貓" in chat.turn("One.", response_schema=SCHEMA, instructions="Be fair.")["content"]
    chat.turn("Two.", response_schema={}, instructions="As Quillfeather says.")
    fake.script(held := Reply(hold_after=0))
    with chat.socket() as socket:
        socket.send(content="Three.")
        socket.send(content="Four.", response_schema=SCHEMA)
        wait_until(lambda: held.reached.is_set() and len(chat.messages()) == 8)
        assert forget(chat, "quillfeather")["counts"] == {"instructions": 3}
        held.release()
        assert [socket.until_final(seq)["status"] for seq in (8, 6)] == ["cancelled", "complete"]

    def extras():
        return [each["extras"] for each in chat.read("/export")["messages"] if each["extras"]]

    assert extras() == [{"instructions": "Be fair."}, {"response_schema": {}}]
    assert chat.receipt(2)["erased"]
    succeeded(chat.delete("/messages/3"))
    assert extras() == [{"instructions": "Be fair."}]
    assert server.faults() == []


def test_one_key_is_one_call_even_at_two_servers_at_once(serve, fake):
    server, other = serve(lease_seconds=3), serve()
    chat = server.new_chat()
    chat.turn("I know SQL.")
    body = {"content": "Score me.", "key": "k", "response_schema": SCHEMA}
    fake.script(Reply(status=400), Reply(status=400))
    assert error_code(chat.post("/ask", **body)) == "provider_error"

    before = len(fake.requests)
    fake.script(held := Reply(GOOD, hold_after=0))
    with pytest.raises(httpx.ReadTimeout):
        server.http.post(f"{chat.path}/ask", json=body, timeout=0.2)
    with ThreadPoolExecutor() as pool:
        assert held.reached.wait(30)
        waiting = pool.map(lambda each: Chat(each, chat.id).call("/ask", **body), [server, other] * 2)
        until = kept(server, "lease_until")
        wait_until(lambda: kept(server, "lease_until") > until, "the lease to be renewed")
        held.release()
        answers = list(waiting)
    assert len(fake.requests) == before + 1
    assert answers[0]["parsed"] == json.loads(GOOD)
    assert answers[0]["receipt"]["messages"] == fake.requests[-1].messages

    first = chat.call("/ask", content="In a word?", key="plain")
    chat.turn("And Python.")
    assert answers == [chat.call("/ask", **body)] * 4
    assert chat.call("/ask", content="In a word?", key="plain") == first
    assert len(fake.requests) == before + 3
    for change in ({"content": "Other."}, {"response_schema": {}}):
        assert error_code(chat.post("/ask", **body | change)) == "conflict"

    exported = chat.read("/export")
    assert [(each["key"], each["content"]) for each in exported["answers"]] == [
        ("k", GOOD),
        ("plain", "Noted."),
    ]
    server.imported(json.dumps(exported).encode())
    chat.call("/fork")
    assert kept(server) == ["k", "plain"]

    # As a killed process leaves it.
    died = schema.answers.update().filter_by(key="plain").values(content=None, lease_until=1)
    server.service.database.write_and_wait(lambda connection: connection.execute(died))
    fake.script(Reply("Good."))
    assert chat.call("/ask", content="In a word?", key="plain")["content"] == "Good."


def test_a_kept_answer_goes_with_whatever_it_drew_on(serve, fake):
    server = serve(recall="user")
    chat, source = server.new_chat(user="ana"), server.new_chat(user="ana")
    chat.append(["I know SQL.", "Good."])
    source.append(["My vault password is tulip.", "Good.", "My vault is in Oslo."])
    document = succeeded(chat.upload("cv.txt", b"The vault password is long."))
    erasures = [
        lambda: chat.delete("/messages/1"),
        lambda: chat.delete(f"/documents/{document['id']}"),
        lambda: forget(chat, "the question itself"),
        lambda: forget(chat, "Noted"),
        lambda: source.delete("/messages/1"),
        source.delete,
        chat.delete,
    ]
    for erase in erasures:
        chat.call("/ask", content="The question itself: where is my vault, and its password?", key="k")
        assert kept(server) == ["k"]
        erase()
        assert kept(server) == []


@sqlite_only
def test_a_kept_answer_goes_with_what_the_profile_gave_it(serve):
    server = serve(profile="on", recall="off")
    source, chat = server.new_chat(user="ana"), server.new_chat(user="ana")
    source.turn("I am allergic to peanuts.")
    assert "peanuts" in str(chat.call("/ask", content="What may I eat?", key="k")["receipt"])
    succeeded(source.delete("/messages/1"))
    assert kept(server) == []


@sqlite_only
def test_an_erasure_during_an_ask_is_neither_sent_again_nor_returned(server, chat, fake):
    for seq, (text, key) in enumerate([(BAD, None), (GOOD, None), (GOOD, "k")], 1):
        chat.append(["My password is tulip."])
        fake.script(held := Reply(text, hold_after=0))
        with ThreadPoolExecutor() as pool:
            asking = pool.submit(chat.post, "/ask", content="Score me.", key=key, response_schema=SCHEMA)
            assert held.reached.wait(30)
            succeeded(chat.delete(f"/messages/{seq}"))
            held.release()
        assert (error_code(asking.result()), len(fake.requests), kept(server)) == ("conflict", seq, [])


def test_nor_is_a_phrase_that_was_forgotten_from_the_system_prompt(server, chat, fake):
    for calls, (text, key) in enumerate([(BAD, None), (GOOD, None), (GOOD, "k")], 1):
        chat.patch(system="Be kind. The password is tulip.")
        fake.script(held := Reply(text, hold_after=0))
        with ThreadPoolExecutor() as pool:
            asking = pool.submit(chat.post, "/ask", content="Score me.", key=key, response_schema=SCHEMA)
            assert held.reached.wait(30)
            forget(chat, "tulip")
            held.release()
        assert (error_code(asking.result()), len(fake.requests), kept(server)) == ("conflict", calls, [])


@sqlite_only
async def test_both_clients_take_a_model_and_return_one(server, chat, fake):
    fake.respond_with(lambda request: GOOD)
    verdict = Verdict.model_validate_json(GOOD)
    async with AsyncClient(server.url) as client:
        assert await client.send_for(Verdict, chat.id, "Score me.") == verdict
        assert await client.ask_for(Verdict, chat.id, "Score me.") == verdict
    with Client(server.url) as client:
        assert client.send_for(Verdict, chat.id, "Score me.") == verdict
        assert client.ask_for(Verdict, chat.id, "Score me.") == verdict
        assert client.ask(chat.id, "Score me.", response_schema=Verdict).parsed == verdict
        assert client.ask(chat.id, "Score me.", response_schema=SCHEMA).parsed == json.loads(GOOD)
        assert list(client.stream(chat.id, "Score me.", response_schema=Verdict)) == [GOOD]
        assert client.context(chat.id, response_schema=Verdict).response_schema == SCHEMA

        fake.respond_with(lambda request: Reply(GOOD[:9], finish_reason="length"))
        cut = client.ask(chat.id, "Score me.", response_schema=Verdict)
        assert (cut.status, cut.content, cut.parsed) == ("truncated", "", None)
        for call, words in ((client.ask_for, "truncated"), (client.send_for, "cut off")):
            with pytest.raises(ProviderError, match=words):
                call(Verdict, chat.id, "Score me.")
