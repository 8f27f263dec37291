"""A model that searches and reads its own memory, through a real server and strict providers."""

import json
import random
import re

import pytest

from tests.api.compat.test_openai import sdk
from tests.support.fake_calls import FAKES
from tests.support.fake_provider import Reply
from tests.support.fake_tools import Call
from tests.support.server import Chat, error_code, succeeded
from tests.support.tooling import TOOLS, answer, calling, roles

sqlite_only = pytest.mark.sqlite_only
SEARCH, READ = "search_memory", "read_messages"
TRIPS = {
    "2024-03-09T23:30:00Z": "My trip to Porto was wet.",
    "2024-05-01T10:00:00Z": "I boiled an egg.",
    "2024-06-20T10:00:00Z": "The trip to 台南 was hot.",
    "2024-07-01T10:00:00Z": "What a long day.",
}


def searching(query=None, text=None, **dates):
    return Reply(text, calls=[Call(SEARCH, {"query": query, **dates})])


def reading(first, last, **more):
    return Reply(calls=[Call(READ, {"first": first, "last": last, **more})])


def travelled(server, user=None, **settings):
    """The user's messages are 1, 3, 5 and 7."""
    chat = server.new_chat(user=user, settings={"memory_tools": True} | settings)
    pairs = [(("user", text, at), ("assistant", "Noted.", at)) for at, text in TRIPS.items()]
    chat.append([{"role": r, "content": text, "created_at": at} for pair in pairs for r, text, at in pair])
    return chat


def told(fake):
    return [each["content"] for each in fake.requests[-1].messages if each["role"] == "tool"]


def looked(chat, fake, step):
    """What one step gives the model."""
    fake.script(step)
    assert chat.call("/ask", content="Well?")["content"] == "Noted."
    return "\n".join(told(fake))


def numbers(text):
    return [int(each) for each in re.findall(r"^#(\d+) ", text, re.MULTILINE)]


def names(request):
    return [tool["name"] for tool in request.tools]


def test_steps_are_run_shown_metered_and_rebuilt(server, fake):
    chat = travelled(server)
    fake.script(searching("trip", "Let me look."), reading(3, 4), Reply("Porto and 台南."))
    with chat.socket() as socket:
        reply = chat.turn("List every trip I mentioned")
        status = socket.until("status")
        socket.until_final(reply["seq"])
    assert status == {"type": "status", "seq": 10, "state": "thinking", "activity": "searching"}
    assert (reply["content"], reply["tool_calls"]) == ("Let me look.\n\nPorto and 台南.", [])
    first, second, last = fake.requests
    assert last.messages[: len(second.messages)] == second.messages
    assert second.messages[: len(first.messages)] == first.messages
    assert "(2024-03-09) Saturday\n#1 user: My trip to Porto was wet." in told(fake)[0]
    assert numbers(told(fake)[1]) == [3, 4] and "tool" not in roles(chat.messages())
    assert reply["usage"]["input_tokens"] == first.tokens + second.tokens + last.tokens
    assert [each["calls"] for each in server.http.get("/api/usage").json()["data"]] == [3]

    receipt = chat.receipt(10)
    assert (receipt["messages"], receipt["tools"]) == (last.messages, last.tools)
    assert [(each["step"], each["name"]) for each in receipt["steps"]] == [(1, SEARCH), (2, READ)]
    assert [each["seq"] for each in receipt["steps"][1]["found"]] == [3, 4]
    assert 2 * receipt["tokens"]["total"] == sum(receipt["tokens"].values())
    exported = chat.request("GET", "/export").content
    assert b"Porto" not in json.dumps(json.loads(exported)["receipts"]).encode()
    [copy] = server.imported(exported)
    assert copy.receipt(10)["messages"] == last.messages and server.faults() == []

    chat.patch(settings={})
    assert chat.receipt(chat.turn("Thanks.")["seq"])["steps"] == fake.requests[-1].tools == []


