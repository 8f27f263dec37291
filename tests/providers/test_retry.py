"""Pauses, hints, deadlines and the three meanings of a 429."""

import time
from email.utils import formatdate

import pytest
from prometheus_client import REGISTRY

from tests.support.fake_gemini import quota_error
from tests.support.fake_provider import Reply
from threadkeep.errors import ProviderError
from threadkeep.providers import remote
from threadkeep.providers.base import OverQuotaError, PromptTooLargeError, Retrying, TransientProviderError
from threadkeep.providers.retry import RetryPolicy

STOP, SHRINK, WAIT = ProviderError, PromptTooLargeError, TransientProviderError
PER_MINUTE = "GenerateContentInputTokensPerModelPerMinute"


def error(**fields):
    return {"error": fields}


def tokens_per_minute(requested):
    message = f"Request too large for m on tokens per min (TPM): Limit 30000, Requested {requested}."
    return error(code="rate_limit_exceeded", message=message)


@pytest.mark.parametrize(
    ("provider", "status", "body", "meaning"),
    [
        ("openai", 429, error(type="insufficient_quota"), STOP),
        ("openai", 429, error(code="project_spend_limit_exceeded"), STOP),
        ("openai", 429, tokens_per_minute(31000), OverQuotaError),
        ("openai", 429, tokens_per_minute(200), WAIT),
        ("openai", 429, error(message="Rate limit reached. Add a billing method to raise your quota."), WAIT),
        ("openai", 400, error(code=400, metadata={"error_type": "context_length_exceeded"}), SHRINK),
        ("openai", 400, {"object": "error", "message": "longer than the maximum model length of 9"}, SHRINK),
        ("gemini", 429, quota_error("GenerateRequestsPerDayPerProjectPerModel", 20), STOP),
        ("gemini", 429, quota_error(PER_MINUTE, 0), STOP),
        ("gemini", 429, error(message="Your prepayment credits are depleted."), STOP),
        ("gemini", 429, quota_error(PER_MINUTE, 10), SHRINK),
        ("gemini", 429, quota_error(PER_MINUTE, 16000), WAIT),
        ("gemini", 429, quota_error("GenerateRequestsPerMinutePerProjectPerModel", 10), WAIT),
        ("gemini", 400, b'[{"error": {"message": "exceeds the maximum number of tokens"}}]', SHRINK),
        ("anthropic", 429, error(details={"error_code": "enforced_spend_limit_reached"}), STOP),
        ("anthropic", 400, "Your credit balance is too low.", STOP),
        ("anthropic", 413, "Too many bytes.", SHRINK),
        ("anthropic", 429, "Slow down.", WAIT),
    ],
)
async def test_an_error_means_stop_shrink_or_wait(connect, provider, status, body, meaning):
    caller = await connect(provider, max_attempts=1)
    caller.fake.script(Reply(status=status, error=body))
    with pytest.raises(ProviderError) as raised:
        await caller.reply()
    assert type(raised.value) is meaning
    assert ("used up" in str(raised.value)) == (meaning is STOP)


async def first_pause(caller, reply):
    caller.fake.script(reply)
    stream = await caller.stream()
    event = await anext(stream)
    await stream.aclose()
    return event.delay_seconds


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        ({"retry-after": "7.5"}, 7.5, 7.5),
        ({"retry-after": "0"}, 0, 0),
        ({"retry-after": "9", "retry-after-ms": "250"}, 0.25, 0.25),
        *(({"retry-after": junk}, 1, 2) for junk in ("-3", "nan", "inf", "soon", formatdate(0, usegmt=True))),
    ],
)
async def test_a_usable_hint_sets_the_pause(connect, headers, least, most):
    caller = await connect(backoff_seconds=2)
    assert least <= await first_pause(caller, Reply(status=429, headers=headers)) <= most


async def test_a_hint_may_be_a_date(connect):
    caller = await connect()
    headers = {"retry-after": formatdate(time.time() + 55, usegmt=True)}
    assert 5 < await first_pause(caller, Reply(status=503, headers=headers)) <= 55


async def test_geminis_hint_gets_back_the_second_that_was_rounded_off(connect):
    reply = Reply(status=429, error=quota_error(PER_MINUTE, 16000, "14s"))
    assert await first_pause(await connect("gemini"), reply) == 15


