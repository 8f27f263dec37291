"""A model with its settings applied: the calls that the rest of the server makes."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict, Unpack

from pydantic_core import to_json

from threadkeep import metrics
from threadkeep.bodies import Sampling
from threadkeep.context.openai_shape import is_plain
from threadkeep.objects import PromptMessage, Purpose, Thinking, ToolCall, ToolChoice, ToolDefinition, Usage
from threadkeep.providers.abilities import Abilities
from threadkeep.providers.base import (
    Call,
    ChatRequest,
    Finished,
    FinishReason,
    Image,
    ImagesUnsupportedError,
    ImageUrlsUnsupportedError,
    OverQuotaError,
    Provider,
    ProviderEvent,
    Reasoning,
    Retrying,
    Text,
    ToolsUnsupportedError,
    UnsupportedError,
    VendorState,
)
from threadkeep.providers.failures import Parameter, ParameterRefusedError, ResendError, StaleStateError
from threadkeep.providers.image_costs import UNKNOWN_SIDE
from threadkeep.providers.images import fitted_images
from threadkeep.providers.past_calls import with_calls_as_text
from threadkeep.providers.reply_text import without_unopened_thinking
from threadkeep.providers.retry import RetryPolicy
from threadkeep.providers.stops import until_a_stop
from threadkeep.text.tokens import TokenCounter

_LOOK_AGAIN_AT = 1.125
"""`stop_when` sees the text whenever it has grown by this factor: at most nine times the whole in all."""
_TOOL_OVERHEAD = 12

Guard = Callable[[], Awaitable[object]]
"""Raises if a request's text has been erased. It runs before every attempt, however long the pause was."""


class Extras(TypedDict, total=False):
    """What a request may hold besides text. `ChatRequest` describes each."""

    sampling: Sampling
    tools: Sequence[ToolDefinition]
    tool_choice: ToolChoice | None
    images: Mapping[str, Image] | None
    vendor_state: Mapping[str, VendorState] | None
    """Any model's. What another one wrote is passed over."""


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    reason: FinishReason
    usage: Usage
    tool_calls: Sequence[ToolCall] = ()
    vendor_state: VendorState | None = None


