"""The ways in which one vendor, or one of its models, differs about tools and images."""

import hashlib
import json

import httpx
import pytest

from tests.support.fake_calls import FAKES, PROMPT, SCHEMA, TOOLS, exchange, state_of
from tests.support.fake_provider import Call, FakeProvider, Reply
from tests.support.fake_vendor import sse
from threadkeep.context.layout import prompt_sha256
from threadkeep.errors import ProviderError
from threadkeep.objects import NamedTool, ToolCall
from threadkeep.providers import abilities, image_costs
from threadkeep.providers.base import (
    ImageRefusedError,
    ImagesUnsupportedError,
    ImageUrlsUnsupportedError,
    ToolsRefusedError,
    ToolsUnsupportedError,
)
from threadkeep.providers.tool_schemas import written_out

CALLS = [Call("weather", {"city": "Oslo"}), Call("clock")]
FOREIGN = [*PROMPT, *exchange([ToolCall(id="call_from_a_client", name="clock", arguments="{}")], "Noon")]
THANKS = {"role": "user", "content": "Thanks."}
WITH_A_URL = [THANKS | {"images": ["https://example.com/cat.png"]}]


def deltas(*each):
    events = [{"delta": delta} for delta in each] + [{"delta": {}, "finish_reason": "stop"}]
    return Reply(raw=[sse({"choices": [event]}) for event in events])


def piece(arguments, name=None, **fields):
    return {"tool_calls": [fields | {"function": {"name": name, "arguments": arguments}}]}


@pytest.mark.parametrize(
    ("provider", "name", "refusals"),
    [
        ("openai", "mistral-large", 2),
        ("openai", "deepseek-chat", 2),
        ("openai", "gemini-3-flash", 1),
        ("openai", "bedrock-claude", 1),
        ("openai", "gpt-5.4", 1),
        ("anthropic", "claude-opus-5-5", 1),
        ("gemini", "gemini-3-flash", 0),
        ("gemini", "gemini-2.5-flash", 0),
    ],
)
async def test_a_models_own_rules_are_learnt_once(connect, provider, name, refusals):
    caller = await connect(provider, name)
    caller.fake.respond_with(lambda request: Reply("Now.", calls=CALLS[::-1], reasoning="Hmm."))
    for _ in range(2):
        messages = [*FOREIGN, THANKS]
        answer = await caller.complete(messages, SCHEMA, tools=TOOLS, tool_choice=NamedTool(name="clock"))
        assert [call.name for call in answer.tool_calls] == ["clock"]
        await caller.complete(messages)
    answer = await caller.complete(messages, tools=TOOLS)
    await caller.complete(
        messages + exchange(answer.tool_calls, "1", "2", text="Now."),
        tools=TOOLS,
        vendor_state=state_of(answer),
    )
    assert len(caller.fake.rejected) == refusals, caller.fake.rejected


async def test_a_refusal_that_goes_on_is_not_resent_for_ever(connect):
    caller = await connect()
    caller.fake.respond_with(lambda request: Reply(status=400, error="ids must have a length of 9"))
    with pytest.raises(ProviderError, match="HTTP 400"):
        await caller.complete(FOREIGN, tools=TOOLS)
    assert len(caller.fake.requests) == 2
    with pytest.raises(ToolsUnsupportedError, match="Responses API"):
        await (await connect("openai", "gpt-6-astra")).complete(tools=TOOLS)


async def test_claudes_thoughts_go_back_only_while_their_prompt_stands(connect):
    caller = await connect("anthropic", "claude-opus-5-5")
    caller.fake.script(Reply(calls=CALLS, reasoning="SECRET"))
    answer = await caller.complete(tools=TOOLS)
    loop = exchange(answer.tool_calls, "Rain", "Noon")

    async def is_echoed(messages):
        await caller.complete(messages, tools=TOOLS, vendor_state=state_of(answer))
        return "SECRET" in json.dumps(caller.body), len(caller.fake.rejected)

    assert await is_echoed([*PROMPT, *loop]) == (True, 0)
    assert "cache_control" in caller.body["messages"][-1]["content"][-1]
    assert await is_echoed([*PROMPT[1:], *loop, THANKS]) == (False, 0)
    assert await is_echoed([*PROMPT[1:], *loop]) == (False, 1)