async def test_a_402_with_a_hint_is_waited_out(connect):
    assert await first_pause(await connect(), Reply(status=402, headers={"retry-after": "3"})) == 3


@pytest.mark.parametrize("max_attempts", [1, 3])
async def test_a_hint_of_over_a_minute_fails_at_once_and_is_passed_on(connect, max_attempts):
    caller = await connect(max_attempts=max_attempts)
    caller.fake.script(Reply(status=429, headers={"retry-after": "61"}))
    with pytest.raises(TransientProviderError, match="61 seconds"):
        await caller.reply()
    assert (caller.events, len(caller.calls)) == ([], 1)


@pytest.mark.parametrize(("status", "header", "tries"), [(400, "true", 3), (503, "false", 1)])
async def test_the_provider_may_say_whether_to_retry(connect, status, header, tries):
    caller = await connect()
    caller.fake.respond_with(lambda request: Reply(status=status, headers={"x-should-retry": header}))
    with pytest.raises(ProviderError):
        await caller.reply()
    assert len(caller.calls) == tries


def test_pauses_double_with_jitter_up_to_a_minute():
    pauses = []
    with pytest.raises(TransientProviderError):
        for pause, attempt in RetryPolicy(max_attempts=9, backoff_seconds=2).tries("reply"):
            pauses.append(pause)
            with attempt:
                raise TransientProviderError("busy")
    assert pauses[0] is None
    shares = [pause / most for pause, most in zip(pauses[1:], [2, 4, 8, 16, 32, 60, 60, 60], strict=True)]
    assert all(0.5 <= share <= 1 for share in shares)
    assert len(set(shares)) > 1


async def test_retries_and_tokens_reach_the_metrics(connect):
    def read():
        retries = REGISTRY.get_sample_value("threadkeep_provider_retries_total", {"purpose": "reply"})
        tokens = REGISTRY.get_sample_value("threadkeep_tokens_total", {"purpose": "reply", "kind": "output"})
        return retries or 0, tokens or 0

    caller, (retries, tokens) = await connect(), read()
    caller.fake.script(Reply(status=500), Reply(status=500), Reply(usage={"output": 9}))
    await caller.reply()
    assert read() == (retries + 2, tokens + 9)
    assert [type(event) for event in caller.events[:2]] == [Retrying, Retrying]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(status=500, hold_after=0),
        Reply("one two", hold_after=1),
        Reply(raw=[b": keep-alive\n\n"] * 100_000, delay=0.01),
    ],
    ids=["before the headers", "in the stream", "only keep-alives"],
)
async def test_silence_ends_the_call(connect, reply):
    caller = await connect(provider_timeout_seconds=0.2, max_attempts=1)
    caller.fake.script(reply)
    with pytest.raises(TransientProviderError, match="PROVIDER_TIMEOUT_SECONDS"):
        await caller.reply()


async def test_endless_reasoning_ends_the_call(connect, monkeypatch):
    monkeypatch.setattr(remote, "SILENCES_PER_CALL", 2)
    caller = await connect(provider_timeout_seconds=0.2, max_attempts=1)
    caller.fake.script(Reply(["<think>", *["hmm"] * 100_000], delay=0.01, usage=None))
    with pytest.raises(TransientProviderError, match="took too long"):
        await caller.reply()


async def test_endless_text_is_cut(connect):
    caller = await connect()
    caller.fake.script(Reply(["word " * 20_000] * 20, usage=None))
    assert len(await caller.reply()) == 1_100_000
    assert caller.events[-1].reason == "truncated"


@pytest.mark.parametrize("ending", ["hold_after", "break_after"])
async def test_a_finished_reply_stands_even_if_its_usage_never_comes(connect, monkeypatch, ending):
    monkeypatch.setattr(remote, "USAGE_WAIT_SECONDS", 0.05)
    caller = await connect()
    last = b'data: {"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]}\n\n'
    caller.fake.script(Reply(raw=[last], **{ending: 1}))
    assert await caller.reply() == "Done."
    assert (caller.events[-1].reason, caller.events[-1].usage.estimated) == ("complete", True)
