"""Answers that must match a caller's schema: checking the schema, validating and repairing."""

import json
from dataclasses import replace
from decimal import Decimal

import pytest
from pydantic import BaseModel

from tests.support.fake_calls import FAKES, PROMPT
from tests.support.fake_provider import Reply
from threadkeep.errors import InvalidRequestError
from threadkeep.providers.structured import (
    CutOffAnswerError,
    InvalidAnswerError,
    RefusedAnswerError,
    ResponseSchema,
    complete_structured,
)
from threadkeep.providers.validation import judge
from threadkeep.providers.validation.schema import UncheckableAnswerError


def closed(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


SCORE = closed(score={"type": "integer", "maximum": 5})


async def ask(model, schema=SCORE, messages=PROMPT, max_repairs=2):
    tokens = int(model.count.request(messages) * model.initial_factor)
    return await complete_structured(
        model,
        messages,
        ResponseSchema.of(schema),
        input_tokens=tokens,
        purpose="ask",
        calls=[],
        max_repairs=max_repairs,
    )


def nested(levels):
    return {"items": nested(levels - 1)} if levels else {}


def doubling(levels):
    steps = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(levels)}
    return {"$ref": "#/$defs/d0", "$defs": steps | {f"d{levels}": {"type": "null"}}}


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"type": "text"}, "not a valid JSON Schema at /type"),
        ({"properties": {"a": {"minimum": "1"}}}, "at /properties/a/minimum"),
        ({"properties": [], "required": [[]], "type": "object"}, "not a valid JSON Schema"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "$defs": 5}, "wrong type"),
        ({"$defs": {"a": {"$anchor": "x"}, "b": {"$anchor": "x"}}}, "twice"),
        ({"pattern": "("}, "not a valid JSON Schema"),
        ({"description": "x" * 66_000}, "64 KB"),
        ({"const": float("nan")}, "not JSON"),
        ({"const": "\ud800"}, "not JSON"),
        (nested(70), "64 levels"),
        ({"$ref": "#"}, "without end"),
        ({"$defs": {"a": {"anyOf": [{"not": {"$ref": "#/$defs/a"}}]}}}, "without end"),
        (closed(again={"$ref": "#"}), "without end"),
        (doubling(40), "10,000 subschemas"),
        ({"$ref": "#/$defs/missing"}, "points to no schema"),
        ({"$ref": "other.json"}, "Nothing is fetched"),
        ({"$ref": "#/x", "x": {"items": {"$ref": "other.json"}}}, "Nothing is fetched"),
        ({"$dynamicRef": "#a"}, "Use `.ref`"),
        ({"$ref": "#/$defs/a", "$defs": {"a": {"$id": "urn:a"}}}, "Remove the `.id`"),
    ],
)
def test_a_bad_schema_is_refused_with_its_reason(schema, reason):
    with pytest.raises(InvalidRequestError, match=reason):
        ResponseSchema.of(schema)


async def test_nothing_is_fetched(connect):
    fake = (await connect()).fake
    for keyword in ("$ref", "$schema"):
        with pytest.raises(InvalidRequestError, match="fetch"):
            await ResponseSchema.accept({keyword: f"{fake.origin}/schema.json"})
    assert not [each for each in fake.http_requests if "schema" in each.path]


async def test_recursion_lookahead_and_formats_are_validated():
    class Part(BaseModel):
        price: Decimal
        parts: list["Part"] = []

    schema = ResponseSchema.of(Part.model_json_schema())
    assert not await schema.problems({"price": "1.5", "parts": [{"price": 2}]})
    assert "At /parts/0/price" in (await schema.problems({"price": 1, "parts": [{"price": []}]}))[0]
    assert await ResponseSchema.of({"format": "date", "pattern": "^(?!x)"}).problems("2026-13-01")


async def test_no_pattern_or_nest_holds_the_server(monkeypatch):
    bait = "a" * 5000 + "!"
    assert await ResponseSchema.of({"pattern": "^(a+)+$"}).problems(bait)
    keyed = {"patternProperties": {"^(a|a)*$": {}}, "additionalProperties": False}
    assert await ResponseSchema.of(keyed).problems({bait: 1})

    twice = {"type": "array", "items": {"$ref": "#"}}
    schema = ResponseSchema.of({"anyOf": [twice, twice | {"minItems": 1}]})
    listed = ResponseSchema.of({"items": {"enum": [[n] for n in range(8000)]}})
    monkeypatch.setattr(judge, "SECONDS", 0.3)
    with pytest.raises(UncheckableAnswerError):
        await listed.problems([[7999]] * 60_000)
    with pytest.raises(UncheckableAnswerError):
        await schema.problems(json.loads("[" * 80 + "1" + "]" * 80))


async def test_an_answer_is_repaired_and_its_tries_are_summed(caller):
    caller.fake.script(Reply('{"score": 9}'), Reply("Five."), Reply('Here:\n```json\n{"score": 5}\n```'))
    done = await ask(await caller.chat_model())
    assert (done.parsed, done.text) == ({"score": 5}, '{"score": 5}')
    first, second, third = caller.fake.requests
    assert first.messages == PROMPT
    assert second.messages[-2]["content"] == '{"score": 9}'
    assert "At /score: the value is greater than the maximum of 5" in second.messages[-1]["content"]
    assert len(third.messages) == len(second.messages)
    assert done.usage.input_tokens == sum(request.tokens for request in caller.fake.requests)


@pytest.mark.parametrize(
    ("replies", "error"),
    [
        ([Reply("secret", finish_reason="content_filter")], RefusedAnswerError),
        ([Reply('{"secret', finish_reason="length")], CutOffAnswerError),
        ([Reply('{"secret": NaN}'), Reply('{"score": -1e999}'), Reply('{"secret": 1}')], InvalidAnswerError),
    ],
)
async def test_each_way_to_fail_has_its_name_and_quotes_nothing(connect, replies, error):
    caller = await connect()
    caller.fake.script(*replies)
    with pytest.raises(error) as raised:
        await ask(await caller.chat_model())
    assert "secret" in raised.value.text
    assert "secret" not in repr(raised.value)
    assert len(caller.fake.requests) == len(replies)


async def test_a_repair_says_as_much_as_fits_the_budget(connect):
    caller = await connect()
    model, messages = await caller.chat_model(), [{"role": "user", "content": "word " * 300}]
    model = replace(model, initial_factor=1.0)
    told = []
    for room in (0, 30, 60, 400):
        budget = model.count.request(messages) + room
        caller.fake.script(Reply('{"score": 9' + " \n" * 200 + "}"), Reply('{"score": 1}'))
        await ask(replace(model, window=budget + model.output_reserve), messages=messages)
        sent = caller.fake.requests[-1].messages
        assert model.count.request(sent) <= budget
        told.append(("not accepted" in str(sent), "/score" in str(sent), len(sent)))
    assert told == [(False, False, 1), (True, False, 1), (True, True, 1), (True, True, 3)]


async def test_a_provider_without_schemas_is_left_to_the_prompt_and_folds_still_try_theirs(connect, provider):
    caller = await connect(provider, fake=FAKES[provider](schemas=False))
    for model in (await caller.chat_model(), await caller.summary_model()):
        caller.fake.script(Reply("No."), Reply('{"score": 1}'))
        assert (await ask(model)).parsed == {"score": 1}
        assert not model.refused
    assert [bool(request.schema) for request in caller.fake.requests] == [True, False, False] * 2
    caller.fake.script(Reply(status=400, error="temperature is not supported"), Reply('{"score": 1}'))
    caller.fake.schemas = True
    await ask(model)
    assert model.refused == {"temperature"}
