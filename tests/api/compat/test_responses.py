"""What only Responses and Conversations do, through OpenAI's SDK."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import openai
import pytest

from tests.api.compat.sdks import chats, openai_sdk, user
from tests.support.fake_provider import Reply
from tests.support.pictures import inline, picture
from tests.support.server import succeeded
from tests.support.talk import english
from tests.support.tooling import WEATHER, calling, roles

TOOLS = [{"type": "function", **WEATHER}]
BUSY = Reply(status=503)
AS_A_RETRY = {"x-stainless-retry-count": "1"}


@pytest.fixture
def server(serve, fake):
    fake.respond_with(lambda _: f"Answer {len(fake.requests)}.")
    return serve(max_attempts=1)


@pytest.fixture
def client(server):
    return openai_sdk(server)


def say(client, input, after=None, **fields):
    return client.responses.create(
        model="chat", input=input, previous_response_id=after and after.id, **fields
    )


def outputs(response, text):
    calls = [each for each in response.output if each.type == "function_call"]
    return [{"type": "function_call_output", "call_id": each.call_id, "output": text} for each in calls]


def shown(data):
    return {"type": "input_image", "image_url": inline(data)["image_url"]["url"]}


def test_a_chain_is_one_conversation_and_an_older_link_forks(server, client, fake):
    first = say(
        client, [{"role": "developer", "content": "Be kind."}, user("I am Ana.")], instructions="Rhyme."
    )
    chain = [first, say(client, "Hello.", first), None]
    chain[2] = say(client, "Again.", chain[1], instructions="Shout.")
    for n in range(4):
        chain.append(say(client, english(n, padding=70), chain[-1]))
    systems = [each.texts[0].split("\n\n")[:2] for each in fake.requests]
    assert systems[:4] == [["Rhyme.", "Be kind."], ["Be kind."], ["Shout.", "Be kind."], ["Be kind."]]
    [chat] = chats(server)
    assert chat.settled()["summary"]["version"] > 0
    say(client, [{"role": "system", "content": "Be curt."}, user("Bye.")], chain[-1])
    before = chat.messages(retired=True)

    other = say(client, "Instead.", first)
    say(client, "And on.", other)
    fork, _ = chats(server)
    assert fake.requests[-1].texts == [
        "Be kind.",
        "I am Ana.",
        "Answer 1.",
        "Instead.",
        "Answer 9.",
        "And on.",
    ]
    assert (fork.read()["forked_from"], chat.messages(retired=True)) == (chat.id, before)

    chat.call("/rewind", seq=2)
    with pytest.raises(openai.ConflictError, match="retired") as raised:
        say(client, "Lost?", chain[1])
    assert (raised.value.response.headers["x-should-retry"], server.faults()) == ("false", [])


def test_two_answers_to_one_response_at_once_never_mix(server, client):
    first = say(client, "Hi")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: say(client, f"Way {n}", first), range(4)))
    assert sorted(chat.texts()[2::2] for chat in chats(server)) == [[f"Way {n}"] for n in range(4)]


@pytest.mark.parametrize("by", ["conversation", "previous_response_id"])
def test_a_repeated_request_stores_nothing_twice(server, client, fake, by):
    id = client.conversations.create().id if by == "conversation" else None

    def step(input, *failures):
        nonlocal id
        ask = partial(client.responses.create, model="chat", input=input, tools=TOOLS, **{by: id})
        for n, failure in enumerate(failures):
            fake.respond_with(lambda _, failure=failure: failure)
            with pytest.raises(openai.InternalServerError):
                ask(extra_headers=AS_A_RETRY if n else {})
        fake.respond_with(lambda _: calling("Oslo", "Lima") if input == "Weather?" else "Noted.")
        response = ask(extra_headers=AS_A_RETRY if failures else {})
        # The answer is lost on its way.
        assert ask(extra_headers=AS_A_RETRY).id == response.id
        id = id if by == "conversation" else response.id
        return response

    if id:
        step("Hi")
    else:
        id = say(client, "Hi").id
    broken = Reply("One two", break_after=1)
    step([user([shown(picture())])], BUSY, broken)
    step(outputs(step("Weather?", BUSY), "Cold."), broken, BUSY)
    [chat] = chats(server)
    said = [each for each in chat.messages() if each["status"] != "failed"]
    assert roles(said) == "user assistant user assistant user assistant tool tool assistant"
    assert {each["status"] for each in said} == {"complete"} and server.faults() == []


@pytest.mark.sqlite_only
def test_a_fork_that_fails_is_not_left_behind(server, client, fake):
    first = say(client, "Hi")
    say(client, "More", first)
    fake.script(BUSY)
    with pytest.raises(openai.InternalServerError):
        say(client, "Other", first)
    assert [len(chat.texts()) for chat in chats(server)] == [4]


def test_a_conversations_items(server, client, fake):
    conversations, image = client.conversations, picture()
    opening = [
        {"role": "developer", "content": "Be kind."},
        user([{"type": "input_text", "text": "Look."}, shown(image)]),
    ]
    made = conversations.create(items=opening, metadata={"a": "1"}, extra_headers={"X-User-Id": "ana"})
    id, items = made.id, conversations.items
    assert (
        conversations.update(id, metadata={"b": "2"}).metadata
        == conversations.retrieve(id).metadata
        == {"b": "2"}
    )
    fake.script(calling("Oslo", "Lima", text="Wait."))
    called = say(client, [], conversation=id, tools=TOOLS)
    assert (fake.requests[-1].images, "Be kind." in fake.requests[-1].texts[0]) == ([image], True)
    assert len(items.create(id, items=outputs(called, "Cold.")).data) == 2
    assert say(client, "So?", conversation={"id": id}).conversation.id == id
    listed = list(items.list(id, order="asc", limit=1))
    kinds = ["message"] * 3 + ["function_call"] * 2 + ["function_call_output"] * 2 + ["message"] * 2
    assert ([each.type for each in listed], list(items.list(id, limit=3))) == (kinds, listed[::-1])
    assert [items.retrieve(each.id, conversation_id=id) for each in listed] == listed

    # What is listed can be sent again, whole or by reference.
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"}
    references = [{"type": "item_reference", "id": each.id} for each in listed]
    prompts = []
    for history in ([each.model_dump(exclude_unset=True) for each in listed], references):
        say(client, [*history, thought, user("Sure?")], store=False, tools=TOOLS)
        prompts.append(fake.requests[-1].messages)
    assert prompts[0] == prompts[1] and fake.requests[-1].images == [image]
    assert roles(prompts[0]) == "system user assistant tool tool assistant user assistant user"

    [chat] = chats(server)
    assert (chat.id, chat.read()["user"], items.delete(listed[3].id, conversation_id=id).id) == (
        id,
        "ana",
        id,
    )
    assert list(items.list(id, order="asc")) == listed[:2] + listed[-2:]
    say(client, [*references, user("Sure?")], store=False, tools=TOOLS)
    assert "Cold." not in str(fake.requests[-1].messages) and server.faults() == []
    with pytest.raises(openai.NotFoundError):
        items.retrieve(listed[3].id, conversation_id=id)
    with pytest.raises(openai.BadRequestError, match="No call with the id"):
        conversations.create(items=outputs(called, "Stray."))
    assert (conversations.delete(id).deleted, chats(server)) == (True, [])


def test_a_response_is_read_deleted_and_forgotten(server, client, fake):
    first = say(client, "Hi", instructions="Call her Zuleika.", metadata={"n": "1"}, tools=TOOLS, user="ana")
    second = say(client, "My PIN is 4821.", first)
    assert client.responses.retrieve(first.id) == first
    assert [each.content[0].text for each in client.responses.input_items.list(second.id)] == [
        *("My PIN is 4821.", "Answer 1.", "Hi")
    ]
    client.responses.delete(second.id)
    with pytest.raises(openai.NotFoundError):
        client.responses.retrieve(second.id)
    fake.script(calling("Oslo"))
    called = say(client, "Weather?", second, tools=TOOLS)
    [chat] = chats(server)
    chat.delete("/messages/6")
    say(client, outputs(called, "Sleet."), called, tools=TOOLS)
    succeeded(server.http.post("/api/forget", json={"text": "Zuleika", "user": "ana", "confirm": True}))
    held = chat.request("GET", "/export").text + str(fake.requests[-1].messages)
    assert not any(word in held for word in ("4821", "Sleet", "Zuleika"))
    assert (client.responses.retrieve(first.id).instructions, server.faults()) == (None, [])


@pytest.mark.sqlite_only
def test_no_id_leads_to_another_owners_text(server, fake):
    ana, ben = (openai_sdk(server, api_key=server.new_key(name)) for name in ("ana", "ben"))
    response = say(ana, [user([shown(picture())])], conversation=ana.conversations.create().id)
    id, item, own = response.conversation.id, response.output[0].id, ben.conversations.create().id
    image = ana.conversations.items.list(id).data[-1].content[0].model_dump()
    for attempt in (
        partial(say, ben, "Hi", response),
        partial(say, ben, "Hi", conversation=id),
        partial(say, ben, [{"type": "item_reference", "id": item}]),
        partial(say, ben, [user([image])]),
        partial(ben.responses.retrieve, response.id),
        partial(ben.responses.delete, response.id),
        partial(ben.responses.input_items.list, response.id),
        partial(ben.conversations.items.create, own, items=[{"id": item}]),
        *(partial(ben.conversations.items.retrieve, item, conversation_id=each) for each in (id, own)),
        *(partial(ben.conversations.items.delete, item, conversation_id=each) for each in (id, own)),
    ):
        with pytest.raises(openai.NotFoundError):
            attempt()
    assert (len(fake.requests), ana.responses.retrieve(response.id).output) == (1, response.output)


@pytest.mark.sqlite_only
def test_what_is_refused_is_named(server, client):
    first = say(client, "Hi")
    for fields, words in [
        ({"background": True}, "`background`"),
        ({"prompt": {"id": "p"}}, "`prompt`"),
        ({"include": ["message.output_text.logprobs"]}, "logprobs"),
        ({"reasoning": {"mode": "pro"}}, "`mode`"),
        ({"text": {"format": {"type": "json_schema", "name": "a", "schema": {"type": "odd"}}}}, "schema"),
        ({"input": [user([{"type": "input_image", "file_id": "file-abc"}])]}, "`file_id`"),
        ({"input": [{"type": "mcp_call"}]}, "`mcp_call`"),
        ({"input": []}, "no text"),
        ({"after": first, "conversation": "c"}, "not both"),
        ({"after": first, "store": False}, ":memory"),
    ]:
        with pytest.raises(openai.BadRequestError, match=words):
            say(client, **{"input": "Hi"} | fields)
    plain = say(client, "Hi", store=False).id
    for id in (plain, first.id[:-1] + "1", first.id + "0" * 9, first.output[0].id, "resp_\x00_1"):
        with pytest.raises(openai.NotFoundError):
            client.responses.create(model="chat", input="Hi", previous_response_id=id)
    assert [len(chat.texts()) for chat in chats(server)] == [2]


@pytest.mark.sqlite_only
def test_reading_by_an_id_is_logged(serve):
    server = serve(log_reads=True)
    client = openai_sdk(server)
    for read in (
        lambda made: client.responses.retrieve(made.id),
        lambda made: client.responses.input_items.list(made.id),
        lambda made: say(client, [{"id": made.output[0].id}, user("Again?")], store=False),
    ):
        read(say(client, "Hi"))
    events = server.http.get("/api/events").json()["data"]
    assert len({each["conversation_id"] for each in events if each["action"] == "read"}) == 3


def test_instructions_outlast_neither_a_deletion_nor_a_turn_from_elsewhere(server, client, fake):
    def system_for(*arguments, **fields):
        response = say(client, *arguments, **fields)
        return response, fake.requests[-1].texts[0]

    chat = server.new_chat(system="Be kind.")
    first = say(client, "Hi", conversation=chat.id, instructions="Rhyme.")
    chat.turn("From the page.")
    shouted, system = system_for("Two", conversation=chat.id, instructions="Shout.")
    assert system == "Shout.\n\nBe kind."
    client.responses.delete(shouted.id)
    assert chat.read()["system"] == system_for("Three", shouted)[1] == "Be kind."
    assert system_for("Instead", first)[1] == "Be kind."

    say(client, "Twice", conversation=chat.id, instructions="Be kind.")
    assert [system_for("Once", conversation=chat.id)[1] for _ in range(2)] == ["Be kind."] * 2
    assert server.faults() == []


def test_a_deleted_response_is_gone_from_the_branches_that_follow_it(server, client, fake):
    first = client.responses.create(model="other", input="Hi")
    secret = say(client, "My PIN is 4821.", first)
    say(client, "One way", secret)
    branch, sibling = say(client, "Another", secret), say(client, "No PIN", first)
    client.responses.delete(secret.id)
    say(client, "And on", branch)
    assert "4821" not in str([fake.requests[-1].messages, *(chat.texts() for chat in chats(server))])
    assert client.responses.retrieve(sibling.id).output_text == sibling.output_text
    assert (client.responses.retrieve(first.id).model, server.faults()) == ("other", [])


def test_a_conversation_becomes_its_first_users_so_the_cap_holds(serve):
    server = serve(user_tokens_per_day=10)
    client = openai_sdk(server)
    id = client.conversations.create(items=[user("Hello")]).id
    say(client, "Hi", conversation=id, user="ana")
    with pytest.raises(openai.RateLimitError):
        say(client, "More", conversation=id, user="ana")
    room, begun = server.new_chat(settings={"group": True}), server.new_chat()
    begun.turn("Somebody's words.")
    for chat in (room, begun):
        say(client, "Hi", conversation=chat.id, user="ben")
    assert [chat.read()["user"] for chat in chats(server)] == [None, None, "ana"]