@sqlite_only
def test_dates_documents_paging_and_bad_arguments(server, fake):
    chat = travelled(server, timezone="Asia/Taipei")
    succeeded(chat.upload("lease.txt", b"The deposit is 900 euros."))
    assert "[lease.txt, page 1] The deposit" in looked(chat, fake, searching("deposit"))
    for step, expected in [
        (searching(from_date="2024-03-10", to_date="2024-03-10"), [1, 2]),
        (searching("", from_date="", to_date="2024-03-09"), []),
        (searching(["trip"], from_date="2024-06-01", to_date="2024-06-30"), [5, 6]),
        (searching("Porto", from_date="2024-06-01"), []),
        (searching(from_date="0001-01-01", to_date="9999-12-31"), list(range(1, 9))),
        (reading("7", 10**30), [7, 8]),
        (reading(-3, 1, conversation=""), [1]),
    ]:
        assert numbers(looked(chat, fake, step)) == expected, step.calls
    for step, words in [
        (searching(), "Give a few words"),
        (searching({"a": 1}), "Give a few words"),
        (searching("trip", from_date=2024), "YYYY-MM-DD"),
        (searching(from_date="2024-02-02", to_date="2024-01-01"), "the earlier first"),
        (reading(5, 1), "the lower first"),
        (reading("one", None), "two message numbers"),
        (calling("Oslo"), "no such tool"),
    ]:
        assert words in looked(chat, fake, step)

    long = server.new_chat(settings={"memory_tools": True})
    long.append([f"Note {n}: " + "the same old words again " * 5 for n in range(60)])
    fake.script(reading(1, 60), reading(1, 60))
    long.call("/ask", content="Read it all.")
    one, two = told(fake)
    assert "more than fits" in one and numbers(two)
    assert numbers(one) + numbers(two) == list(range(1, numbers(two)[-1] + 1))


@sqlite_only
@pytest.mark.parametrize("vendor", FAKES)
def test_a_model_that_never_stops_searching_stays_in_budget_and_answers(serve, vendor):
    chance = random.Random(vendor)

    def respond(request):
        steps = [reading(1, 99), searching("words"), searching("long " * chance.choice([1, 60, 900]))]
        calls = [chance.choice(steps).calls[0] for _ in range(chance.choice([1, 1, 2, 12]))]
        return Reply(calls=calls, reasoning="Hm.") if request.tools else Reply("Done.")

    with FAKES[vendor](window=3000) as fake:
        fake.respond_with(respond)
        server = serve(model=f"{vendor}:chat", base_url=fake.base_url, context_window=3000, memory_tools=True)
        chat = server.new_chat()
        chat.append([f"Note {n}: " + "some words. " * chance.choice([1, 9, 200]) for n in range(30)])
        for padding in (0, 0, 0, 300, 1000, 2100):
            before = len(fake.requests)
            reply = chat.turn("What did I say?" + " so" * padding)
            assert (reply["status"], reply["content"]) == ("complete", "Done.")
            assert len(fake.requests) - before <= 5
        assert fake.rejected == [] and server.faults() == []


