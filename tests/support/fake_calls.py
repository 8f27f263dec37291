"""Calls a fake provider through the real catalog, as the rest of the server does."""

from contextlib import AsyncExitStack, asynccontextmanager

from tests.support.fake_anthropic import FakeAnthropic
from tests.support.fake_gemini import FakeGemini
from tests.support.fake_ollama import FakeOllama
from tests.support.fake_provider import FakeProvider
from threadkeep.objects import ConversationSettings, ToolDefinition
from threadkeep.providers.base import Text
from threadkeep.providers.catalog import Models
from threadkeep.settings import Settings

FAKES = {"openai": FakeProvider, "ollama": FakeOllama, "gemini": FakeGemini, "anthropic": FakeAnthropic}
PROMPT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "My cat is called 小白."},
    {"role": "assistant", "content": "A fine name."},
    {"role": "user", "content": "What is she called?"},
]
SCHEMA = {
    "type": "object",
    "properties": {
        "kind": {"type": "string", "enum": ["cat", "dog"]},
        "notes": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["kind", "notes"],
    "additionalProperties": False,
}

TOOLS = [
    ToolDefinition(
        name="weather",
        description="Today's weather.",
        parameters={"type": "object", "properties": {"city": {"type": "string"}}},
    ),
    ToolDefinition(name="clock"),
]


def exchange(calls, *results, text=""):
    """A reply that made `calls`, and their results."""
    made = {"role": "assistant", "content": text, "tool_calls": [call.for_prompt() for call in calls]}
    pairs = zip(calls, results, strict=False)
    return [made, *({"role": "tool", "content": result, "tool_call_id": call.id} for call, result in pairs)]


def state_of(*answers):
    return {answer.tool_calls[0].id: answer.vendor_state for answer in answers if answer.vendor_state}


class Caller:
    """Keeps the events of its latest stream, those before an error too, and all its calls."""

    def __init__(self, models, fake=None):
        self.models, self.fake = models, fake
        self.events, self.calls = [], []

    @property
    def text(self):
        return "".join(event.text for event in self.events if isinstance(event, Text))

    @property
    def body(self):
        return self.fake.requests[-1].body

    async def chat_model(self, **overrides):
        return await self.models.for_replies(ConversationSettings(**overrides))

    async def summary_model(self, **overrides):
        return await self.models.for_summaries(ConversationSettings(**overrides))

    async def stream(self, messages=PROMPT, **overrides):
        model = await self.chat_model(**overrides)
        tokens = model.count.request(messages)
        return model.stream(messages, input_tokens=tokens, purpose="reply", calls=self.calls)

    async def reply(self, messages=PROMPT, **overrides):
        self.events = []
        async for event in await self.stream(messages, **overrides):
            self.events.append(event)
        return self.text

    async def complete(self, messages=PROMPT, schema=None, thinking=None, **extras):
        model = await self.chat_model(thinking=thinking)
        tokens = model.count.request(messages)
        return await model.complete(
            messages, input_tokens=tokens, purpose="reply", calls=self.calls, schema=schema, **extras
        )

    async def summarize(self, schema=None, stop_when=None, **overrides):
        model = await self.summary_model(**overrides)
        tokens = model.count.request(PROMPT)
        return await model.complete(
            PROMPT, input_tokens=tokens, purpose="fold", calls=self.calls, schema=schema, stop_when=stop_when
        )


@asynccontextmanager
async def connecting():
    """Gives `await connect(provider, name, fake, **settings)`, and closes all that it opened."""
    async with AsyncExitStack() as stack:

        async def connect(provider="openai", name="chat", fake=None, **settings):
            fake = stack.enter_context(fake or FAKES[provider]())
            defaults = {"model": f"{provider}:{name}", "base_url": fake.base_url, "backoff_seconds": 0.001}
            models = Models(Settings(**defaults | settings))
            stack.push_async_callback(models.aclose)
            await models.start()
            return Caller(models, fake)

        yield connect
