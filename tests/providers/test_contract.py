"""What every HTTP adapter promises, each against its own strict fake."""

import asyncio
import traceback

import pytest

from tests.support.fake_calls import FAKES, PROMPT
from tests.support.fake_provider import Reply
from tests.support.fake_vendor import embedding_of
from threadkeep.errors import ConfigurationError, ProviderError
from threadkeep.objects import ErrorDetail, Usage
from threadkeep.providers.base import (
    Call,
    Finished,
    PromptTooLargeError,
    Reasoning,
    Retrying,
    Text,
    TransientProviderError,
)

KEY = "sk-not-for-anyones-eyes"


@pytest.mark.parametrize("messages", [PROMPT, PROMPT[1:], PROMPT[3:]], ids=["system", "history", "alone"])
async def test_the_prompt_arrives_whole_with_its_output_limit(caller, messages):
    await caller.reply(messages)
    [request] = caller.fake.requests
    assert (request.model, request.messages, request.output_limit) == ("chat", messages, 1000)
    assert "temperature" not in str(request.body)
    assert caller.fake.rejected == []


async def test_a_temperature_of_zero_is_sent(caller):
    await caller.reply(temperature=0)
    assert "'temperature': 0" in str(caller.body)


async def test_a_reply_streams_in_pieces_and_ends_with_the_providers_usage(caller, provider):
    reply = Reply(["She is", " 小白."], usage={"input": 50, "cached": 30, "output": 7}, hold_after=1)
    caller.fake.script(reply)
    events = await caller.stream()
    assert await anext(events) == Text("She is")
    reply.release()
    usage = Usage(input_tokens=50, cached_tokens=0 if provider == "ollama" else 30, output_tokens=7)
    assert [event async for event in events] == [Text(" 小白."), Finished("complete", usage)]
    assert caller.calls == [Call(f"{provider}:chat", "reply", usage, failed=False)]


async def test_missing_usage_is_estimated(caller):
    caller.fake.script(Reply("one two three", usage=None))
    await caller.reply()
    tokens = caller.fake.requests[0].tokens
    assert caller.events[-1].usage == Usage(input_tokens=tokens, output_tokens=3, estimated=True)


async def test_a_reply_cut_by_the_output_limit_is_truncated(caller):
    caller.fake.script(Reply("Once upon", finish_reason="length"))
    assert await caller.reply() == "Once upon"
    assert caller.events[-1].reason == "truncated"


@pytest.mark.parametrize("provider", ["openai", "gemini", "anthropic"])
async def test_a_reply_stopped_by_the_provider_is_filtered(caller):
    caller.fake.script(Reply("Well", finish_reason="content_filter"))
    await caller.reply()
    assert caller.events[-1].reason == "filtered"


@pytest.mark.parametrize(
    "thinking",
    [{"text": "Yes.", "reasoning": "secret"}, {"text": ["<th", "ink>sec", "ret</thi", "nk>\n\n", "Yes."]}],
    ids=["apart", "inline"],
)
async def test_reasoning_is_announced_once_and_never_shown(caller, thinking):
    caller.fake.script(Reply(**thinking))
    await caller.reply()
    assert caller.events[:-1] == [Reasoning(), Text("Yes.")]


async def test_a_reply_that_is_all_reasoning_ends_without_text(caller):
    caller.fake.script(Reply(["\n", " "], reasoning="hmm", finish_reason="length"))
    assert await caller.reply() == ""
    assert caller.events[-1].reason == "truncated"


@pytest.mark.parametrize("way", ["apart", "inline", "blank"])
async def test_reasoning_without_end_is_cut_off(caller, way):
    endless = {
        "apart": {"reasoning": "hm" * 150_000},
        "inline": {"text": ["<think>", *["hm" * 15_000] * 10]},
        "blank": {"text": [" " * 30_000] * 10},
    }[way]
    reply = Reply(**endless, hold_after=len(endless.get("text", ())))
    caller.fake.script(reply)
    assert (await caller.reply(), caller.events[-1].reason) == ("", "truncated")
    await reply.abandoned


