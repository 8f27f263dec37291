"""From settings and overrides to a model: windows, tokenizers, summarisers, URLs and keys."""

import asyncio
import sys

import pytest

from tests.support.fake_calls import Caller
from tests.support.fake_gemini import FakeGemini
from tests.support.fake_provider import FakeProvider, Reply
from threadkeep.errors import ConfigurationError, InvalidRequestError, ProviderError
from threadkeep.providers import descriptions, endpoints
from threadkeep.providers.catalog import Models
from threadkeep.settings import Settings


class Stalling(FakeProvider):
    is_stalling = True

    async def handle(self, http, connection):
        if not self.is_stalling:
            await super().handle(http, connection)


@pytest.mark.parametrize(
    ("settings", "overrides", "window", "reserve"),
    [
        ({"context_window": 100_000}, {}, 100_000, 12_500),
        ({"output_reserve": 3000}, {}, 8000, 3000),
        ({"output_reserve": 3000}, {"context_window": 4000}, 4000, 3000),
        ({"output_reserve": 3000}, {"context_window": 2000}, 2000, 250),
        ({"output_reserve": 3000}, {"output_reserve": 10}, 8000, 10),
        ({"output_reserve": 9000}, {}, 8000, 1000),
    ],
)
async def test_overrides_win_and_a_reserve_that_no_longer_fits_gives_way(
    connect, settings, overrides, window, reserve
):
    model = await (await connect(**settings)).chat_model(**overrides)
    assert (model.window, model.output_reserve) == (window, reserve)


async def test_a_conversations_reserve_must_leave_room(connect):
    with pytest.raises(InvalidRequestError, match="no room"):
        await (await connect()).chat_model(output_reserve=8000)


async def test_parameters_list_only_what_is_sent(connect):
    caller = await connect(temperature=1)
    assert (await caller.chat_model()).parameters == {"max_output_tokens": 1000, "temperature": 1}
    model = await caller.chat_model(temperature=0, thinking="low")
    assert model.parameters == {"max_output_tokens": 1000, "temperature": 0, "thinking": "low"}


@pytest.mark.parametrize(
    ("setting", "name", "factor"), [(None, "o200k_base", 1.15), ("estimate", "estimate", 1)]
)
async def test_a_stand_in_tokenizer_comes_with_a_safety_factor(connect, setting, name, factor):
    model = await (await connect(tokenizer=setting)).chat_model()
    assert (model.count.name, model.initial_factor) == (name, factor)


async def test_a_conversation_cannot_name_another_local_model():
    with pytest.raises(InvalidRequestError, match="local"):
        await Caller(Models(Settings())).chat_model(model="someone/another-model")


async def test_the_default_model_and_the_word_extractive_mean_no_summariser(connect):
    assert await Caller(Models(Settings())).summary_model() is None
    assert await (await connect(summary_model="extractive")).summary_model() is None


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ("openai:other", 2000, 750)),
        ({"summary_context_window": 64_000}, ("openai:other", 64_000, 6000)),
        ({"summary_model": "openai:summarizer"}, ("openai:summarizer", 8000, 3000)),
        ({"summary_model": "openai:summarizer", "context_window": 4000}, ("openai:summarizer", 4000, 1500)),
        ({"summary_model": "openai:summarizer", "context_window": 99_000}, ("openai:summarizer", 8000, 3000)),
    ],
)
async def test_the_summariser_follows_the_conversation_unless_it_is_named(connect, settings, expected):
    model = await (await connect(**settings)).summary_model(model="other", context_window=2000)
    assert (model.id, model.window, model.output_reserve) == expected


async def test_default_output_limits_stay_within_what_the_provider_allows(connect):
    fake = FakeGemini(window=100_000, tell_window=True)
    fake.max_output = 2048
    caller = await connect("gemini", fake=fake)
    assert (await caller.chat_model()).output_reserve == (await caller.summary_model()).output_reserve == 2048


