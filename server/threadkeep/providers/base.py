"""What every adapter takes, yields and raises. No network exception or vendor JSON gets past an adapter."""

import base64
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from threadkeep.bodies import Effort, Sampling
from threadkeep.errors import InvalidRequestError, ProviderError, ProviderReason
from threadkeep.objects import (
    ErrorDetail,
    NamedTool,
    PromptMessage,
    Purpose,
    Thinking,
    ToolCall,
    ToolChoice,
    ToolDefinition,
    Usage,
)
from threadkeep.providers import image_costs
from threadkeep.providers.tool_schemas import with_an_object_root

FinishReason = Literal["complete", "truncated", "filtered"]
Ability = Literal["tools", "images", "image_urls"]
VendorState = dict[str, Any]
"""JSON that a vendor wants back with a reply's calls. It can hold the model's thoughts: never show it."""
NO_WISHES = Sampling()


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    data: bytes = field(repr=False)

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()


@dataclass(frozen=True, slots=True)
class ImageLimits:
    """By default, what any server of open models takes. Bytes are before base64, which adds a third."""

    media_types: tuple[str, ...] = ("image/png", "image/jpeg")
    side: int = image_costs.OPEN_MODEL_SIDE
    each_bytes: int = 14_000_000
    total_bytes: int = 32_000_000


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
    sampling: Sampling = NO_WISHES
    schema: Mapping[str, Any] | None = None
    """Asks for JSON by this schema.

    A provider may ignore it, or be sent only a part of it, so the answer still needs checking.
    """
    tools: Sequence[ToolDefinition] = ()
    tool_choice: ToolChoice | None = None
    images: Mapping[str, Image] | None = None
    """The stored images in `messages`, by URL."""
    vendor_state: Mapping[str, VendorState] | None = None
    """What this very model left with its calls, by the id of a message's first call."""

    @property
    def effort(self) -> Effort | None:
        return self.sampling.reasoning_effort or ("none" if self.thinking == "off" else self.thinking)

    @property
    def image_urls(self) -> list[str]:
        return [url for message in self.messages for url in message.get("images", ())]

    @property
    def may_call(self) -> bool:
        return bool(self.tools) and self.tool_choice != "none"

    @property
    def must_call(self) -> bool:
        return bool(self.tools) and self.tool_choice not in (None, "auto", "none")

    @property
    def chosen_tools(self) -> Sequence[ToolDefinition]:
        """For a vendor that cannot be told which tool to call, and so is shown only that one."""
        choice = self.tool_choice
        return [tool for tool in self.tools if not isinstance(choice, NamedTool) or tool.name == choice.name]


@dataclass(frozen=True, slots=True)
class Text:
    """The next piece of the reply. It is never empty, never reasoning, and safe to store."""

    text: str


@dataclass(frozen=True, slots=True)
class Reasoning:
    """The model is thinking. What it thinks is dropped."""

    length: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class Finished:
    """Always the last event. A stream that cannot end with it raises instead."""

    reason: FinishReason
    usage: Usage | None
    tool_calls: Sequence[ToolCall] = ()
    """Only whole ones, and only if the reply is complete. The ids are our own."""
    vendor_state: VendorState | None = None
    """To be kept, and passed back under the id of the first call."""


@dataclass(frozen=True, slots=True)
class Retrying:
    """From the retry policy: a try failed, and another follows after a pause."""

    delay_seconds: float


ProviderEvent = Text | Reasoning | Finished


class TransientProviderError(ProviderError):
    """Waiting can help. A plain `ProviderError` means that it cannot."""

    def __init__(
        self, message: str, *, reason: ProviderReason = "failed", retry_after_seconds: float | None = None
    ) -> None:
        super().__init__(message)
        self.reason, self.retry_after_seconds = reason, retry_after_seconds
        self.detail = ErrorDetail(reason=reason, retryable=True, retry_after_seconds=retry_after_seconds)