async def test_text_is_whole_and_storable(caller):
    caller.fake.script(Reply(["a\u2028b\u0085c\r\n", "\ud83d", "\ude00", "\0", "\udc00", "data: [DONE]"]))
    assert await caller.reply() == "a\u2028b\u0085c\r\n😀\ufffd\ufffddata: [DONE]"


FAULTS = {
    "dropped connection": lambda words: Reply("one two three", break_after=words),
    "error inside a 200": lambda words: Reply("one two three", break_after=words, error="overloaded"),
    "no finish reason": lambda words: Reply(["one", " two"][:words], finish_reason=None),
    "failed finish reason": lambda words: Reply(["one", " two"][:words], finish_reason="abort"),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_fault_before_any_text_is_tried_again(caller, fault):
    caller.fake.script(FAULTS[fault](0), Reply("Fine."))
    assert await caller.reply() == "Fine."
    assert isinstance(caller.events[0], Retrying)
    assert [call.failed for call in caller.calls] == [True, False]


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_fault_after_text_is_raised_with_no_second_try(caller, fault):
    caller.fake.script(FAULTS[fault](2))
    with pytest.raises(ProviderError):
        await caller.reply()
    assert caller.text == "one two"
    [call] = caller.calls
    assert (call.failed, call.usage.output_tokens, call.usage.estimated) == (True, 2, True)


async def test_a_summary_that_breaks_midway_starts_afresh(caller):
    caller.fake.script(Reply("half an answer", break_after=2), Reply("A whole one."))
    completion = await caller.summarize()
    assert (completion.text, completion.reason) == ("A whole one.", "complete")
    assert [(call.purpose, call.failed) for call in caller.calls] == [("fold", True), ("fold", False)]


@pytest.mark.parametrize(
    ("status", "tries"), [(408, 3), (429, 3), (500, 3), (529, 3), (400, 1), (402, 1), (403, 1), (404, 1)]
)
async def test_only_errors_that_waiting_can_fix_are_tried_again(caller, status, tries):
    caller.fake.respond_with(lambda request: Reply(status=status, error=b"<html>No.</html>"))
    with pytest.raises(ProviderError) as raised:
        await caller.reply()
    assert len(caller.fake.requests) == len(caller.calls) == tries
    assert isinstance(raised.value, TransientProviderError) == (tries > 1)


@pytest.mark.parametrize(
    ("status", "words", "reason", "retryable"),
    [
        (400, "no", "bad_request", False),
        (401, "no", "bad_key", False),
        (403, "no", "forbidden", False),
        (404, "model not found", "unknown_model", False),
        (404, "no such route", "failed", False),
        (429, "no", "rate_limit", True),
        (500, "no", "failed", True),
        (504, "no", "timeout", True),
        (529, "no", "overloaded", True),
    ],
)
async def test_a_failure_tells_its_kind_and_the_wait(caller, status, words, reason, retryable):
    caller.fake.script(Reply(status=status, error=words, headers={"retry-after": "90"}))
    with pytest.raises(ProviderError) as raised:
        await caller.reply()
    wait = 90 if retryable else None
    assert raised.value.detail == ErrorDetail(reason=reason, retryable=retryable, retry_after_seconds=wait)


async def test_overflow_asks_for_a_smaller_prompt(connect, provider):
    caller = await connect(provider, fake=FAKES[provider](window=300))
    with pytest.raises(PromptTooLargeError) as raised:
        await caller.reply([{"role": "user", "content": "word " * 400}])
    [request] = caller.fake.requests
    told = (None, None) if provider == "ollama" else (request.tokens, 300)
    assert (raised.value.prompt_tokens, raised.value.limit_tokens) == told


async def test_the_key_goes_in_the_vendors_header_and_not_the_url(connect, provider):
    caller = await connect(provider, fake=FAKES[provider](key=KEY), provider_key=f" {KEY}\n")
    assert await caller.reply() == "Noted."
    assert not any(KEY in request.target for request in caller.fake.http_requests)


async def test_a_wrong_key_names_the_setting(connect, provider):
    caller = await connect(provider, fake=FAKES[provider](key="right"), provider_key=KEY)
    with pytest.raises(
        ProviderError, match=r"^The provider refused the key. Check THREADKEEP_PROVIDER_KEY.$"
    ):
        await caller.reply()
    assert len(caller.calls) == 1


ECHO = f"{KEY} sent 小白"


@pytest.mark.parametrize(
    "reply",
    [
        Reply(status=400, error=ECHO),
        Reply(status=500, error={"error": {"message": ECHO, "code": KEY, "type": ECHO}}),
        Reply(break_after=0, error=ECHO),
        Reply(finish_reason=ECHO),
        Reply(raw=[f"data: {ECHO}\n\n".encode()]),
    ],
    ids=["refusal", "code", "in the stream", "finish reason", "not JSON"],
)
async def test_errors_and_logs_repeat_neither_key_nor_prompt(connect, provider, reply, capsys):
    caller = await connect(provider, provider_key=KEY)
    caller.fake.respond_with(lambda request: reply)
    with pytest.raises(ProviderError) as raised:
        await caller.reply()
    shown = "".join([*traceback.format_exception(raised.value), *capsys.readouterr()])
    assert KEY not in shown
    assert "小白" not in shown


@pytest.mark.parametrize("payload", ["7", "[]", "null", '{"error": 3}', "{", "<html>", "[" * 5000], ids=len)
async def test_a_stream_of_nonsense_is_a_provider_error(caller, provider, payload):
    line = f"{payload}\n" if provider == "ollama" else f"data: {payload}\n\n"
    caller.fake.respond_with(lambda request: Reply(raw=[line.encode()]))
    with pytest.raises(ProviderError):
        await caller.reply()


async def test_closing_the_stream_hangs_up_and_records_the_call(caller):
    held = Reply("one two three", hold_after=1)
    caller.fake.script(held)
    stream = await caller.stream()
    assert await anext(stream) == Text("one")
    await stream.aclose()
    await held.abandoned
    assert [(call.failed, call.usage.output_tokens) for call in caller.calls] == [(False, 1)]


async def test_cancelling_hangs_up_and_leaves_the_provider_usable(caller):
    held = Reply(hold_after=0)
    caller.fake.script(held)
    task = asyncio.create_task(caller.reply())
    await held.reached
    task.cancel()
    await held.abandoned
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await caller.reply() == "Noted."
    assert len(caller.calls) == 2


@pytest.mark.parametrize(("told", "window"), [(4000, 4000), (1_000_000, 32_000), (None, 8000)])
async def test_the_window_is_what_the_provider_tells_up_to_a_cap(connect, provider, told, window):
    caller = await connect(provider, fake=FAKES[provider](window=told, tell_window=bool(told)))
    model = await caller.chat_model()
    assert (model.window, model.output_reserve, model.budget) == (window, window // 8, window * 7 // 8)


@pytest.mark.parametrize("provider", ["openai", "ollama", "gemini"])
async def test_embeddings_keep_their_order_across_batches_and_retries(connect, provider):
    caller = await connect(
        provider, fake=FAKES[provider](key=KEY), provider_key=KEY, embeddings=f"{provider}:e"
    )
    caller.fake.script(Reply(status=503), model="e")
    texts = ["", *(f"text {number}" for number in range(40))]
    assert await caller.models.embed(texts, calls=caller.calls) == [embedding_of(text) for text in texts]
    assert [call.failed for call in caller.calls] == [True, False, False]
    assert {(call.model, call.purpose) for call in caller.calls} == {(f"{provider}:e", "embedding")}


async def test_embeddings_from_anthropic_are_refused_at_start(connect):
    with pytest.raises(ConfigurationError, match="THREADKEEP_EMBEDDINGS"):
        await connect("anthropic", embeddings="anthropic:any")
