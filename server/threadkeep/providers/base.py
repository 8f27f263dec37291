"""What every adapter takes, yields and raises. No network exception or vendor JSON gets past an adapter."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from threadkeep.errors import ProviderError
from threadkeep.objects import PromptMessage, Purpose, Thinking, Usage

FinishReason = Literal["complete", "truncated", "filtered"]


@dataclass(frozen=True, slots=True)
class ChatRequest:
    model: str
    """The name on the provider, without `provider:`."""
    messages: Sequence[PromptMessage]
    max_output_tokens: int
    context_window: int
    input_tokens: int
    """The server's own count of `messages`."""
    purpose: Purpose = "reply"
    temperature: float | None = None
    thinking: Thinking | None = None
    schema: Mapping[str, Any] | None = None
    """Asks for JSON by this schema.

    A provider may ignore it, or be sent only a part of it, so the answer still needs checking.
    """


@dataclass(frozen=True, slots=True)
class Text:
    """The next piece of the reply. It is never empty, never reasoning, and safe to store."""

    text: str


@dataclass(frozen=True, slots=True)
class Reasoning:
    """The model is thinking. What it thinks is dropped."""


@dataclass(frozen=True, slots=True)
class Finished:
    """Always the last event. A stream that cannot end with it raises instead."""

    reason: FinishReason
    usage: Usage | None


@dataclass(frozen=True, slots=True)
class Retrying:
    """From the retry policy: a try failed, and another follows after a pause."""

    delay_seconds: float


ProviderEvent = Text | Reasoning | Finished


class TransientProviderError(ProviderError):
    """Waiting can help. A plain `ProviderError` means that it cannot."""

    def __init__(self, message: str, *, retry_after_seconds: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class PromptTooLargeError(ProviderError):
    """This one request must shrink. The figures are by the provider's count, where it gave them."""

    def __init__(
        self, message: str, *, prompt_tokens: int | None = None, limit_tokens: int | None = None
    ) -> None:
        super().__init__(message)
        self.prompt_tokens = prompt_tokens
        self.limit_tokens = limit_tokens


@dataclass(frozen=True, slots=True)
class ModelInfo:
    window: int | None = None
    """The window to use when the settings name none, if the provider tells."""
    tokenizer: str | None = None
    """A name for `load_counter`, if the model's own tokenizer is at hand."""
    max_output_tokens: int | None = None

    @classmethod
    def of(cls, window: Any, max_output_tokens: Any = None) -> Self:
        """From a provider's JSON, where a limit may be missing, zero or a string."""
        return cls(int(window or 0) or None, max_output_tokens=int(max_output_tokens or 0) or None)


class Provider(ABC):
    @abstractmethod
    def stream(self, request: ChatRequest) -> AsyncGenerator[ProviderEvent, None]:
        """Make one call, with no retry. Closing the generator stops the call."""

    @abstractmethod
    async def describe(self, model: str) -> ModelInfo: ...

    async def embed(self, model: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage | None]:
        raise ProviderError("This provider has no embeddings. Name another in THREADKEEP_EMBEDDINGS.")

    @abstractmethod
    async def aclose(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Call:
    """One try at a provider, for the usage report."""

    model: str
    """`provider:name`."""
    purpose: Purpose
    usage: Usage | None
    failed: bool
