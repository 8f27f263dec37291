"""Ollama's own API. Its OpenAI routes cannot set the window, and cut a long prompt in silence."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from threadkeep.bodies import Effort
from threadkeep.context.openai_shape import is_plain, result_text
from threadkeep.errors import ProviderError
from threadkeep.objects import ToolDefinition, Usage
from threadkeep.providers.base import ChatRequest, FinishReason, ModelInfo, Reasoning
from threadkeep.providers.dialects import for_a_grammar
from threadkeep.providers.failures import Failure
from threadkeep.providers.framing import Lines
from threadkeep.providers.past_calls import groups_of
from threadkeep.providers.reading import Json, Reading
from threadkeep.providers.remote import RemoteProvider, is_listed, without_none
from threadkeep.providers.tool_calls import Draft
from threadkeep.providers.tool_schemas import written_out
from threadkeep.providers.wishes import FIELDS

_OUT_OF_MEMORY = re.compile(
    r"more system memory|out.?of.?(?:device.)?memory|(?:not enough|insufficient) memory|"
    r"failed to (?:allocate|reserve graph)|(?:malloc|allocation) failed"
)


class OllamaProvider(RemoteProvider):
    framing = Lines
    finish_reasons: ClassVar[dict[str, FinishReason]] = {"stop": "complete", "length": "truncated"}
    vendor_needs_key = False
    spellings: ClassVar[dict[str, str]] = {name: name for name in FIELDS if name != "store"}

    def _chat(self, request: ChatRequest) -> tuple[str, Json]:
        # Ollama has no `tool_choice`, so the model is shown only what it may call.
        tools = request.chosen_tools if request.may_call else ()
        return "/api/chat", without_none(
            model=request.model,
            messages=list(request.messages) if is_plain(request.messages) else _messages(request),
            tools=[{"type": "function", "function": self.declared(tool)} for tool in tools] or None,
            stream=True,
            think=self._ways_left(request)[0].get("think"),
            # A format holds from the first token, which leaves no way to make a call.
            format=for_a_grammar(request.schema) if request.schema and not tools else None,
            truncate=False,
            shift=False,
            options=without_none(
                num_ctx=request.context_window,
                num_predict=request.max_output_tokens,
                temperature=request.temperature,
                **self._wishes(request),
            ),
        )

    def declared(self, tool: ToolDefinition) -> dict[str, Any]:
        return {
            "name": tool.name,
            "description": tool.description,
            "parameters": written_out(tool.parameters),
        }

    def needs_calls_as_text(self, request: ChatRequest) -> bool:
        return not request.may_call

    def _ways_to_think(self, request: ChatRequest, levels: Sequence[Effort]) -> list[Json]:
        named: list[Json] = [
            {"think": level} for level in levels if level not in ("none", "minimal", "xhigh")
        ]
        if "none" in levels:
            return [{"think": False}, *named]
        # Most models have no levels, and only think or do not.
        return [*named, {"think": "minimal" not in levels}]

    def _read(self, event: Json, reading: Reading) -> Iterator[str | Reasoning]:
        message = event.get("message") or {}
        if thinking := message.get("thinking"):
            reading.think(reading.thoughts, "thinking", thinking)
            yield Reasoning(len(thinking))
        if text := message.get("content"):
            yield text
        for call in message.get("tool_calls") or ():
            reading.begin_call(
                Draft(call["function"]["name"], call.get("id")), call["function"].get("arguments")
            )
            yield ""
        if event.get("done"):
            reading.reason = self._finish_reason(event.get("done_reason", ""))
            reading.input_tokens = event.get("prompt_eval_count") or 0
            reading.output_tokens = event.get("eval_count") or 0

    def _explain(self, failure: Failure, request: ChatRequest | None) -> ProviderError:
        if failure.status == 404 and failure.says("model"):
            return ProviderError(
                "Ollama does not have this model. Fetch it with `ollama pull NAME`.", reason="unknown_model"
            )
        if failure.status >= 500 and _OUT_OF_MEMORY.search(failure.text):
            return ProviderError(
                "Ollama has too little memory for this model and window. Lower THREADKEEP_CONTEXT_WINDOW."
            )
        return super()._explain(failure, request)

    async def describe(self, model: str) -> ModelInfo:
        with self._our_errors():
            shown = await self._fetch("/api/show", {"model": model})
            facts, abilities = shown.get("model_info") or {}, shown.get("capabilities")
            return ModelInfo.of(
                facts.get(f"{facts.get('general.architecture')}.context_length"),
                tools=is_listed("tools", abilities),
                images=is_listed("vision", abilities),
            )

    async def embed(self, model: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage | None]:
        with self._our_errors():
            answer = await self._fetch("/api/embed", {"model": model, "input": list(texts)})
            tokens = answer.get("prompt_eval_count")
            return list(answer["embeddings"]), Usage(input_tokens=tokens) if tokens else None


def _messages(request: ChatRequest) -> list[Json]:
    messages = []
    for group in groups_of(request):
        message = group.message
        calls = [{"id": c.id, "function": {"name": c.name, "arguments": c.arguments}} for c in group.calls]
        images = [(request.images or {})[url].base64 for url in message.get("images", ())]
        more = without_none(tool_calls=calls or None, images=images or None)
        messages.append({"role": message["role"], "content": message["content"]} | more | group.thoughts)
        messages += [
            {"role": "tool", "content": result_text(result), "tool_name": call.name, "tool_call_id": call.id}
            for call, result in group.results
        ]
    return messages