async def test_claude_on_a_budget_does_not_think_where_it_may_not(connect):
    caller = await connect("anthropic", output_reserve=2000)
    caller.fake.script(Reply(status=400, error="adaptive thinking is not supported"))
    caller.fake.respond_with(
        lambda request: Reply(calls=CALLS, reasoning="Hmm." * ("thinking" in request.body))
    )
    answer = await caller.complete(tools=TOOLS, thinking="low")
    own = [*PROMPT, *exchange(answer.tool_calls, "Rain", "Noon")]
    for messages, choice, thinks in ((own, None, True), (FOREIGN, None, False), (PROMPT, "required", False)):
        await caller.complete(
            messages, thinking="low", tools=TOOLS, tool_choice=choice, vendor_state=state_of(answer)
        )
        assert ("thinking" in caller.body) == thinks
    assert caller.fake.rejected == []


async def test_calls_as_other_servers_stream_them(connect):
    caller = await connect()
    streams = [
        [
            piece('{"a":', "one", index=0),
            piece("", "two", index=1),
            piece('"\ud83d', index=0),
            piece('\ude00"}', index=0),
        ],
        [piece({"a": "😀"}, "one"), piece(None, "two")],
        [piece('{"a":"😀"}', "one", index=0, id="x"), piece("{}", "two", index=0, id="y")],
        [
            piece('{"a":', "one", index=0, id="x"),
            piece('"😀"}', "one", index=0, id="x"),
            piece("", "two", index=1),
        ],
    ]
    for stream in streams:
        caller.fake.script(deltas(*stream))
        answer = await caller.complete(tools=TOOLS)
        assert [(c.name, json.loads(c.arguments)) for c in answer.tool_calls] == [
            ("one", {"a": "😀"}),
            ("two", {}),
        ]
        assert answer.usage.estimated and answer.usage.output_tokens > 0


async def test_openrouters_reasoning_is_joined_into_its_blocks(connect):
    caller = await connect()
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x"}
    pieces = [text | {"text": "a\0"}, text | {"text": "b"}, text | {"signature": "s"}, sealed]
    caller.fake.script(
        deltas(*({"reasoning": "a", "reasoning_details": [p]} for p in pieces), piece("", "one"))
    )
    assert (await caller.complete(tools=TOOLS)).vendor_state["thoughts"] == {
        "reasoning_details": [text | {"text": "a\ufffdb", "signature": "s"}, sealed]
    }


async def test_openrouter_tells_what_a_model_takes(connect):
    class Listing(FakeProvider):
        def _listing(self, name):
            return {
                "id": name,
                "supported_parameters": ["tools"],
                "architecture": {"input_modalities": ["text"]},
            }

    model = await (await connect(fake=Listing())).chat_model()
    assert (model.takes_tools, model.takes_images) == (True, False)


@pytest.mark.parametrize(
    ("status", "words", "error"),
    [
        (404, "No endpoints found that support tool use.", ToolsUnsupportedError),
        (500, "tools param requires --jinja flag", ToolsUnsupportedError),
        (400, '"auto" tool choice requires --enable-auto-tool-choice', ToolsUnsupportedError),
        (400, "Invalid schema for function 'weather'", ToolsRefusedError),
        (404, "No endpoints found that support image input", ImagesUnsupportedError),
        (500, "image input is not supported - hint: provide the mmproj", ImagesUnsupportedError),
        (400, "Qwen/Qwen3-8B is not a multimodal model", ImagesUnsupportedError),
        (400, "image URLs are not currently supported", ImageUrlsUnsupportedError),
        (400, "At most 1 image(s) may be provided in one prompt.", ImageRefusedError),
        (400, "Error while downloading https://example.com/cat.png", ImageRefusedError),
    ],
)
async def test_refusals_are_recognised_and_not_retried(connect, status, words, error):
    caller = await connect()
    caller.fake.script(Reply(status=status, error=words))
    with pytest.raises(error) as raised:
        await caller.complete(WITH_A_URL, SCHEMA, tools=TOOLS)
    assert (raised.value.code, len(caller.calls)) == ("invalid_request", 1)


