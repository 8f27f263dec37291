"""Routes for messages and their receipts."""

from fastapi import APIRouter

from threadkeep.api.dependencies import (
    CONVERSATION,
    ConversationId,
    Limit,
    PathSeq,
    Reader,
    ReaderOrTicket,
    SeqCursor,
    Services,
    Writer,
    check_ticket_opens,
)
from threadkeep.bodies import MessageChanges, NewMessages
from threadkeep.errors import ForbiddenError
from threadkeep.objects import ErasurePreview, Message, Page, Receipt, ReceiptBrief
from threadkeep.store.audit import rebuilding
from threadkeep.store.conversations import messages, previewing

router = APIRouter(prefix=CONVERSATION, tags=["messages"])


def for_ticket(message: Message) -> Message:
    """What an end user may see. A note or a result keeps only its place, so that `seq` has no holes."""
    hidden: dict[str, object] = {"metadata": {}, "tool_calls": []}
    if message.role in ("system", "tool"):
        hidden |= {"content": "", "name": None, "key": None, "tool_call_id": None, "is_error": False}
    return message.model_copy(update=hidden)


@router.get("/messages")
async def list_messages(
    service: Services,
    caller: ReaderOrTicket,
    conversation_id: ConversationId,
    after: SeqCursor = None,
    before: SeqCursor = None,
    limit: Limit = 100,
    retired: bool = False,
) -> Page[Message]:
    """By ascending `seq`. With `before` alone, the newest below it, and `next` is the next `before`."""
    check_ticket_opens(caller, conversation_id)
    if caller.ticket_for and retired:
        raise ForbiddenError("A ticket does not list retired messages.")
    page = await service.database.read(
        messages.list_messages,
        conversation_id,
        caller.owner,
        after=after,
        before=before,
        limit=limit,
        retired=retired,
    )
    if caller.ticket_for:
        page.data = [for_ticket(message) for message in page.data]
    return page


@router.post("/messages", status_code=201)
async def append_messages(
    service: Services, caller: Writer, conversation_id: ConversationId, body: NewMessages
) -> Page[Message]:
    """Stores finished messages. Calls no model."""
    return Page(data=await service.conversations.append(conversation_id, caller.owner, body.messages))


@router.patch("/messages/{seq}")
async def pin_message(
    service: Services, caller: Writer, conversation_id: ConversationId, seq: PathSeq, body: MessageChanges
) -> Message:
    """A pinned message is in every prompt, word for word."""
    return await service.conversations.pin(conversation_id, caller, seq, body.pinned)


@router.delete("/messages/{seq}", status_code=204)
async def erase_message(
    service: Services, caller: Writer, conversation_id: ConversationId, seq: PathSeq
) -> None:
    """Erases the message, and every summary version and receipt that was made from it."""
    await service.undoing.erase_message(conversation_id, caller, seq)


@router.get("/messages/{seq}/erasure")
async def preview_erasure(
    service: Services, caller: Reader, conversation_id: ConversationId, seq: PathSeq
) -> ErasurePreview:
    """What erasing the message would take with it. Erases nothing."""
    return await service.database.read(previewing.preview_erasure, conversation_id, caller.owner, seq)


@router.get("/messages/{seq}/receipt")
async def get_receipt(
    service: Services, caller: Reader, conversation_id: ConversationId, seq: PathSeq
) -> Receipt:
    """What the model saw for this reply."""
    return await service.database.read(rebuilding.get_receipt, conversation_id, caller.owner, seq)


@router.get("/receipts")
async def list_receipts(
    service: Services,
    caller: Reader,
    conversation_id: ConversationId,
    before: SeqCursor = None,
    limit: Limit = 100,
) -> Page[ReceiptBrief]:
    """The token counts of the newest replies, by ascending `seq`."""
    return await service.database.read(
        rebuilding.list_receipts, conversation_id, caller.owner, before=before, limit=limit
    )