class PromptTooLargeError(ProviderError):
    """This one request must shrink. The figures are by the provider's count, where it gave them."""

    def __init__(
        self, message: str, *, prompt_tokens: int | None = None, limit_tokens: int | None = None
    ) -> None:
        super().__init__(message, reason="too_large")
        self.prompt_tokens = prompt_tokens
        self.limit_tokens = limit_tokens


class OverQuotaError(PromptTooLargeError):
    """The prompt and the output limit together are more than `limit_tokens`, a whole minute's quota."""


class PromptFilteredError(ProviderError):
    def __init__(self) -> None:
        super().__init__("The provider's filter refused the text.", reason="filtered")


class UnsupportedError(InvalidRequestError, ProviderError):
    """The model lacks something that the request needs. It is the request that has to change."""

    ability: ClassVar[Ability]


class ToolsUnsupportedError(UnsupportedError):
    ability = "tools"

    def __init__(self, advice: str = "") -> None:
        super().__init__(
            f"This model does not take tools. Send none, or choose a model that does. {advice}".strip(),
            reason="no_tools",
        )


class ImagesUnsupportedError(UnsupportedError):
    ability = "images"

    def __init__(self) -> None:
        super().__init__(
            "This model does not take images. Send only text, or choose a model with vision.",
            reason="no_images",
        )


class ImageUrlsUnsupportedError(UnsupportedError):
    ability = "image_urls"

    def __init__(self) -> None:
        super().__init__(
            "This provider does not take an image by its URL, and the server never fetches one. "
            "Send the image itself.",
            reason="no_image_urls",
        )


class ToolsRefusedError(InvalidRequestError, ProviderError):
    """The model takes tools, but not one of these."""

    def __init__(self) -> None:
        super().__init__(
            "The provider refused a tool's definition. Simplify its `parameters`, or send fewer tools.",
            reason="bad_request",
        )


class ImageRefusedError(InvalidRequestError, ProviderError):
    """The model takes images, but not one of these, or not so many."""

    def __init__(self) -> None:
        super().__init__(
            "An image was refused. It may be damaged, one too many, or at a URL that the provider "
            "cannot read. Send fewer, or the image itself in place of a URL.",
            reason="bad_request",
        )


@dataclass(frozen=True, slots=True)
class ModelInfo:
    window: int | None = None
    """The window to use when the settings name none, if the provider tells."""
    tokenizer: str | None = None
    """A name for `load_counter`, if the model's own tokenizer is at hand."""
    max_output_tokens: int | None = None
    tools: bool | None = None
    """Whether it takes them. None, here and below, means that the provider does not tell."""
    images: bool | None = None

    @classmethod
    def of(
        cls,
        window: Any,
        max_output_tokens: Any = None,
        *,
        tools: bool | None = None,
        images: bool | None = None,
    ) -> Self:
        """From a provider's JSON, where a limit may be missing, zero or a string."""
        return cls(int(window or 0) or None, None, int(max_output_tokens or 0) or None, tools, images)


class Provider(ABC):
    tools_overhead: ClassVar[int] = 150
    """The tokens of the instructions that come with any tools."""
    takes_image_urls: bool | None = False

    def image_tokens(self, model: str, width: int, height: int) -> int:
        return image_costs.of_an_open_model(model, width, height)

    def image_limits(self, request: ChatRequest) -> ImageLimits:
        return ImageLimits()

    def declared(self, tool: ToolDefinition) -> dict[str, Any]:
        """The tool's name, description and parameters, as this vendor takes them."""
        return {
            "name": tool.name,
            "description": tool.description,
            "parameters": with_an_object_root(tool.parameters),
        }

    def needs_calls_as_text(self, request: ChatRequest) -> bool:
        return not request.tools

    @abstractmethod
    def stream(self, request: ChatRequest) -> AsyncGenerator[ProviderEvent, None]:
        """Make one call, with no retry. Closing the generator stops the call."""

    @abstractmethod
    async def describe(self, model: str) -> ModelInfo: ...

    async def lists(self, model: str) -> bool:
        """Whether it tells our key that it has the model, which costs no tokens. One not listed may work."""
        await self.describe(model)
        return True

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
