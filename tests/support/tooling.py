"""A few tools, and checks of prompts that hold calls."""

from tests.support.fake_provider import Reply
from tests.support.fake_tools import Call

WEATHER = {
    "name": "weather",
    "description": "Today's weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
TOOLS = [WEATHER]


def calling(*cities, **fields):
    return Reply(calls=[Call("weather", {"city": city}) for city in cities], **fields)


def results(reply, *texts):
    """For as many of its calls as there are texts."""
    return [
        {"id": call["id"], "content": text} for call, text in zip(reply["tool_calls"], texts, strict=False)
    ]


def answer(chat, reply, *texts, **fields):
    return chat.turn(tool_results=results(reply, *texts), **{"tools": TOOLS} | fields)


def roles(messages):
    return " ".join(message["role"] for message in messages)
