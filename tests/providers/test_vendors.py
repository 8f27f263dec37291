"""The ways in which each vendor differs from the others."""

import json
from functools import partial

import pytest

from tests.support.fake_calls import PROMPT, SCHEMA, TOOLS
from tests.support.fake_provider import Call, FakeProvider, Reply
from tests.support.fake_vendor import embedding_of, sse
from threadkeep.bodies import Sampling
from threadkeep.errors import ProviderError
from threadkeep.providers import endpoints, openai
from threadkeep.providers.base import Reasoning, Retrying

NO_COMPRESSION = {"id": "context-compression", "enabled": False}


async def test_openai_itself_gets_its_own_limit_field_key_and_tokenizer(connect, monkeypatch):
    with FakeProvider(key="from-the-vendors-variable") as vendor:
        monkeypatch.setitem(endpoints.DEFAULT_URLS, "openai", vendor.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", vendor.key)
        caller = await connect(name="gpt-4", base_url=None)
        await caller.reply()
        model = await caller.chat_model()
    assert vendor.requests[0].body["max_completion_tokens"] == 1000
    assert (model.count.name, model.initial_factor) == ("cl100k_base", 1)


@pytest.mark.parametrize(("setting", "sent"), [(None, "max_tokens"), ("max_completion_tokens",) * 2])
async def test_other_servers_get_max_tokens_unless_told_otherwise(connect, setting, sent):
    caller = await connect(output_limit_field=setting)
    await caller.reply()
    assert caller.body[sent] == 1000


@pytest.mark.parametrize(
    ("field", "complaint"),
    [
        ("max_tokens", "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
        ("stream_options", "Extra inputs are not permitted: stream_options"),
    ],
)
async def test_a_field_that_a_compatible_server_refuses_is_not_sent_again(connect, field, complaint):
    caller = await connect(max_attempts=1)
    caller.fake.respond_with(lambda sent: Reply(status=400, error=complaint) if field in sent.body else "Hi.")
    assert [await caller.reply(), await caller.reply()] == ["Hi.", "Hi."]
    assert [call.failed for call in caller.calls] == [True, False, False]
    assert caller.fake.requests[-1].output_limit == 1000


@pytest.mark.parametrize(
    ("host", "thinking", "fields"),
    [
        ("_DEEPSEEK", "off", {"thinking": {"type": "disabled"}}),
        ("_DEEPSEEK", "low", {"thinking": {"type": "enabled"}, "reasoning_effort": "low"}),
        ("_OPENROUTER", "off", {"reasoning": {"effort": "none"}, "plugins": [NO_COMPRESSION]}),
        ("_MISTRAL", None, {"random_seed": 7}),
    ],
)
async def test_known_hosts_get_their_own_fields(connect, monkeypatch, host, thinking, fields):
    monkeypatch.setattr(openai, host, "127.0.0.1")
    caller = await connect()
    caller.fake.own_fields = fields
    await caller.complete(thinking=thinking, sampling=Sampling(seed=7))
    assert fields.items() <= caller.body.items()


async def test_mistrals_content_in_parts_is_thinking_and_text(connect):
    caller = await connect(name="magistral-medium")
    caller.fake.script(Reply("She is 小白.", reasoning="secret"))
    assert (await caller.reply(), caller.events[0]) == ("She is 小白.", Reasoning())


async def test_done_with_no_finish_reason_ends_a_reply_that_has_text_or_calls(connect):
    caller = await connect()
    done = partial(Reply, finish_reason="")
    caller.fake.script(done(""), done("Hi."), done(usage={"output": 1000}), done(calls=[Call("clock")]))
    answers = [await caller.complete(tools=TOOLS) for _ in range(3)]
    assert [(each.text, each.reason, len(each.tool_calls)) for each in answers] == [
        ("Hi.", "complete", 0),
        ("Noted.", "truncated", 0),
        ("", "complete", 1),
    ]


async def test_azures_filter_is_a_finish_reason_and_does_not_cost_the_summariser_its_schema(connect):
    caller = await connect()
    error = {
        "code": "content_filter",
        "param": "prompt",
        "innererror": {"code": "ResponsibleAIPolicyViolation"},
    }
    caller.fake.script(Reply(status=400, error={"error": error}))
    assert (await caller.summarize(SCHEMA)).reason == "filtered"
    assert len(caller.fake.requests) == 1


async def test_geminis_compatible_embeddings_have_no_first_index(connect):
    caller = await connect(embeddings="openai:gemini-embedding-001")
    assert await caller.models.embed(["a", "b", "c"], calls=[]) == [embedding_of(text) for text in "abc"]


async def test_a_server_that_answers_in_one_piece_still_gives_a_reply(connect):
    caller = await connect()
    whole = {"choices": [{"message": {"content": "All of it."}, "finish_reason": "stop"}]}
    caller.fake.script(Reply(raw=[b"\n\n", json.dumps(whole, indent=2).encode()]))
    assert await caller.reply() == "All of it."


@pytest.mark.parametrize(
    ("delta", "usage"),
    [({"content": 5}, None), ({"content": "a"}, {"prompt_tokens": 5, "completion_tokens": -1})],
)
async def test_values_of_the_wrong_kind_are_a_provider_error(connect, delta, usage):
    caller = await connect(max_attempts=1)
    caller.fake.script(
        Reply(raw=[sse({"choices": [{"delta": delta, "finish_reason": "stop"}], "usage": usage})])
    )
    with pytest.raises(ProviderError, match="not in the openai format"):
        await caller.reply()


async def test_an_output_limit_that_is_too_high_names_the_setting(connect):
    caller = await connect()
    caller.fake.script(Reply(status=400, error="max_tokens is too large: 1000."))
    with pytest.raises(ProviderError, match="THREADKEEP_OUTPUT_RESERVE"):
        await caller.reply()


@pytest.mark.parametrize(
    ("provider", "name", "thinking", "sent"),
    [
        ("openai", "m", "off", '"reasoning_effort": "none"'),
        ("openai", "m", "high", '"reasoning_effort": "high"'),
        ("ollama", "m", "off", '"think": false'),
        ("ollama", "m", "low", '"think": "low"'),
        ("gemini", "gemini-2.5-flash", "off", '{"thinkingBudget": 0}'),
        ("gemini", "gemini-3-flash", "low", '{"thinkingLevel": "low"}'),
        ("gemini", "gemma-4-31b-it", "off", '{"thinkingLevel": "minimal"}'),
        ("gemini", "gemma-4-31b-it", "low", '{"thinkingLevel": "minimal"}'),
        ("anthropic", "m", "off", '"thinking": {"type": "disabled"}'),
        ("anthropic", "m", "high", '{"type": "adaptive"}, "output_config": {"effort": "high"}'),
    ],
)
async def test_thinking_is_put_in_the_vendors_terms(connect, provider, name, thinking, sent):
    caller = await connect(provider, name, thinking=thinking)
    await caller.reply()
    assert sent in json.dumps(caller.body)


@pytest.mark.parametrize(
    ("provider", "name", "effort", "sent", "refusals"),
    [
        ("openai", "gpt-5", "none", '"minimal"', 1),
        ("openai", "gpt-5", "minimal", '"minimal"', 0),
        ("openai", "gpt-5", "medium", '"medium"', 0),
        ("openai", "gpt-5", "max", '"high"', 2),
        ("openai", "gpt-5.1", "minimal", '"low"', 1),
        ("openai", "o3", "none", '"low"', 2),
        ("openai", "gpt-4.1", "none", None, 1),
        ("gemini", "gemini-2.5-pro", "none", '"thinkingBudget": 512', 1),
        ("gemini", "gemini-3.1-pro", "none", '"low"', 1),
        ("gemini", "gemini-3.1-pro", "medium", '"medium"', 0),
        ("gemini", "gemma-3-27b-it", "none", None, 2),
        ("ollama", "m", "medium", '"think": "medium"', 0),
        ("anthropic", "claude-sonnet-5-5", "none", '"between_tools"', 1),
        ("anthropic", "claude-fable-5", "none", '"effort": "low"', 2),
        ("anthropic", "claude-fable-5", "minimal", '"effort": "low"', 0),
        # Its output limit of 1,000 has no room for the least budget.
        ("anthropic", "claude-haiku-4-5", "high", None, 1),
    ],
)
async def test_the_nearest_level_that_a_model_takes_is_found_once(
    connect, provider, name, effort, sent, refusals
):
    caller = await connect(provider, name, max_attempts=1, thinking="low")
    for _ in range(2):
        await caller.complete(sampling=Sampling(reasoning_effort=effort))
        body = json.dumps(caller.body)
        assert sent in body if sent else "think" not in body and "effort" not in body
    assert len(caller.fake.rejected) == refusals


async def test_a_model_that_cannot_think_fails_when_it_is_told_to(connect):
    caller = await connect(name="gpt-4.1")
    with pytest.raises(ProviderError, match="THREADKEEP_THINKING"):
        await caller.reply(thinking="high")


@pytest.mark.parametrize(
    ("provider", "complaint", "sent"),
    [
        ("ollama", 'think value "high" is not supported for this model', '"think": true'),
        ("anthropic", "adaptive thinking is not supported on this model", '"budget_tokens": 2000'),
    ],
)
async def test_a_model_without_levels_of_thinking_still_thinks(connect, provider, complaint, sent):
    caller = await connect(provider, thinking="high", output_reserve=4000)
    caller.fake.script(Reply(status=400, error=complaint))
    await caller.reply()
    assert sent in json.dumps(caller.body)


@pytest.mark.parametrize(
    ("settings", "overrides", "loaded"),
    [
        ({}, {}, 8000),
        ({}, {"context_window": 3000}, 3000),
        ({"summary_model": "ollama:chat", "context_window": 5000}, {}, 5000),
        ({"summary_context_window": 2000}, {}, 8000),
        ({"summary_context_window": 6000, "context_window": 2000}, {}, 6000),
    ],
)
async def test_ollama_loads_one_window_for_both_jobs_and_never_cuts(connect, settings, overrides, loaded):
    caller = await connect("ollama", **settings)
    await caller.reply(**overrides)
    await caller.summarize(**overrides)
    bodies = [request.body for request in caller.fake.requests]
    assert [(b["options"]["num_ctx"], b["truncate"], b["shift"]) for b in bodies] == [
        (loaded, False, False)
    ] * 2


@pytest.mark.parametrize(
    ("status", "complaint", "advice"),
    [
        (404, "model 'chat' not found", "ollama pull"),
        (500, "model requires more system memory (9 GiB) than is available", "CONTEXT_WINDOW"),
        (500, "llama-server reported out-of-memory during startup", "too little memory"),
        (500, "llama runner process has terminated: cudaMalloc failed", "too little memory"),
    ],
)
async def test_ollamas_common_errors_say_what_to_do(connect, status, complaint, advice):
    caller = await connect("ollama")
    caller.fake.script(Reply(status=status, error=complaint))
    with pytest.raises(ProviderError, match=advice):
        await caller.reply()


async def test_gemma_gets_a_window_within_its_quota_and_loses_its_end_marker(connect):
    caller = await connect("gemini", "models/gemma-4-31b-it")
    caller.fake.script(Reply(["Bye.<end_", "of_turn>"]))
    assert await caller.reply() == "Bye."
    assert ((await caller.chat_model()).window, caller.fake.requests[0].model) == (6000, "gemma-4-31b-it")


async def test_gemma_3_gets_the_system_text_in_the_first_message(connect):
    caller = await connect("gemini", "gemma-3-27b-it", max_attempts=1)
    await caller.summarize()
    refusals = len(caller.fake.rejected)
    await caller.reply()
    first = {"role": "user", "content": "Be brief.\n\nMy cat is called 小白."}
    assert caller.fake.requests[-1].messages == [first, *PROMPT[2:]]
    assert len(caller.fake.rejected) == refusals == 2


async def test_a_prompt_that_gemini_blocks_is_filtered_and_not_retried(connect):
    caller = await connect("gemini")
    caller.fake.script(Reply(raw=[sse({"promptFeedback": {"blockReason": "SAFETY"}})]))
    await caller.reply()
    assert [event.reason for event in caller.events] == ["filtered"]


async def test_anthropic_caches_what_the_next_prompt_will_repeat(connect):
    caller = await connect("anthropic")
    await caller.reply()
    parts = [caller.body["system"], *caller.body["messages"]]
    assert ["cache_control" in str(part) for part in parts] == [True, False, True, False]
    await caller.summarize()
    assert "cache_control" not in str(caller.body)


@pytest.mark.parametrize(("kind", "is_retried"), [("overloaded_error", True), ("permission_error", False)])
async def test_an_error_in_an_anthropic_stream_goes_by_its_type(connect, kind, is_retried):
    caller = await connect("anthropic", max_attempts=2)
    caller.fake.respond_with(lambda request: Reply(break_after=0, error={"error": {"type": kind}}))
    with pytest.raises(ProviderError, match=kind):
        await caller.reply()
    assert any(isinstance(event, Retrying) for event in caller.events) == is_retried


async def test_the_newer_anthropic_version_still_summarises(connect):
    caller = await connect("anthropic", anthropic_version="2026-10-21")
    assert (await caller.summarize()).text == "Noted."
    assert caller.fake.rejected == ["temperature: not permitted"]
