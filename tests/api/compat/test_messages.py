"""What only Messages does, through Anthropic's SDK."""

import base64

import anthropic
import pytest

from tests.api.compat.sdks import anthropic_sdk, chats, user
from tests.support.fake_provider import Reply
from tests.support.pictures import picture
from tests.support.tooling import WEATHER, calling, roles

pytestmark = pytest.mark.sqlite_only
CACHED = {"cache_control": {"type": "ephemeral"}}
TOOL = {"name": "weather", "input_schema": WEATHER["parameters"], **CACHED}
ASKED = {"model": "chat", "max_tokens": 100}


def test_blocks_usage_and_results_that_fail_or_hold_an_image(server, fake):
    messages, image = anthropic_sdk(server).messages, picture()
    system = [{"type": "text", "text": "Be brief."}, {"type": "text", "text": "Be kind.", **CACHED}]
    fields = ASKED | {"system": system, "tools": [TOOL], "metadata": {"user_id": "ana"}, **CACHED}
    history = [user([{"type": "text", "text": "Weather?", **CACHED}])]
    fake.script(calling("Oslo", "Lima", usage={"input": 50, "cached": 30, "output": 9}))
    called = messages.create(messages=history, tool_choice={"type": "any"}, stop_sequences=["END"], **fields)
    sent, usage = fake.requests[-1], called.usage
    assert (sent.texts[0], sent.tool_choice, sent.body["stop"]) == (
        "Be brief.\n\nBe kind.",
        "required",
        ["END"],
    )
    assert (called.stop_reason, usage.input_tokens, usage.cache_read_input_tokens) == ("tool_use", 20, 30)

    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(image).decode()}
    oslo, lima = ({"type": "tool_result", "tool_use_id": each.id} for each in called.content)
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "x"}
    history += [
        {"role": "assistant", "content": [thought, *called.content]},
        user([oslo | {"content": [{"type": "image", "source": source}]}, lima | {"is_error": True}]),
    ]
    fake.script(Reply("A map."), calling("Oslo", "Lima"))
    history += [messages.create(messages=history, **fields).to_param(), user("Again.")]
    assert fake.requests[-1].images == [image]
    one = {"type": "tool", "name": "weather", "disable_parallel_tool_use": True}
    assert len(messages.create(messages=history, tool_choice=one, **fields).content) == 1
    [chat] = chats(server)
    stored = chat.messages(retired=True)
    assert roles(stored) == "user assistant tool tool user assistant user assistant"
    assert (stored[3]["is_error"], chat.read()["user"], server.faults()) == (True, "ana", [])
    with pytest.raises(anthropic.BadRequestError, match="not `document`"):
        messages.create(messages=[user([{"type": "document"}])], **ASKED)


def test_tokens_are_counted_without_a_call_even_past_the_window(server, fake):
    messages, asked = (
        anthropic_sdk(server).messages,
        {"system": "Be brief.", "messages": [user("word " * 500)]},
    )
    counted = messages.count_tokens(model="chat", **asked).input_tokens
    assert messages.count_tokens(model="chat", tools=[TOOL], **asked).input_tokens > counted
    assert messages.count_tokens(model="chat", messages=[user("word " * 5000)]).input_tokens > 5000
    assert (fake.requests, chats(server)) == ([], [])
    used = messages.create(model="chat:plain", max_tokens=100, **asked).usage.input_tokens
    assert used <= counted <= used * 1.3
