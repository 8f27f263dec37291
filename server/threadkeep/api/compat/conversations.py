"""OpenAI's Conversations, which are our own under the same ids."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from threadkeep.api.compat import openai_shapes
from threadkeep.api.compat.answering import UserHeader, translating, vendor_router
from threadkeep.api.compat.asking import Json, Parameters, as_messages, files_among, image_urls_in
from threadkeep.api.compat.failures import OpenAIErrorBody
from threadkeep.api.compat.items import (
    Item,
    Paged,
    item_list,
    item_named,
    items_of,
    no_such,
    place_of,
    spoken_in,
)
from threadkeep.api.dependencies import ConversationId, PathId, Reader, Services, Writer
from threadkeep.bodies import ConversationChanges, Metadata, NewConversation, NewMessage
from threadkeep.context.pictures import ImageFile
from threadkeep.errors import InvalidRequestError, ThreadkeepError
from threadkeep.objects import Message
from threadkeep.service.assembly import Service
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations import images, records, transcripts
from threadkeep.store.turns.submission import WithImages

router = vendor_router(openai_shapes.TAG, OpenAIErrorBody)

_ONE = "/conversations/{id}"
Items = Annotated[list[Item], Field(max_length=1000)]


class Labels(Parameters):
    metadata: Metadata = Field(default_factory=dict)


class Opening(Labels):
    items: Items | None = None


class NewItems(Parameters):
    items: Items


@router.post("/conversations")
async def create_openai_conversation(
    service: Services, caller: Writer, body: Opening | None = None, x_user_id: UserHeader = None
) -> Json:
    """If its items are refused, no conversation is left."""
    body = body or Opening()
    new, files = await _read(service, caller, body.items or ())
    wanted = NewConversation(user=x_user_id, metadata=body.metadata)
    conversation, _ = await service.conversations.create(caller.owner, wanted)
    try:
        if new:
            await _append(service, caller, conversation.id, new, files)
    except ThreadkeepError:
        await service.undoing.discard(conversation.id, 0, caller)
        raise
    return _shown(conversation)


@router.get(_ONE)
async def get_openai_conversation(service: Services, caller: Reader, conversation_id: ConversationId) -> Json:
    """Any of the owner's, however it was made."""
    return _shown(await service.database.read(records.get_conversation, conversation_id, caller.owner))


@router.post(_ONE)
async def update_openai_conversation(
    service: Services, caller: Writer, conversation_id: ConversationId, body: Labels
) -> Json:
    """Replaces its `metadata`."""
    changes = ConversationChanges(**body.model_dump(include={"metadata"}, exclude_unset=True))
    return _shown(await service.conversations.update(conversation_id, caller, changes))


@router.delete(_ONE)
async def delete_openai_conversation(
    service: Services, caller: Writer, conversation_id: ConversationId
) -> Json:
    """Erases everything in it."""
    await service.undoing.delete_conversation(conversation_id, caller)
    return {"id": conversation_id, "object": "conversation.deleted", "deleted": True}


@router.post(f"{_ONE}/items")
async def add_items(
    service: Services, caller: Writer, conversation_id: ConversationId, body: NewItems
) -> Json:
    """Stores finished messages. Calls no model. A `system` or `developer` message is pinned."""
    new, files = await _read(service, caller, body.items)
    if not new:
        raise InvalidRequestError("`items` holds no message, call or result.")
    stored = await _append(service, caller, conversation_id, new, files)
    return item_list([item for message in stored for item in items_of(conversation_id, message)])


@router.get(f"{_ONE}/items")
async def list_items(
    service: Services, caller: Reader, conversation_id: ConversationId, paging: Paged
) -> Json:
    """Newest first, unless `order` is `asc`. What is retired or erased is left out."""
    return await paging.page(service, caller.owner, conversation_id)


@router.get(f"{_ONE}/items/{{item_id}}")
async def get_item(
    service: Services, caller: Reader, conversation_id: ConversationId, item_id: PathId
) -> Json:
    """A message, a call or a result."""
    return (await _find(service, caller.owner, conversation_id, item_id))[1]


@router.delete(f"{_ONE}/items/{{item_id}}")
async def delete_item(
    service: Services, caller: Writer, conversation_id: ConversationId, item_id: PathId
) -> Json:
    """Erases its message. A reply's calls and their results go together."""
    message, _ = await _find(service, caller.owner, conversation_id, item_id)
    await service.undoing.erase_message(conversation_id, caller, message.seq)
    return await get_openai_conversation(service, caller, conversation_id)


async def _find(service: Service, owner: str, conversation_id: str, id: str) -> tuple[Message, Json]:
    if (place := place_of(id, "item")).conversation_id != conversation_id:
        raise no_such("item")
    message = await service.database.read(transcripts.message_at, *place, owner)
    return message, item_named(id, conversation_id, message)


async def _read(
    service: Service, actor: Actor, items: Sequence[Item]
) -> tuple[list[NewMessage], dict[str, ImageFile]]:
    with translating():
        spoken = await spoken_in(service, actor, items)
        found = await service.images.read_urls(actor.owner, urls) if (urls := image_urls_in(spoken)) else {}
        for fault in found.values():
            if isinstance(fault, ThreadkeepError):
                raise fault
        return as_messages(spoken, found), files_among(found)


async def _append(
    service: Service, actor: Actor, conversation_id: str, new: list[NewMessage], files: dict[str, ImageFile]
) -> list[Message]:
    """Images go in as uploads, which are cleared away if the messages are refused."""
    write = service.database.write
    ids: dict[str, str] = {}
    for message in new:
        if isinstance(message, WithImages):
            for url in (files.keys() & message.images) - ids.keys():
                ids[url] = (await write(images.add_image, conversation_id, actor, files[url])).id
            message.images = [ids.get(url, url) for url in message.images]
    stored = await service.conversations.append(conversation_id, actor.owner, new)
    if ids:
        await write(images.mark_used, conversation_id, list(ids.values()))
    return stored


def _shown(conversation: records.ConversationRecord) -> Json:
    return {
        "id": conversation.id,
        "object": "conversation",
        "created_at": int(conversation.created_at.timestamp()),
        "metadata": conversation.metadata or {},
    }
