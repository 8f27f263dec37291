"""LiteLLM's library, on each of the three protocols."""

import json
from pathlib import Path

import pytest

from tests.support.fake_provider import Call, Reply

pytestmark = pytest.mark.sqlite_only
USER = Path(__file__).with_name("litellm_user.py")
DOG = {"name": "Rex", "age": 3}


@pytest.mark.parametrize("route", ["chat", "responses", "messages"])
def test_litellm_streams_calls_a_tool_and_gets_a_typed_result(program, server, fake, stored, route):
    litellm = program(
        "litellm", LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True"
    )
    fake.script("Hello, Ana.", "Ana.", Reply(calls=[Call("weather", {"city": "Oslo"})]), "Take one.")
    # For a model that it does not know, LiteLLM asks Anthropic for a schema by forcing a tool.
    fake.respond_with(
        lambda request: (
            json.dumps(DOG) if request.schema else Reply(calls=[Call(request.tools[0]["name"], DOG)])
        )
    )
    replies = litellm.run("python", USER, route, server.url).splitlines()
    assert replies == ["Hello, Ana.", "Ana.", "Take one.", "Rex"]
    (chat,) = stored()
    assert chat.texts()[:-1] == [
        *("I am Ana.", "Hello, Ana.", "Who am I?", "Ana."),
        *("A coat?", "", "Cold in Oslo", "Take one.", "A dog?"),
    ]
