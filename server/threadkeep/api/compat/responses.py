"""OpenAI's Responses. A response is one of our replies, and its id says which."""

import time
from collections.abc import Iterator
from itertools import count
from typing import Annotated, Any, Literal

from fastapi import Response
from pydantic import BeforeValidator, Field

from threadkeep.api.compat import openai_shapes as shapes
from threadkeep.api.compat.answering import STREAMS, Exchanging, Writer, translating, vendor_router
from threadkeep.api.compat.asking import (
    Asked,
    Json,
    OptionalLabel,
    OutputLimit,
    Parameters,
    Spoken,
    Temperature,
    turn_options,
)
from threadkeep.api.compat.failures import OpenAIErrorBody, openai_error, status_of
from threadkeep.api.compat.items import (
    Item,
    Paged,
    Place,
    item_status,
    message_item,
    no_such,
    output_items,
    place_of,
    spoken_in,
    text_part,
)
from threadkeep.api.dependencies import ModelUser, PathId, Reader, Services
from threadkeep.api.dependencies import Writer as KeyThatWrites
from threadkeep.bodies import Effort, Label, LongText, Metadata, TurnOptions
from threadkeep.errors import InvalidRequestError, ThreadkeepError, error_from
from threadkeep.objects import NamedTool, Usage, new_id
from threadkeep.service.assembly import Service
from threadkeep.service.reads import note_reads
from threadkeep.service.turns.completions import Ended
from threadkeep.store.conversations import transcripts
from threadkeep.store.turns.admission import Accepted
from threadkeep.store.turns.chaining import Link

router = vendor_router(shapes.TAG, OpenAIErrorBody)

_STATUSES = {
    "complete": "completed",
    "streaming": "in_progress",
    "interrupted": "failed",
    **dict.fromkeys(("truncated", "filtered"), "incomplete"),
}
_INCOMPLETE_REASONS = {"truncated": "max_output_tokens", "filtered": "content_filter"}
_LOGPROBS = "message.output_text.logprobs"


def _as_items(input: Any) -> Any:
    return [{"role": "user", "content": input}] if isinstance(input, str) else input or []


def _id_of(conversation: Any) -> Any:
    return conversation.get("id", "") if isinstance(conversation, dict) else conversation


class Reasoning(Parameters):
    """What the model thinks is never passed on, so there is nothing to summarise or to keep."""

    NEUTRAL = {"mode": ("standard",)}  # noqa: RUF012
    NO_EFFECT = ("summary", "generate_summary", "context")

    effort: Effort | None = None


class TextConfig(Parameters):
    NO_EFFECT = ("verbosity",)

    format: shapes.Format = None


class ResponseRequest(Parameters):
    NEUTRAL = {"background": (False,), "top_logprobs": (0,), "context_management": ([],)}  # noqa: RUF012
    # `max_tool_calls` limits only OpenAI's own tools.
    NO_EFFECT = (*shapes.NO_EFFECT, "stream_options", "truncation", "max_tool_calls")

    model: Label | None = None
    input: Annotated[list[Item], BeforeValidator(_as_items, json_schema_input_type=str | list[Json])] = Field(
        default_factory=list
    )
    instructions: LongText | None = None
    previous_response_id: OptionalLabel = None
    conversation: Annotated[
        Label | None, BeforeValidator(_id_of, json_schema_input_type=str | Json | None)
    ] = None
    stream: bool | None = None
    store: bool | None = None
    user: OptionalLabel = None
    metadata: Metadata = Field(default_factory=dict)
    include: list[str] | None = None
    temperature: Temperature = None
    top_p: float | None = None
    max_output_tokens: OutputLimit = None
    reasoning: Reasoning | None = None
    text: TextConfig | None = None
    tools: shapes.FunctionTools = Field(default_factory=list)
    tool_choice: shapes.FunctionChoice = None
    parallel_tool_calls: bool | None = None

    def as_asked(self, messages: list[Spoken]) -> Asked:
        if _LOGPROBS in (self.include or ()):
            raise InvalidRequestError(f"Not supported: `{_LOGPROBS}` in `include`. Leave that out.")
        if self.previous_response_id and self.conversation:
            raise InvalidRequestError("Give `previous_response_id` or `conversation`, not both.")
        link = Link(self.conversation) if self.conversation else None
        if self.previous_response_id:
            link = Link(*place_of(self.previous_response_id, "response"))
        options = turn_options(
            own_system=self.instructions if self.instructions and self.instructions.strip() else None,
            temperature=self.temperature,
            sampling={
                "top_p": None if self.top_p == 1 else self.top_p,
                "store": False if self.store is False else None,
                "reasoning_effort": self.reasoning and self.reasoning.effort,
            },
            response_schema=self.text and self.text.format,
            tools=self.tools,
            tool_choice=self.tool_choice,
            one_call=self.parallel_tool_calls is False,
        )
        limit = self.max_output_tokens
        return Asked(self.model, messages, options, self.user, limit, self.stream, link, self.metadata)


@router.post("/responses", responses=STREAMS)
async def create_response(caller: ModelUser, exchange: Exchanging, body: ResponseRequest) -> Response:
    """With `previous_response_id` or `conversation`, send only what is new. An older response forks."""
    with translating():
        asked = body.as_asked(await spoken_in(exchange.service, caller, body.input))
    echoed = {
        "previous_response_id": body.previous_response_id,
        "conversation": body.conversation and {"id": body.conversation},
        "max_output_tokens": body.max_output_tokens,
    }

    def writer_for(model: str, accepted: Accepted | None) -> Writer:
        place, began = Place(new_id("plain"), 0), time.time()
        if accepted:
            reply = accepted.turn.reply
            place, began = Place(accepted.conversation.id, reply.seq), reply.created_at.timestamp()
        return ResponseWriter(place, _head(model, began, asked.options, asked.metadata) | echoed)

    return await exchange.answer(asked, writer_for)


