"""Simon Willison's `llm`, on the command line."""

import json

import pytest

from tests.support.fake_provider import Call, Reply
from tests.support.pictures import picture

pytestmark = pytest.mark.sqlite_only
MODELS = """\
- model_id: threadkeep
  api_base: {url}/v1
  supports_tools: true
  supports_schema: true
  vision: true
"""
# On Responses it always sends `store: false`.
ROUTES = {"chat": "  model_name: chat\n", "responses": "  model_name: chat:memory\n  responses: true\n"}
MULTIPLY = 'def multiply(a: int, b: int) -> int:\n    "Multiplies."\n    return a * b'


@pytest.mark.parametrize("more", ROUTES.values(), ids=ROUTES)
def test_llm_goes_on_through_a_tool_a_schema_and_an_image(program, server, fake, stored, tmp_path, more):
    llm = program("llm", LLM_USER_PATH=str(tmp_path))
    (tmp_path / "extra-openai-models.yaml").write_text(MODELS.format(url=server.url) + more)
    (tmp_path / "red.png").write_bytes(red := picture("red"))
    dog = '{"name": "Rex", "age": 3}'
    call = Reply(calls=[Call("multiply", {"a": 6, "b": 7})])
    fake.script("Hello, Ana.", "Ana.", call, "It is 42.", dog, "Red.", "Hello, Ben.")

    assert llm.run("llm", "-m", "threadkeep", "-s", "Be brief.", "I am Ana.") == "Hello, Ana.\n"
    assert llm.run("llm", "-c", "--no-stream", "Who am I?") == "Ana.\n"
    assert llm.run("llm", "-c", "--functions", MULTIPLY, "Six sevens?").strip() == "It is 42."
    assert json.loads(llm.run("llm", "-c", "--schema", "name, age int", "A dog?")) == json.loads(dog)
    assert llm.run("llm", "-c", "-a", tmp_path / "red.png", "Which colour?") == "Red.\n"
    assert fake.requests[-1].images == [red] and "Be brief." in fake.requests[-1].texts[0]
    llm.run("llm", "-m", "threadkeep", "I am Ben.")

    assert [chat.texts() for chat in stored()] == [
        [
            *("I am Ana.", "Hello, Ana.", "Who am I?", "Ana."),
            *("Six sevens?", "", "42", "It is 42."),
            *("A dog?", dog, "Which colour?", "Red."),
        ],
        ["I am Ben.", "Hello, Ben."],
    ]
