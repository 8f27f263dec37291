"""The one path behind every protocol: its headers, the turn or the plain call, and the answer or stream."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Collection, Coroutine, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, BeforeValidator, ValidationError

from threadkeep.api.compat.asking import MEMORY_SUFFIX, Asked, Json, OptionalLabel, image_urls_in
from threadkeep.api.dependencies import service_of
from threadkeep.api.errors import error_response, validation_error
from threadkeep.api.sse import Event, event_stream
from threadkeep.errors import InvalidRequestError, ThreadkeepError, error_from
from threadkeep.service.assembly import Service
from threadkeep.service.turns.completions import Ended, Pieces, pass_through, reply_pieces
from threadkeep.service.turns.marking import with_pieces_joined
from threadkeep.store.conversations.keys import Caller
from threadkeep.store.turns.admission import Accepted
from threadkeep.store.turns.submission import Resent, Submission

STREAMS: dict[int | str, Json] = {200: {"content": {"text/event-stream": {}}}}
SILENCE_SECONDS = 10.0
"""How long a stream's status waits for a sign of life. Until it is sent, a failure can be an HTTP error."""
PING_SECONDS = 5.0

_GO_WITH_TOOLS = ("tool_choice", "parallel_tool_calls")
_INLINE_BYTES, _INLINE_MESSAGES = 100_000, 500


class Writer(ABC):
    """Writes one reply in a protocol's shapes. All but `whole` give the events of a stream."""

    last_line: ClassVar[str | None] = None

    @abstractmethod
    def whole(self, text: str, ended: Ended) -> Json: ...

    @abstractmethod
    def opening(self) -> Iterable[Json]: ...

    @abstractmethod
    def delta(self, text: str, *, is_first: bool) -> Iterable[Json]: ...

    @abstractmethod
    def closing(self, text: str, ended: Ended) -> Iterable[Json]: ...

    @abstractmethod
    def failure(self, error: ThreadkeepError) -> Json: ...


class _WithoutIgnored(Request):
    async def json(self) -> Any:
        body, ignored = await super().json(), (await service_of(self)).settings.ignore_parameters
        _drop(body, [*ignored, *(_GO_WITH_TOOLS if "tools" in ignored else ())])
        if len(await self.body()) > _INLINE_BYTES:
            # FastAPI would check it on the event loop. It takes an instance as it is, and words any error.
            shape = self.scope["route"].body_field.field_info.annotation
            with suppress(ValidationError):
                return await asyncio.to_thread(shape.model_validate, body)
        return body


def _drop(body: Any, names: Collection[str]) -> None:
    for name in names:
        *outer, last = name.split(".")
        holder = body
        for step in outer:
            holder = holder.get(step) if isinstance(holder, dict) else None
        if isinstance(holder, dict):
            holder.pop(last, None)


class _Route(APIRoute):
    """Drops the ignored parameters before the body is checked, since they may hold anything."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def without_ignored(request: Request) -> Response:
            return await handle(_WithoutIgnored(request.scope, request.receive))

        return without_ignored


def vendor_router(tag: str, error_body: type[BaseModel]) -> APIRouter:
    described: Json = {"model": error_body, "description": "An error"}
    return APIRouter(prefix="/v1", tags=[tag], responses={"default": described}, route_class=_Route)


def _as_utf8(header: str) -> str:
    """Headers are decoded as Latin-1, but a name must be the same here as in a body."""
    try:
        return header.encode("latin-1").decode()
    except UnicodeError:
        return header


UserHeader = Annotated[
    OptionalLabel, BeforeValidator(_as_utf8), Header(description="The `user`, in place of the body's.")
]


@contextmanager
def translating() -> Iterator[None]:
    """Some of a request's values are checked only as they take our own shapes."""
    try:
        yield
    except ValidationError as error:
        raise validation_error(error.errors()) from None


