"""The `openai` adapter against a real server with a real model."""

import shutil
from contextlib import aclosing

import pytest

from tests.support.fake_calls import TOOLS, exchange
from threadkeep.errors import ProviderError
from threadkeep.objects import ToolCall
from threadkeep.providers.base import PromptTooLargeError, Text, ToolsUnsupportedError
from threadkeep.providers.endpoints import Endpoint
from threadkeep.providers.openai import OpenAIProvider
from threadkeep.settings import Settings

WINDOW = 512
QUESTION = [
    {"role": "system", "content": "Answer in one sentence."},
    {"role": "user", "content": "What is the capital of France?"},
]


@pytest.fixture(scope="module")
def llama_url(need, tmp_path_factory):
    program = need(shutil.which("llama-server"), "llama-server")
    from tests.support.llama_server import llama_server

    with llama_server(program, WINDOW, tmp_path_factory.mktemp("llama") / "server.log") as url:
        yield url


@pytest.fixture
async def llama(connect, llama_url):
    return await connect(base_url=llama_url, temperature=0)


async def test_the_window_is_the_one_it_runs_with(llama):
    assert (await llama.chat_model()).window == WINDOW


async def test_its_router_tells_the_window_of_each_model(need, tmp_path):
    program = need(shutil.which("llama-server"), "llama-server")
    from tests.support.llama_server import gguf_file, llama_server

    with llama_server(program, WINDOW, tmp_path / "router.log", is_router=True) as url:
        async with aclosing(OpenAIProvider(Endpoint("openai", url), Settings())) as router:
            assert (await router.describe(gguf_file().stem)).window == WINDOW
            with pytest.raises(ProviderError) as raised:
                await router.describe("another")
    assert raised.value.detail.reason == "unknown_model"


async def test_it_answers_and_reports_usage_with_cache_hits(llama):
    assert "Paris" in await llama.reply(QUESTION)
    assert llama.events[-1].reason == "complete"
    await llama.reply(QUESTION, output_reserve=2)
    reason, usage = llama.events[-1].reason, llama.events[-1].usage
    assert (reason, usage.output_tokens, usage.estimated) == ("truncated", 2, False)
    assert 0 < usage.cached_tokens <= usage.input_tokens


async def test_it_tells_that_the_model_has_no_tools_or_vision_and_still_reads_past_calls(llama):
    model = await llama.chat_model()
    assert (model.takes_tools, model.takes_images) == (False, False)
    with pytest.raises(ToolsUnsupportedError):
        await llama.complete(QUESTION, tools=TOOLS)
    past = exchange([ToolCall(id="a", name="atlas", arguments='{"country": "France"}')], "Paris")
    assert await llama.reply([*QUESTION, *past], output_reserve=4)


async def test_it_accepts_the_summarisers_parameters(llama):
    await llama.summarize(context_window=256)
    assert [call.failed for call in llama.calls] == [False]


async def test_overflow_comes_with_the_servers_own_figures(llama):
    with pytest.raises(PromptTooLargeError) as raised:
        await llama.reply([{"role": "user", "content": "word " * 600}])
    assert raised.value.limit_tokens == WINDOW
    assert 600 < raised.value.prompt_tokens < 700
    assert len(llama.calls) == 1


async def test_it_serves_the_next_call_after_a_hang_up(llama):
    stream = await llama.stream([{"role": "user", "content": "Tell a long story."}], output_reserve=400)
    assert isinstance(await anext(stream), Text)
    await stream.aclose()
    assert "Paris" in await llama.reply(QUESTION)
