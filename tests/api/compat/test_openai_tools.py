"""Tools on `/v1/chat/completions`, through OpenAI's own SDK."""

import json

import openai
import pytest

from tests.api.compat.test_openai import sdk
from tests.support.fake_provider import Reply
from tests.support.server import Chat, succeeded
from tests.support.tooling import TOOLS, WEATHER, calling, roles

OFFERED = [{"type": "function", "function": WEATHER | {"strict": True}}]


def user(text):
    return {"role": "user", "content": text}


def result(call, text):
    return {"role": "tool", "tool_call_id": call["id"], "content": text}


def complete(client, messages, *, stream=False, **fields):
    """The reply as a client would resend it, and its finish reason."""
    fields = {"model": "chat", "messages": messages, "tools": OFFERED} | fields
    if stream:
        with client.chat.completions.stream(**fields) as events:
            [choice] = events.get_final_completion().choices
    else:
        [choice] = client.chat.completions.create(**fields).choices
    return choice.message.model_dump(), choice.finish_reason


def chats(server):
    return [Chat(server, each["id"]) for each in server.http.get("/api/conversations").json()["data"]]


def test_a_resent_loop_is_matched_and_stored_once(server, fake):
    client = sdk(server)
    for number, (stream, fields) in enumerate(
        [(False, {}), (True, {"user": "ana"}), (True, {"extra_headers": {"X-Conversation-Id": "trip"}})], 1
    ):
        fake.script(calling("Oslo", "台南"), calling("Lima", text="One more."), Reply("Pack a coat."))
        history = [user(f"What do I pack for trip {number}?")]
        while True:
            message, reason = complete(client, history, stream=stream, **fields)
            history.append(message)
            if reason != "tool_calls":
                break
            for call in message["tool_calls"]:
                arguments = json.loads(call["function"]["arguments"])
                call["function"]["arguments"] = json.dumps(arguments, indent=1)
                history.append(result(call, f"Cold in {arguments['city']}."))
        assert (history[1]["content"] or None, history[-1]["content"], reason) == (
            None,
            "Pack a coat.",
            "stop",
        )
        assert fake.requests[-1].tools == TOOLS

        history.append(user("Thanks."))
        history.append(complete(client, history, **fields)[0])
        # Some clients keep only what the person saw.
        seen = [each for each in history if each["role"] != "tool" and not each.get("tool_calls")]
        complete(client, [*seen, user("And shoes?")], **fields)
        chat, *others = chats(server)
        assert len(others) == number - 1 and "Cold in 台南." in str(fake.requests[-1].messages)
        assert roles(chat.messages(retired=True)) == f"{roles(history)} user assistant"
    assert server.faults() == []


@pytest.mark.sqlite_only
def test_results_that_come_again_or_changed_and_a_history_from_elsewhere(server, fake):
    client, named = sdk(server), {"extra_headers": {"X-Conversation-Id": "trip"}}
    fake.script(calling("Oslo", "Lima"), Reply(status=401))
    call, _ = complete(client, [user("Weather?")], **named)
    oslo, lima = (result(each, "Cold.") for each in call["tool_calls"])
    with pytest.raises(openai.APIStatusError):
        complete(client, [oslo], **named)
    [chat] = chats(server)
    for sent in ([user("Weather?"), call, oslo, lima], [oslo, lima], [user("Weather?"), call, oslo, lima]):
        complete(client, sent, **named)
        assert roles(chat.messages()) == "user assistant tool tool assistant"
    assert roles(chat.messages(retired=True)).count("tool") == 2
    complete(client, [user("Weather?"), call, oslo, lima | {"content": "Warm."}], **named)
    assert chat.texts() == ["Weather?", "", "Cold.", "Warm.", "Noted."]
    complete(client, [user("Weather?"), call, oslo | {"content": "Wet."}, lima])
    assert chats(server)[0].texts() == ["Weather?", "", "Wet.", "Cold.", "Noted."]

    foreign = {"id": "call.1", "type": "function", "function": {"name": "a.b", "arguments": "{oops"}}
    step = [{"role": "assistant", "content": None, "tool_calls": [foreign]}, result(foreign, "")]
    complete(client, [user("Hello."), *step, *step, user("Well?")], tools=[])
    assert roles(chats(server)[0].messages()) == "user assistant tool assistant tool user assistant"
    for fields in ({}, {"store": False}):
        with pytest.raises(openai.BadRequestError, match="No call with the id"):
            complete(client, [user("Stray."), step[1]], **fields)
    assert len(chats(server)) == 3 and server.faults() == []


