"""Turns the settings, and a conversation's overrides of them, into models to call."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from threadkeep.errors import ConfigurationError, ForbiddenError, InvalidRequestError, ProviderError
from threadkeep.logs import log
from threadkeep.objects import ConversationSettings, Usage
from threadkeep.providers.anthropic import AnthropicProvider
from threadkeep.providers.base import Call, ModelInfo, Provider
from threadkeep.providers.descriptions import Description, Descriptions
from threadkeep.providers.endpoints import Endpoint, chat_endpoint, embeddings_endpoint, summary_endpoint
from threadkeep.providers.gemini import GeminiProvider
from threadkeep.providers.model import Guard, Model, record
from threadkeep.providers.ollama import OllamaProvider
from threadkeep.providers.openai import OpenAIProvider
from threadkeep.providers.retry import RetryPolicy
from threadkeep.settings import EXTRACTIVE, Settings

if TYPE_CHECKING:
    from threadkeep.providers.local import LocalProvider

__all__ = ["Model", "Models"]

UNTOLD_WINDOW = 8000
MAX_DEFAULT_WINDOW = 32_000
SAFETY_FACTOR = 1.15
MAX_SUMMARY_OUTPUT_TOKENS = 6000
SUMMARY_TEMPERATURE = 0.2
EMBEDDING_BATCH = 32
EMBEDDING_CHARS = 2000
"""Longer texts are cut, since a provider refuses the whole batch for one of them."""

_ADAPTERS: dict[str, Callable[[Endpoint, Settings], Provider]] = {
    "openai": OpenAIProvider,
    "ollama": OllamaProvider,
    "gemini": GeminiProvider,
    "anthropic": AnthropicProvider,
}


class Models:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._retry = RetryPolicy(settings.max_attempts, settings.backoff_seconds)
        self._providers: dict[Endpoint, Provider] = {}
        self._descriptions = Descriptions(settings.tokenizer)

    async def start(self) -> None:
        """Load what the first turn needs. A remote provider that cannot be reached does not stop this."""
        settings = self._settings
        for model, endpoint in ((settings.model, self._chat), (settings.summarizer, self._summary)):
            if endpoint.provider == "local":
                await cast("LocalProvider", self._provider(endpoint)).prepare(_name(model))
        if settings.embeddings and self._embeddings.provider == "anthropic":
            raise ConfigurationError("Anthropic has no embeddings. Name another in THREADKEEP_EMBEDDINGS.")
        if settings.embeddings and self._embeddings.provider == "local":
            await self._provider(self._embeddings).embed(_name(settings.embeddings), ["ready"])
        defaults = ConversationSettings()
        chat, _ = await asyncio.gather(self.for_replies(defaults), self.for_summaries(defaults))
        if settings.output_reserve not in (None, chat.output_reserve):
            log.warning("output_reserve_lowered", window=chat.window, output_reserve=chat.output_reserve)

    @property
    def offered(self) -> list[str]:
        """The default model's name, then those of `ALLOWED_MODELS`."""
        prefix, listed = f"{self._chat.provider}:", (self._settings.model, *self._settings.allowed_models)
        return list(dict.fromkeys(each.removeprefix(prefix) for each in listed))

    def check_allowed(self, overrides: ConversationSettings) -> None:
        """Apart from `for_replies`, so that a conversation on a forbidden model can still be erased."""
        if not self._allows(overrides.model):
            raise ForbiddenError(f"This server allows only these models: {', '.join(self.offered)}.")

    def _allows(self, name: str | None) -> bool:
        return name is None or not self._settings.allowed_models or name in self.offered

    async def for_replies(self, overrides: ConversationSettings) -> Model:
        settings, name = self._settings, self._chat_name(overrides)
        known = await self._descriptions.get(self._provider(self._chat), name)
        wanted = self._chat_window(overrides, known.info)
        window = known.abilities.within_quota(wanted)
        reserve = overrides.output_reserve or settings.output_reserve
        if reserve is None or (reserve >= window and not overrides.output_reserve):
            reserve = _allowed_output(window // 8, known.info)
        if window < wanted:
            reserve = min(reserve, window // 2)
        if reserve >= window:
            raise InvalidRequestError(
                f"An output reserve of {reserve} tokens leaves no room in a window of {window}. "
                "Lower the reserve or raise the window."
            )
        summary_window = settings.summary_context_window if self._summarizes_too(name) else None
        return self._model(
            self._chat,
            name,
            known,
            window=window,
            output_reserve=reserve,
            loaded_window=max(window, summary_window or 0),
            temperature=settings.temperature if overrides.temperature is None else overrides.temperature,
            thinking=overrides.thinking or settings.thinking,
        )

    async def for_summaries(self, overrides: ConversationSettings) -> Model | None:
        """None stands for the extractive summariser."""
        settings = self._settings
        if settings.summarizer == EXTRACTIVE:
            return None
        # A conversation may have chosen its model before that was taken off the list.
        chat_name = self._chat_name(overrides) if self._allows(overrides.model) else _name(settings.model)
        name = _name(settings.summary_model) if settings.summary_model else chat_name
        known = await self._descriptions.get(self._provider(self._summary), name)
        is_chat_model = self._summarizes_too(chat_name)
        if is_chat_model or not settings.summary_model:
            found = self._chat_window(overrides, known.info)
        else:
            # A small CONTEXT_WINDOW is the best guess at what a server that tells nothing can take.
            untold = min(UNTOLD_WINDOW, settings.context_window or UNTOLD_WINDOW)
            found = _default_window(
                known.info, untold if self._summary.url == self._chat.url else UNTOLD_WINDOW
            )
        window = known.abilities.within_quota(settings.summary_context_window or found)
        return self._model(
            self._summary,
            name,
            known,
            window=window,
            output_reserve=_long_output(window, known.info),
            # Ollama reloads the model whenever this changes, so chat and summaries must agree on it.
            loaded_window=max(window, found) if is_chat_model else window,
            **_sober(known),
        )

    async def for_reports(self, overrides: ConversationSettings) -> Model:
        """The conversation's own model, asked as a summariser is, with room for a long answer."""
        model = await self.for_replies(overrides)
        known = await self._descriptions.get(self._provider(self._chat), _name(model.id))
        reserve = max(model.output_reserve, _long_output(model.window, known.info))
        return replace(model, output_reserve=reserve, **_sober(known))

    async def embed(
        self, texts: Sequence[str], calls: list[Call], guard: Guard | None = None
    ) -> list[list[float]]:
        """One vector for each text, in order, from the model that EMBEDDINGS names."""
        vectors = []
        for start in range(0, len(texts), EMBEDDING_BATCH):
            # Providers refuse an empty string.
            batch = [text[:EMBEDDING_CHARS].strip() or "." for text in texts[start : start + EMBEDDING_BATCH]]
            for pause, attempt in self._retry.tries("embedding"):
                await asyncio.sleep(pause or 0)
                if guard:
                    await guard()
                with attempt:
                    vectors += await self._embed_once(batch, calls)
        return vectors

    async def aclose(self) -> None:
        await self._descriptions.aclose()
        await asyncio.gather(*(provider.aclose() for provider in self._providers.values()))

    async def _embed_once(self, texts: list[str], calls: list[Call]) -> list[list[float]]:
        provider, model = self._provider(self._embeddings), self._settings.embeddings or ""
        usage: Usage | None = None
        failed = True
        try:
            vectors, usage = await provider.embed(_name(model), texts)
            if len(vectors) != len(texts) or not all(isinstance(row, list) and row for row in vectors):
                raise ProviderError("The provider sent no vector for a text. Check THREADKEEP_EMBEDDINGS.")
            failed = False
            return vectors
        finally:
            record(Call(model, "embedding", usage, failed), calls)

    @cached_property
    def _chat(self) -> Endpoint:
        return chat_endpoint(self._settings)

    @cached_property
    def _summary(self) -> Endpoint:
        return summary_endpoint(self._settings)

    @cached_property
    def _embeddings(self) -> Endpoint:
        if not self._settings.embeddings:
            raise ConfigurationError("Set THREADKEEP_EMBEDDINGS to a model that makes embeddings.")
        return embeddings_endpoint(self._settings, self._settings.embeddings)

    def _provider(self, endpoint: Endpoint) -> Provider:
        if endpoint not in self._providers:
            if endpoint.provider == "local":
                from threadkeep.providers.local import LocalProvider

                self._providers[endpoint] = LocalProvider()
            else:
                self._providers[endpoint] = _ADAPTERS[endpoint.provider](endpoint, self._settings)
        return self._providers[endpoint]

    def _chat_name(self, overrides: ConversationSettings) -> str:
        configured = _name(self._settings.model)
        if self._chat.provider == "local" and overrides.model not in (None, configured):
            raise InvalidRequestError(
                "A conversation cannot choose another model on the `local` provider. Leave `model` out."
            )
        return overrides.model or configured

    def _chat_window(self, overrides: ConversationSettings, info: ModelInfo) -> int:
        return (
            overrides.context_window or self._settings.context_window or _default_window(info, UNTOLD_WINDOW)
        )

    def _summarizes_too(self, chat_name: str) -> bool:
        chosen = self._settings.summary_model
        on_one_server = (self._summary.provider, self._summary.url) == (self._chat.provider, self._chat.url)
        return on_one_server and (not chosen or _name(chosen) == chat_name)

    def _model(self, endpoint: Endpoint, name: str, known: Description, **fields: Any) -> Model:
        assert known.count
        return Model(
            id=f"{endpoint.provider}:{name}",
            count=known.count,
            initial_factor=1 if self._settings.tokenizer or known.info.tokenizer else SAFETY_FACTOR,
            provider=self._provider(endpoint),
            retry=self._retry,
            abilities=known.abilities,
            **fields,
        )


def _name(model: str) -> str:
    return model.partition(":")[2]


def _default_window(info: ModelInfo, untold: int) -> int:
    return min(info.window or untold, MAX_DEFAULT_WINDOW)


def _sober(known: Description) -> dict[str, Any]:
    return {"temperature": SUMMARY_TEMPERATURE, "thinking": "off", "refused": known.refused_for_summaries}


def _long_output(window: int, info: ModelInfo) -> int:
    return _allowed_output(min(window * 3 // 8, MAX_SUMMARY_OUTPUT_TOKENS), info)


def _allowed_output(tokens: int, info: ModelInfo) -> int:
    return min(tokens, info.max_output_tokens or tokens)