@sqlite_only
def test_they_mix_with_the_callers_tools_a_schema_and_v1(serve, fake):
    server = serve(max_tool_steps=2)
    chat = travelled(server)
    both = Reply(calls=[*calling("Porto").calls, *searching("trip").calls])
    fake.script(both, reading(1, 1), Reply(calls=both.calls))
    reply = chat.turn("How is the weather where I went?", tools=TOOLS)
    assert [names(each) for each in fake.requests] == [["weather", SEARCH, READ]] * 2 + [["weather"]]
    assert "again by itself" in told(fake)[0] and told(fake)[-1].endswith("Answer with what you have.)")
    assert [call["name"] for call in reply["tool_calls"]] == ["weather"]
    fake.script(searching("egg"))
    assert answer(chat, reply, "Wet.")["content"] == "Noted." and told(fake)[0] == "Wet."
    assert chat.call("/context", tools=TOOLS, tool_choice="required")["tools"] == TOOLS
    stored = chat.messages()
    for route in ("/turns", "/context"):
        assert error_code(chat.post(route, content="Hi", tools=[{"name": SEARCH}])) == "invalid_request"
    assert chat.messages() == stored

    schema = {"type": "object", "required": ["trips"]}
    for route in ("/turns", "/ask"):
        fake.script(searching("trip", "Looking."), Reply("Two."), Reply('{"trips": 2}'))
        done = chat.call(route, content="How many?", response_schema=schema, key=route)
        assert done.get("reply", done)["content"] == '{"trips": 2}'
        assert done.get("reply", done)["usage"]["input_tokens"] == sum(r.tokens for r in fake.requests[-3:])
    assert chat.call("/ask", content="How many?", response_schema=schema, key="/ask") == done

    server.restart(memory_tools=True)
    fake.script(reading(1, 1), Reply("Porto."))
    history = [
        {"role": ("user", "assistant")[n % 2], "content": t}
        for n, t in enumerate(["Porto!", "Oh.", "Where?"])
    ]
    [choice] = sdk(server).chat.completions.create(model="chat", messages=history).choices
    assert (choice.message.content, choice.finish_reason) == ("Porto.", "stop")
    assert "#1 user: Porto!" in told(fake)[0] and server.faults() == []


def test_they_read_nothing_that_recall_could_not(serve, fake):
    server = serve(recall="user", memory_tools=True)
    mine = travelled(server, "ana")
    hidden = [travelled(server, "bob"), travelled(server, "ana", isolated=True), travelled(server)]
    chat = server.new_chat(user="ana")

    def all_of(reader, other):
        steps = [
            searching("trip egg"),
            searching(from_date="2024-01-01"),
            reading(1, 9, conversation=other.id),
        ]
        return "\n".join(looked(reader, fake, step) for step in steps)

    assert all_of(chat, mine).count(f"in the conversation {mine.id}\n#1 user: My trip to Porto") == 3
    for other in hidden:
        assert other.id not in all_of(chat, other) and numbers(told(fake)[0]) == []
        assert mine.id not in all_of(other, mine) and numbers(told(fake)[0]) == []
    chat.patch(settings={"recall": "conversation"})
    assert numbers(all_of(chat, mine)) == []
    chat.patch(settings={})

    mine.call("/compact", all=True)
    summary = mine.summary()
    [porto] = [each for each in summary["statements"] if "Porto" in each["text"]]
    change = {"id": porto["id"], "text": "The trip was to Braga."}
    mine.call("/summaries", base_version=summary["version"], replace=[change])
    assert "Porto" not in all_of(chat, mine)
    assert "#1 user (see the correction in the notes): My trip" in looked(mine, fake, reading(1, 1))
    succeeded(mine.delete("/messages/3"))
    mine.call("/rewind", seq=4)
    for reader in (chat, mine):
        assert not re.search("egg|台南", all_of(reader, mine))

    mine.patch(settings={"recall": "off"})
    assert mine.call("/context", content="Well?")["tools"] == []
    succeeded(mine.upload("a.txt", b"A trip is planned."))
    assert numbers(found := all_of(mine, mine)) == [] and "is planned" in found

    ours, theirs = (server.new_key(owner) for owner in ("default", "other"))
    assert numbers(all_of(server.new_chat(bearer=theirs, user="ana"), hidden[0])) == []
    assert numbers(all_of(server.new_chat(bearer=ours, user="bob"), hidden[0]))


@sqlite_only
def test_what_was_changed_later_comes_with_its_replacement(server, fake):
    chat = server.new_chat(settings={"memory_tools": True})
    for day, text in (("01", "I live in Porto."), ("20", "I don't live in Porto any more, I live in Braga.")):
        chat.append([{"role": "user", "content": text, "created_at": f"2024-03-{day}T10:00:00Z"}])
        chat.call("/compact", all=True)
    for step in (reading(1, 1), searching(to_date="2024-03-02"), searching("Porto", to_date="2024-03-02")):
        assert numbers(looked(chat, fake, step)) == [1, 2]


