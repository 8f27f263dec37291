"""Asking for JSON by a schema, and ending an answer early."""

import copy

import pytest

from tests.support.fake_calls import FAKES, PROMPT, SCHEMA
from tests.support.fake_provider import Reply
from threadkeep.errors import ProviderError
from threadkeep.providers.schemas import without_keywords


def bounded(items, text):
    notes = {"type": "array", "items": {"type": "string"} | text} | items
    return SCHEMA | {"properties": SCHEMA["properties"] | {"notes": notes}}


async def test_a_schema_arrives_with_the_bounds_that_the_vendor_takes(caller, provider):
    schema = bounded({"maxItems": 3}, {"maxLength": 80})
    given = copy.deepcopy(schema)
    await caller.summarize(schema=given)
    expected = {"ollama": schema, "anthropic": bounded({}, {})}.get(provider, bounded({"maxItems": 3}, {}))
    assert [request.schema for request in caller.fake.requests] == [expected]
    assert given == schema


def test_names_and_data_that_look_like_keywords_stay():
    def schema(**bound):
        text = {"anyOf": [{"type": "string", **bound}, {"enum": [{"maxLength": 1}]}]}
        return {"properties": {"maxLength": text}, "$defs": {"a": text}, "additionalProperties": False}

    assert without_keywords(schema(maxLength=5), ["maxLength"]) == schema()


async def test_a_server_without_schemas_is_asked_once(connect, provider):
    caller = await connect(provider, fake=FAKES[provider](schemas=False))
    for _ in range(2):
        assert (await caller.summarize(schema=SCHEMA)).text == "Noted."
    assert [request.schema for request in caller.fake.requests] == [SCHEMA, None, None]
    assert (await caller.summary_model()).refused == {"schema"}


@pytest.mark.parametrize(
    ("status", "words"), [(400, "invalid argument"), (422, "no"), (500, "invalid JSON schema in format")]
)
async def test_a_refusal_in_any_words_is_understood(caller, status, words):
    caller.fake.script(Reply(status=status, error=words))
    await caller.summarize(schema=SCHEMA)
    assert [request.schema for request in caller.fake.requests] == [SCHEMA, None]


async def test_the_schema_is_not_blamed_for_a_request_that_fails_without_it_too(caller):
    caller.fake.script(Reply(status=400), Reply(status=400))
    with pytest.raises(ProviderError, match="HTTP 400"):
        await caller.summarize(schema=SCHEMA)
    await caller.summarize(schema=SCHEMA)
    assert [request.schema for request in caller.fake.requests] == [SCHEMA, None, SCHEMA]


async def test_other_faults_leave_the_schema_in(caller):
    caller.fake.script(Reply(status=400, error="temperature is not supported"), Reply(status=500))
    await caller.summarize(schema=SCHEMA)
    assert [request.schema for request in caller.fake.requests] == [SCHEMA] * 3


async def test_a_streamed_reply_takes_a_schema_beside_thinking_and_reports_a_refusal(caller):
    model = await caller.chat_model(thinking="low")

    async def ask():
        events = model.stream(PROMPT, input_tokens=40, purpose="reply", calls=[], schema=SCHEMA)
        return [event async for event in events]

    await ask()
    assert caller.fake.requests[0].schema == SCHEMA
    assert "'low'" in str(caller.body)
    caller.fake.schemas = False
    with pytest.raises(ProviderError, match="JSON schema"):
        await ask()
    assert len(caller.fake.requests) == 2


async def test_stopping_early_hangs_up_and_records_the_usage(caller):
    endless = Reply("again " * 100, hold_after=99)
    caller.fake.script(endless)
    completion = await caller.summarize(stop_when=lambda text: text.count("again") > 3)
    await endless.abandoned
    assert completion.reason == "truncated"
    assert completion.usage.output_tokens == len(completion.text.split()) > 3
    assert [(call.usage, call.failed) for call in caller.calls] == [(completion.usage, False)]


async def test_watching_an_answer_costs_no_more_than_a_few_readings_of_it(connect):
    caller, shown = await connect(), []
    caller.fake.script(Reply(["word " * 20] * 200, delay=0.001))
    completion = await caller.summarize(stop_when=shown.append)
    assert (completion.reason, len(completion.text)) == ("complete", 20_000)
    assert all(completion.text.startswith(text) for text in shown)
    assert len(shown[-1]) > 15_000
    assert sum(map(len, shown)) < 10 * 20_000