async def test_a_lack_is_not_learnt_from_a_quoted_prompt_nor_kept_for_ever(connect, monkeypatch):
    caller = await connect()
    words = "My editor does not support tools."
    caller.fake.respond_with(lambda request: Reply(status=400, error=f"Bad input: {words}"))
    with pytest.raises(ProviderError, match="HTTP 400"):
        await caller.complete([{"role": "user", "content": words}], tools=TOOLS)
    monkeypatch.setattr(abilities, "REMEMBER_SECONDS", 0)
    with pytest.raises(ToolsUnsupportedError):
        await caller.complete(tools=TOOLS)
    assert (await caller.chat_model()).takes_tools is None


@pytest.mark.parametrize(
    ("model", "width", "height", "tokens"),
    [
        ("gpt-4o", 1024, 1024, 765),
        ("openai/gpt-4.1", 2048, 4096, 1105),
        ("gpt-4o-mini", 512, 512, 8500),
        ("gpt-4.1-mini", 1024, 1024, 1762),
        ("gpt-5.4", 1024, 1024, 1229),
        ("claude-haiku-4-5", 1000, 1000, 1296),
        ("claude-opus-4-6", 4000, 4000, 1568),
        ("anthropic/claude-opus-4.7", 4000, 4000, 4784),
        ("gemini-2.5-flash", 384, 384, 258),
        ("gemini-2.5-flash", 960, 540, 1548),
        ("gemini-3-flash", 10, 10, 1120),
        ("gemma-4-31b-it", 4000, 4000, 300),
        ("qwen3-vl", 100, 100, 768),
        ("qwen3-vl", 7000, 7000, 4096),
    ],
)
def test_what_an_image_costs(model, width, height, tokens):
    assert image_costs.of_any_model(model, width, height) == tokens


def test_definitions_that_double_are_not_written_out_for_ever():
    definitions = {
        f"d{n}": {"properties": {k: {"$ref": f"#/$defs/d{n + 1}"} for k in "abcdefgh"}} for n in range(40)
    }
    assert len(json.dumps(written_out({"$ref": "#/$defs/d0", "$defs": definitions}))) < 50_000
    repeated = {"properties": {f"p{n}": {"$ref": "#/$defs/long"} for n in range(500)}}
    long = {"description": "x" * 30_000, "properties": {"a": {"$ref": "https://example.com/a"}}}
    assert len(json.dumps(written_out(repeated | {"$defs": {"long": long}}))) < 50_000


async def test_a_prompts_hash_is_of_what_openai_is_sent(connect):
    caller = await connect()
    messages = [*FOREIGN[:-1], FOREIGN[-1] | {"is_error": True}, *WITH_A_URL]
    await caller.complete(messages)
    sent = json.dumps(caller.body["messages"], sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert prompt_sha256(messages) == hashlib.sha256(sent.encode()).hexdigest()


TAMPERINGS = [
    ("a call without its result", lambda turns, text: json.dumps(turns[:-1])),
    ("a result without its call", lambda turns, text: json.dumps([*turns[:-2], turns[-1]])),
    ("does not match the pattern", lambda turns, text: text.replace("clock", "a clock")),
]
OWN_TAMPERINGS = {
    "openai": ("string too long", lambda turns, text: text.replace("call_from", "x" * 40)),
    "ollama": ("cannot unmarshal", lambda turns, text: text.replace('"arguments": {}', '"arguments": "{}"')),
    "gemini": (
        "missing a thought_signature",
        lambda turns, text: text.replace(', "thoughtSignature": "skip_thought_signature_validator"', ""),
    ),
    "anthropic": ("should match pattern", lambda turns, text: text.replace("call_from", "call.from")),
}


async def test_the_fake_refuses_what_its_vendor_does(connect, provider):
    caller = await connect(provider, fake=FAKES[provider]())
    await caller.complete(FOREIGN, tools=TOOLS)
    sound, body = caller.fake.http_requests[-1], caller.body
    key = "contents" if provider == "gemini" else "messages"
    async with httpx.AsyncClient(verify=False, headers={"anthropic-version": "2023-06-01"}) as client:
        for why, tamper in [*TAMPERINGS, OWN_TAMPERINGS[provider]]:
            turns = json.loads(tamper(body[key], json.dumps(body[key])))
            answer = await client.post(caller.fake.origin + sound.target, json=body | {key: turns})
            assert (answer.status_code, why in answer.text) == (400, True), answer.text
