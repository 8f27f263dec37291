"""Ollama's own API. Its OpenAI routes cannot set the window, and cut a long prompt in silence."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from threadkeep.errors import ProviderError
from threadkeep.objects import Usage
from threadkeep.providers.base import ChatRequest, FinishReason, ModelInfo, Reasoning
from threadkeep.providers.dialects import for_a_grammar
from threadkeep.providers.failures import Failure
from threadkeep.providers.framing import Lines
from threadkeep.providers.remote import Json, Reading, RemoteProvider, without_none


class OllamaProvider(RemoteProvider):
    framing = Lines
    finish_reasons: ClassVar[dict[str, FinishReason]] = {"stop": "complete", "length": "truncated"}
    vendor_needs_key = False

    def _chat(self, request: ChatRequest) -> tuple[str, Json]:
        think: bool | str | None = request.thinking
        if request.thinking == "off":
            think = False
        elif request.thinking and (request.model, "no_levels") in self._quirks:
            think = True
        return "/api/chat", without_none(
            model=request.model,
            messages=list(request.messages),
            stream=True,
            think=think,
            format=for_a_grammar(request.schema) if request.schema else None,
            truncate=False,
            shift=False,
            options=without_none(
                num_ctx=request.context_window,
                num_predict=request.max_output_tokens,
                temperature=request.temperature,
            ),
        )

    def _quirk_shown(self, failure: Failure, body: Json) -> str | None:
        return "no_levels" if isinstance(body.get("think"), str) and failure.says("think") else None

    def _read(self, event: Json, reading: Reading) -> Iterator[str | Reasoning]:
        message = event.get("message") or {}
        if message.get("thinking"):
            yield Reasoning()
        if text := message.get("content"):
            yield text
        if event.get("done"):
            reading.reason = self._finish_reason(event.get("done_reason", ""))
            reading.input_tokens = event.get("prompt_eval_count") or 0
            reading.output_tokens = event.get("eval_count") or 0

    def _explain(self, failure: Failure, request: ChatRequest | None) -> ProviderError:
        if failure.status == 404 and failure.says("model"):
            return ProviderError("Ollama does not have this model. Fetch it with `ollama pull NAME`.")
        if failure.says("more system memory"):
            return ProviderError(
                "Ollama has too little memory for this model and window. Lower THREADKEEP_CONTEXT_WINDOW."
            )
        return super()._explain(failure, request)

    async def describe(self, model: str) -> ModelInfo:
        with self._our_errors():
            facts = (await self._fetch("/api/show", {"model": model})).get("model_info") or {}
            return ModelInfo.of(facts.get(f"{facts.get('general.architecture')}.context_length"))

    async def embed(self, model: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage | None]:
        with self._our_errors():
            answer = await self._fetch("/api/embed", {"model": model, "input": list(texts)})
            tokens = answer.get("prompt_eval_count")
            return list(answer["embeddings"]), Usage(input_tokens=tokens) if tokens else None
