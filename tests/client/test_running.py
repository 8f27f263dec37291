import asyncio
import threading
from datetime import date
from functools import partial
from typing import Annotated

import pytest
from pydantic import Field

from tests.support.fake_provider import Call, Reply
from threadkeep.client import AsyncClient, Client, ConflictError, InvalidRequestError
from threadkeep.client.functions import Toolbox
from threadkeep.objects import ToolCall

pytestmark = pytest.mark.sqlite_only


def forecast(city: Annotated[str, Field(description="In English.")], day: date, hours: int = 24):
    """The weather in a city."""
    return {"city": city, "weekday": day.strftime("%A"), "hours": hours}


def calling(*names):
    return Reply(calls=[Call(name) for name in names])


def results_in(chat):
    return [(each["content"], each["is_error"]) for each in chat.messages() if each["role"] == "tool"]


def test_a_definition_comes_from_the_signature_and_the_docstring():
    whole, bound = (
        Toolbox([each], can_await=False, parallel=False).definitions[0]
        for each in (forecast, partial(forecast, "Oslo"))
    )
    assert whole.model_dump() == {
        "name": "forecast",
        "description": "The weather in a city.",
        "parameters": {
            "type": "object",
            "properties": {
                "city": {"type": "string", "description": "In English."},
                "day": {"type": "string", "format": "date"},
                "hours": {"type": "integer", "default": 24},
            },
            "required": ["city", "day"],
            "additionalProperties": False,
        },
    }
    assert (bound.name, list(bound.parameters["properties"])) == ("forecast", ["day", "hours"])


def test_what_cannot_be_a_tool_is_refused():
    def by_position(a: int, /): ...
    def not_json(event: threading.Event): ...
    def unknown_type(a: "Missing"): ...  # noqa: F821
    async def awaited(): ...

    unfit = (
        by_position,
        not_json,
        unknown_type,
        awaited,
        lambda: 1,
        partial(forecast, city="Oslo"),
        {},
        date,
    )
    for functions in ([forecast, forecast], *([each] for each in unfit)):
        with pytest.raises(InvalidRequestError):
            Toolbox(functions, can_await=False, parallel=True)


async def test_every_fault_of_a_call_is_an_error_result():
    class Shop:
        def broken(self):
            raise ValueError("No stock.")

        def exhausted(self):
            return next(iter([]))

        def huge(self):
            return "四" * 400_000

        def opaque(self):
            return object()

    shop = Shop()
    toolbox = Toolbox(
        [forecast, shop.broken, shop.exhausted, shop.huge, shop.opaque], can_await=True, parallel=True
    )
    expected = [
        ("forecast", '{"city": 1}', "city: Input should be a valid string; day: Missing required argument"),
        ("forecast", '{"city": "", "day": "2026-01-01", "x": 1}', "x: Unexpected keyword argument"),
        ("broken", "{}", "ValueError: No stock."),
        ("exhausted", "{}", "StopIteration"),
        ("huge", "{}", "over 1 MB"),
        ("opaque", "{}", "Unable to serialize"),
        ("absent", "{}", "There is no tool `absent`. Use one of: forecast, broken"),
    ]
    calls = [ToolCall(id="c", name=name, arguments=arguments) for name, arguments, _ in expected]
    results = toolbox.run(calls)
    assert results == await toolbox.arun(calls)
    for result, (*_, words) in zip(results, expected, strict=True):
        assert result["is_error"] and words in result["content"]


def test_a_loop_runs_calls_together_and_is_bounded(server, chat, fake):
    both = threading.Barrier(2, timeout=30)

    def meet():
        both.wait()
        return "Met."

    asking = Reply(calls=[Call("forecast", {"city": "臺北", "day": "2026-01-01"})])
    fake.script(calling("meet", "meet"), asking, "Mild.")
    with Client(server.url) as client:
        options = {"tool_choice": "required", "instructions": "Be brief.", "max_steps": 2}
        assert client.run(chat.id, "Weather?", functions=[meet, forecast], **options).content == "Mild."
    answer = '{"city":"臺北","weekday":"Thursday","hours":24}'
    assert results_in(chat) == [("Met.", False), ("Met.", False), (answer, False)]
    assert [each.tool_choice or "auto" for each in fake.requests] == ["required", "auto", "none"]
    assert all("Be brief." in "".join(each.texts) for each in fake.requests)


def test_a_loop_resumes_under_its_key_and_repeats_no_stored_call(server, chat, fake):
    ran, crashes = [], [KeyboardInterrupt, KeyboardInterrupt]

    def pay():
        ran.append(threading.current_thread())
        return len(ran)

    def ship():
        if crashes:
            raise crashes.pop()

    with Client(server.url) as client:
        order = partial(client.run, chat.id, "Order it.", functions=[pay, ship], parallel=False)
        fake.script(calling("ship"), "Never mind, then.", calling("pay", "pay"), calling("ship"), "Done.")
        with pytest.raises(KeyboardInterrupt):
            order(key="abandoned")
        client.send(chat.id, "Wait.")
        with pytest.raises(ConflictError):
            order(key="abandoned")
        with pytest.raises(KeyboardInterrupt):
            order(key="k" * 256)
        assert order(key="k" * 256) == order(key="k" * 256)
    assert (ran, len(fake.requests), chat.texts()[-1]) == ([threading.current_thread()] * 2, 5, "Done.")
    assert results_in(chat) == [("1", False), ("2", False), ("null", False)]


async def test_the_async_client_runs_both_kinds_of_function(server, chat, fake):
    both = asyncio.Barrier(2)

    async def meet():
        await asyncio.wait_for(both.wait(), 30)
        return "Met."

    def blocks():
        return threading.current_thread() is threading.main_thread()

    fake.script(calling("meet", "blocks", "meet"), "Done.")
    async with AsyncClient(server.url) as client:
        for _ in range(2):
            assert (await client.run(chat.id, "Go.", functions=[meet, blocks], key="k")).content == "Done."
    assert results_in(chat) == [("Met.", False), ("false", False), ("Met.", False)]
