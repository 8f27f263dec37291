"""Routes for reading, correcting and folding a summary."""

from fastapi import APIRouter, Response

from threadkeep.api.dependencies import (
    CONVERSATION,
    ConversationId,
    Limit,
    ModelUser,
    PathSeq,
    Reader,
    SeqCursor,
    Services,
    Writer,
)
from threadkeep.bodies import Compact, SummaryEdit
from threadkeep.objects import Page, Summary
from threadkeep.store.conversations import records
from threadkeep.store.summaries import reads

router = APIRouter(prefix=CONVERSATION, tags=["summaries"])


@router.get("/summaries")
async def list_summaries(
    service: Services,
    caller: Reader,
    conversation_id: ConversationId,
    after: SeqCursor = None,
    before: SeqCursor = None,
    limit: Limit = 100,
) -> Page[Summary]:
    """By ascending version."""
    return await service.database.read(
        reads.list_summaries, conversation_id, caller.owner, after=after, before=before, limit=limit
    )


@router.get("/summaries/latest")
async def get_latest_summary(service: Services, caller: Reader, conversation_id: ConversationId) -> Summary:
    """Version 0 if there is none yet."""
    return await service.database.read(reads.get_summary, conversation_id, caller.owner)


@router.get("/summaries/{version}")
async def get_summary(
    service: Services, caller: Reader, conversation_id: ConversationId, version: PathSeq
) -> Summary:
    """One version, with what it added, removed and missed."""
    return await service.database.read(reads.get_summary, conversation_id, caller.owner, version)


@router.post("/summaries", status_code=201)
async def edit_summary(
    service: Services, caller: Writer, conversation_id: ConversationId, body: SummaryEdit
) -> Summary:
    """Adds, replaces or removes statements, or restores a version. What a person writes is locked."""
    return await service.conversations.edit_summary(conversation_id, caller, body)


@router.post("/compact", responses={202: {"model": Summary, "description": "Still working"}})
async def compact(
    service: Services,
    caller: ModelUser,
    conversation_id: ConversationId,
    response: Response,
    body: Compact | None = None,
) -> Summary:
    """Folds until only the recent share is left, and answers with the latest summary."""
    conversation = await service.database.read(records.get_conversation, conversation_id, caller.owner)
    await service.check_may_spend(caller.owner, conversation.user)
    body = body or Compact()
    is_done = await service.folder.compact(conversation_id, body.wait_seconds, everything=body.all)
    response.status_code = 200 if is_done else 202
    return await service.database.read(reads.get_summary, conversation_id, caller.owner)
