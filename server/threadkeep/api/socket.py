"""A conversation's WebSocket."""

import asyncio
import json
from contextlib import aclosing, suppress
from typing import Any, assert_never

from fastapi import APIRouter, WebSocket
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.websockets import WebSocketDisconnect

from threadkeep import metrics
from threadkeep.api.dependencies import (
    CONVERSATION,
    Services,
    check_may_call_a_model,
    check_may_write,
    check_ticket_opens,
    gate_of,
)
from threadkeep.api.errors import error_response, validation_error
from threadkeep.api.gate import SUBPROTOCOL, lapsed_error
from threadkeep.api.messages import for_ticket
from threadkeep.bodies import CancelFrame, ClientFrame, PingFrame, SendFrame, Seq
from threadkeep.errors import (
    ForbiddenError,
    InvalidRequestError,
    NotFoundError,
    ThreadkeepError,
    UnauthorizedError,
    UnavailableError,
    public_error,
)
from threadkeep.frames import ErrorFrame, MessageFrame, PongFrame, ServerFrame
from threadkeep.logs import log
from threadkeep.objects import storable
from threadkeep.service.assembly import Service
from threadkeep.service.live.bus import Acknowledge, Subscription
from threadkeep.service.reads import note_reads
from threadkeep.store.conversations.keys import Caller
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.turns.submission import Submission

router = APIRouter()

_CLOSE_CODES = {
    UnauthorizedError.code: 4401,
    NotFoundError.code: 4404,
    UnavailableError.code: 1013,
    InvalidRequestError.code: 1008,
}
_SERVER_FAULT = 1011
_MAX_REASON_BYTES = 123
_CLOSING_SECONDS = 30
_TICKET_FIELDS = {"type", "key", "content"}
_FRAMES: TypeAdapter[ClientFrame] = TypeAdapter(ClientFrame)


class _Start(BaseModel):
    after: Seq | None = None
    epoch: Seq | None = None


@router.websocket(f"{CONVERSATION}/ws")
async def conversation_socket(websocket: WebSocket, service: Services) -> None:
    conversation_id = storable(websocket.path_params["id"])
    error: Exception | None = None
    try:
        caller = await gate_of(websocket).identify(websocket)
        check_ticket_opens(caller, conversation_id)
        await service.database.read(get_conversation, conversation_id, caller.owner)
        await note_reads(service, caller, [conversation_id])
        start = _Start.model_validate(dict(websocket.query_params))
    except ForbiddenError as foreign_origin:
        await websocket.send_denial_response(error_response(foreign_origin, websocket))
        return
    except ValidationError as invalid:
        error = validation_error(invalid.errors())
    except ThreadkeepError as refusal:
        # A browser cannot read a refused handshake, so it is told by the close code.
        error = refusal

    with suppress(WebSocketDisconnect, TimeoutError):
        await websocket.accept(SUBPROTOCOL if SUBPROTOCOL in websocket.scope["subprotocols"] else None)
        if error is None:
            with (
                service.bus.subscribe(conversation_id) as subscription,
                metrics.OPEN_SOCKETS.track_inprogress(),
            ):
                error = await _Session(websocket, service, caller, conversation_id, subscription).run(start)
        if error and not isinstance(error, WebSocketDisconnect):
            if not isinstance(error, ThreadkeepError):
                log.error("socket_crashed", exc_info=error)
            told = public_error(error)
            reason = told.message.encode()[:_MAX_REASON_BYTES].decode(errors="ignore")
            async with asyncio.timeout(_CLOSING_SECONDS):
                await websocket.close(_CLOSE_CODES.get(told.code, _SERVER_FAULT), reason)


class _Session:
    def __init__(
        self,
        websocket: WebSocket,
        service: Service,
        caller: Caller,
        conversation_id: str,
        subscription: Subscription,
    ) -> None:
        self._websocket = websocket
        self._service = service
        self._caller = caller
        self._conversation_id = conversation_id
        self._subscription = subscription

    async def run(self, start: _Start) -> Exception | None:
        """Returns why the socket must close."""
        reading, writing = asyncio.create_task(self._read()), asyncio.create_task(self._write(start))
        ended = self._subscription.ended
        try:
            with gate_of(self._websocket).watch(self._caller) as lapsed:
                watched: list[asyncio.Future[Any]] = [reading, writing, lapsed, ended]
                await asyncio.wait(watched, return_when=asyncio.FIRST_COMPLETED)
            if lapsed.done():
                return lapsed_error()
            if ended.done():
                # A reader that keeps up gets what is still queued, such as the end of its reply.
                await asyncio.wait([writing], timeout=1)
                return UnavailableError(f"{ended.result()} Connect again.")
            await (reading if reading.done() else writing)
            return None
        except Exception as error:
            return error
        finally:
            reading.cancel()
            writing.cancel()
            await asyncio.gather(reading, writing, return_exceptions=True)

    async def _write(self, start: _Start) -> None:
        follower = self._service.runner.follower(self._conversation_id, self._subscription)
        async with aclosing(follower.conversation_frames(start.after, start.epoch)) as frames:
            async for frame in frames:
                if self._caller.ticket_for and isinstance(frame, MessageFrame):
                    frame = MessageFrame(message=for_ticket(frame.message))
                await self._send(frame)

    async def _read(self) -> None:
        while (received := await self._websocket.receive())["type"] == "websocket.receive":
            fields: dict[str, Any] = {}
            try:
                fields = _json_object(received.get("text"))
                await self._handle(fields)
            except NotFoundError as error:
                # An unknown `seq` is only a refused frame. If the conversation is gone, this raises.
                await self._service.database.read(get_conversation, self._conversation_id)
                await self._refuse(error, fields)
            except ThreadkeepError as error:
                await self._refuse(error, fields)

    async def _handle(self, fields: dict[str, Any]) -> None:
        caller, runner = self._caller, self._service.runner
        if caller.ticket_for and fields.get("type") == "send" and not fields.keys() <= _TICKET_FIELDS:
            raise ForbiddenError("With a ticket, a send may hold only `key` and `content`.")
        try:
            frame = _FRAMES.validate_python(fields)
        except ValidationError as error:
            raise validation_error(error.errors()) from None
        match frame:
            case PingFrame():
                await self._send(PongFrame())
            case CancelFrame(seq=seq):
                check_may_write(caller)
                await runner.cancel(self._conversation_id, caller.owner, seq)
            case SendFrame():
                await check_may_call_a_model(self._websocket, caller)
                accepted = await runner.send(Submission.of(caller, self._conversation_id, frame))
                if not accepted.is_new:
                    for message in accepted.turn.stored:
                        self._subscription.put(Acknowledge(message))
            case _:
                assert_never(frame)

    async def _refuse(self, error: ThreadkeepError, fields: dict[str, Any]) -> None:
        key = fields.get("key")
        await self._send(
            ErrorFrame(
                code=error.code,
                message=error.message,
                detail=error.detail,
                key=storable(key[:1000]) if isinstance(key, str) else None,
            )
        )

    async def _send(self, frame: ServerFrame) -> None:
        await self._websocket.send_text(frame.model_dump_json())


def _json_object(text: str | None) -> dict[str, Any]:
    # Not pydantic's parser, which refuses the half of a surrogate pair that a browser can send.
    with suppress(ValueError, RecursionError):
        if text is not None and isinstance(fields := json.loads(text), dict):
            return fields
    raise InvalidRequestError("A frame must be a JSON object, sent as text.")