@dataclass(frozen=True)
class Exchange:
    """One request on any protocol."""

    request: Request
    service: Service
    name: str | None
    user: str | None
    is_plain: bool
    is_whole: bool

    @property
    def caller(self) -> Caller:
        caller: Caller = self.request.state.caller
        return caller

    async def submission_of(self, asked: Asked) -> tuple[Submission, Resent]:
        # The vendors' SDKs count their own retries here, which tells one from a request to regenerate.
        is_retry = self.request.headers.get("x-stainless-retry-count", "0") != "0"
        urls = image_urls_in(asked.messages)
        images = await self.service.images.read_urls(self.caller.owner, urls) if urls else {}
        as_resent = partial(
            asked.as_resent, self.name, self.user, images, is_retry=is_retry, is_whole=self.is_whole
        )
        with translating():
            is_long = len(asked.messages) > _INLINE_MESSAGES
            resent = await asyncio.to_thread(as_resent) if is_long else as_resent()
            return asked.as_submission(self.caller, resent, self.service.settings.model), resent

    async def answer(self, asked: Asked, writer_for: Callable[[str, Accepted | None], Writer]) -> Response:
        """`writer_for` is given the model's name, and the turn if one was stored."""
        service, accepted = self.service, None
        submission, resent = await self.submission_of(asked)
        if not (asked.is_plain or self.is_plain or (resent.is_a_chore and not asked.link)):
            if not asked.link:
                resent = await with_pieces_joined(service.database, self.caller.owner, resent)
            accepted = await service.runner.send(replace(submission, target=resent))
            pieces = reply_pieces(service, service.runner, accepted, resent)
        elif asked.link:
            raise InvalidRequestError(
                "`previous_response_id` and `conversation` need the memory, which this request skips. "
                f"To use it with `store: false`, end the model's name with `{MEMORY_SUFFIX}`."
            )
        else:
            pieces = pass_through(service, submission, resent)
        writer = writer_for(asked.model or service.settings.model.partition(":")[2], accepted)
        headers = {"X-Conversation-Id": accepted.conversation.id} if accepted else {}
        try:
            if asked.stream:
                return await self._stream(writer, pieces, headers)
            return JSONResponse(await _whole(writer, pieces), headers=headers)
        except ThreadkeepError as error:
            response = error_response(error, self.request)
            # The client keeps nothing of a failed call, so it could never find that conversation again.
            if not (accepted and accepted.is_unnamed and await self._discard(accepted)):
                response.headers.update(headers)
            return response

    async def _discard(self, accepted: Accepted) -> bool:
        reply = accepted.turn.reply
        return await self.service.undoing.discard(accepted.conversation.id, reply.seq, self.caller)

    async def _stream(self, writer: Writer, pieces: Pieces, headers: dict[str, str]) -> Response:
        first = asyncio.ensure_future(_next(pieces))
        try:
            await asyncio.wait([first], timeout=SILENCE_SECONDS)
        except asyncio.CancelledError:
            first.cancel()
            raise
        if first.done():
            first.result()
        return event_stream(
            self.request,
            _events(writer, first, pieces),
            _as_event,
            writer.failure,
            last=writer.last_line,
            headers=headers,
            ping_seconds=PING_SECONDS,
        )


async def _exchange(
    request: Request,
    x_conversation_id: Annotated[OptionalLabel, Header(description="An id or a key, known or new.")] = None,
    x_user_id: UserHeader = None,
    x_passthrough: Annotated[str, Header(description="With any value, no memory is used.")] = "",
    x_whole_history: Annotated[str, Header(description="With any value, a history is never trimmed.")] = "",
) -> Exchange:
    service = await service_of(request)
    is_temporary = (x_conversation_id or "").startswith(tuple(service.settings.passthrough_prefixes))
    return Exchange(
        request,
        service,
        x_conversation_id,
        x_user_id,
        is_temporary or bool(x_passthrough.strip()),
        bool(x_whole_history.strip()),
    )


Exchanging = Annotated[Exchange, Depends(_exchange)]


def _as_event(data: Json) -> Event:
    return Event(json.dumps(data), data.get("type"))


async def _next(pieces: Pieces) -> str | Ended:
    piece = await anext(pieces)
    if isinstance(piece, Ended) and piece.error:
        raise error_from(piece.error)
    return piece


async def _whole(writer: Writer, pieces: Pieces) -> Json:
    texts = []
    while isinstance(piece := await _next(pieces), str):
        texts.append(piece)
    return writer.whole("".join(texts), piece)


async def _events(
    writer: Writer, first: asyncio.Future[str | Ended], rest: Pieces
) -> AsyncGenerator[Json, None]:
    texts: list[str] = []
    try:
        for event in writer.opening():
            yield event
        piece = await first
        while isinstance(piece, str):
            if piece:
                for event in writer.delta(piece, is_first=not texts):
                    yield event
                texts.append(piece)
            piece = await _next(rest)
    finally:
        # A generator that is still running cannot be closed, but the cancellation ends it.
        if not first.cancel():
            await rest.aclose()
    for event in writer.closing("".join(texts), piece):
        yield event