@pytest.mark.sqlite_only
def test_passthrough_the_choice_and_what_is_refused(server, fake):
    client, choice = sdk(server), {"type": "function", "function": {"name": "weather"}}
    for fields in ({"store": False, "stream": True}, {"model": "chat:plain"}, {}):
        assert chats(server) == []
        fake.script(calling("Oslo", "Lima"))
        message, _ = complete(client, [user("Hi")], tool_choice=choice, parallel_tool_calls=False, **fields)
        [call] = message["tool_calls"]
        assert fake.requests[-1].tool_choice == {"name": "weather"}
        assert complete(client, [user("Hi"), message, result(call, "Cold.")], **fields)[1] == "stop"
        assert roles(fake.requests[-1].messages) == "user assistant tool"
    large = {"type": "function", "function": {"name": "a", "description": "word " * 2000}}
    for fields, words in [
        ({"tools": [{"type": "custom", "custom": {"name": "a"}}]}, "is supported"),
        ({"tools": [], "tool_choice": choice}, "not among"),
        ({"tools": [large], "store": False}, "send fewer"),
    ]:
        with pytest.raises(openai.BadRequestError, match=words):
            complete(client, [user("Hi")], **fields)


@pytest.mark.sqlite_only
def test_what_is_ignored_is_dropped_unread(serve, fake):
    server = serve(ignore_parameters="tools")
    dotted = {"type": "function", "function": {"name": "files.read"}}
    for tools in ([{"type": "web_search"}], [dotted], OFFERED * 200):
        assert complete(sdk(server), [user("Hi")], tools=tools, tool_choice="any")[1] == "stop"
        assert fake.requests[-1].tools == []
    server.restart(ignore_parameters="tool_choice")
    assert complete(sdk(server), [user("Hi")], tool_choice={"type": "allowed_tools"})[1] == "stop"
    assert fake.requests[-1].tools == TOOLS


def test_the_chat_goes_on_when_a_call_is_erased_before_its_results_come(server, fake):
    client, named = sdk(server), {"extra_headers": {"X-Conversation-Id": "trip"}}
    fake.script(calling("Oslo", "Lima"))
    history = [user("Weather?"), complete(client, [user("Weather?")], **named)[0]]
    [chat] = chats(server)
    succeeded(chat.delete("/messages/2"))
    history += [result(each, "Cold in Oslo.") for each in history[1]["tool_calls"]]
    for text in ("Thanks.", "Bye."):
        history += [complete(client, history, **named)[0], user(text)]
    assert roles(chat.messages(retired=True)) == roles(history[:-1])
    assert [(each["status"], each["reply_to"]) for each in chat.messages()[2:4]] == [("erased", 2)] * 2
    exported = chat.request("GET", "/export").content
    assert b"Oslo" not in exported and "Oslo" not in str([each.messages for each in fake.requests])
    [copy] = server.imported(exported)
    assert copy.texts() == chat.texts() and server.faults() == []


@pytest.mark.sqlite_only
def test_calls_with_parsed_arguments_or_no_id_do_not_refuse_the_history(server, fake):
    calls = [{"id": id, "function": {"name": "weather", "arguments": {"city": "台南"}}} for id in ("a", "")]
    history = [
        {"role": "user", "content": "Weather?", "tool_calls": ""},
        {"role": "assistant", "tool_calls": calls},
    ]
    history.append({"role": "user", "content": "Never mind."})
    id = server.http.post("/v1/chat/completions", json={"messages": history}).headers["x-conversation-id"]
    [call] = server.http.get(f"/api/conversations/{id}/messages").json()["data"][1]["tool_calls"]
    assert (call["id"], call["arguments"]) == ("a", '{"city": "台南"}')
