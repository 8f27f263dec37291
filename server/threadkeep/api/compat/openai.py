"""The OpenAI-compatible routes."""

import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import JSONResponse

from threadkeep.api.compat.openai_request import ChatRequest, HeaderLabel, OptionalLabel
from threadkeep.api.dependencies import ModelUser, Reader, Services
from threadkeep.api.errors import OpenAIErrorBody, error_response, openai_error
from threadkeep.api.sse import event_stream
from threadkeep.errors import ThreadkeepError, error_from
from threadkeep.objects import Usage, new_id
from threadkeep.service.turns.completions import Ended, Pieces, pass_through, reply_pieces

router = APIRouter(
    prefix="/v1",
    tags=["OpenAI-compatible"],
    responses={"default": {"model": OpenAIErrorBody, "description": "An error"}},
)

_FINISH_REASONS = {"truncated": "length", "filtered": "content_filter"}
Json = dict[str, Any]


@router.get("/models")
async def list_models(service: Services, _: Reader) -> Json:
    """The default model, and those of `ALLOWED_MODELS`."""
    common = {"object": "model", "created": 0, "owned_by": service.settings.model.partition(":")[0]}
    return {"object": "list", "data": [{"id": name} | common for name in service.models.offered]}


@router.post("/chat/completions", responses={200: {"content": {"text/event-stream": {}}}})
async def complete_chat(
    service: Services,
    caller: ModelUser,
    request: Request,
    body: ChatRequest,
    x_conversation_id: Annotated[OptionalLabel, Header(description="An id or a key, known or new.")] = None,
    x_user_id: Annotated[HeaderLabel, Header(description="The `user`, in place of the body's.")] = None,
    x_passthrough: Annotated[str, Header(description="With any value, no memory is used.")] = "",
) -> Response:
    """Send the whole history or its end. Only what is new is stored."""
    body.refuse_unsupported(service.settings.ignore_parameters)
    # OpenAI's SDKs count their own retries here, which tells one from a request to regenerate.
    is_retry = request.headers.get("x-stainless-retry-count", "0") != "0"
    images = await service.images.read_urls(caller.owner, urls) if (urls := body.image_urls) else {}
    resent = body.as_resent(x_conversation_id, x_user_id, images, is_retry=is_retry)
    submission = body.as_submission(caller, resent, service.settings.model)
    headers = {}
    if body.is_plain or x_passthrough.strip():
        pieces = pass_through(service, submission, resent)
    else:
        accepted = await service.runner.send(submission)
        headers["X-Conversation-Id"] = accepted.conversation.id
        pieces = reply_pieces(service, service.runner, accepted, resent)
    envelope = {"id": new_id("chatcmpl"), "created": int(time.time()), "model": body.model}
    try:
        # Until there is text, a failure can still be an HTTP error.
        first = _unless_failed(await anext(pieces))
        if not body.stream:
            return JSONResponse(envelope | await _whole(first, pieces), headers=headers)
    except ThreadkeepError as error:
        response = error_response(error, request.url.path)
        response.headers.update(headers)
        return response
    envelope["object"] = "chat.completion.chunk"
    chunks = _chunks(first, pieces, bool(body.stream_options and body.stream_options.include_usage))
    return event_stream(
        request,
        chunks,
        lambda chunk: json.dumps(envelope | chunk),
        openai_error,
        last="[DONE]",
        headers=headers,
    )


def _unless_failed(piece: str | Ended) -> str | Ended:
    if isinstance(piece, Ended) and piece.error and piece.status != "filtered":
        raise error_from(piece.error)
    return piece


async def _whole(piece: str | Ended, rest: Pieces) -> Json:
    texts = []
    while isinstance(piece, str):
        texts.append(piece)
        piece = _unless_failed(await anext(rest))
    message: Json = {"role": "assistant", "content": "".join(texts), "refusal": None}
    if calls := [call.for_prompt() for call in piece.tool_calls]:
        message |= {"content": message["content"] or None, "tool_calls": calls}
    return {"object": "chat.completion", **_choice(piece, message=message), "usage": _usage(piece.usage)}


async def _chunks(piece: str | Ended, rest: Pieces, wants_usage: bool) -> AsyncGenerator[Json, None]:
    async with aclosing(rest):
        yield _choice(None, delta={"role": "assistant", "content": ""})
        while isinstance(piece, str):
            yield _choice(None, delta={"content": piece})
            piece = _unless_failed(await anext(rest))
    for index, call in enumerate(piece.tool_calls):
        yield _choice(None, delta={"tool_calls": [{"index": index, **call.for_prompt()}]})
    yield _choice(piece, delta={})
    if wants_usage:
        yield {"choices": [], "usage": _usage(piece.usage)}


def _choice(ended: Ended | None, **content: Json) -> Json:
    reason = ended and _FINISH_REASONS.get(ended.status, "tool_calls" if ended.tool_calls else "stop")
    return {"choices": [{"index": 0, "logprobs": None, "finish_reason": reason, **content}]}


def _usage(usage: Usage | None) -> Json:
    usage = usage or Usage()
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }
