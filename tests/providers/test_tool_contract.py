"""Tools and images work alike through every remote adapter."""

from tests.support.fake_calls import PROMPT
from tests.support.fake_provider import Call, Reply
from threadkeep.objects import ToolDefinition


async def test_parallel_calls_and_their_results(connect):
    caller = await connect()
    caller.fake.script(Reply(calls=[Call("weather", {"city": "台北"}), Call("weather")]))
    tools = [ToolDefinition(name="weather")]
    answer = await caller.complete(tools=tools)
    assert [call.arguments for call in answer.tool_calls] == ['{"city": "台北"}', "{}"]
    calls = {"role": "assistant", "content": "", "tool_calls": [c.for_prompt() for c in answer.tool_calls]}
    results = [{"role": "tool", "content": "Rain", "tool_call_id": c.id} for c in answer.tool_calls]
    assert (await caller.complete([*PROMPT, calls, *results], tools=tools)).text == "Noted."
