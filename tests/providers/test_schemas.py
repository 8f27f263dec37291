"""Asking for JSON by a schema, and ending an answer early."""

import copy
from datetime import date
from decimal import Decimal
from typing import Any, Literal

import jsonschema_rs
import pytest
from pydantic import BaseModel, Field, HttpUrl, TypeAdapter

from tests.support.fake_calls import FAKES, PROMPT, SCHEMA
from tests.support.fake_provider import Reply
from tests.support.fake_vendor import sse
from threadkeep.errors import ProviderError
from threadkeep.providers.dialects import for_anthropic, for_gemini, for_openai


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

    assert for_gemini(schema(maxLength=5)) == schema()


class Cat(BaseModel):
    kind: Literal["cat"]
    name: str = Field(min_length=1, pattern="[a-z]")


class Dog(BaseModel):
    kind: Literal["dog"]
    born: date
    page: HttpUrl
    price: Decimal


class Owner(BaseModel):
    first: Cat = Field(description="The first.")
    pets: set[int] = Field(min_length=2)
    best: Cat | Dog = Field(discriminator="kind")


class Vague(BaseModel):
    cat: Cat | None = None


class Tree(BaseModel):
    branches: list["Tree"]


class Chain(BaseModel):
    next: "Chain | None" = None


class Tally(BaseModel):
    votes: dict[str, int]


class Pair(BaseModel):
    both: tuple[int, str]
    anything: Any


OLD_STYLE = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {"a": {"allOf": [{"$ref": "#/definitions/a"}], "description": "A."}},
    "required": ["a"],
    "definitions": {"a": {"type": "integer"}},
}
MANY_OPTIONAL = {"type": "object", "properties": {f"k{n}": {"type": "string"} for n in range(25)}}
MERGED = {"type": "object", "allOf": [{"required": ["a"]}, {"properties": {"a": True}}]}
ENFORCED_BY = [
    (Owner, "strict anthropic gemini"),
    (OLD_STYLE, "strict anthropic gemini"),
    (Vague, "openai anthropic gemini"),
    (Tree, "strict"),
    (Chain, "openai gemini"),
    (Tally, "openai gemini"),
    (Pair, "openai gemini"),
    (MANY_OPTIONAL, "openai gemini"),
    (MERGED, "openai"),
    (list[Cat], "anthropic gemini"),
    (Literal["yes", "no"], "anthropic gemini"),
]


async def test_any_schema_goes_in_a_form_that_the_vendor_takes_or_not_at_all(caller, provider):
    for shape, takers in ENFORCED_BY:
        await caller.summarize(schema=shape if isinstance(shape, dict) else TypeAdapter(shape).json_schema())
        is_sent = provider in f"ollama {takers}".replace("strict", "openai")
        assert (caller.fake.rejected, bool(caller.fake.requests[-1].schema)) == ([], is_sent), shape
        if provider == "openai" and is_sent:
            assert caller.body["response_format"]["json_schema"]["strict"] == ("strict" in takers), shape


def test_what_is_enforced_still_allows_a_valid_answer():
    dog = {"kind": "dog", "born": "2020-01-01", "page": "https://example.com/", "price": "1.5"}
    answer = {"first": {"kind": "cat", "name": "Tom"}, "pets": [1, 2], "best": dog}
    schema = Owner.model_json_schema()
    for fitted in (for_openai(schema)["schema"], for_anthropic(schema), for_gemini(schema)):
        assert jsonschema_rs.is_valid(fitted, answer)
        assert not jsonschema_rs.is_valid(fitted, answer | {"first": dog})


async def test_openais_refusal_field_is_a_filtered_answer(connect):
    caller = await connect()
    deltas = [{"delta": {"refusal": "I cannot."}}, {"delta": {}, "finish_reason": "stop"}]
    caller.fake.script(Reply(raw=[sse({"choices": [each]}) for each in deltas]))
    assert (await caller.summarize(schema=SCHEMA)).reason == "filtered"


async def test_a_server_without_schemas_is_asked_once(connect, provider):
    caller = await connect(provider, fake=FAKES[provider](schemas=False))
    for _ in range(2):
        assert (await caller.summarize(schema=SCHEMA)).text == "Noted."
    assert [request.schema for request in caller.fake.requests] == [SCHEMA, None, None]
    assert (await caller.summary_model()).refused == {"schema"}


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "invalid argument"),
        (400, "bad schema at properties.temperature"),
        (422, "no"),
        (500, "invalid JSON schema in format"),
    ],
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
