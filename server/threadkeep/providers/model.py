"""A model with its settings applied: the calls that the rest of the server makes."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any

from threadkeep import metrics
from threadkeep.objects import PromptMessage, Purpose, Thinking, Usage
from threadkeep.providers.base import (
    Call,
    ChatRequest,
    Finished,
    FinishReason,
    Provider,
    ProviderEvent,
    Reasoning,
    Retrying,
    Text,
)
from threadkeep.providers.failures import Parameter, ParameterRefusedError, ResendError
from threadkeep.providers.reply_text import without_unopened_thinking
from threadkeep.providers.retry import RetryPolicy
from threadkeep.text.tokens import TokenCounter

_LOOK_AGAIN_AT = 1.125
"""`stop_when` sees the text whenever it has grown by this factor: at most nine times the whole in all."""


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    reason: FinishReason
    usage: Usage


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

    async def stream(
        self,
        messages: Sequence[PromptMessage],
        *,
        input_tokens: int,
        purpose: Purpose,
        calls: list[Call],
        schema: Mapping[str, Any] | None = None,
    ) -> AsyncGenerator[Text | Reasoning | Retrying | Finished, None]:
        """Retries only until the first `Text`. Every try, however it ends, adds to `calls`."""
        request = self._request(messages, input_tokens=input_tokens, purpose=purpose, schema=schema)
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
    ) -> Completion:
        """The whole answer. No client has seen any of it, so a stream that breaks is retried too.

        `stop_when` is shown the text so far now and then. If it says so, the answer ends there, truncated.
        """
        request = self._request(messages, input_tokens=input_tokens, purpose=purpose, schema=schema)
        for pause, attempt in self.retry.tries(purpose):
            await asyncio.sleep(pause or 0)
            pieces: list[str] = []
            with attempt:
                async for event in self._try(request, calls, pieces, stop_when):
                    last = event
        assert isinstance(last, Finished) and last.usage
        return Completion(without_unopened_thinking("".join(pieces)), last.reason, last.usage)

    def _request(self, messages: Sequence[PromptMessage], **fields: Any) -> ChatRequest:
        name, window = self.id.partition(":")[2], self.loaded_window or self.window
        return ChatRequest(name, messages, context_window=window, **self.parameters, **fields)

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
            request = replace(wanted, **left_out)
            has_sent_schema |= request.schema is not None
            failed = is_thinking = False
            try:
                async with aclosing(self.provider.stream(request)) as events:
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
                if pieces or not self._has_adapted_to(error):
                    if has_sent_schema and not request.schema and self.refused:
                        self.refused.discard("schema")  # it fails without, so the schema was not to blame
                    raise
            finally:
                usage = finished.usage if finished else None
                if not usage and (finished or pieces):
                    spent = self.count("".join(pieces))
                    usage = Usage(input_tokens=wanted.input_tokens, output_tokens=spent, estimated=True)
                record(Call(self.id, wanted.purpose, usage, failed), calls)
        yield Finished(finished.reason, usage)

    def _has_adapted_to(self, error: Exception) -> bool:
        if isinstance(error, ParameterRefusedError) and self.refused is not None:
            self.refused.add(error.parameter)
            return True
        return isinstance(error, ResendError)


def record(call: Call, calls: list[Call]) -> None:
    calls.append(call)
    if call.usage:
        metrics.TOKENS.labels(call.purpose, "input").inc(call.usage.input_tokens)
        metrics.TOKENS.labels(call.purpose, "cached").inc(call.usage.cached_tokens)
        metrics.TOKENS.labels(call.purpose, "output").inc(call.usage.output_tokens)