@router.get("/responses/{response_id}")
async def get_response(
    service: Services, caller: Reader, response_id: PathId, stream: Literal["false"] = "false"
) -> Json:
    """As it stands now, even while it runs."""
    place, found = await _find(service, caller.owner, response_id)
    await note_reads(service, caller, [place.conversation_id])
    reply = found.reply
    model = found.model or service.settings.model.partition(":")[2]
    head = _head(model, reply.created_at.timestamp(), found.options, (found.asked or reply).metadata)
    ended = Ended(reply.status, reply.usage, reply.error, reply.tool_calls)
    return ResponseWriter(place, head).whole(reply.content, ended)


@router.delete("/responses/{response_id}")
async def delete_response(service: Services, caller: KeyThatWrites, response_id: PathId) -> Json:
    """Erases the reply, and the user's message that it answers, in forks too."""
    place, found = await _find(service, caller.owner, response_id)
    # The reply goes last, so that a call that is cut short can be repeated.
    for message in filter(None, (found.asked, found.reply)):
        await service.undoing.erase_with_copies(place.conversation_id, caller, message)
    return {"id": response_id, "object": "response.deleted", "deleted": True}


@router.get("/responses/{response_id}/input_items")
async def list_input_items(service: Services, caller: Reader, response_id: PathId, paging: Paged) -> Json:
    """All that was said before it. Its receipt tells how much of that the model saw."""
    place, _ = await _find(service, caller.owner, response_id)
    await note_reads(service, caller, [place.conversation_id])
    return await paging.page(service, caller.owner, place.conversation_id, below=place.seq)


async def _find(service: Service, owner: str, id: str) -> tuple[Place, transcripts.StoredTurn]:
    place = place_of(id, "response")
    if found := await service.database.read(transcripts.turn_at, *place, owner):
        return place, found
    raise no_such("response")


def _head(model: str, began: float, options: TurnOptions, metadata: Json) -> Json:
    choice = options.tool_choice or "auto"
    return {
        "object": "response",
        "created_at": int(began),
        "model": model,
        "instructions": options.own_system,
        "metadata": {name: value for name, value in metadata.items() if isinstance(value, str)},
        "temperature": options.settings.temperature,
        "top_p": options.sampling.top_p,
        "tools": [{"type": "function", "strict": False, **vars(tool)} for tool in options.tools],
        "tool_choice": {"type": "function", "name": choice.name} if isinstance(choice, NamedTool) else choice,
        "parallel_tool_calls": not options.one_call,
    }


class ResponseWriter(Writer):
    def __init__(self, place: Place, head: Json) -> None:
        self._place = place
        self._head = {"id": place.id("resp")} | head
        self._numbers = count()
        self._at_the_text = {"item_id": place.id("msg"), "output_index": 0, "content_index": 0}

    def whole(self, text: str, ended: Ended) -> Json:
        status, reason = _STATUSES.get(ended.status, ended.status), _INCOMPLETE_REASONS.get(ended.status)
        return self._head | {
            "status": status,
            "error": _error(error_from(ended.error)) if ended.error and status == "failed" else None,
            "incomplete_details": reason and {"reason": reason},
            "output": output_items(self._place, text, ended.tool_calls, item_status(ended.status)),
            "usage": _usage(ended.usage or Usage()) if status not in ("queued", "in_progress") else None,
        }

    def opening(self) -> Iterator[Json]:
        for kind in ("created", "in_progress"):
            yield self._event(kind, response=self.whole("", Ended("streaming", None)))

    def delta(self, text: str, *, is_first: bool) -> Iterator[Json]:
        if is_first:
            item = message_item(self._place, [], "in_progress")
            yield self._event("output_item.added", output_index=0, item=item)
            yield self._event("content_part.added", **self._at_the_text, part=text_part(""))
        yield self._event("output_text.delta", **self._at_the_text, delta=text, logprobs=[])

    def closing(self, text: str, ended: Ended) -> Iterator[Json]:
        response = self.whole(text, ended)
        for index, item in enumerate(response["output"]):
            if item["type"] == "message":
                yield self._event("output_text.done", **self._at_the_text, text=text, logprobs=[])
                yield self._event("content_part.done", **self._at_the_text, part=text_part(text))
            else:
                at, arguments = {"item_id": item["id"], "output_index": index}, item["arguments"]
                begun = item | {"status": "in_progress", "arguments": ""}
                yield self._event("output_item.added", output_index=index, item=begun)
                yield self._event("function_call_arguments.delta", **at, delta=arguments)
                yield self._event(
                    "function_call_arguments.done", **at, name=item["name"], arguments=arguments
                )
            yield self._event("output_item.done", output_index=index, item=item)
        # The protocol has no event for a reply that was cancelled.
        yield self._event("completed" if ended.status == "complete" else "incomplete", response=response)

    def failure(self, error: ThreadkeepError) -> Json:
        """The SDK raises only for the nested `error`. After `response.failed` its loop would just end."""
        body = openai_error(error).model_dump()
        flat = {name: body["error"][name] for name in ("code", "message", "param")}
        return {"type": "error", "sequence_number": next(self._numbers), **flat, **body}

    def _event(self, kind: str, **fields: Any) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}


def _error(error: ThreadkeepError) -> Json:
    code = {400: "invalid_prompt", 429: "rate_limit_exceeded"}.get(status_of(error), "server_error")
    return {"code": code, "message": error.message}


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