async def test_what_the_summariser_refuses_is_dropped_from_then_on(connect):
    def fussy(request):
        field = next((name for name in ("temperature", "reasoning_effort") if name in request.body), None)
        return Reply(status=400, error=f"Unsupported parameter: '{field}'") if field else "NONE"

    caller = await connect(max_attempts=1)
    caller.fake.respond_with(fussy)
    assert [(await caller.summarize()).text for _ in range(2)] == ["NONE", "NONE"]
    assert [call.failed for call in caller.calls] == [True, True, False, False]
    assert caller.fake.requests[0].body["temperature"] == 0.2
    with pytest.raises(ProviderError, match="THREADKEEP_TEMPERATURE"):
        await caller.reply(temperature=1)


async def test_a_model_is_described_once_however_many_ask(connect):
    caller = await connect()
    await asyncio.gather(*(caller.chat_model(model="other") for _ in range(20)))
    await caller.summary_model(model="other")
    assert [request.path for request in caller.fake.http_requests] == ["/v1/models"] * 2


async def test_only_the_models_in_recent_use_are_remembered(connect, monkeypatch):
    monkeypatch.setattr(descriptions, "MAX_MODELS", 2)
    caller = await connect()
    for name in ("a", "chat", "b", "chat", "a"):
        await caller.chat_model(model=name)
    assert len(caller.fake.http_requests) == len(["chat", "a", "b", "a"])


async def test_a_silent_provider_does_not_stop_the_start_and_is_asked_again(connect, monkeypatch):
    monkeypatch.setattr(descriptions, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(descriptions, "ASK_AGAIN_SECONDS", 0)
    caller = await connect(fake=Stalling(window=3000, tell_window=True))
    caller.fake.is_stalling = False
    assert (await caller.chat_model()).window == 8000
    async with asyncio.timeout(30):
        while (await caller.chat_model()).window != 3000:
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("own_key", [None, "second"])
async def test_a_summariser_elsewhere_never_sees_the_chat_key(connect, own_key):
    with FakeProvider() as elsewhere:
        caller = await connect(
            provider_key="first", summary_base_url=elsewhere.base_url, summary_provider_key=own_key
        )
        await caller.summarize()
    sent = {request.headers.get("authorization") for request in elsewhere.http_requests}
    assert sent == {own_key and f"Bearer {own_key}"}


async def test_a_summariser_on_the_same_server_shares_the_key(connect):
    caller = await connect(fake=FakeProvider(key="one"), provider_key="one", summary_model="openai:small")
    assert (await caller.summarize()).text == "Noted."


async def test_the_vendors_key_goes_to_no_other_url(connect, provider, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "the-vendors-key")
    caller = await connect(provider)
    await caller.reply()
    assert "the-vendors-key" not in str(caller.fake.http_requests)


@pytest.mark.parametrize("variable", ["GEMINI_API_KEY", "GOOGLE_API_KEY"])
def test_the_vendors_key_may_be_in_the_env_file(tmp_path, monkeypatch, variable):
    (tmp_path / ".env").write_text(f"{variable}=from-the-file\r\n", encoding="utf-8-sig")
    monkeypatch.chdir(tmp_path)
    assert endpoints.chat_endpoint(Settings(model="gemini:any")).key == "from-the-file"


async def test_a_missing_key_is_named_without_calling_the_vendor(connect, monkeypatch):
    with FakeProvider() as vendor:
        monkeypatch.setitem(endpoints.DEFAULT_URLS, "openai", vendor.base_url)
        with pytest.raises(ProviderError, match="THREADKEEP_PROVIDER_KEY or OPENAI_API_KEY"):
            await (await connect(base_url=None)).reply()
    assert vendor.http_requests == []


@pytest.mark.parametrize(
    ("setting", "value"),
    [("provider_key", "sk-“pasted”"), ("base_url", "http://"), ("base_url", "http://localhost:port")],
)
async def test_a_mistyped_key_or_url_stops_the_start_and_names_the_setting(connect, setting, value):
    with pytest.raises(ConfigurationError, match=f"THREADKEEP_{setting.upper()}"):
        await connect(**{setting: value})


async def test_local_embeddings_without_their_extra_stop_the_start(connect, monkeypatch):
    monkeypatch.setitem(sys.modules, "threadkeep.providers.local.embedder", None)
    with pytest.raises(ConfigurationError, match="`embeddings` extra"):
        await connect(embeddings="local:Xenova/all-MiniLM-L6-v2")
