"""Agent frameworks with their default settings, given only the server's URL."""

import pytest
from pydantic import BaseModel

from tests.api.compat.sdks import chats, user
from tests.support.fake_provider import Call, Reply
from tests.support.talk import english
from tests.support.tooling import roles

pytestmark = pytest.mark.sqlite_only
LONG_CHAT = [english(n, padding=70) for n in range(5)]
ASKED = "Do I need a coat in Oslo?"


class Coat(BaseModel):
    needed: bool
    why: str


COAT = Coat(needed=True, why="Sleet in Oslo.")


def weather(city: str) -> str:
    """Today's weather in a city."""
    return f"Sleet in {city}."


def respond(request):
    """Calls `weather`, and then gives what it said, by the schema or by the tool that stands for one."""
    last, names = request.messages[-1], [tool["name"] for tool in request.tools]
    if "weather" in names and ASKED in last["content"] and last["role"] == "user":
        return Reply(calls=[Call("weather", {"city": "Oslo"})])
    coat = Coat(
        needed=True, why=next((it["content"] for it in request.messages if it["role"] == "tool"), "?")
    )
    if typed := set(names) - {"weather"}:
        return Reply(calls=[Call(typed.pop(), coat.model_dump())])
    return coat.model_dump_json() if "JSON Schema" in str(request.messages) else "Noted."


@pytest.fixture(autouse=True)
def _only_the_url_is_changed(server, fake, monkeypatch):
    fake.respond_with(respond)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    # Nothing may be sent anywhere else.
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


def check_is_stored_once(chat):
    stored = chat.messages(retired=True)
    assert [each["content"] for each in stored if each["role"] == "user"] == LONG_CHAT
    assert not any(each["retired"] for each in stored) and roles(stored).count("assistant") == len(LONG_CHAT)
    assert chat.settled()["summary"]["version"] > 0


async def test_the_agents_sdk(server, fake):
    import agents

    agents.set_tracing_disabled(True)
    run, tools = agents.Runner.run, [agents.function_tool(weather)]
    # With no model named, it asks for its own default, with that model's settings.
    typed = agents.Agent("clerk", instructions="Be brief.", tools=tools, output_type=Coat)
    assert (await run(typed, ASKED)).final_output == COAT
    streamed = agents.Runner.run_streamed(typed, ASKED, auto_previous_response_id=True)
    async for _ in streamed.stream_events():
        pass
    assert streamed.final_output == COAT
    assert [roles(chat.messages()) for chat in chats(server)] == ["user assistant tool assistant"] * 2

    talker, history, named = agents.Agent("clerk", model="chat"), [], server.new_chat()
    for text in LONG_CHAT:
        history = (await run(talker, [*history, user(text)])).to_input_list()
    check_is_stored_once(chats(server)[0])
    for text in LONG_CHAT:
        await run(talker, text, conversation_id=named.id)
    check_is_stored_once(named)
    assert len(chats(server)) == 4

    session = agents.OpenAIConversationsSession()
    assert (await run(typed, ASKED, session=session)).final_output == COAT
    await run(talker, "Thanks.", session=session)
    # The session keeps its own copy, beside the conversation that answers.
    whole = "user assistant tool assistant user assistant"
    assert [roles(chat.messages()) for chat in chats(server)[:-4]] == [whole] * 2
    assert (await session.pop_item())["content"][0]["text"] == "Noted."
    assert len(await session.get_items()) == 5
    await session.clear_session()
    assert (len(chats(server)), server.faults()) == (5, [])


async def test_pydantic_ai(server):
    from pydantic_ai import Agent

    for model in ("openai:chat", "openai-chat:chat"):
        typed = Agent(model, instructions="Be brief.", tools=[weather], output_type=Coat)
        first = await typed.run(ASKED)
        async with typed.run_stream("And tomorrow?", message_history=first.all_messages()) as second:
            assert first.output == await second.get_output() == COAT
        assert roles(chats(server)[0].messages()) == "user assistant tool assistant tool user assistant"
    talker, history = Agent("openai:chat", system_prompt="Be brief."), []
    for text in LONG_CHAT:
        history = (await talker.run(text, message_history=history)).all_messages()
    check_is_stored_once(chats(server)[0])
    assert (len(chats(server)), server.faults()) == (3, [])


@pytest.mark.parametrize("options", [{}, {"use_responses_api": True}], ids=str)
def test_langchain(server, options):
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    model, history = ChatOpenAI(model="chat", **options), [("system", "Be brief."), ("human", ASKED)]
    history.append(called := model.bind_tools([weather]).invoke(history))
    history += [tool(weather).invoke(call) for call in called.tool_calls]
    assert (
        model.bind_tools([weather], response_format=Coat, strict=True)
        .invoke(history)
        .additional_kwargs["parsed"]
        == COAT
    )
    assert roles(chats(server)[0].messages()) == "user assistant tool assistant"
    assert model.with_structured_output(Coat).invoke("A coat?").needed
    history = []
    for text in LONG_CHAT:
        history.append(("human", text))
        first, *rest = model.stream(history)
        history.append(sum(rest, first))
    check_is_stored_once(chats(server)[0])
    assert len(chats(server)) == 3


def test_instructor(server, fake):
    import instructor

    client = instructor.from_provider("openai/chat")
    # Its typed result is a forced call, and it answers a bad one with the fault.
    fake.script(
        Reply(calls=[Call("Coat", {"needed": "perhaps"})]), Reply(calls=[Call("Coat", COAT.model_dump())])
    )
    assert client.create(response_model=Coat, messages=[user(ASKED)]).why == COAT.why
    assert roles(chats(server)[0].messages()) == "user assistant tool assistant"
    history = []
    for text in LONG_CHAT:
        history.append(user(text))
        answer = client.create(response_model=None, messages=list(history))
        history.append({"role": "assistant", "content": answer.choices[0].message.content})
    check_is_stored_once(chats(server)[0])
    assert client.create(response_model=Coat, messages=[*history, user("So?")]).needed
    assert (len(chats(server)), server.faults()) == (2, [])