@dataclass(frozen=True)
class Model:
    id: str
    """`provider:name`."""
    window: int
    output_reserve: int
    count: TokenCounter
    initial_factor: float
    """What to multiply `count` by until the provider has reported a count of its own."""
    provider: Provider = field(repr=False)
    retry: RetryPolicy
    temperature: float | None = None
    thinking: Thinking | None = None
    refused: set[Parameter] | None = field(default=None, compare=False)
    """Given when the parameters are only our preference: those refused join it, and are not sent again."""
    loaded_window: int | None = None
    """The window to ask a server to load, where that is more than `window`."""
    abilities: Abilities = field(default_factory=Abilities, compare=False)
    guard: Guard | None = field(default=None, compare=False)

    def guarded(self, guard: Guard) -> "Model":
        """For any request that holds stored text."""
        return replace(self, guard=guard)

    @property
    def budget(self) -> int:
        return self.window - self.output_reserve

    @property
    def parameters(self) -> dict[str, Any]:
        chosen = {"temperature": self.temperature, "thinking": self.thinking}
        return {"max_output_tokens": self.output_reserve} | {
            name: value
            for name, value in chosen.items()
            if value is not None and name not in (self.refused or ())
        }

    @property
    def takes_tools(self) -> bool | None:
        """None, here and below, means that only trying will tell. After a refusal it is False for a while."""
        return self.abilities.has("tools")

    @property
    def takes_images(self) -> bool | None:
        return self.abilities.has("images")

    @property
    def takes_image_urls(self) -> bool | None:
        return False if self.takes_images is False else self.abilities.has("image_urls")

    def check(self, *, tools: Sequence[ToolDefinition] = (), images: Iterable[str] = ()) -> None:
        """Raises an `UnsupportedError` if the model is known not to take these. `images` are URLs."""
        if tools and self.takes_tools is False:
            raise ToolsUnsupportedError
        for url in images:
            if self.takes_images is False:
                raise ImagesUnsupportedError
            if self.takes_image_urls is False and not url.startswith("sha256:"):
                raise ImageUrlsUnsupportedError

    def is_outgrown_by(self, error: Exception) -> bool:
        """Whether the catalog now gives this model a smaller window, so that the work should begin again."""
        return isinstance(error, OverQuotaError) and self.abilities.within_quota(self.window) < self.window

    def image_tokens(self, width: int | None = None, height: int | None = None) -> int:
        """By the vendor's rule, so no factor applies. Give no size for an image known only by its URL."""
        return self.provider.image_tokens(
            self.id.partition(":")[2], width or UNKNOWN_SIDE, height or UNKNOWN_SIDE
        )

    def tool_tokens(self, tools: Sequence[ToolDefinition]) -> int:
        """By `count`, so the factor applies."""
        each = sum(
            self.count(to_json(self.provider.declared(tool)).decode()) + _TOOL_OVERHEAD for tool in tools
        )
        return each and each + self.provider.tools_overhead

    def state_tokens(self, state: VendorState | None) -> int:
        """The most that passing this back can add to a prompt: all that its reply spent."""
        return int(state["tokens"]) if state and state.get("model") == self.id else 0

    async def stream(
        self,
        messages: Sequence[PromptMessage],
        *,
        input_tokens: int,
        purpose: Purpose,
        calls: list[Call],
        schema: Mapping[str, Any] | None = None,
        **extras: Unpack[Extras],
    ) -> AsyncGenerator[Text | Reasoning | Retrying | Finished, None]:
        """Retries only until the first `Text`. Every try, however it ends, adds to `calls`."""
        request = self._request(messages, input_tokens=input_tokens, purpose=purpose, schema=schema, **extras)
        pieces: list[str] = []
        for pause, attempt in self.retry.tries(purpose, may_repeat=lambda: not pieces):
            if pause is not None:
                yield Retrying(pause)
                await asyncio.sleep(pause)
            with attempt:
                async with aclosing(self._try(request, calls, pieces)) as events:
                    async for event in events:
                        yield event

    async def complete(
        self,
        messages: Sequence[PromptMessage],
        *,
        input_tokens: int,
        purpose: Purpose,
        calls: list[Call],
        schema: Mapping[str, Any] | None = None,
        stop_when: Callable[[str], bool] | None = None,
        **extras: Unpack[Extras],
    ) -> Completion:
        """The whole answer. No client has seen any of it, so a stream that breaks is retried too.

        `stop_when` is shown the text so far now and then. If it says so, the answer ends there, truncated.
        """
        request = self._request(messages, input_tokens=input_tokens, purpose=purpose, schema=schema, **extras)
        for pause, attempt in self.retry.tries(purpose):
            await asyncio.sleep(pause or 0)
            pieces: list[str] = []
            with attempt:
                async for event in self._try(request, calls, pieces, stop_when):
                    last = event
        assert isinstance(last, Finished) and last.usage
        text = without_unopened_thinking("".join(pieces))
        return Completion(text, last.reason, last.usage, last.tool_calls, last.vendor_state)

    def _request(self, messages: Sequence[PromptMessage], **fields: Any) -> ChatRequest:
        name, window = self.id.partition(":")[2], self.loaded_window or self.window
        if states := fields.get("vendor_state"):
            fields["vendor_state"] = {
                key: each for key, each in states.items() if each.get("model") == self.id
            }
        return ChatRequest(name, messages, context_window=window, **self.parameters, **fields)

    async def _fitted(self, request: ChatRequest) -> ChatRequest:
        """With its calls and images in a form that the provider takes."""
        self.check(tools=request.tools, images=request.image_urls)
        if self.takes_tools is False or self.provider.needs_calls_as_text(request):
            request = replace(request, messages=with_calls_as_text(request), vendor_state=None)
        return replace(request, images=await fitted_images(request, self.provider.image_limits(request)))

    async def _try(
        self,
        wanted: ChatRequest,
        calls: list[Call],
        pieces: list[str],
        stop_when: Callable[[str], bool] | None = None,
    ) -> AsyncGenerator[ProviderEvent, None]:
        """One try, with its text added to `pieces`. A request refused only for its form is put again."""
        finished, length, length_shown = None, 0, 0
        has_sent_schema = False
        while not finished:
            left_out: dict[str, Any] = dict.fromkeys(self.refused or ())
            request = replace(wanted, **left_out) if left_out else wanted
            if request.tools or not is_plain(request.messages):
                request = await self._fitted(request)
            if self.guard:
                await self.guard()
            has_sent_schema |= request.schema is not None
            failed = is_thinking = False
            events = self.provider.stream(request)
            if stops := request.sampling.stop:
                events = until_a_stop(events, stops)
            try:
                async with aclosing(events):
                    async for event in events:
                        if isinstance(event, Text):
                            if pieces or not event.text.isspace():
                                pieces.append(event.text)
                                length += len(event.text)
                                yield event
                            if stop_when and length > length_shown * _LOOK_AGAIN_AT:
                                length_shown = length
                                if stop_when("".join(pieces)):
                                    finished = Finished("truncated", None)
                                    break
                        elif isinstance(event, Finished):
                            finished = event
                        elif not is_thinking:
                            is_thinking = True
                            yield event
                assert finished, "an adapter raises if it cannot finish"
            except Exception as error:
                failed = True
                if isinstance(error, StaleStateError):
                    wanted = replace(wanted, vendor_state=None)
                if pieces or not self._has_adapted_to(error):
                    if has_sent_schema and not request.schema and self.refused:
                        self.refused.discard("schema")  # it fails without, so the schema was not to blame
                    raise
            finally:
                usage = finished.usage if finished else None
                if not usage and (finished or pieces):
                    spent = self.count("".join(pieces))
                    spent += sum(
                        self.count.call(c.name, c.arguments)
                        for c in (finished.tool_calls if finished else ())
                    )
                    usage = Usage(input_tokens=wanted.input_tokens, output_tokens=spent, estimated=True)
                record(Call(self.id, wanted.purpose, usage, failed), calls)
        yield Finished(
            finished.reason, usage, finished.tool_calls, self._tagged(finished.vendor_state, usage)
        )

    def _tagged(self, state: VendorState | None, usage: Usage | None) -> VendorState | None:
        if not state:
            return None
        is_told = usage and not usage.estimated
        tokens = usage.output_tokens if usage and is_told else self.count(to_json(state).decode())
        return state | {"model": self.id, "tokens": tokens}

    def _has_adapted_to(self, error: Exception) -> bool:
        if isinstance(error, ParameterRefusedError) and self.refused is not None:
            self.refused.add(error.parameter)
            return True
        if isinstance(error, UnsupportedError):
            self.abilities.note_lack(error.ability)
        if isinstance(error, OverQuotaError) and error.limit_tokens:
            self.abilities.note_quota(error.limit_tokens)
        return isinstance(error, ResendError)


def record(call: Call, calls: list[Call]) -> None:
    calls.append(call)
    if call.usage:
        metrics.TOKENS.labels(call.purpose, "input").inc(call.usage.input_tokens)
        metrics.TOKENS.labels(call.purpose, "cached").inc(call.usage.cached_tokens)
        metrics.TOKENS.labels(call.purpose, "output").inc(call.usage.output_tokens)
