"""The ways in which each vendor differs from the others."""

import json

import pytest

from tests.support.fake_calls import PROMPT
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.fake_vendor import sse
from threadkeep.errors import ProviderError
from threadkeep.providers import endpoints, openai
from threadkeep.providers.base import Retrying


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
    ("host", "fields"),
    [
        ("_DEEPSEEK", {"thinking": {"type": "disabled"}}),
        ("_OPENROUTER", {"reasoning": {"effort": "none"}}),
        ("_OPENROUTER", {"plugins": [{"id": "context-compression", "enabled": False}]}),
    ],
)
async def test_known_hosts_get_their_own_fields(connect, monkeypatch, host, fields):
    monkeypatch.setattr(openai, host, "127.0.0.1")
    caller = await connect()
    with pytest.raises(ProviderError):  # the fake is neither of them
        await caller.reply(thinking="off")
    assert fields.items() <= json.loads(caller.fake.http_requests[-1].content).items()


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
