"""Routes for conversations as a whole."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from threadkeep.api.dependencies import (
    CONVERSATION,
    ConversationId,
    Filter,
    Limit,
    Reader,
    Services,
    When,
    Writer,
)
from threadkeep.api.parameters import metadata_filters
from threadkeep.bodies import ConversationChanges, Fork, Label, NewConversation, NewTicket, Rewind, Unrewind
from threadkeep.memory.templates import TemplateInfo
from threadkeep.objects import Conversation, Page, Resume, Ticket
from threadkeep.service.deleting import Selection
from threadkeep.store.conversations import keys, records
from threadkeep.store.conversations.listing import Listing

router = APIRouter(tags=["conversations"])


class Deleted(BaseModel):
    deleted: int


@router.post("/api/conversations", status_code=201, responses={200: {"model": Conversation}})
async def create_conversation(
    service: Services, caller: Writer, response: Response, body: NewConversation | None = None
) -> Conversation:
    """200 with the existing conversation, if the owner has used this `key`."""
    conversation, is_new = await service.conversations.create(caller.owner, body or NewConversation())
    response.status_code = 201 if is_new else 200
    return conversation.public()


@router.get("/api/conversations")
async def list_conversations(
    service: Services,
    caller: Reader,
    request: Request,
    user: Filter = None,
    q: Filter = None,
    since: When = None,
    until: When = None,
    closed: bool | None = None,
    after: Filter = None,
    limit: Limit = 100,
) -> Page[Conversation]:
    """Last active first. `q` searches titles and text, `metadata.KEY=` matches an entry, and `since` and
    `until` bound the last activity.
    """
    wanted = Listing(caller.owner, user, q, since, until, closed, metadata_filters(request))
    return await service.conversations.find(wanted, after=after, limit=limit)


@router.delete("/api/conversations")
async def delete_users_conversations(
    service: Services, caller: Writer, user: Annotated[Label, Query()]
) -> Deleted:
    """Erases all of one user's conversations."""
    return Deleted(deleted=await service.undoing.delete_selected(Selection(caller.owner, user), caller))


@router.get(CONVERSATION)
async def get_conversation(
    service: Services, caller: Reader, conversation_id: ConversationId
) -> Conversation:
    """The conversation, with the state of its summary."""
    return (await service.database.read(records.get_conversation, conversation_id, caller.owner)).public()


@router.patch(CONVERSATION)
async def update_conversation(
    service: Services, caller: Writer, conversation_id: ConversationId, body: ConversationChanges
) -> Conversation:
    """A closed conversation takes no more turns, and its tickets end."""
    return (await service.conversations.update(conversation_id, caller, body)).public()


@router.delete(CONVERSATION, status_code=204)
async def delete_conversation(service: Services, caller: Writer, conversation_id: ConversationId) -> None:
    """Erases everything in it."""
    await service.undoing.delete_conversation(conversation_id, caller)


@router.post(f"{CONVERSATION}/rewind")
async def rewind(
    service: Services, caller: Writer, conversation_id: ConversationId, body: Rewind
) -> Conversation:
    """Retires the messages after `seq`: kept for audit, but out of every prompt, summary and search."""
    return (await service.undoing.rewind(conversation_id, caller, body.seq, body.epoch)).public()


@router.post(f"{CONVERSATION}/unrewind")
async def unrewind(
    service: Services, caller: Writer, conversation_id: ConversationId, body: Unrewind | None = None
) -> Conversation:
    """Undoes the latest rewind or edit: what it retired is live again, and what was said since is retired."""
    return (await service.undoing.unrewind(conversation_id, caller, body.epoch if body else None)).public()


@router.post(f"{CONVERSATION}/fork", status_code=201)
async def fork(
    service: Services, caller: Writer, conversation_id: ConversationId, body: Fork | None = None
) -> Conversation:
    """A new conversation with the history and the summary up to `seq`."""
    return (await service.undoing.fork(conversation_id, caller, body.seq if body else None)).public()


@router.get(f"{CONVERSATION}/resume")
async def resume(service: Services, caller: Reader, conversation_id: ConversationId) -> Resume:
    """Where things stood. Calls no model."""
    return await service.conversations.resume(conversation_id, caller.owner)


@router.post(f"{CONVERSATION}/tickets", status_code=201)
async def create_ticket(
    service: Services, caller: Writer, conversation_id: ConversationId, body: NewTicket | None = None
) -> Ticket:
    """A secret for an end user's browser. It opens this conversation's socket and lists its messages."""
    secret, expires_at = await service.database.write(
        keys.create_ticket, conversation_id, caller, (body or NewTicket()).ttl_seconds
    )
    return Ticket(ticket=secret, expires_at=expires_at)


@router.get("/api/templates")
async def list_templates(service: Services, _: Reader) -> Page[TemplateInfo]:
    """The system-prompt templates, with their variables."""
    return Page(data=service.templates.list())
