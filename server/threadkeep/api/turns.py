"""Routes that run a turn, or use a conversation's memory without one."""

from fastapi import APIRouter, Request, Response

from threadkeep.api.dependencies import CONVERSATION, ConversationId, ModelUser, Reader, Services, Writer
from threadkeep.api.sse import Event, event_stream
from threadkeep.bodies import Cancel, NewTurn, TurnRequest
from threadkeep.frames import ErrorFrame
from threadkeep.objects import Answer, Receipt, Turn
from threadkeep.service.turns import asking
from threadkeep.store.turns.submission import Submission

router = APIRouter(prefix=CONVERSATION, tags=["turns"])


@router.post("/turns", response_model=Turn, responses={200: {"content": {"text/event-stream": {}}}})
async def take_turn(
    service: Services,
    caller: ModelUser,
    conversation_id: ConversationId,
    request: Request,
    body: NewTurn | None = None,
) -> Turn | Response:
    """Answers once the reply is final. With `Accept: text/event-stream`, streams its frames instead."""
    submission = Submission.of(caller, conversation_id, body or NewTurn())
    turn = (await service.runner.send(submission)).turn
    if "text/event-stream" not in request.headers.get("accept", ""):
        return await service.runner.finished(conversation_id, turn)
    return event_stream(
        request,
        service.runner.turn_frames(conversation_id, turn),
        lambda frame: Event(frame.model_dump_json()),
        lambda error: ErrorFrame(
            code=error.code, message=error.message, key=submission.key, detail=error.detail
        ),
    )


@router.post("/cancel", status_code=204)
async def cancel(
    service: Services, caller: Writer, conversation_id: ConversationId, body: Cancel | None = None
) -> None:
    """Stops a reply, and keeps its text so far."""
    await service.runner.cancel(conversation_id, caller.owner, body.seq if body else None)


@router.post("/context")
async def preview_context(
    service: Services, caller: Reader, conversation_id: ConversationId, body: TurnRequest | None = None
) -> Receipt:
    """The receipt that this turn would get now. Stores nothing and calls no chat model."""
    return await asking.preview(
        service, conversation_id, caller.owner, body or TurnRequest(), may_embed=not caller.read_only
    )


@router.post("/ask")
async def ask(
    service: Services, caller: ModelUser, conversation_id: ConversationId, body: TurnRequest
) -> Answer:
    """An answer from the conversation's memory that adds no message, for example to score an interview.

    With a `key`, the answer is kept, and the same request again calls no model.
    """
    return await asking.ask(service, conversation_id, caller.owner, body)