def test_erasing_what_a_step_read_erases_the_receipt_and_stops_the_reply(serve, fake):
    server = serve(recall="user", memory_tools=True)
    # When the erasure comes: after the reply, in its text, before its text, and before another step.
    for number, (said, then) in enumerate(
        [
            (None, Reply()),
            ("Looking.", Reply("It was wet.", hold_after=1)),
            (None, Reply("It was wet.", hold_after=0)),
            (None, Reply(calls=reading(1, 1).calls, hold_after=0)),
        ]
    ):
        source, chat = travelled(server, f"u{number}"), server.new_chat(user=f"u{number}")
        fake.script(searching("Porto", said), then)
        with chat.socket() as socket:
            socket.send(content="Hello")
            then.reached.wait() if number else socket.until_final(2)
            asked = len(fake.requests)
            assert "wet" in told(fake)[0]
            succeeded(source.delete("/messages/1"))
            then.release()
            if number:
                socket.until_final(2)
        assert chat.messages()[1]["status"] == ("cancelled" if number else "complete")
        receipt = chat.receipt(2)
        assert receipt["erased"] and [(s["name"], s["arguments"]) for s in receipt["steps"]] == [(SEARCH, "")]
        assert len(fake.requests) == asked

    chat = server.new_chat()
    document = succeeded(chat.upload("a.txt", b"The deposit is 900 euros."))
    chat.patch(f"/documents/{document['id']}", pinned=False)
    fake.script(searching("deposit"))
    chat.turn("Hello")
    succeeded(chat.delete(f"/documents/{document['id']}"))
    assert chat.receipt(2)["erased"] and server.faults() == []


def test_the_models_own_words_are_exported_forgotten_and_erased(server, fake):
    chat = travelled(server, "ana")
    for route in ("/turns", "/turns", "/ask"):
        fake.script(Reply(calls=[Call(SEARCH, '{"query": "Quill\\u0066eather"}')]))
        chat.call(route, content="Look it up.", **{"key": "k"} if route == "/ask" else {})

    def copies():
        return chat.request("GET", "/export").text.count("Quill")

    def forget(**fields):
        return succeeded(
            server.http.post("/api/forget", json={"text": "quillfeather", "user": "ana"} | fields)
        )

    assert copies() == 3
    assert [(p["kind"], p["seq"]) for p in forget()["places"]] == [
        ("search", 10),
        ("search", 12),
        ("answer", None),
    ]
    succeeded(chat.delete("/messages/12"))
    assert copies() == 1
    forget(confirm=True)
    assert copies() == 0 and chat.receipt(10)["erased"] and chat.texts()[9] == "Noted."
    assert server.faults() == []


@sqlite_only
def test_a_cancel_a_stop_or_a_refusal_leaves_no_half_step(server, fake):
    chat = travelled(server)
    for end in (lambda: chat.call("/cancel"), server.restart):
        held = Reply(calls=reading(1, 2).calls, hold_after=0)
        fake.script(searching("trip"), held)
        with chat.socket() as socket:
            socket.send(content="List every trip.")
            held.reached.wait()
            end()
        assert chat.turn("Never mind.")["status"] == "complete" and told(fake) == []
    replies = chat.messages()[9::4]
    assert [each["status"] for each in replies] == ["cancelled", "complete"]
    assert [len(chat.receipt(each["seq"])["steps"]) for each in replies] == [1, 0]

    fake.script(searching("trip", "Looking."), Reply(""))
    reply = chat.turn("Once more.")
    assert (reply["status"], reply["error"]["code"]) == ("interrupted", "provider_error")
    assert Chat(server, chat.call("/fork")["id"]).texts()[-1] == "Looking." and server.faults() == []


@sqlite_only
def test_a_loops_request_is_not_cut_to_make_room_for_them(server, fake):
    chat = server.new_chat(settings={"memory_tools": True})
    fake.script(calling("Oslo"))
    reply = chat.turn("Weather?" + " so" * 1200 + " In Celsius.", tools=TOOLS)
    reply = answer(chat, reply, "Wet.")
    assert chat.receipt(reply["seq"])["cut"] == []
    assert [names(each) for each in fake.requests if each.tools] == [["weather"]] * 2
